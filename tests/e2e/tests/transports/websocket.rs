//! MQTT over WebSocket.

use std::io::Write;

use spinetail_e2e::prelude::*;
use spinetail_e2e::transports::{Peer, UPGRADE, WebSocket, frame, read_http, socket};

use crate::{listener, pattern, router, single};

const WEBSOCKET: &str = r#"websocket="true""#;

fn neither_reads_nor_frames_need_end_with_a_packet(binary: Binary) {
    let broker = binary.setup().config(single(WEBSOCKET, "")).start();
    let mut peer = Peer::new(WebSocket::open(socket(broker.address())));
    for byte in frame(0x82, &Connect::new("c".repeat(285)).encode(V311)) {
        peer.stream.stream.write_all(&[byte]).unwrap();
    }
    assert!(matches!(peer.packet(), ServerPacket::ConnAck(connack) if connack.reason == 0));

    let publish = Publish::new("t", pattern(70_000)).encode(V311);
    let (first, second) = publish.split_at(1000);
    peer.stream.write_all(&[&Subscribe::new(1, [Filter::new("t", 0)]).encode(V311), first].concat()).unwrap();
    // The rest is one message in two fragments, with a ping between them.
    assert!(matches!(peer.packet(), ServerPacket::SubAck(_)));
    peer.stream.stream.write_all(&[frame(0x02, &second[..3]), frame(0x89, b"there?")].concat()).unwrap();
    assert_eq!(peer.stream.read_frame().unwrap(), (0x8a, b"there?".to_vec()));
    peer.stream.stream.write_all(&frame(0x80, &second[3..])).unwrap();
    assert!(peer.receive().payload == pattern(70_000));
}

fn a_frame_is_served_before_it_is_complete(binary: Binary) {
    let broker = binary.setup().config(single(WEBSOCKET, "")).start();
    let mut peer = Peer::new(WebSocket::open(socket(broker.address())));
    let endless = [&[0x82, 0xff][..], &(1_u64 << 60).to_be_bytes(), &[0; 4], &Connect::new("c").encode(V311)].concat();
    peer.stream.stream.write_all(&endless).unwrap();
    assert!(matches!(peer.packet(), ServerPacket::ConnAck(connack) if connack.reason == 0));
}

fn a_close_or_a_forbidden_frame_is_answered_with_its_code_and_publishes_the_will(binary: Binary) {
    let broker = binary
        .setup()
        .config(router("one", &(listener("plain", "", "") + &listener("web", WEBSOCKET, "")), ""))
        .start();
    let mut watcher = broker.subscriber(V5, "watcher", "wills", 0);
    for (bytes, code) in [
        (frame(0x88, &1001_u16.to_be_bytes()), 1000_u16),
        (frame(0x81, b"text"), 1003),
        (vec![0x82, 2, 0xc0, 0], 1002),
        (frame(0xc2, b"compressed"), 1002),
        (frame(0x80, b"no beginning"), 1002),
        (frame(0x89, &[0; 126]), 1002),
    ] {
        let stream = WebSocket::open(socket(broker.addresses(2)[1]));
        let mut peer = Peer::try_connect(stream, Connect::new("c").will(Will::new("wills", "gone"))).unwrap();
        peer.stream.stream.write_all(&bytes).unwrap();
        assert_eq!(peer.stream.read_frame().unwrap(), (0x88, code.to_be_bytes().to_vec()), "{bytes:02x?}");
        assert_eq!(watcher.receive().payload, b"gone");
    }
}

fn an_upgrade_is_judged_by_its_form_size_subprotocol_and_origin(binary: Binary) {
    let listed = format!(r#"{WEBSOCKET} allowed-origins="https://App.example.com:443, http://b.example.com:8080""#);
    let broker = binary
        .setup()
        .config(router("one", &(listener("local", WEBSOCKET, "") + &listener("listed", &listed, "")), ""))
        .start();
    let with = |header: &str| format!("{UPGRADE}{header}\r\n\r\n");
    for (index, request, expected) in [
        (0, with("Sec-WebSocket-Protocol: mqttv3.1"), "Protocol: mqttv3.1\r\n"),
        (0, with("Sec-WebSocket-Protocol: chat"), " 400 "),
        (0, with(&format!("Cookie: {}", "x".repeat(20_000))), " 431 "),
        (0, with("Accept: */*").replace("Version: 13", "Version: 8"), " 426 "),
        (0, "GET / HTTP/1.1\r\n\r\n".into(), " 426 "),
        (0, "\x10\x0c\0\x04MQTT".into(), " 400 "),
        (0, with("Origin: http://localhost:3000"), " 101 "),
        (0, with("Origin: http://[::1]:3000"), " 101 "),
        (0, with("Origin: http://localhost.example.com"), " 403 "),
        (0, with("Origin: null"), " 403 "),
        (1, with("Origin: https://app.example.com"), " 101 "),
        (1, with("Origin: http://app.example.com"), " 403 "),
        (1, with("Origin: http://localhost"), " 403 "),
    ] {
        let mut socket = socket(broker.addresses(2)[index]);
        socket.write_all(request.as_bytes()).unwrap();
        let response = read_http(&mut socket);
        assert!(response.contains(expected), "{request:.300} was answered with {response}");
    }
}

on_every_binary!(
    neither_reads_nor_frames_need_end_with_a_packet,
    a_frame_is_served_before_it_is_complete,
    a_close_or_a_forbidden_frame_is_answered_with_its_code_and_publishes_the_will,
    an_upgrade_is_judged_by_its_form_size_subprotocol_and_origin,
);
