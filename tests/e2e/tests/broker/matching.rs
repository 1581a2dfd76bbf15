//! Which topics a filter matches.

use spinetail_e2e::prelude::*;

const TOPICS: &[&str] = &[
    "a",
    "A",
    "a/",
    "a/b",
    "a.b",
    "a b",
    "a/b/c",
    "a//c",
    "/",
    "/a",
    "a/$b",
    "%",
    "\u{feff}a",
    "é",
    "e\u{301}",
    "$d",
    "$d/b",
];

const CASES: &[(&str, &[&str])] = &[
    ("#", TOPICS.split_at(TOPICS.len() - 2).0),
    ("+", &["a", "A", "a.b", "a b", "%", "\u{feff}a", "é", "e\u{301}"]),
    ("+/+", &["a/", "a/b", "/", "/a", "a/$b"]),
    ("/+", &["/", "/a"]),
    ("/#", &["/", "/a"]),
    ("a", &["a"]),
    ("a/", &["a/"]),
    ("a/b", &["a/b"]),
    ("a.b", &["a.b"]),
    ("a/#", &["a", "a/", "a/b", "a/b/c", "a//c", "a/$b"]),
    ("a/+", &["a/", "a/b", "a/$b"]),
    ("a/+/c", &["a/b/c", "a//c"]),
    ("+/b", &["a/b"]),
    ("+/b/#", &["a/b", "a/b/c"]),
    ("%", &["%"]),
    ("é", &["é"]),
    ("\u{feff}a", &["\u{feff}a"]),
    ("$d/#", &["$d", "$d/b"]),
    ("$d/+", &["$d/b"]),
    ("b", &[]),
];

fn filters_match_live_and_retained_messages_as_the_standard_says(binary: Binary) {
    let broker = binary.start();
    let subscribe_all = |name: &str| -> Vec<Client> {
        let cases = CASES.iter().zip(Version::ALL.into_iter().cycle());
        cases.map(|((filter, _), version)| broker.subscriber(version, &format!("{name} {filter}"), filter, 0)).collect()
    };
    let live = subscribe_all("live");
    broker.client(V5, "p").publish_all(TOPICS.iter().map(|&topic| Publish::new(topic, "x").retain()));
    for subscribers in [live, subscribe_all("late")] {
        for (mut subscriber, (filter, expected)) in subscribers.into_iter().zip(CASES) {
            let mut topics: Vec<_> = subscriber.drain().into_iter().map(|message| message.topic).collect();
            topics.sort_by_key(|topic| TOPICS.iter().position(|known| known == topic));
            assert_eq!(topics, *expected, "the filter {filter:?}");
        }
    }
}

fn the_longest_and_deepest_topics_work(binary: Binary) {
    let mut broker = binary.start_with(Config::default().mqtt(r#"max-topic-levels="-1""#));
    let topics = ["x".repeat(65_535), "/".repeat(65_535)];
    let mut client = broker.persistent(V5, "c");
    for topic in &topics {
        client.subscribe(topic, 1);
        client.publish(Publish::new(topic, "x").qos(1).retain());
        assert!(client.expect_one().topic == *topic);
    }
    broker.kill_and_restart();
    let mut client = broker.client(V5, "c");
    client.subscribe(&format!("{}#", "+/".repeat(32_767)), 1);
    assert!(client.expect_one().topic == topics[1]);
}

fn overlapping_filters_give_one_copy_at_the_highest_qos(binary: Binary) {
    let broker = binary.start();
    let mut publisher = broker.client(V311, "p1");
    for version in Version::ALL {
        for filters in [["plant/+", "plant/temp"], ["plant/temp", "plant/+"]] {
            for levels in [[0, 2], [2, 0]] {
                let mut subscriber = broker.subscriber(version, "s1", filters[0], levels[0]);
                subscriber.subscribe(filters[1], levels[1]);
                publisher.publish(Publish::new("plant/temp", "21").qos(2));
                assert_eq!(subscriber.expect_one().qos, 2, "{filters:?} at {levels:?}");
            }
        }
    }
}

fn a_publisher_that_repeats_a_topic_follows_changes_of_subscription(binary: Binary) {
    let broker = binary.start();
    let mut publisher = broker.client(V311, "p");
    let mut publish = |text| publisher.publish(Publish::new("a/b", text).qos(1));
    publish("before");
    let mut subscriber = broker.subscriber(V311, "s", "a/+", 1);
    publish("during");
    subscriber.expect(["during"]);
    subscriber.unsubscribe(&["a/+"]);
    publish("after");
    subscriber.expect_nothing();
    subscriber.subscribe("a/#", 0);
    publish("again");
    subscriber.expect(["again"]);
    subscriber.disconnect();
    let mut stranger = broker.client(V311, "stranger");
    publish("for nobody");
    stranger.expect_nothing();
}

on_every_binary!(
    filters_match_live_and_retained_messages_as_the_standard_says,
    the_longest_and_deepest_topics_work,
    overlapping_filters_give_one_copy_at_the_highest_qos,
    a_publisher_that_repeats_a_topic_follows_changes_of_subscription,
);
