//! Which routes a router learns, and which it uses.

use spinetail_proto_routing::Frame;

use crate::prelude::*;

fn plans<const N: usize>() -> [Plan; N] {
    std::array::from_fn(|index| Plan::new(&"abcde"[index..=index], [TOKIO, MIO, SMOL][index % 3]))
}

#[test]
fn a_router_learns_three_hops_by_default_and_a_lost_link_withdraws_all_behind_it() {
    let ([a, _b, c, _d, e], links) = chain(plans());
    e.await_routes(&["d/c/b", "d/c", "d"]);
    c.await_routes(&["b/a", "b", "d", "d/e"]);
    a.await_routes(&["b", "b/c", "b/c/d"]);
    links[1].cut();
    a.await_routes(&["b"]);
    e.await_routes(&["d/c", "d"]);
    links[1].restore();
    a.await_routes(&["b", "b/c", "b/c/d"]);
}

#[test]
fn with_no_hop_limit_messages_cross_a_long_chain() {
    let ([a, _b, _c, _d, e], _links) = chain(plans::<5>().map(|plan| plan.routing(r#"route-announce-hop-limit="-1""#)));
    let mut subscriber = e.subscriber(V5, "s", "t", 2);
    a.await_interest("e", 1);
    a.publish_numbered("t", 2, 0..100);
    subscriber.expect(numbered(0..100));
}

#[test]
fn each_type_of_filter_decides_what_its_neighbour_learns() {
    let cases = [
        ("include_by_hop", ["a/b", "a/b/c"].as_slice()),
        ("exclude_by_hop", &["a/d"]),
        ("include_by_destination", &["a/b"]),
        ("exclude_by_destination", &["a/b/c", "a/d"]),
    ];
    // Each neighbour is named for the type of its filter.
    let filter =
        |(kind, _)| format!(r#"<filter name="{kind}" type="{kind}"><routers><router name="b"/></routers></filter>"#);
    let [a, b, c, d] = plans();
    let ([a, _b, _c], _links) = chain([a.child(&format!("<filters>{}</filters>", cases.map(filter).concat())), b, c]);
    let _d = d.join([&a]);
    a.await_routes(&["b", "b/c", "d"]);
    for (kind, paths) in cases {
        let (neighbour, _link) = Plan::new(kind, MIO).join([&a]);
        // This follows the routes on the link, so any that should have been held back would have come by now.
        let _subscriber = a.subscriber(V5, "s", "t", 0);
        neighbour.await_interest("a", 1);
        neighbour.await_routes(&[&["a"], paths].concat());
        drop(neighbour);
        a.await_routes(&["b", "b/c", "d"]);
    }
}

#[test]
fn a_ring_delivers_one_copy_by_the_shortest_path_and_then_is_quiet() {
    let [a, b, c] = plans().map(|plan| plan.listener(r#"keepalive-interval="500""#));
    let (b, bc, c) = pair(b, c);
    let (a, [ab, ac]) = a.join([&b, &c]);
    let mut subscribers = [&a, &b, &c].map(|node| node.subscriber(V5, "s", "ring/#", 1));
    a.await_routes(&["b", "c/b", "c", "b/c"]);
    ["b", "c"].into_iter().for_each(|router| a.await_interest(router, 1));
    a.publish(on("ring/1"));
    subscribers.iter_mut().for_each(|subscriber| assert_eq!(subscriber.consume().text(), "ring/1"));
    let is_keepalive = |(_, frame): &(End, Frame<'_>)| matches!(frame, Frame::Ping { .. } | Frame::Pong { .. });
    for link in [&ab, &ac, &bc] {
        link.await_tap("only keepalives", |tap| Vec::from_iter(tap.frames()).iter().rev().take(8).all(is_keepalive));
    }
    assert_eq!([&ab, &ac, &bc].map(|link| link.tap(Tap::payloads).len()), [1, 1, 0]);
    ac.cut();
    a.publish(on("ring/2"));
    subscribers.iter_mut().for_each(|subscriber| subscriber.expect(["ring/2"]));
}

#[test]
fn only_round_robin_uses_both_of_two_equal_paths_and_it_keeps_the_order() {
    for (round_robin, paths_used) in [(false, 1), (true, 2)] {
        let [a, b, c, d] = plans();
        let (b, _bd, d) = pair(b, d.listener(r#"inbound-transaction-size="5""#));
        let (c, _cd) = c.join([&d]);
        let (a, links) = a.routing(&format!(r#"roundrobin-enabled="{round_robin}""#)).join([&b, &c]);
        let mut subscriber = d.subscriber(V5, "s", "t", 2);
        eventually(|| match a.rows("routes") {
            routes if routes.iter().filter(|route| route["destination"] == "d").count() == 2 => Ok(()),
            routes => Err(format!("{routes:?}")),
        });
        a.await_interest("d", 1);
        links[0].delay(std::time::Duration::from_millis(20));
        a.publish_numbered("t", 2, 0..500);
        subscriber.expect(numbered(0..500));
        let shares = links.each_ref().map(|link| link.tap(Tap::payloads).len());
        assert_eq!(shares.iter().filter(|share| **share > 0).count(), paths_used, "{shares:?}");
    }
}
