//! Restarts, reloads, commands, lists, networks and the configuration.

use spinetail_e2e::network::{Plan, pair};

use crate::prelude::*;

#[test]
fn a_kill_loses_nothing_and_a_message_keeps_its_id() {
    let (endpoint, is_cured) = until_cured(|_| Answer::Status(503));
    let mut broker = TOKIO.start_with(with_routes("", &[&endpoint.route("hook", "")]));
    publish(&broker, "t", numbered(0..500));
    await_error(&broker, "hook", "503");
    broker.kill();
    is_cured.store(true, SeqCst);
    broker.restart();
    assert_eq!(endpoint.await_bodies(500), texts(0..500));
    assert_eq!(endpoint.requests()[0].0.header("spinetail-id"), endpoint.await_taken(1)[0].header("spinetail-id"));
}

#[test]
fn a_disabled_route_queues_and_sends_nothing() {
    let endpoint = Endpoint::healthy();
    let broker = MIO.start_with(with_routes("", &[&endpoint.route("hook", "")]));
    command(&broker, &["forwarder", "disable", "hook"]);
    publish(&broker, "t", numbered(0..3));
    let table = command(&broker, &["forwarders"]);
    let row = Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace());
    assert_eq!([&row[..4], &row[7..]], [["hook", "disabled", "-", "3"], ["0", "0", "0", "-"]]);
    assert_eq!(endpoint.connections(), 0);
    command(&broker, &["forwarder", "enable", "hook"]);
    assert_eq!(endpoint.await_bodies(3), texts(0..3));
    broker
        .setup()
        .spawn(&["forwarder", "enable", "nope", "--data-dir", "data"])
        .expect_failure(&["no forwarder \"nope\""]);
}

#[test]
fn a_reload_moves_the_backlog_to_a_new_destination_and_leaves_other_routes_connected() {
    let (old, new, other) = (Endpoint::new(|_| Answer::Status(503)), Endpoint::healthy(), Endpoint::healthy());
    let broker = SMOL.start_with(with_routes("", &[&old.route("hook", ""), &other.route("other", "")]));
    publish(&broker, "t", numbered(0..10));
    await_error(&broker, "hook", "503");
    reload(&broker, with_routes("", &[&other.route("other", ""), &new.route("hook", r#"parallel-requests="2""#)]));
    publish(&broker, "t", numbered(10..20));
    assert_eq!([new.await_bodies(20), other.await_bodies(20)], [texts(0..20), texts(0..20)]);
    assert_eq!(other.connections(), 1);
}

#[test]
fn a_blocked_message_stays_queued_until_the_white_list_allows_its_address() {
    let endpoint = Endpoint::healthy();
    let discarding = r#"on-exhausted="discard" maximum-redeliveries="0""#;
    let route = |name, host| endpoint.route(name, discarding).replace("127.0.0.1", host);
    let routes = [route("plain", "127.0.0.1"), route("named", "localhost"), route("mapped", "[::ffff:127.0.0.1]")];
    let routes = routes.each_ref().map(String::as_str);
    let black = r#"<black-list><address name="127.0.0.0/8"/><address name="::1"/></black-list>"#;
    let broker = TOKIO.start_with(with_routes(black, &routes));
    publish(&broker, "t", ["m"]);
    for name in ["plain", "named", "mapped"] {
        assert_eq!(await_error(&broker, name, "on the black list")["messages"], 1);
    }
    assert_eq!(endpoint.connections(), 0);
    reload(
        &broker,
        with_routes(&format!(r#"{black}<white-list><address name="127.0.0.1"/></white-list>"#), &routes[..2]),
    );
    assert_eq!(endpoint.await_bodies(2), ["m", "m"]);
}

#[test]
fn a_tenants_route_is_kept_from_loopback() {
    let endpoint = Endpoint::healthy();
    let broker = MIO.start_with(with_routes("", &[&endpoint.route("hook", r#"account="acme""#)]));
    publish(&broker, "acme/d", ["m"]);
    assert_eq!((&await_error(&broker, "hook", "tenant")["messages"], endpoint.connections()), (&1.into(), 0));
}

#[test]
fn a_hub_forwards_for_its_sites_with_no_subscriber_anywhere() {
    let endpoint = Endpoint::healthy();
    let routes = format!("<routes><route {}/></routes>", endpoint.route("hook", r#"topic-filter="evt/#""#));
    let hub = Plan::new("hub", TOKIO).config(|config| config.swiftlet("sys$forwarding", "", &routes));
    let (east, link, hub) = pair(Plan::new("east", MIO), hub);
    let (west, _link) = Plan::new("west", SMOL).join([&hub]);
    [&east, &west].iter().for_each(|site| site.await_interest("hub", 1));
    link.cut();
    east.publish_numbered("evt/east", 1, 100..200);
    west.publish_numbered("other", 1, 900..901);
    west.publish_numbered("evt/west", 1, 0..100);
    endpoint.await_taken(100);
    link.restore();
    assert_eq!(endpoint.await_bodies(200), texts(0..200));
}

#[test]
fn a_mistake_in_a_route_is_named() {
    let accounts =
        r#"<accounts><account name="top"/><account name="a" parent="top"/><account name="b" parent="a"/></accounts>"#;
    for (attributes, complaint) in [
        ("", "needs the attribute \"url\""),
        (r#"url="ftp://h/""#, "http://"),
        (r#"url="http://u:hunter2@h/""#, "url=(not shown)"),
        (r#"url="http://${account}.example/""#, "not in the host"),
        (r#"url="http://h/${tpoic}""#, "the placeholders are"),
        (r#"url="http://h:99999/""#, "port"),
        (r#"url="http://h/" brokers="h:1""#, "template=\"kafka\""),
        (r#"url="http://h/" converter="none" batch-size="2""#, "JSON array"),
        (r#"url="http://h/" user="u""#, "set password"),
        (r#"url="http://h/" account="b""#, "only the root"),
        (r#"url="http://h/" account="c""#, "no such account"),
        (r#"url="http://h/" topic-filter="a/#/b""#, "topic-filter"),
    ] {
        let config = with_routes("", &[&format!(r#"name="r" template="rest" {attributes}"#)]);
        TOKIO.setup().config(config.swiftlet("sys$accounts", "", accounts)).spawn_check().expect_failure(&[complaint]);
    }
}
