//! Topic aliases in both directions. The test client itself refuses an alias that is undefined or over its limit.

use spinetail_e2e::prelude::*;

const TOPIC: &str = "plant/hall-7/temperature";

fn aliased(topic: &str, alias: u16) -> Publish {
    Publish::new(topic, "x").with(Property::TopicAlias(alias))
}

fn accepting(aliases: u16) -> Connect {
    Connect::new("s").persistent().with(Property::TopicAliasMaximum(aliases))
}

fn a_client_may_define_use_and_redefine_aliases(binary: Binary) {
    let broker = binary.start();
    let mut subscriber = broker.subscriber(V5, "s", "#", 0);
    let mut publisher = broker.client(V5, "p");
    publisher.publish_all([aliased("a", 1), aliased("b", 256), aliased("", 1), aliased("c", 1).qos(1)]);
    broker.client(V5, "other").publish(aliased("d", 1));
    publisher.publish_all([aliased("", 1).qos(2), aliased("", 256)]);
    assert_eq!(subscriber.drain(), ["a", "b", "a", "c", "d", "c", "b"].map(|topic| Publish::new(topic, "x")));
}

fn a_clients_aliases_end_with_its_connection(binary: Binary) {
    let broker = binary.start();
    broker.persistent(V5, "p").publish(aliased("a", 1));
    let mut publisher = broker.resume(V5, "p");
    publisher.send(aliased("", 1));
    publisher.expect_closed(0x82);
}

fn the_broker_assigns_an_alias_from_the_first_message(binary: Binary) {
    let broker = binary.start();
    let mut publisher = broker.client(V311, "p");
    for qos in 0..3 {
        let mut subscriber = broker.connect(V5, accepting(4).clean(true)).subscribed(TOPIC, 2);
        let [first, second] = [(); 2].map(|()| {
            publisher.publish(Publish::new(TOPIC, "x").qos(qos));
            let message = subscriber.receive();
            assert_eq!(message.topic, TOPIC);
            (find_property!(message, TopicAlias).expect("an alias"), subscriber.last_size())
        });
        assert_eq!(second, (first.0, first.1 - TOPIC.len()));
    }
}

fn more_topics_than_aliases_all_arrive_under_their_own_names(binary: Binary) {
    let broker = binary.start();
    let mut subscriber = broker.connect(V5, accepting(2)).subscribed("#", 1);
    let topics = || (0..60).map(|n| format!("{TOPIC}/{}", n * n % 7));
    broker.client(V5, "p").publish_all(topics().zip(0..).map(|(topic, n)| Publish::new(topic, "x").qos(n % 2)));
    assert_eq!(Vec::from_iter(subscriber.drain().into_iter().map(|message| message.topic)), Vec::from_iter(topics()));
}

fn resent_messages_use_only_the_aliases_of_the_new_connection(binary: Binary) {
    let broker = binary.start();
    let mut subscriber = broker.connect(V5, accepting(8)).subscribed(TOPIC, 1);
    broker.client(V5, "p").publish_all(numbered(0..3).map(|text| Publish::new(TOPIC, text).qos(1)));
    subscriber.consume();
    for aliases in [8, 0] {
        subscriber.vanish();
        subscriber = broker.connect(V5, accepting(aliases));
        for text in numbered(1..3) {
            let message = subscriber.receive();
            assert_eq!((message.text(), &*message.topic), (text, TOPIC));
        }
    }
}

fn a_message_that_is_too_large_to_send_defines_no_alias(binary: Binary) {
    let broker = binary.start();
    let mut subscriber = broker.connect(V5, accepting(8).with(Property::MaximumPacketSize(100))).subscribed("#", 1);
    let mut publisher = broker.client(V5, "p");
    for qos in [0, 1] {
        let topic = format!("{TOPIC}/{qos}");
        publisher.publish_all([Publish::new(&topic, [0; 200]).qos(qos), Publish::new(&topic, "small").qos(qos)]);
        assert_eq!(subscriber.expect_one().topic, topic);
    }
}

on_every_binary!(
    a_client_may_define_use_and_redefine_aliases,
    a_clients_aliases_end_with_its_connection,
    the_broker_assigns_an_alias_from_the_first_message,
    more_topics_than_aliases_all_arrive_under_their_own_names,
    resent_messages_use_only_the_aliases_of_the_new_connection,
    a_message_that_is_too_large_to_send_defines_no_alias,
);
