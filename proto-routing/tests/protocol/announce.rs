//! Which routes a neighbour hears, and that it hears each change once.

use spinetail_proto_routing::announce::{Announcer, FilterKind, News, Policy, RouteFilter};
use spinetail_proto_routing::interest::Interest;
use spinetail_proto_routing::{Frame, Limits, Reach, Route, Version, Wish, path};

use crate::decoded;

const PATHS: [&str; 5] = ["", "a", "a/b", "b", "c/a"];

fn filter(kind: FilterKind, router: &str) -> RouteFilter {
    RouteFilter { neighbour: "n".into(), kind, routers: vec!["unknown".into(), router.into()] }
}

/// Which of the paths to other routers the neighbour is told of.
fn told(filters: Vec<RouteFilter>, neighbour: &str) -> Vec<&'static str> {
    let policy = Policy { hop_limit: None, filters };
    PATHS[1..].iter().copied().filter(|path| policy.tells(neighbour, path)).collect()
}

#[test]
fn a_hop_limit_of_three_lets_a_router_learn_the_next_three() {
    let policy = Policy { hop_limit: Some(3), filters: Vec::new() };
    let paths = ["a", "a/b", "a/b/c", "a/b/c/d"];
    assert_eq!(paths.map(|path| policy.takes("own", path)), [true, true, true, false]);
    assert_eq!(paths.map(|path| policy.tells("n", path)), [true, true, false, false]);
}

#[test]
fn no_hop_limit_still_ends_at_255() {
    let policy = Policy { hop_limit: None, filters: Vec::new() };
    assert_eq!([255, 256].map(|hops| policy.takes("own", &vec!["a"; hops].join("/"))), [true, false]);
}

#[test]
fn a_route_is_neither_told_to_nor_taken_by_a_router_on_its_path() {
    let policy = Policy { hop_limit: None, filters: Vec::new() };
    assert_eq!(told(Vec::new(), "a"), ["b"]);
    assert_eq!(["b/a/c", "b/a", "b/aa"].map(|path| policy.takes("a", path)), [false, false, true]);
}

#[test]
fn each_kind_of_filter_applies_to_its_neighbour_alone() {
    let cases = [
        (FilterKind::IncludeByHop, ["a", "a/b"]),
        (FilterKind::ExcludeByHop, ["b", "c/a"]),
        (FilterKind::IncludeByDestination, ["a", "c/a"]),
        (FilterKind::ExcludeByDestination, ["a/b", "b"]),
    ];
    for (kind, passed) in cases {
        assert_eq!(told(vec![filter(kind, "a")], "n"), passed, "{kind:?}");
        assert_eq!(told(vec![filter(kind, "a")], "other"), PATHS[1..], "{kind:?}");
    }
}

#[test]
fn a_route_must_pass_every_filter_of_its_neighbour() {
    let filters = vec![filter(FilterKind::IncludeByHop, "a"), filter(FilterKind::ExcludeByDestination, "a")];
    assert_eq!(told(filters, "n"), ["a/b"]);
}

#[test]
fn paths_are_joined_and_cut_at_whole_names() {
    assert_eq!([path::join("", "a"), path::join("a", ""), path::join("a/b", "c")], ["a", "a", "a/b/c"]);
    assert_eq!(["a", "ab", "c", "b"].map(|name| path::before("a/ab/c", name)), ["", "a", "a/ab", "a/ab/c"]);
}

#[test]
fn a_slow_link_hears_of_each_destination_once_in_the_order_of_their_last_change() {
    let (mut news, mut link) = (News::default(), Announcer::default());
    [0, 5, 0, 2, 5].into_iter().for_each(|destination| news.add(destination));
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| link.next(&news))), [0, 2, 5]);
    news.add(2);
    assert_eq!([link.next(&news), link.next(&news)], [Some(2), None]);
}

/// The frames that the link writes about one destination.
fn tell(link: &mut Announcer, reach: Reach, stamp: u64, interest: &Interest) -> Vec<String> {
    let route = Route { router: "r", reach, path: "", limits: Limits::default(), interest: interest.version() };
    let mut out = Vec::new();
    link.tell(0, &route, stamp, interest, &mut out);
    let describe = |frame: &Frame<'_>| match frame {
        Frame::Route(route) => format!("{:?}", route.reach),
        Frame::Interest { update, .. } => Vec::from_iter(update.entries().map(|(.., entry)| entry)).join(" "),
        other => panic!("{other:?}"),
    };
    decoded(&out).iter().map(describe).collect()
}

#[test]
fn an_interest_is_sent_when_asked_for_and_from_then_on_as_changes() {
    let (mut link, mut interest, news) = (Announcer::default(), Interest::default(), News::default());
    interest.begin(1, 9);
    interest.set("a", Wish::Filter);
    assert_eq!(tell(&mut link, Reach::Live, 1, &interest), ["Live"]);
    link.wanted(0, Version::default());
    assert_eq!(link.next(&news), Some(0));
    assert_eq!(tell(&mut link, Reach::Live, 1, &interest), ["a", "Live"]);
    interest.set("b", Wish::Filter);
    assert_eq!(tell(&mut link, Reach::Live, 1, &interest), ["b"]);
    assert_eq!(tell(&mut link, Reach::Live, 1, &interest), [""; 0]);
    assert_eq!(tell(&mut link, Reach::Away, 2, &interest), ["Away"]);
    interest.begin(2, 8);
    assert_eq!(tell(&mut link, Reach::Away, 2, &interest), ["a b", "Away"]);
}

#[test]
fn a_withdrawal_is_told_once_and_a_hidden_router_cannot_be_asked_for() {
    let (mut link, interest) = (Announcer::default(), Interest::default());
    assert_eq!(tell(&mut link, Reach::Gone, 1, &interest), [""; 0]);
    assert_eq!(tell(&mut link, Reach::Live, 2, &interest), ["Live"]);
    assert_eq!(tell(&mut link, Reach::Gone, 3, &interest), ["Gone"]);
    assert_eq!(tell(&mut link, Reach::Gone, 4, &interest), [""; 0]);
    [0, 7].into_iter().for_each(|destination| link.wanted(destination, Version::default()));
    assert_eq!(link.next(&News::default()), None);
}
