//! Looking into queues without taking anything out.

use spinetail_sim::{
    router::{
        Lane,
        inspect::{Data, MAX_PAGE_BYTES},
    },
    wire::Property,
};

use super::*;

#[test]
fn a_backlog_on_disk_is_browsed_in_pages_and_is_then_delivered_whole() {
    for halt in HALTS {
        let mut s = Scenario::new(small());
        s.sleeper("a", "t");
        s.sleeper("other", "u");
        for round in 0..6 {
            s.publish_all("t", 50 * round..50 * (round + 1), 1000);
            s.publish_all("u", 0..20, 2000);
        }
        s.restart(halt);
        let first: Messages = s.get(browse("a$mqtt", 0, 7));
        assert_eq!(numbers(&first.items), all(0..7));
        for limit in [1, 13, 1000] {
            assert_eq!(numbers(&s.export("a$mqtt", limit)), all(0..300), "{halt:?} {limit}");
        }
        assert_eq!(s.wake("a"), all(0..300));
        assert_eq!(s.export("a$mqtt", 10), []);
    }
}

#[test]
fn an_exported_message_has_all_that_was_published() {
    let mut s = Scenario::new(small());
    s.sleeper("a", "t");
    let publish = (Publish::new("t", [0xff, 0, 1]).qos(2).retain())
        .with(Property::MessageExpiry(100))
        .with(Property::ContentType("image/x".into()))
        .with(Property::ResponseTopic("back".into()))
        .with(Property::CorrelationData(b"42".into()))
        .with(Property::user("k", "1"))
        .with(Property::user("k", "2"));
    let (client, published) = (s.client("p"), s.wall_clock().as_millis() as u64);
    assert_eq!(s.publish(client, publish), Some(0));
    s.advance(30 * SECOND);
    let [message] = &s.export("a$mqtt", 10)[..] else { panic!("there should be one message") };
    assert!(message.published_at_ms.unwrap().abs_diff(published) < 50 && message.age_ms / 1000 == 30, "{message:?}");
    let expected = Message {
        topic: "t".into(),
        qos: 2,
        retain: true,
        expires_in_s: Some(70),
        payload: Data::Base64("/wAB".into()),
        payload_bytes: 3,
        truncated: false,
        utf8: false,
        content_type: Some("image/x".into()),
        response_topic: Some("back".into()),
        correlation_data: Some(Data::Text("42".into())),
        user_properties: vec![("k".into(), "1".into()), ("k".into(), "2".into())],
        in_flight: false,
        reason: None,
        ..*message
    };
    assert_eq!(*message, expected);
}

#[test]
fn a_payload_that_is_cut_within_a_character_stays_text() {
    let mut s = Scenario::new(small());
    s.sleeper("a", "t");
    let client = s.client("p");
    s.publish(client, Publish::new("t", "ab€").qos(1));
    let page: Messages = s.get(Query::Browse { queue: "a$mqtt".into(), from: 0, limit: 1, payload_bytes: Some(4) });
    let message = &page.items[0];
    assert_eq!((&message.payload, message.payload_bytes, message.truncated), (&Data::Text("ab".into()), 5, true));
}

#[test]
fn a_page_of_large_messages_ends_at_its_size() {
    let mut s = Scenario::new(Settings::default());
    s.sleeper("a", "t");
    s.publish_all("t", 0..10, MAX_PAGE_BYTES / 4);
    assert_eq!(numbers(&s.get::<Messages>(browse("a$mqtt", 0, 100)).items), all(0..4));
    assert_eq!(numbers(&s.export("a$mqtt", 100)), all(0..10));
}

#[test]
fn what_a_consumer_has_not_acknowledged_is_shown_as_in_flight() {
    let mut s = Scenario::new(small());
    let client = s.connect(Version::V5, Connect::new("a").persistent().with(Property::ReceiveMaximum(2)));
    s.subscribe(client, "t", 1);
    s.publish_all("t", 0..4, 10);
    let in_flight = Vec::from_iter(s.export("a$mqtt", 10).iter().map(|message| message.in_flight));
    assert_eq!(in_flight, [true, true, false, false]);
    assert_eq!(s.consume(client).len(), 4);
}

#[test]
fn a_clean_sessions_queue_is_browsed_across_memory_and_disk() {
    let mut settings = small();
    settings.store.cache_bytes = 160 << 10;
    let mut s = Scenario::new(settings);
    let client = s.connect(Version::V5, Connect::new("a").with(Property::ReceiveMaximum(1)));
    s.subscribe(client, "t", 1);
    s.publish_all("t", 0..20, 100);
    s.publish_all("t", 20..60, 5000);
    assert!((1..59).contains(&s.stats().stored_messages));
    for limit in [3, 1000] {
        assert_eq!(numbers(&s.export("tmp$a", limit)), all(1..60));
    }
    assert_eq!(s.consume(client).len(), 60);
}

#[test]
fn dead_letters_of_one_name_are_one_queue() {
    let mut s = with_dead_letters(3, 10, 0);
    s.sleeper("late", "t");
    s.publish_all("t", 3..5, 10);
    s.advance(HOUR);
    assert_eq!(Vec::from_iter(s.queues().iter().map(|it| (&*it.name, it.messages))), [("dead$late", 5)]);
    assert_eq!(numbers(&s.export("dead$late", 2)), all(0..5));
}

#[test]
fn a_disk_that_fails_or_hangs_is_reported_and_holds_up_no_other_query() {
    let mut s = with_dead_letters(3, 10, 0);
    s.disk().faults.failed_read = 1.0;
    assert!(matches!(s.ask(browse("dead$late", 0, 9)), Err(Refusal::Unavailable(_))));
    (s.disk().faults.failed_read, s.disk().faults.stalled) = (0.0, &[Lane::Read]);
    let ticket = s.request(browse("dead$late", 0, 9));
    assert_eq!(s.get::<Page<Queue>>(Query::Queues(Listing::default())).items.len(), 1);
    assert!(matches!(s.answer(ticket), Err(Refusal::Unavailable(_))));
    s.disk().faults.stalled = &[];
    assert_eq!(numbers(&s.export("dead$late", 9)), all(0..3));
}

#[test]
fn a_name_or_a_number_that_is_not_there_gives_nothing() {
    let mut s = with_dead_letters(3, 10, 0);
    for name in ["", "late$mqtt", "dead$", "rt$x@router1", "\0", "tmp$late"] {
        assert!(matches!(s.ask(browse(name, 0, 9)), Err(Refusal::NotFound(_))), "{name:?}");
    }
    let page: Messages = s.get(browse("dead$late", u64::MAX, usize::MAX));
    assert_eq!((page.items, page.next), (vec![], None));
}
