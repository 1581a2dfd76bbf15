//! The log's formats and levels.

use spinetail_e2e::prelude::*;

/// Makes the broker log a warning about the client `id`.
fn misbehave(broker: &Broker, id: &str) {
    let mut client = broker.client(V5, id);
    client.send(Publish::new("a/#", "x"));
    client.rest();
}

fn every_line_of_a_json_log_is_an_object(binary: Binary) {
    let mut broker = binary.setup().args(&["--log-format", "json", "--log-level", "debug"]).start();
    misbehave(&broker, "quote\" brace} culprit");
    broker.stop();
    for line in broker.log().lines() {
        let entry: serde_json::Value = serde_json::from_str(&line).expect(&line);
        assert!(entry["timestamp"].is_string() && entry["level"].is_string(), "{line}");
    }
    broker.log().expect(&["WARN", "culprit", "topic"]);
}

fn a_clients_text_cannot_forge_a_line_or_drive_the_terminal(binary: Binary) {
    let broker = binary.setup().args(&["--log-level", "debug"]).start();
    misbehave(&broker, "before\r\n\x1b[2Jafter");
    broker.log().expect(&["WARN", "before", "after"]);
    let lines = broker.log().lines();
    assert!(lines.iter().all(|line| !line.contains(char::is_control)), "{lines:?}");
}

fn routine_connections_are_logged_only_at_debug_level(binary: Binary) {
    for (args, lines) in [(&[][..], 0), (&["--log-level", "debug"], 2)] {
        let mut broker = binary.setup().args(args).start();
        broker.client(V311, "well-behaved").disconnect();
        broker.stop();
        assert_eq!(broker.log().matching(&["well-behaved"]).len(), lines);
    }
}

fn collect_interval_turns_the_rates_on_and_off(binary: Binary) {
    let start = |interval| {
        let config = Config::default().mqtt(&format!(r#"collect-interval="{interval}""#));
        let broker = binary.setup().config(config).args(&["--log-level", "debug"]).start();
        broker.client(V311, "p").publish_all(vec![Publish::new("t", "x"); 100]);
        broker
    };
    let mut off = start(-1);
    start(1000).log().expect(&["messages/s"]);
    off.stop();
    assert_eq!(off.log().matching(&["messages/s"]), [""; 0]);
}

on_every_binary!(
    every_line_of_a_json_log_is_an_object,
    a_clients_text_cannot_forge_a_line_or_drive_the_terminal,
    routine_connections_are_logged_only_at_debug_level,
    collect_interval_turns_the_rates_on_and_off,
);
