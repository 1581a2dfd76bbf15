//! Which routes and topics a router hears of.

use spinetail_sim::router::{AnnounceFilter, DropReason, FilterKind, LikePattern, RouteFilter};

use super::*;

fn destinations(s: &Scenario) -> Vec<String> {
    s.routes().into_iter().map(|route| route.destination).collect()
}

#[test]
fn a_route_reaches_as_far_as_the_hop_limit() {
    let links = [("a", &[][..]), ("b", &["a"]), ("c", &["b"]), ("d", &["c"])];
    let (mut s, [a, b, _, d]) =
        network(links.map(|(name, dials)| with(router(name, dials), |it| it.network.hop_limit = Some(2))));
    assert_eq!(destinations(s.at(a)), ["b", "c"]);
    assert_eq!(destinations(s.at(b)), ["a", "c", "d"]);
    assert_eq!(destinations(s.at(d)), ["b", "c"]);
}

#[test]
fn each_kind_of_filter_keeps_its_routes_from_a_neighbour() {
    for (kind, expected) in [
        (FilterKind::IncludeByHop, &["far", "hub", "near"][..]),
        (FilterKind::ExcludeByHop, &["hub", "other"]),
        (FilterKind::IncludeByDestination, &["hub", "near"]),
        (FilterKind::ExcludeByDestination, &["far", "hub", "other"]),
    ] {
        let filter = RouteFilter { neighbour: "guest".into(), kind, routers: vec!["near".into()] };
        let (mut s, [_, guest, other, ..]) = network([
            with(router("hub", &[]), |hub| hub.network.route_filters = vec![filter]),
            router("guest", &["hub"]),
            router("other", &["hub"]),
            router("near", &["hub"]),
            router("far", &["near"]),
        ]);
        assert_eq!(destinations(s.at(guest)), expected, "{kind:?}");
        assert_eq!(destinations(s.at(other)), ["far", "guest", "hub", "near"]);
    }
}

#[test]
fn a_ring_goes_the_long_way_round_a_cut_and_back_when_it_is_mended() {
    let (mut s, [a, b, _]) = network([router("a", &["b"]), router("b", &["c"]), router("c", &["a"])]);
    s.cut(a, b, Duration::ZERO);
    s.advance(2 * SECOND);
    assert_eq!(s.at(a).path("b").as_deref(), Some("c/b"));
    s.mend(a, b);
    s.advance(20 * SECOND);
    assert_eq!(s.path("b").as_deref(), Some("b"));
}

#[test]
fn an_announce_filter_also_stops_what_was_queued_before_the_first_link() {
    let filter = AnnounceFilter { routers: LikePattern::new("guest"), include: false, topics: vec!["secret".into()] };
    let (mut s, _) = network([with(router("hub", &[]), |hub| hub.network.announce_filters = vec![filter])]);
    let hub = s.chosen();
    s.sleeper("#");
    let guest = s.add_router(with(router("guest", &["hub"]), |guest| {
        guest.network.static_routes = vec!["hub".into()];
        guest.network.connectors[0].enabled = false;
    }));
    s.publish_all("$router/hub/secret/1", 0..1, 10);
    s.publish_all("$router/hub/open", 1..2, 10);
    s.at(guest).set_connector(0, true);
    assert_eq!(s.at(hub).numbers(), [1]);
    assert_eq!(s.stats().counters.dropped(DropReason::NotAllowed), 1);
}
