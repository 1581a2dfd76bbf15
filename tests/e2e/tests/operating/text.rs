//! What clients have written never acts on the operator's terminal.

use crate::prelude::*;

const NAME: &str = "a\u{1b}[2J\u{9b}\u{7f}\u{202e}\u{2028}\r\n\tz";
const SPELT_OUT: &str = r"a\u{1b}[2J\u{9b}\u{7f}\u{202e}\u{2028}\r\n\tz";

#[track_caller]
fn assert_plain(text: &str) {
    assert!(text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) && !text.contains("\r\n"), "{text:?}");
}

fn ids_topics_and_payloads_stay_text_in_every_command(binary: Binary) {
    let broker = binary.start();
    let shell = Shell::new(binary, &broker);
    let mut client = broker.persistent(V5, NAME).subscribed(NAME, 1);
    client.publish(Publish::new(NAME, NAME).qos(1).retain().with(Property::User(NAME.into(), NAME.into())));
    let queue = format!("{NAME}$mqtt");

    let listings = ["connections", "sessions", "subscriptions", "queues", "retained"].map(|command| vec![command]);
    for args in listings.into_iter().chain([vec!["browse", &queue], vec!["explain", NAME]]) {
        let table = shell.text(&args);
        assert_plain(&table);
        assert!(table.contains(SPELT_OUT), "{table}");
        assert_plain(&shell.text(&[&args[..], &["--json"]].concat()));
    }
    assert_eq!(column(&shell.json(&["sessions"]), "client_id"), [NAME]);
    assert_eq!(column(&shell.json(&["retained"]), "payload"), [json!({"text": NAME})]);
    for args in [&["export", &queue][..], &["status", NAME], &["disconnect", NAME]] {
        assert_plain(&shell.text(args));
    }
    for args in [["purge", &queue], ["delete-session", NAME], ["browse", NAME], ["replay", &queue], ["forget", NAME]] {
        assert_plain(&shell.refusal(&args, SPELT_OUT));
    }
    assert_plain(&shell.text(&["delete-session", NAME, "--yes"]));
    broker.log().expect(&["operator", "delet", SPELT_OUT]);
    broker.log().lines().iter().for_each(|line| assert_plain(line));
}

on_every_binary!(ids_topics_and_payloads_stay_text_in_every_command);
