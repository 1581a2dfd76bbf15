//! The metrics, readiness, and what the alert rules and the manual say of them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use spinetail_e2e::network::{Plan, pair};
use spinetail_e2e::prelude::*;
use spinetail_e2e::store::{MIB, eventually, limited_to};

use crate::http::Console;
use crate::{TOKIO, start, with_console};

fn series(console: &Console) -> BTreeMap<String, f64> {
    let text = console.send("GET", "/metrics", "").body;
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines
        .map(|line| line.rsplit_once(' ').unwrap())
        .map(|(name, value)| (name.into(), value.parse().unwrap()))
        .collect()
}

#[track_caller]
fn await_series(console: &Console, expected: &[(&str, f64)]) {
    eventually(|| {
        let all = series(console);
        let is_right = expected.iter().all(|(name, value)| all.get(&format!("spinetail_{name}")) == Some(value));
        is_right.then_some(()).ok_or(format!("{all:#?}"))
    });
}

fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    words.filter(|word| word.starts_with("spinetail_")).collect()
}

#[test]
fn clients_change_the_figures_and_add_no_series() {
    let (broker, console) = start(Config::default());
    let before = series(&console);
    broker.absent_subscriber(V5, "away", "t", 1);
    let mut publisher = broker.client(V5, "p");
    publisher.publish_all([Publish::new("t", "dropped"), Publish::new("t", "kept").qos(1).retain()]);
    await_series(
        &console,
        &[
            ("connections", 1.0),
            ("sessions", 2.0),
            ("received_messages_total", 2.0),
            ("queued_messages", 1.0),
            ("retained_messages", 1.0),
            (r#"dropped_messages_total{reason="absent"}"#, 1.0),
        ],
    );
    assert!(series(&console).keys().eq(before.keys()));
}

#[test]
fn an_outage_shows_as_a_route_that_is_down_with_its_backlog() {
    let (site, proxy, hub) = pair(Plan::new("site", TOKIO).config(with_console), Plan::new("hub", TOKIO));
    let console = Console::of(&site, &["--read-only"]);
    hub.absent_subscriber(V5, "s", "t", 1);
    site.await_interest("hub", 1);
    let state = |up, backlog| {
        let expected = [
            (r#"route_up{destination="hub"}"#, up),
            (r#"link_up{neighbour="hub"}"#, up),
            (r#"route_backlog_messages{destination="hub"}"#, backlog),
        ];
        await_series(&console, &expected);
    };
    state(1.0, 0.0);
    proxy.cut();
    site.publish_numbered("t", 1, 0..5);
    state(0.0, 5.0);
    proxy.restore();
    state(1.0, 0.0);
}

#[test]
fn a_full_store_is_healthy_and_not_ready_until_it_has_room() {
    let (broker, console) = start(limited_to(MIB));
    let check = |readiness, is_full| {
        let statuses = ["/healthz", "/readyz"].map(|path| console.raw("GET", path, "", "").status);
        let found = (statuses, series(&console)["spinetail_store_full"]);
        (found == ([200, readiness], is_full)).then_some(()).ok_or(format!("{found:?}"))
    };
    eventually(|| check(200, 0.0));
    // One queue cannot take all of the store.
    let ids = Vec::from_iter(numbered(0..8));
    let mut publisher = broker.client(V5, "p");
    ids.iter().for_each(|id| broker.absent_subscriber(V5, id, id, 1));
    // Compaction may make a little room after a refusal.
    eventually(|| {
        for id in &ids {
            while publisher.try_publish(Publish::new(id, vec![0; 4 << 10]).qos(1)) == 0 {}
        }
        check(503, 1.0)
    });
    for id in ids {
        console.order(&json!({ "delete-session": { "client_id": id } })).json();
    }
    eventually(|| check(200, 0.0));
}

#[test]
fn the_manual_lists_every_metric_and_the_alert_rules_name_no_other() {
    let (_broker, console) = start(Config::default());
    let scrape = console.send("GET", "/metrics", "").body;
    assert_eq!(names(include_str!("../../../../docs/monitoring.md")), names(&scrape));
    let in_rules = names(include_str!("../../../../examples/monitoring/alerts.yml"));
    assert!(!in_rules.is_empty());
    assert_eq!(Vec::from_iter(in_rules.difference(&names(&scrape))), [&""; 0]);
}
