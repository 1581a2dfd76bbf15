//! `status` tells whether a site is connected, how far behind it is, and whether anything was dropped.

use spinetail_e2e::store::{MIB, limited_to};

use crate::prelude::*;

fn status_follows_a_far_site_through_an_outage(binary: Binary) {
    let ([site, _relay, hub], links) = chain(["site7", "relay", "hub"].map(|name| Plan::new(name, binary)));
    let shell = Shell::new(binary, &hub);
    let mut subscriber = site.subscriber(V5, "s", "t", 1);
    hub.await_interest("site7", 1);
    let status = shell.text(&["status"]);
    assert_eq!(cells(&status, "site7"), ["site7", "connected", "now", "0", "0 B", "-", "relay > site7"]);
    assert_eq!(cells(&status, "Dropped"), ["Dropped", "nothing since the start"]);

    links[0].cut();
    hub.await_routes(&["relay"]);
    publish(&hub, "t", numbered(0..17));
    hub.publish(Publish::new("t", "not worth keeping"));
    let status = shell.text(&["status"]);
    let row = cells(&status, "site7");
    assert_eq!([row[1], row[3], row[6]], ["AWAY", "17", "relay > site7"]);
    assert!(row[2].ends_with("s ago") && row[5].ends_with('s'), "{status}");
    assert!(status.find("\nsite7") < status.find("\nrelay"), "{status}");
    assert!(cells(&status, "Most in")[1].starts_with("rt$site7@hub ("), "{status}");
    assert_eq!(cells(&status, "Dropped")[1], "1 message: QoS 0 for a router with no route up");

    let report = shell.json(&["status", "SITE7"]);
    assert_has(&report["router"], json!({"name": "hub", "ready": true, "queued_messages": 17, "links_up": 1}));
    assert_eq!(report["router"]["dropped"]["no_route"], 1);
    assert_eq!(column(&report["routes"], "destination"), ["site7"]);
    assert_has(&report["routes"][0], json!({"live": false, "messages": 17}));
    assert!(shell.text(&["status", "site8"]).contains(r#"No router, link, bridge or forwarder has "site8""#));

    links[0].restore();
    subscriber.expect(numbered(0..17));
    shell.await_row(&["routes", "site7"], json!({"live": true, "messages": 0, "oldest_ms": null}));
}

fn status_shows_a_full_store_and_what_it_has_refused(binary: Binary) {
    let broker = binary.start_with(limited_to(MIB));
    let shell = Shell::new(binary, &broker);
    assert!(cells(&shell.text(&["status"]), "Store")[1].starts_with("ok, "));
    let mut publisher = broker.client(V5, "p");
    let value = |number| Publish::new(format!("r/{number}"), vec![b'x'; 16 << 10]).qos(1).retain();
    let (mut numbers, mut refusals) = (0..128, 0);
    // Compaction may make a little room after a refusal.
    eventually(|| {
        assert!(numbers.any(|number| publisher.try_publish(value(number)) == 0x97));
        refusals += 1;
        let status = shell.text(&["status"]);
        assert!(cells(&status, "Refused")[1].starts_with(&format!("{refusals} message")), "{status}");
        let is_full = cells(&status, "Store")[1].starts_with("FULL, ");
        is_full.then_some(()).ok_or(status)
    });
}

fn every_command_says_so_when_no_broker_runs(binary: Binary) {
    let mut broker = binary.start();
    let shell = Shell::new(binary, &broker);
    broker.kill();
    let listings = "status connections sessions subscriptions links routes bridges forwarders queues retained reload";
    for command in listings.split(' ') {
        shell.refusal(&[command], "no broker is running");
        shell.refusal(&[command, "--json"], "no broker is running");
    }
    for command in "explain browse export replay purge disconnect delete-session forget".split(' ') {
        shell.refusal(&[command, "x"], "no broker is running");
    }
    for command in ["connector", "bridge", "forwarder"] {
        shell.refusal(&[command, "disable", "x"], "no broker is running");
    }
}

on_every_binary!(
    status_follows_a_far_site_through_an_outage,
    status_shows_a_full_store_and_what_it_has_refused,
    every_command_says_so_when_no_broker_runs,
);
