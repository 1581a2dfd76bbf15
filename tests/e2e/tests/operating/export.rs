//! An export has every message with all that it carries, and changes nothing.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::prelude::*;

fn parse(lines: &str) -> Value {
    lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

fn an_export_keeps_every_byte_and_property(binary: Binary) {
    let mut broker = binary.start();
    let shell = Shell::new(binary, &broker);
    broker.absent_subscriber(V5, "s", "t/#", 2);
    let message = Publish::new("t/binary", [0, 255, 254])
        .qos(2)
        .retain()
        .with(Property::MessageExpiry(86_400))
        .with(Property::ContentType("x/y".into()))
        .with(Property::ResponseTopic("back".into()))
        .with(Property::CorrelationData(vec![0x80]))
        .with(Property::User("k".into(), "2".into()))
        .with(Property::User("k".into(), "1".into()));
    let long = "é\n".repeat(30_000);
    broker.client(V5, "p").publish_all([message]);
    publish(&broker, "t/text", [&*long, ""]);
    broker.kill_and_restart();

    let messages = parse(&shell.text(&["export", "s$mqtt"]));
    let payloads = [json!({"base64": "AP/+"}), json!({"text": long}), json!({"text": ""})];
    assert_eq!(column(&messages, "payload"), payloads);
    let properties = json!({
        "topic": "t/binary", "qos": 2, "retain": true, "content_type": "x/y", "response_topic": "back",
        "correlation_data": {"base64": "gA=="}, "user_properties": [["k", "2"], ["k", "1"]], "truncated": false,
    });
    assert_has(&messages[0], properties);
    assert!((80_000..=86_400).contains(&messages[0]["expires_in_s"].as_u64().unwrap()));
    assert_eq!(broker.resume(V5, "s").drain().len(), 3);
}

fn a_long_queue_goes_to_a_new_private_file_and_overwrites_none(binary: Binary) {
    let broker = binary.start();
    let shell = Shell::new(binary, &broker);
    broker.absent_subscriber(V5, "s", "t", 1);
    // Pages end by their count at first, and then by their size.
    let payloads = Vec::from_iter((0..2500).map(|number| format!("{number:>width$}", width = number)));
    publish(&broker, "t", payloads.clone());

    let said = shell.text(&["export", "s$mqtt", "--output", "saved.jsonl"]);
    assert_eq!(said, "exported 2500 messages from \"s$mqtt\" to \"saved.jsonl\"\n");
    let file = shell.home.join("saved.jsonl");
    let saved = fs::read_to_string(&file).unwrap();
    assert!(column(&parse(&saved), "payload").iter().map(|payload| &payload["text"]).eq(&payloads));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);

    shell.refusal(&["export", "s$mqtt", "-o", "saved.jsonl"], "exists");
    assert!(fs::read_to_string(&file).unwrap() == saved);
    shell.refusal(&["export", "s$mqtt", "-o", "missing/saved.jsonl"], "missing/saved.jsonl");
    shell.refusal(&["export", "nobody$mqtt", "-o", "other.jsonl"], "nobody$mqtt");
    assert!(!shell.home.join("other.jsonl").exists());
}

on_every_binary!(an_export_keeps_every_byte_and_property, a_long_queue_goes_to_a_new_private_file_and_overwrites_none);
also_with_threads!(an_export_keeps_every_byte_and_property);
