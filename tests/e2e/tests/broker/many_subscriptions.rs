//! One client with a great many subscriptions.

use spinetail_e2e::prelude::*;

fn subscription_identifiers_count_towards_the_qos_0_backlog(binary: Binary) {
    const LEVELS: usize = 8;
    const MESSAGES: usize = 1000;
    const LIMIT: usize = 64 << 10;
    let broker = binary.start_with(Config::default().mqtt(&format!(r#"qos0-backlog-size="{LIMIT}""#)));
    let mut slow = broker.connect(V5, Connect::new("slow").with(Property::ReceiveMaximum(1))).subscribed("gate", 1);
    for pattern in 0..1 << LEVELS {
        let levels = Vec::from_iter((0..LEVELS).map(|level| if pattern >> level & 1 == 0 { "a" } else { "+" }));
        // Each identifier takes five bytes.
        let id = Property::SubscriptionId(1 << 27 | pattern);
        assert_eq!(slow.request(Subscribe::new(1, [Filter::new(levels.join("/"), 0)]).with(id)), [0]);
    }

    // The first fills the window, so all the rest wait behind the second.
    let (mut publisher, gate) = (broker.client(V5, "p"), Publish::new("gate", "").qos(1));
    publisher.publish_all([gate.clone(), gate.clone()]);
    publisher.publish_all((0..MESSAGES).map(|_| Publish::new(["a"; LEVELS].join("/"), "")));
    publisher.publish(gate);
    assert_eq!([slow.consume().topic, slow.consume().topic], ["gate", "gate"]);
    let kept = std::iter::repeat_with(|| slow.consume()).take_while(|message| message.topic != "gate").count();
    let most = LIMIT / (5 << LEVELS);
    assert!((most - 2..=most).contains(&kept), "{kept} messages waited");
}

fn repeated_and_ended_subscriptions_change_only_their_own_owed_values(binary: Binary) {
    let broker = binary.start();
    let topics = Vec::from_iter((0..200).map(|number| format!("t/{number}")));
    broker.client(V5, "p").publish_all(topics.iter().map(|topic| Publish::new(topic, topic.clone()).qos(1).retain()));
    let mut client = broker.connect(V5, Connect::new("c").with(Property::ReceiveMaximum(1))).subscribed("gate", 1);
    client.publish(Publish::new("gate", "gate").qos(1));
    for _ in 0..3 {
        client.request(Subscribe::new(1, topics.iter().map(|topic| Filter::new(topic, 1))));
    }
    let (ended, kept) = topics.split_at(100);
    client.unsubscribe(&Vec::from_iter(ended.iter().map(String::as_str)));

    // The third request takes the place of the second.
    client.expect(["gate".to_owned()].iter().chain(kept).chain(kept));
    client.expect_nothing();
}

on_every_binary!(
    subscription_identifiers_count_towards_the_qos_0_backlog,
    repeated_and_ended_subscriptions_change_only_their_own_owed_values,
);
