//! `reload` and SIGHUP, for listeners and limits.

use std::net::{TcpListener, TcpStream};

use spinetail_e2e::prelude::*;

use crate::{access_list, listener, reload, rewrite, router, single, spawn_reload};

const ADMINISTRATIVE_ACTION: u8 = 0x98;

fn listeners_come_and_go_and_the_others_keep_their_clients(binary: Binary) {
    let [a, b, c] = ["a", "b", "c"].map(|name| listener(name, "", ""));
    let broker = binary.setup().config(router("one", &format!("{a}{b}"), "")).start();
    let client = |index: usize, id| Client::connect(broker.addresses(index + 1)[index], V5, Connect::new(id));
    let (mut on_a, mut on_b) = (client(0, "a"), client(1, "b").subscribed("t", 1));
    let printed = reload(&broker, &router("one", &format!("{b}{c}"), ""));
    assert_eq!(printed, [r#"removed listener "a""#, r#"added listener "c""#, "reloaded"]);
    on_a.expect_closed(ADMINISTRATIVE_ACTION);
    assert!(TcpStream::connect(broker.address()).is_err());
    let mut on_c = client(2, "c");
    on_c.publish(Publish::new("t", "across").qos(1));
    on_b.expect(["across"]);
    client(1, "later").ping();

    // Its clients are still known by their listener, although its place in the list has changed.
    reload(&broker, &router("one", &(listener("b", "", &access_list("192.0.2.1")) + &c), ""));
    on_b.expect_closed(ADMINISTRATIVE_ACTION);
    on_c.ping();
}

fn any_error_changes_nothing(binary: Binary) {
    let broker = binary.setup().config(single("", "")).start();
    let (mut client, taken) = (broker.client(V5, "client"), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = format!(r#"port="{}""#, taken.local_addr().unwrap().port());
    let clashing = listener("fresh", "", "") + &listener("clash", "", "").replace(r#"port="0""#, &port);
    for (xml, part) in
        [(router("one", &clashing, ""), "cannot listen"), (single(r#"prot="1""#, ""), "routerconfig.xml:1")]
    {
        rewrite(&broker, &xml);
        spawn_reload(&broker).expect_failure(&["not reloaded", part]);
        client.ping();
        broker.client(V5, "later").ping();
    }
    assert_eq!(reload(&broker, &single("", "")), ["reloaded, and nothing has changed"]);
}

fn a_listener_moves_to_an_overlapping_address_on_its_own_port(binary: Binary) {
    let broker = binary.setup().config(single("", "")).start();
    let mut client = broker.client(V5, "client");
    let place = format!(r#""localhost" port="{}""#, broker.address().port());
    let printed = reload(&broker, &single("", "").replace(r#""127.0.0.1" port="0""#, &place));
    assert_eq!(printed, [r#"changed the address of listener "main""#, "reloaded"]);
    client.ping();
    broker.client(V5, "later").ping();
}

fn sighup_applies_limits_and_keeps_the_listen_option(binary: Binary) {
    let xml = |attributes| router("one", &format!(r#"<listener name="main" {attributes}/>"#), "");
    let mut broker = binary.setup().config(xml("")).args(&["--listen", "127.0.0.1:0"]).start();
    let mut client = broker.client(V5, "client");
    rewrite(&broker, &xml(r#"max-connections="1""#).replace(r#""sys$mqtt""#, r#""sys$mqtt" max-topic-levels="2""#));
    broker.process().signal(Signal::HUP);
    broker.log().expect(&["reloaded the configuration", "limits"]);
    assert_eq!(broker.refusal(V5, Connect::new("second")), 0x97);
    assert_eq!(client.try_publish(Publish::new("a/b/c", "").qos(1)), 0x90);
    assert_eq!(broker.log().matching(&["listening on"]).len(), 1);
}

fn settings_that_need_a_restart_are_named_until_then(binary: Binary) {
    let broker = binary.setup().config(single("", "")).start();
    let xml = router("two", &listener("main", "", ""), r#"<swiftlet name="sys$net" number-selector-tasks="2"/>"#);
    for _ in 0..2 {
        assert_eq!(
            reload(&broker, &xml)[..2],
            ["needs a restart: the router's name", "needs a restart: number-selector-tasks"]
        );
    }
}

fn a_broker_without_a_file_has_nothing_to_reload(binary: Binary) {
    let broker = binary.start();
    spawn_reload(&broker).expect_failure(&["without --config"]);
    broker.client(V5, "client").ping();
}

on_every_binary!(
    listeners_come_and_go_and_the_others_keep_their_clients,
    any_error_changes_nothing,
    a_listener_moves_to_an_overlapping_address_on_its_own_port,
    sighup_applies_limits_and_keeps_the_listen_option,
    settings_that_need_a_restart_are_named_until_then,
    a_broker_without_a_file_has_nothing_to_reload,
);
also_with_threads!(listeners_come_and_go_and_the_others_keep_their_clients, any_error_changes_nothing);
