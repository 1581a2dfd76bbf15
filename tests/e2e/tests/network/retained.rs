//! Retained values reach other routers, and all agree on them after a partition.

use crate::prelude::*;

fn retain(node: &Node, topic: &str, value: &str) {
    node.publish(Publish::new(topic, value).qos(1).retain());
}

/// What a new subscriber finds on the router.
fn values(node: &Node) -> Vec<String> {
    let found = node.subscriber(V5, "late", "cfg/#", 1).drain();
    let mut values = Vec::from_iter(found.iter().map(|value| format!("{}={}", value.topic, value.text())));
    values.sort();
    values
}

#[track_caller]
fn await_values(node: &Node, expected: &[&str]) {
    eventually(|| match values(node) {
        found if found == expected => Ok(()),
        found => Err(format!("{} has {found:?}, not {expected:?}", node.name())),
    });
}

#[test]
fn a_later_subscriber_two_hops_away_gets_the_value_as_retained() {
    let (nodes, _links) = chain([("a", MIO), ("b", SMOL), ("c", TOKIO)].map(|(name, binary)| Plan::new(name, binary)));
    ["old", "on"].into_iter().for_each(|value| retain(&nodes[0], "cfg/lamp", value));
    retain(&nodes[0], "other", "x");
    let value = nodes[2].subscriber(V311, "s", "cfg/#", 1).expect_one();
    assert_eq!(value.id(0), Publish::new("cfg/lamp", "on").qos(1).retain());
}

#[test]
fn deletions_and_the_later_of_two_values_win_on_both_sides_after_a_partition() {
    let (mut site, link, hub) = site_and_hub(TOKIO, MIO);
    for (node, other) in [(&site, &hub), (&hub, &site)] {
        node.absent_subscriber(V5, "keeper", "cfg/#", 1);
        other.await_interest(node.name(), 1);
    }
    ["cfg/both", "cfg/fan", "cfg/lamp"].into_iter().for_each(|topic| retain(&site, topic, "on"));
    await_values(&hub, &["cfg/both=on", "cfg/fan=on", "cfg/lamp=on"]);
    isolate(&site, &link);
    retain(&site, "cfg/lamp", "");
    retain(&hub, "cfg/fan", "");
    retain(&site, "cfg/both", "earlier");
    site.kill_and_restart();
    retain(&hub, "cfg/both", "later");
    link.restore();
    site.await_queued("rt$hub@site", 0);
    hub.await_queued("rt$site@hub", 0);
    assert_eq!([values(&site), values(&hub)], [["cfg/both=later"]; 2]);
}

#[test]
fn a_copy_goes_with_the_interest_and_so_is_never_stale() {
    let (site, _link, hub) = site_and_hub(SMOL, TOKIO);
    retain(&site, "cfg/lamp", "on");
    let mut subscriber = hub.subscriber(V5, "s", "cfg/#", 1);
    assert_eq!(subscriber.consume().text(), "on");
    subscriber.disconnect();
    site.await_interest("hub", 0);
    retain(&site, "cfg/lamp", "off");
    hub.subscriber(V5, "s", "cfg/#", 1).expect(["off"]);
}

#[test]
fn failed_reconnects_neither_queue_values_nor_send_them_again() {
    let (site, link, hub) = site_and_hub(MIO, SMOL);
    let mut subscriber = hub.subscriber(V5, "s", "cfg/#", 1);
    site.await_interest("hub", 1);
    numbered(0..4).for_each(|number| retain(&site, &format!("cfg/{number}"), &number));
    site.await_queued("rt$hub@site", 0);
    link.cut();
    eventually(|| (link.dials() > 3).then_some(()).ok_or("too few dials".into()));
    assert_eq!(site.queued("rt$hub@site"), 0);
    link.restore();
    site.await_routes(&["hub"]);
    site.publish_numbered("cfg/end", 1, 4..5);
    subscriber.expect(numbered(0..5));
    assert_eq!(link.tap(Tap::payloads), Vec::from_iter(numbered(0..5)));
}
