//! TLS for clients.

use std::fs;
use std::io::{Read, Write};

use rustls::version::{TLS12, TLS13};
use spinetail_e2e::prelude::*;
use spinetail_e2e::transports::{Authority, Peer, WebSocket, socket};

use crate::{CERTIFICATE, listener, pattern, router, single, spawn_reload, with_certificates};

fn both_versions_carry_messages_and_end_with_a_closing_alert(binary: Binary) {
    let authority = Authority::new("ca");
    let mut broker = with_certificates(binary, &authority, "broker").config(single(CERTIFICATE, "")).start();
    let mut peers = [(&TLS12, "old"), (&TLS13, "new")].map(|(version, id)| {
        let peer = Peer::connect(authority.connect_with(&[version], socket(broker.address()), None), id);
        assert_eq!(peer.stream.conn.protocol_version(), Some(version.version));
        peer.subscribed("t")
    });
    for sender in 0..2 {
        peers[sender].send(Publish::new("t", pattern(100_000)));
        peers.iter_mut().for_each(|peer| assert!(peer.receive().payload == pattern(100_000)));
    }
    broker.stop();
    peers.iter_mut().for_each(Peer::expect_end);
}

fn a_subscriber_that_reads_late_gets_large_messages_whole_through_both_layers(binary: Binary) {
    let authority = Authority::new("ca");
    let listeners = listener("plain", "", "") + &listener("secure", &format!(r#"{CERTIFICATE} websocket="true""#), "");
    let broker = with_certificates(binary, &authority, "broker").config(router("one", &listeners, "")).start();
    let stream = WebSocket::open(authority.connect(socket(broker.addresses(2)[1]), None));
    let (mut late, mut publisher) = (Peer::connect(stream, "late").subscribed("t"), broker.client(V311, "publisher"));
    let payloads = [pattern(9 << 20), pattern(7), pattern(3 << 20)];
    payloads.iter().for_each(|payload| publisher.publish(Publish::new("t", payload.clone()).qos(1)));
    payloads.iter().for_each(|payload| assert!(late.receive().payload == *payload));
    late.ping();
}

fn stalled_handshakes_hold_nobody_up_and_are_closed_at_the_deadline(binary: Binary) {
    let authority = Authority::new("ca");
    let xml = router(
        "one",
        &listener("main", CERTIFICATE, ""),
        r#"<swiftlet name="sys$net" zombi-connection-timeout="3000"/>"#,
    );
    let broker = with_certificates(binary, &authority, "broker").config(xml).start();
    let descriptors = || fs::read_dir(format!("/proc/{}/fd", broker.pid())).unwrap().count();
    let mut proper = Peer::connect(authority.connect(socket(broker.address()), None), "first");
    let before = descriptors();
    let mut stalled =
        [&[][..], &[22, 3, 1, 0, 200, 1, 0, 0, 196, 3, 3], &Connect::new("plain").encode(V311)].map(|bytes| {
            let mut socket = socket(broker.address());
            socket.write_all(bytes).unwrap();
            socket
        });
    Peer::connect(authority.connect(socket(broker.address()), None), "second").ping();
    for socket in &mut stalled {
        let mut answer = Vec::new();
        socket.read_to_end(&mut answer).unwrap();
        assert!(matches!(answer[..], [] | [21, ..]), "{answer:?} is more than an alert");
    }
    broker.log().expect(&["does not seem to speak TLS"]);
    let deadline = std::time::Instant::now() + spinetail_e2e::PATIENCE;
    while descriptors() > before {
        assert!(std::time::Instant::now() < deadline, "the sockets are still open");
        proper.ping();
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    proper.ping();
}

fn a_crowd_of_handshakes_is_served_to_the_last(binary: Binary) {
    let authority = Authority::new("ca");
    let broker = with_certificates(binary, &authority, "broker").config(single(CERTIFICATE, "")).start();
    let mut settled = Peer::connect(authority.connect(socket(broker.address()), None), "settled");
    let mut crowd: Vec<_> = (0..60).map(|_| authority.connect(socket(broker.address()), None)).collect();
    crowd.iter_mut().for_each(|stream| _ = stream.conn.write_tls(&mut stream.sock).unwrap());
    settled.ping();
    crowd.into_iter().zip(numbered(0..60)).for_each(|(stream, id)| Peer::connect(stream, &id).ping());
}

fn a_renewed_certificate_is_taken_and_a_mismatched_pair_is_not(binary: Binary) {
    let authority = Authority::new("ca");
    let broker = with_certificates(binary, &authority, "broker").config(single(CERTIFICATE, "")).start();
    let connect = |id| Peer::connect(authority.connect(socket(broker.address()), None), id);
    let shown = || connect("probe").stream.conn.peer_certificates().unwrap()[0].clone();
    let (mut c1, renewed) = (connect("c1"), authority.issue("renewed"));
    renewed.write(broker.setup().dir(), "server");
    let mut command = spawn_reload(&broker);
    command.expect_success();
    assert_eq!(command.log().lines(), [r#"changed the certificates of listener "main""#, "reloaded"]);
    assert_eq!(shown(), *renewed.certificate.der());

    fs::write(broker.setup().dir().join("server.key"), authority.issue("other").key.serialize_pem()).unwrap();
    let parts = ["server.key", "server.crt", "does not belong"];
    spawn_reload(&broker).expect_failure(&parts);
    broker.setup().spawn_check().expect_failure(&parts);
    assert_eq!(shown(), *renewed.certificate.der());
    c1.ping();
}

fn a_client_certificate_is_checked_as_client_auth_says(binary: Binary) {
    let (authority, stranger) = (Authority::new("ca"), Authority::new("stranger"));
    let asking = |how| listener(how, &format!(r#"{CERTIFICATE} trust-store="ca.pem" client-auth="{how}""#), "");
    let xml = router("one", &["none", "optional", "required"].map(asking).concat(), "");
    let broker = with_certificates(binary, &authority, "broker").config(xml).start();
    let pairs = [None, Some(authority.issue("known")), Some(stranger.issue("unknown"))];
    let admitted = broker.addresses(3).into_iter().map(|address| {
        pairs
            .each_ref()
            .map(|pair| Peer::try_connect(authority.connect(socket(address), pair.as_ref()), Connect::new("c")).is_ok())
    });
    assert_eq!(Vec::from_iter(admitted), [[true, true, true], [true, true, false], [false, true, false]]);
}

fn a_certificate_names_the_user_and_a_withdrawn_issuer_ends_its_connections(binary: Binary) {
    let (authority, next) = (Authority::new("ca"), Authority::new("next"));
    let attributes =
        format!(r#"{CERTIFICATE} trust-store="ca.pem" client-auth="required" use-certificate-name="true""#);
    let users = r#"<swiftlet name="sys$authentication" authentication-enabled="true">
        <groups><group name="all"/></groups><users><user name="pump" group="all" password="unused"/></users></swiftlet>"#;
    let broker = with_certificates(binary, &authority, "broker")
        .config(router("one", &listener("main", &attributes, ""), users))
        .start();
    let connect = |name, connect| {
        Peer::try_connect(authority.connect(socket(broker.address()), Some(&authority.issue(name))), connect)
    };
    assert!(connect("intruder", Connect::new("a").login("pump", "unused")).is_err());
    let mut pump = connect("pump", Connect::new("b")).unwrap();
    let trust = |pem: String| {
        fs::write(broker.setup().dir().join("ca.pem"), pem).unwrap();
        spawn_reload(&broker).expect_success();
    };
    trust(authority.pem() + &next.pem());
    pump.ping();
    trust(next.pem());
    pump.expect_end();
}

fn a_faulty_file_or_setting_is_named_by_check_and_by_run(binary: Binary) {
    let authority = Authority::new("ca");
    for (attributes, parts) in [
        (r#"certificate="missing.crt" private-key="server.key""#, ["missing.crt", "cannot read"]),
        (r#"certificate="server.key" private-key="server.key""#, ["server.key", "no certificate"]),
        (r#"certificate="server.crt" private-key="ca.pem""#, ["ca.pem", "no private key"]),
        (r#"key-store="keys.jks" key-store-password="hunter2""#, ["keys.jks", "password is wrong"]),
        (r#"key-store="keys.p12" key-store-password="hunter2""#, ["keys.p12", "password is wrong"]),
        (r#"key-store="trust.jks" key-store-password="changeit""#, ["trust.jks", "no private key"]),
        (r#"socketfactory-class="com.swiftmq.net.JSSESocketFactory""#, ["javax.net.ssl", "set certificate"]),
        (r#"client-auth="required""#, ["client-auth", "has no certificate"]),
        (r#"key-store="keys.pem" client-auth="required""#, ["client-auth", "set trust-store"]),
    ] {
        let setup =
            crate::links::with_stores(with_certificates(binary, &authority, "broker")).config(single(attributes, ""));
        for mut process in [setup.spawn_check(), setup.spawn_run()] {
            process.expect_failure(&parts);
            assert_eq!(process.log().matching(&["hunter2"]), [""; 0]);
        }
    }
}

fn only_a_required_certificate_opens_a_listener_to_the_network(binary: Binary) {
    for (how, address) in [("optional", "loopback, port 1883"), ("required", "all addresses, port 1883")] {
        let xml = format!(
            r#"<router><swiftlet name="sys$mqtt"><declarations><connection-templates>
            <connection-template name="tls" {CERTIFICATE} trust-store="ca.pem"/></connection-templates></declarations>
            <listeners><listener name="main" connection-template="tls" client-auth="{how}"/></listeners></swiftlet></router>"#
        );
        let setup = with_certificates(binary, &Authority::new("ca"), "broker").config(xml);
        let mut check = setup.spawn_check();
        check.expect_success();
        check.log().expect(&[address]);
    }
}

on_every_binary!(
    both_versions_carry_messages_and_end_with_a_closing_alert,
    a_subscriber_that_reads_late_gets_large_messages_whole_through_both_layers,
    stalled_handshakes_hold_nobody_up_and_are_closed_at_the_deadline,
    a_crowd_of_handshakes_is_served_to_the_last,
    a_renewed_certificate_is_taken_and_a_mismatched_pair_is_not,
    a_client_certificate_is_checked_as_client_auth_says,
    a_certificate_names_the_user_and_a_withdrawn_issuer_ends_its_connections,
    a_faulty_file_or_setting_is_named_by_check_and_by_run,
    only_a_required_certificate_opens_a_listener_to_the_network,
);
also_with_threads!(
    a_subscriber_that_reads_late_gets_large_messages_whole_through_both_layers,
    a_crowd_of_handshakes_is_served_to_the_last,
    a_renewed_certificate_is_taken_and_a_mismatched_pair_is_not,
);
