//! A shared subscription is one work queue across the network.

use crate::prelude::*;

const JOBS: &str = "$share/g/jobs";

#[test]
fn members_on_three_routers_get_each_message_once() {
    let (nodes, _links) = chain([("a", TOKIO), ("b", SMOL), ("c", MIO)].map(|(name, binary)| Plan::new(name, binary)));
    let mut members = nodes.each_ref().map(|node| node.subscriber(V5, "w", JOBS, 2));
    let mut watcher = nodes[2].subscriber(V5, "watcher", "jobs", 2);
    nodes[0].await_interest("b", 1);
    nodes[0].await_interest("c", 2);
    nodes[0].publish_numbered("jobs", 2, 0..90);
    watcher.expect(numbered(0..90));
    let shares = members.each_mut().map(|member| [(); 30].map(|()| member.consume().text().parse::<usize>().unwrap()));
    members.iter_mut().for_each(Client::expect_nothing);
    assert!(shares.iter().all(|share| share.is_sorted()), "{shares:?}");
    let mut all = shares.concat();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..90));
}

#[test]
fn a_router_that_is_away_is_passed_over_unless_it_has_the_only_members() {
    let (site, link, hub) = site_and_hub(MIO, TOKIO);
    let mut remote = hub.persistent(V5, "remote").subscribed(JOBS, 1);
    site.await_interest("hub", 1);
    isolate(&site, &link);
    site.publish_numbered("jobs", 1, 0..10);
    let mut local = site.subscriber(V5, "local", JOBS, 1);
    site.publish_numbered("jobs", 1, 10..20);
    local.expect(numbered(10..20));
    link.restore();
    remote.expect(numbered(0..10));
}
