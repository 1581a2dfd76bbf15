//! SUBSCRIBE and UNSUBSCRIBE, with MQTT 5's options and identifiers.

use spinetail_e2e::prelude::*;

fn subscribe_with_id(client: &mut Client, filter: &str, id: u32) {
    assert_eq!(client.request(Subscribe::new(1, [Filter::new(filter, 1)]).with(Property::SubscriptionId(id))), [1]);
}

fn subscription_ids(message: &Publish) -> Vec<u32> {
    let id = |property: &Property| if let Property::SubscriptionId(id) = property { Some(*id) } else { None };
    let mut ids: Vec<_> = message.properties.iter().filter_map(id).collect();
    ids.sort_unstable();
    ids
}

fn suback_grants_each_filter_in_order(binary: Binary) {
    let broker = binary.start();
    let levels: Vec<u8> = (0..300).map(|n| (n % 3) as u8).collect();
    for version in Version::ALL {
        let filters = levels.iter().enumerate().map(|(n, &qos)| Filter::new(format!("t/{n}"), qos));
        let subscribe = Subscribe::new(u16::MAX, filters).with(Property::user("k", "v"));
        assert_eq!(broker.client(version, "c").request(subscribe), levels);
    }
}

fn subscribing_again_replaces_the_subscription(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        let mut client = broker.client(version, "c");
        for qos in [2, 0, 1] {
            client.subscribe("t", qos);
            client.publish(Publish::new("t", "x").qos(2));
            assert_eq!(client.expect_one().qos, qos);
        }
    }
}

fn unsubscribe_removes_only_the_very_same_filter(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        let mut client = broker.subscriber(version, "c", "a/+", 0).subscribed("b", 0).subscribed("c", 0);
        client.unsubscribe(&["a/#", "a/b", "#", "b", "c"]);
        client.publish_all(["a/b", "b", "c"].map(|topic| Publish::new(topic, topic)));
        client.expect(["a/b"]);
    }
}

fn unsuback_says_which_subscriptions_existed(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.subscriber(V5, "s1", "a", 0).subscribed("c", 0);
    assert_eq!(client.unsubscribe(&["a", "b", "c"]), [0x00, 0x11, 0x00]);
    assert_eq!(client.unsubscribe(&["b"]), [0x11]);
    client.expect_nothing();
}

fn a_delivery_that_has_begun_is_completed_after_unsubscribe(binary: Binary) {
    let broker = binary.start();
    for version in Version::ALL {
        let mut client = broker.subscriber(version, "c", "t", 2);
        client.publish(Publish::new("t", "x").qos(2));
        let message = client.receive();
        client.unsubscribe(&["t"]);
        client.acknowledge(&message);
        client.expect_nothing();
    }
}

fn no_local_keeps_back_only_the_clients_own_messages(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.persistent(V5, "c");
    client.subscribe_to(Filter::new("t/#", 1).no_local());
    client.subscribe("t/echo", 0);
    client.publish(Publish::new("t/a", "own").qos(1));
    broker.client(V5, "other").publish(Publish::new("t/a", "foreign").qos(1));
    client.expect(["foreign"]);
    client.publish(Publish::new("t/echo", "own").qos(1));
    assert_eq!(client.expect_one().qos, 0);
}

fn a_message_carries_the_identifiers_of_all_subscriptions_that_it_matched(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.persistent(V5, "c").subscribed("#", 1);
    subscribe_with_id(&mut client, "a/+", 1);
    subscribe_with_id(&mut client, "a/b", 268_435_455);
    subscribe_with_id(&mut client, "c", 3);
    let mut publisher = broker.client(V311, "p");
    for qos in [0, 1] {
        publisher.publish(Publish::new("a/b", "x").qos(qos));
        assert_eq!(subscription_ids(&client.expect_one()), [1, 268_435_455]);
    }
    client.disconnect();
    publisher.publish_all(["c", "d"].map(|topic| Publish::new(topic, "x").qos(1)));
    let ids: Vec<_> = broker.resume(V5, "c").drain().iter().map(subscription_ids).collect();
    assert_eq!(ids, [vec![3], vec![]]);
}

fn subscribing_again_replaces_or_removes_the_identifier(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.client(V5, "c");
    subscribe_with_id(&mut client, "t", 1);
    subscribe_with_id(&mut client, "t", 2);
    client.publish(Publish::new("t", "x"));
    assert_eq!(subscription_ids(&client.expect_one()), [2]);
    client.subscribe("t", 1);
    client.publish(Publish::new("t", "x"));
    assert_eq!(client.expect_one().properties, []);
}

fn retained_and_shared_messages_carry_the_identifier(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.client(V5, "c");
    client.publish(Publish::new("kept", "x").qos(1).retain());
    subscribe_with_id(&mut client, "kept", 4);
    assert_eq!(subscription_ids(&client.expect_one()), [4]);
    subscribe_with_id(&mut client, "$share/g/jobs", 5);
    client.publish(Publish::new("jobs", "x").qos(1));
    assert_eq!(subscription_ids(&client.expect_one()), [5]);
}

on_every_binary!(
    suback_grants_each_filter_in_order,
    subscribing_again_replaces_the_subscription,
    unsubscribe_removes_only_the_very_same_filter,
    unsuback_says_which_subscriptions_existed,
    a_delivery_that_has_begun_is_completed_after_unsubscribe,
    no_local_keeps_back_only_the_clients_own_messages,
    a_message_carries_the_identifiers_of_all_subscriptions_that_it_matched,
    subscribing_again_replaces_or_removes_the_identifier,
    retained_and_shared_messages_carry_the_identifier,
);
