//! `$router/<name>/<topic>` goes to one router.

use crate::prelude::*;

#[test]
fn an_addressed_message_appears_on_that_router_alone_under_its_plain_topic() {
    let (nodes, _links) = chain([("a", SMOL), ("b", TOKIO), ("c", MIO)].map(|(name, binary)| Plan::new(name, binary)));
    let mut subscribers = nodes.each_ref().map(|node| node.subscriber(V5, "s", "cmd/#", 2));
    ["b", "c"].into_iter().for_each(|router| nodes[0].await_interest(router, 1));
    for name in ["c", "b", "a"] {
        nodes[0].publish(Publish::new(format!("$router/{name}/cmd/reset"), name).qos(2));
    }
    nodes[0].publish(on("cmd/all"));
    for (node, subscriber) in nodes.iter().zip(&mut subscribers) {
        assert_eq!(subscriber.consume().id(0), Publish::new("cmd/reset", node.name()).qos(2));
        subscriber.expect(["cmd/all"]);
    }
}

#[test]
fn it_waits_for_a_router_that_is_known_or_has_a_static_route_and_is_otherwise_unroutable() {
    let hub = Plan::new("hub", SMOL).child(r#"<static-routes><static-route name="planned"/></static-routes>"#);
    let (known, link, mut hub) = pair(Plan::new("known", MIO), hub);
    hub.await_routes(&["known"]);
    isolate(&hub, &link);
    for name in ["known", "planned", "stranger"] {
        hub.publish(Publish::new(format!("$router/{name}/t"), name).qos(1));
    }
    hub.log().expect(&[r#""stranger""#, "unroutable"]);
    hub.kill_and_restart();
    assert_eq!(["rt$known@hub", "rt$planned@hub", "unroutable"].map(|queue| hub.queued(queue)), [1, 1, 1]);
    let new_link = hub.proxy();
    new_link.cut();
    let planned = Plan::new("planned", TOKIO).dials(new_link.address()).start();
    for (node, link) in [(&known, &link), (&planned, &new_link)] {
        let mut subscriber = node.subscriber(V5, "s", "t", 1);
        link.restore();
        subscriber.expect([node.name()]);
    }
}
