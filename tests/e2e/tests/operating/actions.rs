//! Commands do what they say and no more, and ask before they discard.

use crate::prelude::*;

const ADMINISTRATIVE_ACTION: u8 = 0x98;

fn a_purge_asks_first_and_spares_other_queues_and_later_messages(binary: Binary) {
    let mut broker = binary.start();
    let shell = Shell::new(binary, &broker);
    for id in ["doomed", "other"] {
        broker.absent_subscriber(V5, id, "t", 1);
    }
    publish(&broker, "t", numbered(0..5));

    let purge = ["purge", "doomed$mqtt"];
    let error = shell.refusal(&purge, "standard input gave no answer");
    assert!(error.contains("discard 5 messages") && error.contains("--yes"), "{error}");
    for answer in ["\n", "n\n", "yes please\n"] {
        assert_eq!(shell.answering(answer, &purge).status.code(), Some(1), "{answer:?}");
    }
    assert_eq!(column(&shell.json(&["queues", "doomed"]), "messages"), [5]);

    let output = shell.answering("Y\n", &purge);
    assert_eq!(str::from_utf8(&output.stdout), Ok("purged queue \"doomed$mqtt\", and discarded 5 messages\n"));
    broker.log().expect(&["operator", "doomed$mqtt"]);
    assert_eq!(shell.json(&["status"])["router"]["dropped"]["purged"], 5);
    broker.kill_and_restart();
    publish(&broker, "t", numbered(5..7));
    broker.resume(V5, "doomed").expect(numbered(5..7));
    broker.resume(V5, "other").expect(numbered(0..7));
}

fn a_disconnect_publishes_the_will_and_keeps_the_session(binary: Binary) {
    let broker = binary.start();
    let shell = Shell::new(binary, &broker);
    let mut watcher = broker.subscriber(V5, "watcher", "wills", 1);
    let mut client = broker.connect(V5, Connect::new("c").persistent().will(Will::new("wills", "gone").qos(1)));
    assert_eq!(shell.text(&["disconnect", "c"]), "disconnected client \"c\"\n");
    client.expect_closed(ADMINISTRATIVE_ACTION);
    watcher.expect(["gone"]);
    shell.refusal(&["disconnect", "c"], "\"c\"");
    broker.resume(V5, "c");
}

fn a_deleted_session_is_gone_for_good(binary: Binary) {
    let mut broker = binary.start();
    let shell = Shell::new(binary, &broker);
    for (id, filter) in [("c10", "other"), ("c1", "t")] {
        broker.absent_subscriber(V5, id, filter, 1);
    }
    publish(&broker, "t", numbered(0..2));
    shell.refusal(&["delete-session", "c1"], "with its 1 subscription, and discard 2 messages");
    shell.refusal(&["delete-session", "c"], "no session");
    assert_eq!(shell.json(&["delete-session", "c1", "--yes"]), json!({"client_id": "c1", "messages": 2}));
    broker.kill_and_restart();
    assert_eq!(column(&shell.json(&["sessions"]), "client_id"), ["c10"]);
}

fn a_replay_copies_a_consumers_queue_into_another(binary: Binary) {
    let broker = binary.start();
    let shell = Shell::new(binary, &broker);
    broker.absent_subscriber(V5, "broken", "t", 1);
    publish(&broker, "t", numbered(0..4));
    let mut spare = broker.persistent(V5, "spare").subscribed("t", 1);
    shell.refusal(&["replay", "broken$mqtt"], "into");
    let done = shell.json(&["replay", "broken$mqtt", "--into", "spare$mqtt"]);
    assert_has(&done, json!({"queue": "broken$mqtt", "messages": 4}));
    spare.expect(numbered(0..4));
    broker.resume(V5, "broken").expect(numbered(0..4));
}

fn a_disabled_connector_queues_until_it_is_enabled(binary: Binary) {
    let (site, _link, hub) = pair(Plan::new("site", binary), Plan::new("hub", TOKIO));
    let shell = Shell::new(binary, &site);
    let mut subscriber = hub.subscriber(V5, "s", "t", 1);
    site.await_interest("hub", 1);
    shell.await_row(&["links"], json!({"router": "hub", "connector": "c0", "state": "up"}));

    assert_eq!(shell.text(&["connector", "disable", "c0"]), "connector \"c0\" is disabled\n");
    site.await_routes(&[]);
    publish(&site, "t", numbered(0..6));
    shell.await_row(&["links"], json!({"state": "disabled", "messages": 6}));
    assert_eq!(cells(&shell.text(&["links"]), "hub")[1..3], ["disabled", "connector c0"]);
    assert_eq!(column(&shell.json(&["browse", "rt$hub@site"]), "topic"), ["t"; 6]);
    shell.refusal(&["forget", "hub"], "discard 6 messages");

    assert_eq!(shell.json(&["connector", "enable", "c0"]), json!({"connector": "c0", "enabled": true}));
    subscriber.expect(numbered(0..6));

    shell.text(&["connector", "disable", "c0"]);
    site.await_routes(&[]);
    shell.text(&["reload"]);
    site.await_routes(&["hub"]);
}

fn an_unknown_name_is_an_error_that_names_it(binary: Binary) {
    let broker = binary.start();
    let shell = Shell::new(binary, &broker);
    let asking = ["purge", "delete-session", "forget"];
    for command in ["browse", "export", "replay", "disconnect"].iter().chain(&asking) {
        let error = shell.refusal(&[command, "stranger"], "\"stranger\"");
        assert!(error.starts_with("error: "), "{error}");
    }
    for command in asking {
        shell.refusal(&[command, "stranger", "--yes", "--json"], "\"stranger\"");
    }
    for command in ["connector", "bridge", "forwarder"] {
        shell.refusal(&[command, "enable", "stranger"], &format!("no {command} \"stranger\""));
    }
    shell.refusal(&["route", "enable", "stranger"], "no forwarder \"stranger\"");
}

on_every_binary!(
    a_purge_asks_first_and_spares_other_queues_and_later_messages,
    a_disconnect_publishes_the_will_and_keeps_the_session,
    a_deleted_session_is_gone_for_good,
    a_replay_copies_a_consumers_queue_into_another,
    a_disabled_connector_queues_until_it_is_enabled,
    an_unknown_name_is_an_error_that_names_it,
);
also_with_threads!(a_disconnect_publishes_the_will_and_keeps_the_session);
