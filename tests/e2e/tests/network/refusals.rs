//! Who may not link, and what both sides say about it.

use std::io::{Read, Write};
use std::net::TcpStream;

use spinetail_e2e::PATIENCE;
use spinetail_proto_routing::Frame;

use crate::prelude::*;

#[track_caller]
fn both_log(dialler: Plan, listener: &Node, cause: &str) {
    let (dialler, _link) = dialler.start_dialling([listener]);
    for node in [&dialler, listener] {
        node.log().expect(&["WARN", "closed", cause]);
    }
    assert_eq!(dialler.log().matching(&["is up"]), [""; 0]);
}

/// Everything that the listener says to `bytes`, up to the end of the stream.
fn answer(node: &Node, bytes: &[u8]) -> Vec<u8> {
    let (mut socket, mut answer) = (TcpStream::connect(node.link_address()).unwrap(), Vec::new());
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(bytes).unwrap();
    socket.read_to_end(&mut answer).unwrap();
    answer
}

#[test]
fn a_wrong_or_missing_password_is_refused() {
    let (guarded, open) =
        (Plan::new("hub", TOKIO).listener(r#"password="right""#).start(), Plan::new("hub", SMOL).start());
    both_log(Plan::new("site", MIO).connector(r#"password="wrong""#), &guarded, "wrong password");
    both_log(Plan::new("site", SMOL), &guarded, "only one side has a password");
    both_log(Plan::new("site", TOKIO).connector(r#"password="right""#), &open, "only one side has a password");
    assert_eq!([guarded.rows("routes").len(), open.rows("routes").len()], [0, 0]);
}

#[test]
fn a_second_router_with_a_live_name_is_refused_and_the_first_stays() {
    let (site, link, hub) = site_and_hub(SMOL, MIO);
    hub.await_routes(&["site"]);
    both_log(Plan::new("site", TOKIO), &hub, "name");
    let mut subscriber = hub.subscriber(V5, "s", "t", 1);
    site.await_interest("hub", 1);
    site.publish(on("t"));
    subscriber.expect(["t"]);
    assert_eq!(link.dials(), 1);
}

#[test]
fn a_router_with_the_listeners_own_name_is_refused() {
    both_log(Plan::new("hub", MIO), &Plan::new("hub", SMOL).start(), "name");
}

#[test]
fn a_peer_with_no_common_version_is_told_so() {
    let (hub, mut hello) = (Plan::new("hub", MIO).start(), Vec::new());
    Frame::Hello { versions: (7, 9), rest: b"from the future" }.encode(&mut hello);
    let answer = answer(&hub, &hello);
    let Ok(Frame::Close { fault: true, cause }) = Frame::decode(&answer[4..]) else { panic!("{answer:?}") };
    assert_eq!(cause, "no common protocol version: one side speaks 1 to 1, the other 7 to 9");
    hub.log().expect(&[cause]);
}

#[test]
fn an_mqtt_client_and_a_silent_socket_are_closed() {
    let hub = Plan::new("hub", SMOL).routing(r#"stage-valid-timeout="1000""#).start();
    answer(&hub, &Connect::new("lost").encode(V311));
    hub.log().expect(&["does not speak Spinetail's link protocol"]);
    answer(&hub, &[]);
    hub.log().expect(&["closed", "handshake"]);
}

#[test]
fn a_host_that_is_not_on_the_access_list_is_refused() {
    let hub = Plan::new("hub", TOKIO).hosts(&["127.0.0.2"]).start();
    let (site, _link) = Plan::new("site", MIO).start_dialling([&hub]);
    hub.log().expect(&["127.0.0.1", "access list"]);
    site.log().expect(&[r#""c0""#, "closed"]);
    assert_eq!(hub.log().matching(&["is up"]), [""; 0]);
}

#[test]
fn swiftmqs_default_challenge_factory_is_ours_and_another_is_an_error() {
    let check = |class| Plan::new("r", TOKIO).routing(&format!(r#"crfactory-class="{class}""#)).setup();
    check("com.swiftmq.auth.ChallengeResponseFactoryImpl").spawn_check().expect_success();
    check("com.example.Own").spawn_check().expect_failure(&["crfactory-class", "com.example.Own"]);
}
