//! Who may hold a name, keepalives, and dialling again.

use spinetail_sim::{Halt, router::Lane};

use super::*;

fn hub_and_site() -> (Scenario, [NodeId; 2]) {
    network([router("hub", &[]), router("site", &["hub"])])
}

#[test]
fn a_second_router_with_a_live_name_is_refused_and_both_sides_log_why() {
    let (mut s, [hub, site]) = hub_and_site();
    let impostor = s.add_router(router("site", &["hub"]));
    s.advance(MINUTE);
    assert!(s.at(hub).closed("a different router already has the name") > 0);
    assert!(s.at(impostor).closed("a different router already has the name") > 0);
    assert_eq!((s.at(impostor).stats().links, s.at(hub).stats().links), (0, 1));
    assert_eq!(s.at(site).closed(""), 0);
}

#[test]
fn a_restarted_router_replaces_its_dead_link_at_once() {
    let (mut s, [hub, site]) = hub_and_site();
    s.cut(hub, site, SILENTLY);
    s.mend(hub, site);
    s.at(site).restart(Halt::PowerCut);
    s.advance(SECOND / 10);
    assert_eq!(s.at(site).stats().links, 1);
    assert_eq!((s.at(hub).closed("has restarted"), s.stats().links), (1, 1));
}

#[test]
fn a_router_that_dies_before_its_start_is_stored_is_not_taken_for_another() {
    let (mut s, [hub, site]) = hub_and_site();
    s.at(site).halt(Halt::Kill);
    s.start();
    s.disk().faults.stalled = &[Lane::Upkeep];
    s.advance(SECOND);
    s.cut(hub, site, SILENTLY);
    s.mend(hub, site);
    s.disk().faults.stalled = &[];
    s.restart(Halt::PowerCut);
    s.advance(SECOND / 10);
    assert_eq!((s.stats().links, s.closed("a different router")), (1, 0));
}

#[test]
fn a_wiped_router_gets_its_name_back_once_its_old_link_fails_a_probe() {
    let (mut s, [hub, site]) = hub_and_site();
    s.cut(hub, site, SILENTLY);
    s.mend(hub, site);
    s.at(site).halt(Halt::PowerCut);
    s.disk().wipe();
    s.start();
    s.advance(5 * SECOND);
    assert_eq!(s.stats().links, 1);
    assert_eq!((s.at(hub).closed("did not answer"), s.stats().links), (1, 1));
}

#[test]
fn two_links_from_one_router_are_parallel_paths() {
    let (mut s, [hub, _]) = network([router("hub", &[]), router("site", &["hub", "hub"])]);
    s.advance(MINUTE);
    assert_eq!((s.at(hub).stats().links, s.routes().len(), s.closed("")), (2, 2, 0));
}

#[test]
fn keepalives_hold_an_idle_link_and_five_missed_ones_close_it() {
    let (mut s, [hub, site]) = hub_and_site();
    s.advance(60 * MINUTE);
    assert_eq!(s.at(hub).closed(""), 0);
    s.cut(hub, site, SILENTLY);
    let took = s.advance_until(MINUTE, |s| s.stats().links == 0);
    assert!((40 * SECOND..=51 * SECOND).contains(&took), "{took:?}");
    assert_eq!(s.closed("five keepalives"), 1);
}

#[test]
fn a_connector_backs_off_with_jitter_from_a_second_to_its_limit() {
    let site = with(router("site", &["nowhere"]), |site| site.network.connectors[0].max_retry = 20 * SECOND);
    let (mut s, _) = network([site]);
    s.advance(5 * MINUTE);
    let pause = |event: &Event| if let Event::DialFailed { retry_ms, .. } = event { Some(*retry_ms) } else { None };
    let pauses: Vec<_> = s.events().iter().filter_map(pause).collect();
    for (pause, longest) in pauses.iter().zip([1000, 2000, 4000, 8000, 16_000].into_iter().chain([20_000; 30])) {
        assert!((longest * 3 / 4..=longest).contains(pause), "{pauses:?}");
    }
    assert!(pauses.len() > 15 && pauses[5..].iter().any(|pause| *pause != pauses[5]), "{pauses:?}");

    s.add_router(router("nowhere", &[]));
    s.advance_until(21 * SECOND, |s| s.stats().links == 1);
}

#[test]
fn a_connector_that_is_off_keeps_its_messages_until_it_is_on() {
    let (mut s, [hub, site]) = hub_and_site();
    s.at(hub).sleeper("t");
    s.at(site).set_connector(0, false);
    s.publish_all("t", 0..5, 10);
    s.advance(60 * MINUTE);
    assert_eq!(s.at(hub).numbers(), [0; 0]);
    s.at(site).set_connector(0, true);
    assert_eq!(s.at(hub).numbers(), all(0..5));
}
