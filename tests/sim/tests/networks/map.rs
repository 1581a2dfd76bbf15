//! The map of the network, and the surveys that fill it.

use spinetail_sim::{
    Halt,
    router::{
        FilterKind, GroupSettings, LikePattern, NeighbourSettings, Password, RouteFilter,
        inspect::{MapLink, MapLinkState, MapRouter, MapRouterState, NetworkMap},
    },
};

use super::*;

fn glance(s: &mut Scenario) -> NetworkMap {
    let node = s.chosen();
    s.world().operate(node, |router, now| router.map(now)).unwrap()
}

/// The map once two reports have come from each router.
fn watch(s: &mut Scenario) -> NetworkMap {
    for _ in 0..2 {
        glance(s);
        s.advance(SECOND);
    }
    glance(s)
}

fn site<'a>(map: &'a NetworkMap, name: &str) -> &'a MapRouter {
    map.routers.iter().find(|router| router.name == name).unwrap()
}

fn link<'a>(map: &'a NetworkMap, near: &str, far: &str) -> &'a MapLink {
    map.links.iter().find(|link| link.near.router == near && link.far.router == far).unwrap()
}

fn links(map: &NetworkMap) -> Vec<String> {
    map.links.iter().map(|link| format!("{}-{} {:?}", link.near.router, link.far.router, link.state)).collect()
}

fn surveyed(map: &NetworkMap) -> Vec<&str> {
    map.routers.iter().filter(|router| router.surveyed_ms.is_some()).map(|router| &*router.name).collect()
}

fn link_bytes(s: &mut Scenario, nodes: &[NodeId]) -> u64 {
    let chosen = s.chosen();
    let bytes = nodes.iter().map(|node| s.at(*node).stats().counters.link_bytes).sum();
    s.at(chosen);
    bytes
}

#[test]
fn the_first_look_has_the_routes_and_later_ones_the_rates_of_far_links() {
    let (mut s, [a, _, c]) = chain();
    s.at(a).sleeper("t");
    let first = glance(&mut s);
    let routers = Vec::from_iter(first.routers.iter().map(|it| (&*it.name, it.state, it.path.join("/"))));
    let live = MapRouterState::Live;
    assert_eq!(routers, [("a", MapRouterState::Local, "".into()), ("b", live, "b".into()), ("c", live, "b/c".into())]);
    assert_eq!(links(&first), ["a-b Up", "b-c Up"]);
    assert_eq!(link(&first, "b", "c").far.backlog_messages, None);

    let publisher = s.at(c).client();
    for _ in 0..2 {
        s.advance(SECOND / 2);
        (0..50).for_each(|number| s.send(publisher, &numbered("t", number, 1000).qos(0)));
        s.advance(SECOND / 2);
        glance(s.at(a));
    }
    s.advance(SECOND / 10);
    let map = glance(&mut s);
    for end in [&link(&map, "b", "c").far, &link(&map, "a", "b").far] {
        assert_eq!((end.messages_per_second, end.backlog_messages), (Some(50), Some(0)), "{end:?}");
        assert!((50_000..53_000).contains(&end.bytes_per_second.unwrap()), "{end:?}");
    }
    assert_eq!(link(&map, "b", "c").near.messages_per_second, Some(0));
    assert!(map.links.iter().all(|link| link.round_trip_ms.is_some()));
}

#[test]
fn a_backlog_shows_at_the_link_that_is_down_and_drains_when_it_is_mended() {
    let (mut s, [a, b, c]) = chain();
    s.at(c).sleeper("t");
    s.cut(b, c, Duration::ZERO);
    s.at(a).publish_all("t", 0..30, 100);
    s.at(b).publish_all("t", 30..35, 100);
    let map = watch(s.at(a));
    assert_eq!(links(&map), ["a-b Up", "b-c Down"]);
    assert_eq!((site(&map, "c").state, site(&map, "c").backlog_messages), (MapRouterState::Away, 30));
    assert_eq!(link(&map, "a", "b").near.backlog_messages, Some(0));
    assert_eq!(link(&map, "b", "c").near.backlog_messages, Some(35));
    assert_eq!(link(&map, "b", "c").far.backlog_messages, None);

    s.mend(b, c);
    s.advance_until(MINUTE, |s| s.waiting("rt$c@a") == 0);
    let map = watch(&mut s);
    assert_eq!(links(&map), ["a-b Up", "b-c Up"]);
    assert_eq!((site(&map, "c").last_contact_ms, site(&map, "c").backlog_messages), (None, 0));
    assert_eq!(link(&map, "b", "c").near.backlog_messages, Some(0));

    s.cut(a, b, Duration::ZERO);
    assert_eq!(links(&watch(&mut s)), ["a-b Down", "b-c Unknown"]);
}

#[test]
fn a_link_that_no_route_takes_is_shown_and_stays_for_a_day_when_it_is_cut() {
    let (mut s, [a, b, c]) = network([router("a", &["b"]), router("b", &["c"]), router("c", &["a"])]);
    assert_eq!(links(&watch(s.at(a))), ["a-b Up", "a-c Up", "b-c Up"]);
    s.cut(b, c, Duration::ZERO);
    s.at(b).set_connector(0, false);
    assert_eq!(links(&watch(s.at(a))), ["a-b Up", "a-c Up", "b-c Down"]);
    s.advance(24 * 60 * MINUTE);
    assert_eq!(links(&watch(&mut s)), ["a-b Up", "a-c Up"]);
}

#[test]
fn a_link_to_a_full_router_is_paused() {
    let relay = with(router("b", &[]), |it| it.store.max_bytes = Some(2 << 20));
    let (mut s, [a, b, c]) = network([router("a", &["b"]), relay, router("c", &["b"])]);
    s.at(c).sleeper("t");
    s.cut(b, c, Duration::ZERO);
    s.at(a).publish_all("t", 0..300, 10_000);
    s.advance(10 * SECOND);
    let map = watch(&mut s);
    let (first, second) = (link(&map, "a", "b"), link(&map, "b", "c"));
    assert_eq!(first.state, MapLinkState::Paused);
    assert_eq!(first.near.backlog_messages.unwrap() + second.near.backlog_messages.unwrap(), 300);
}

#[test]
fn last_contact_is_the_last_byte_and_outlives_any_restart() {
    let keepalive = |it: &mut Settings| it.network.listeners[0].keepalive = Some(10 * SECOND);
    let (mut s, [hub, away]) = network([with(router("hub", &[]), keepalive), router("site", &["hub"])]);
    s.advance(10 * MINUTE);
    s.cut(hub, away, SILENTLY);
    let cut = s.now();
    s.at(away).halt(Halt::PowerCut);
    for halt in [Halt::PowerCut, Halt::Kill, Halt::Stop] {
        s.advance(60 * MINUTE);
        s.at(hub).restart(halt);
        let ago = Duration::from_millis(site(&glance(&mut s), "site").last_contact_ms.unwrap());
        let true_ago = s.now() - cut;
        assert!(true_ago - SECOND < ago && ago < true_ago + 11 * SECOND, "{halt:?}: {ago:?}, not {true_ago:?}");
    }
    s.forget("site").unwrap();
    assert_eq!(glance(&mut s).routers.len(), 1);
}

#[test]
fn last_contact_with_a_far_site_is_that_of_its_neighbour() {
    let (mut s, [a, b, c]) = chain();
    s.at(a).halt(Halt::Stop);
    s.advance(60 * MINUTE);
    s.cut(b, c, Duration::ZERO);
    s.advance(10 * MINUTE);
    s.start();
    s.advance(5 * SECOND);
    let minutes = |map: &NetworkMap| site(map, "c").last_contact_ms.unwrap() / 60_000;
    assert_eq!(minutes(&glance(&mut s)), 70);
    assert!((10..=11).contains(&minutes(&watch(&mut s))));
}

#[test]
fn a_router_that_is_only_configured_is_expected() {
    let (mut s, _) = network([with(router("a", &[]), |it| it.network.static_routes = vec!["z".into()])]);
    let map = watch(&mut s);
    assert_eq!((site(&map, "z").state, site(&map, "z").last_contact_ms), (MapRouterState::Expected, None));
    assert_eq!(map.links, []);
}

#[test]
fn surveys_write_nothing_keep_their_pace_and_end_with_the_last_look() {
    let silent = |it: &mut Settings| {
        it.network.listeners[0].keepalive = None;
        it.network.connectors.iter_mut().for_each(|connector| connector.link.keepalive = None);
    };
    let (mut s, nodes) =
        network([("a", &["b"][..]), ("b", &[]), ("c", &["b"])].map(|(name, dials)| with(router(name, dials), silent)));
    s.advance(10 * SECOND);
    let (changes, before) = (nodes.map(|node| s.at(node).disk().changes()), link_bytes(&mut s, &nodes));
    for _ in 0..1000 {
        glance(s.at(nodes[0]));
        s.advance(SECOND / 100);
    }
    let after = link_bytes(&mut s, &nodes);
    // A round is three surveys and three reports, of 300 bytes in all.
    assert!((2500..4000).contains(&(after - before)), "{} bytes", after - before);

    s.advance(2 * MINUTE);
    assert_eq!(link_bytes(&mut s, &nodes), after);
    assert_eq!(nodes.map(|node| s.at(node).disk().changes()), changes);
    assert_eq!(nodes.map(|node| s.world()[node].router().unwrap().poll_timeout()), [None; 3]);
    assert_eq!(surveyed(&glance(s.at(nodes[0]))), [""; 0]);
}

#[test]
fn surveys_take_a_tenth_of_a_capped_link_and_still_reach_every_router() {
    let capped = with(router("office", &["hub"]), |it| it.network.connectors[0].link.bandwidth = Some(4000));
    let (mut s, [hub, office]) = network([router("hub", &[]), capped]);
    (0..30).for_each(|index| _ = s.add_router(router(&format!("site{index}"), &["hub"])));
    s.advance(MINUTE);
    let capped_bytes = |s: &mut Scenario| link(&glance(s.at(hub)), "hub", "office").near.bytes_per_second;
    capped_bytes(&mut s);
    for _ in 0..25 {
        glance(s.at(office));
        s.advance(SECOND);
    }
    let rate = capped_bytes(&mut s).unwrap();
    assert!((100..500).contains(&rate), "{rate} bytes a second");
    assert_eq!(surveyed(&glance(s.at(office))).len(), 31);
}

#[test]
fn a_route_filter_keeps_a_router_out_of_own_and_relayed_reports() {
    let (mut s, [hub, guest, ..]) = network([
        router("hub", &[]),
        router("guest", &["hub"]),
        router("open", &["hub"]),
        router("near", &["hub"]),
        router("far", &["open"]),
    ]);
    let figures = |map: &NetworkMap| {
        [("hub", "near"), ("open", "far"), ("hub", "open")]
            .map(|(one, other)| link(map, one, other).near.backlog_messages)
    };
    assert_eq!(figures(&watch(s.at(guest))), [Some(0); 3]);

    // The guest remembers both routers, so it would show any reading about them.
    let (kind, routers) = (FilterKind::ExcludeByDestination, vec!["near".into(), "far".into()]);
    s.at(hub).settings().network.route_filters = vec![RouteFilter { neighbour: "guest".into(), kind, routers }];
    s.restart(Halt::Stop);
    s.advance(10 * SECOND);
    let map = watch(s.at(guest));
    assert_eq!(surveyed(&map), ["hub", "open"]);
    assert_eq!(figures(&map), [None, None, Some(0)]);
}

#[test]
fn a_hidden_router_that_a_route_leads_through_is_shown_without_figures() {
    let (kind, routers) = (FilterKind::ExcludeByDestination, vec!["gate".into()]);
    let filter = RouteFilter { neighbour: "guest".into(), kind, routers };
    let hub = with(router("hub", &[]), |hub| hub.network.route_filters = vec![filter]);
    let (mut s, [guest, ..]) =
        network([router("guest", &["hub"]), hub, router("gate", &["hub"]), router("behind", &["gate"])]);
    let map = watch(s.at(guest));
    assert_eq!(links(&map), ["gate-behind Up", "hub-gate Up", "guest-hub Up"]);
    assert_eq!(surveyed(&map), ["behind", "hub"]);
    assert_eq!(link(&map, "hub", "gate").near.backlog_messages, None);
}

#[test]
fn a_site_that_is_held_to_a_group_gets_the_figures_of_its_own_link_alone() {
    let neighbour = |name: &str, group: Option<&str>| NeighbourSettings {
        routers: LikePattern::new(name),
        password: Some(Password(name.into())),
        group: group.map(String::from),
        speaks_for: Vec::new(),
    };
    let hub = with(router("hub", &[]), |hub| {
        hub.access.groups = vec![GroupSettings { name: "sites".into(), ..GroupSettings::default() }];
        hub.network.listeners[0].neighbours =
            vec![neighbour("north", Some("sites")), neighbour("south", Some("sites")), neighbour("office", None)];
    });
    let dialler = |name: &str| {
        with(router(name, &["hub"]), |it| it.network.connectors[0].link.password = Some(Password(name.into())))
    };
    let (mut s, [_, north, _, office]) = network([hub, dialler("north"), dialler("south"), dialler("office")]);

    let map = watch(s.at(north));
    assert_eq!(surveyed(&map), ["hub"]);
    assert_eq!(link(&map, "north", "hub").far.backlog_messages, Some(0));
    assert_eq!(["south", "office"].map(|name| link(&map, "hub", name).near.backlog_messages), [None; 2]);

    let map = watch(s.at(office));
    assert_eq!(surveyed(&map), ["hub", "north", "south"]);
    assert_eq!(link(&map, "hub", "north").far.backlog_messages, Some(0));
}
