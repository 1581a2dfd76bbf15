//! Links come up, notice that they are dead, and come back.

use std::net::{SocketAddr, TcpListener};

use rustix::net::{AddressFamily, SocketType};
use spinetail_proto_routing::Frame;

use crate::prelude::*;

fn a_link_with_a_password_carries_messages_both_ways(binary: Binary) {
    let site = Plan::new("site", binary).connector(r#"hostname="localhost" password="s3cret""#);
    let (site, _link, hub) = pair(site, Plan::new("hub", binary).listener(r#"password="s3cret""#).hosts(&["127.%"]));
    for (from, to) in [(&site, &hub), (&hub, &site)] {
        let mut subscriber = to.subscriber(V311, "s", to.name(), 2);
        from.await_interest(to.name(), 1);
        for qos in 0..3 {
            from.publish_numbered(to.name(), qos, 0..200);
            subscriber.expect(numbered(0..200));
        }
        assert_eq!(to.log().matching(&["s3cret"]), [""; 0]);
    }
}

on_every_binary!(a_link_with_a_password_carries_messages_both_ways);
also_with_threads!(a_link_with_a_password_carries_messages_both_ways);

#[test]
fn an_unguarded_listener_binds_to_loopback() {
    let setup = |listener: &str| {
        let listeners = format!("<listeners>{listener}</listeners>");
        TOKIO.setup().config(Config::default().swiftlet("sys$routing", "", &listeners))
    };
    setup(r#"<listener name="l" port="0"/>"#).start().log().expect(&["listening for links on 127.0.0.1:"]);
    let listed = r#"><host-access-list><host-access-entry name="127.0.0.1"/></host-access-list>"#;
    for (guard, address) in [(">", "loopback"), (r#"password="x">"#, "all addresses"), (listed, "all addresses")] {
        let listener = format!(r#"<listener name="l" port="4177" {guard}</listener>"#);
        setup(&listener).spawn_check().log().expect(&[address, "port 4177"]);
    }
}

#[test]
fn keepalives_hold_an_idle_link_and_close_a_silent_one_at_both_ends() {
    let (keepalive, stage) = (r#"keepalive-interval="300""#, r#"stage-valid-timeout="1000""#);
    let site = Plan::new("site", TOKIO).connector(keepalive).routing(stage);
    let (site, link, hub) = pair(site, Plan::new("hub", SMOL).listener(keepalive));
    let mut subscriber = hub.subscriber(V5, "s", "t", 1);
    site.await_interest("hub", 1);
    link.await_tap("keepalives", |tap| tap.frames().filter(|(_, it)| matches!(it, Frame::Ping { .. })).count() > 14);
    assert_eq!(link.dials(), 1);
    link.swallow();
    site.publish_numbered("t", 1, 0..20);
    for node in [&site, &hub] {
        node.log().expect(&["closed", "keepalive"]);
    }
    link.restore();
    subscriber.expect(numbered(0..20));
}

#[test]
fn a_restarted_router_takes_the_place_of_its_half_open_link_at_once() {
    let site = Plan::new("site", MIO);
    let (mut site, link, hub) = pair(site, Plan::new("hub", TOKIO).listener(r#"keepalive-interval="600000""#));
    link.swallow();
    link.restore();
    site.kill_and_restart();
    site.log().expect(&["is up"]);
    hub.await_routes(&["site"]);
    assert_eq!(link.dials(), 2);
}

#[test]
fn a_second_link_from_the_same_router_is_a_parallel_path() {
    let hub = Plan::new("hub", MIO).start();
    let (site, links) = Plan::new("site", SMOL).join([&hub, &hub]);
    let mut subscriber = hub.subscriber(V5, "s", "t", 2);
    site.await_routes(&["hub", "hub"]);
    site.await_interest("hub", 1);
    site.publish_numbered("t", 2, 0..50);
    subscriber.expect(numbered(0..50));
    links.iter().find(|link| !link.tap(Tap::payloads).is_empty()).unwrap().cut();
    site.publish_numbered("t", 2, 50..100);
    subscriber.expect(numbered(50..100));
}

#[test]
fn a_connector_backs_off_from_a_second_to_its_retry_time() {
    // A port that is ours, and refuses connections.
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let address = rustix::net::getsockname(&socket).unwrap().try_into().unwrap();
    let site = Plan::new("site", SMOL).connector(r#"retry-time="2500""#).dials(address).start();
    let pause = |line: &String| line.split_once("dials again in ")?.1.split(' ').next()?.parse::<u64>().ok();
    let pauses = site.log().wait_for(|lines| Vec::from_iter(lines.iter().filter_map(pause)).try_into().ok());
    let pauses: [u64; 3] = pauses.expect("three failed dials");
    for (pause, most) in pauses.into_iter().zip([1000, 2000, 2500]) {
        assert!((most / 2..=most).contains(&pause), "{pauses:?}");
    }
    site.log().expect(&[r#"connector "c0""#, "refused"]);
}

#[test]
fn a_peer_that_never_answers_times_out_and_holds_up_no_other_link() {
    let (silent, hub) = (TcpListener::bind("127.0.0.1:0").unwrap(), Plan::new("hub", SMOL).start());
    let site = Plan::new("site", MIO).routing(r#"stage-valid-timeout="1000""#).dials(silent.local_addr().unwrap());
    let (site, _link) = site.join([&hub]);
    let mut subscriber = hub.subscriber(V5, "s", "t", 1);
    site.await_interest("hub", 1);
    eventually(|| {
        site.publish(on("t"));
        subscriber.expect(["t"]);
        let timeouts = site.log().matching(&[r#"link "c0""#, "handshake"]).len();
        (timeouts >= 2).then_some(()).ok_or(format!("{timeouts} handshakes timed out"))
    });
}

#[test]
fn a_bad_frame_closes_only_its_link() {
    let hub = Plan::new("hub", TOKIO).start();
    let (unlucky, [link]) = Plan::new("unlucky", MIO).join([&hub]);
    let (other, [other_link]) = Plan::new("other", SMOL).join([&hub]);
    let mut subscriber = hub.subscriber(V5, "s", "t", 1);
    let frames: [(&[u8], _); 3] = [
        (&[0, 0, 0, 1, 99], "type 99 is malformed"),
        (&[0xff; 4], "over the limit"),
        (&[0, 0, 0, 9, 34, 0, 0, 0, 0, 0, 0, 1, 0], "transfers that are not open"),
    ];
    unlucky.await_interest("hub", 1);
    other.await_interest("hub", 1);
    for (frame, cause) in frames {
        link.insert(End::Listener, frame);
        for node in [&hub, &unlucky] {
            node.log().expect(&["closed", cause]);
        }
        for node in [&other, &unlucky] {
            node.publish(on("t"));
            assert_eq!(subscriber.consume().text(), "t");
        }
        unlucky.await_queued("rt$hub@unlucky", 0);
    }
    assert_eq!((link.dials(), other_link.dials()), (4, 1));
}
