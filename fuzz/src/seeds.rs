//! First inputs for each target, so that no corpus has to be kept.

use arbitrary::Unstructured;
use spinetail_wire::{Ack, AckKind, Auth, Disconnect, Encode, PingReq, Unsubscribe, Version, frame};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::link_script::{Heard, Words};
use crate::script::{Hello, Message, Subscription};

/// Every kind of packet, in every version.
pub fn packets() -> Vec<Vec<u8>> {
    let message = Message { qos: 1, size: 2, expiry: Some(1), alias: 200, ..Message::default() };
    let in_version = |version| {
        let acks = [AckKind::PubAck, AckKind::PubRec, AckKind::PubRel, AckKind::PubComp];
        let others = [
            Hello { will: Some((message, 1)), ..Hello::default() }.packet().login("user", "secret").encode(version),
            [message, Message { alias: 255, ..message }].map(|message| message.packet().encode(version)).concat(),
            Subscription { filter: 7, id: Some(200), ..Subscription::default() }.packet(version).encode(version),
            Unsubscribe::new(1, &["t/#", "+"]).encode(version),
            PingReq.encode(version),
            Disconnect::new(4).encode(version),
            Auth::default().encode(version),
        ];
        acks.map(|kind| Ack::new(kind, 1).encode(version)).into_iter().chain(others)
    };
    let answers =
        [frame(0x20, &[&[0, 0, 3, 0x21, 0, 9]]), frame(0x90, &[&[0, 1, 0, 2]]), frame(0xb0, &[&[0, 1, 0, 0]])];
    Version::ALL.into_iter().flat_map(in_version).chain(answers).collect()
}

/// A file with every setting, and a few with the syntax that it lacks.
pub fn configurations() -> [&'static str; 5] {
    [
        include_str!("../../host/tests/config_bridges.xml"),
        include_str!("../../host/tests/config_everything.xml"),
        r#"<?xml version="1.0" encoding="UTF-8"?><!-- note --><router name="a&amp;&#98;"/>"#,
        r#"<router name="${env:NAME}"><swiftlet name="sys$mqtt" session-timeout="0.5"/></router>"#,
        r#"<router><swiftlet name="sys$store" max-size="1048576" reserve-size="-1"/></router>"#,
    ]
}

/// Streams of well-formed link frames, and bytes that make scripts.
pub fn link_inputs() -> impl Iterator<Item = Vec<u8>> {
    let frames = |seed| {
        let words: [Words; 3] = Unstructured::new(&noise(seed)).arbitrary().expect("any bytes will do");
        words.map(|words| words.encode("left", &Heard::default())).concat()
    };
    (0..100).map(frames).filter(|stream| stream.len() < 4096).chain((0..100).map(noise))
}

/// Bytes for the structured targets, which make a script of anything.
pub fn noise(seed: u64) -> Vec<u8> {
    (0..16 + seed % 8 * 16).flat_map(|index| xxh3_64_with_seed(&index.to_le_bytes(), seed).to_le_bytes()).collect()
}

/// A start of each kind of stream, for each choice of layers.
pub fn transport_inputs() -> impl Iterator<Item = Vec<u8>> {
    let streams: [&[u8]; 7] = [
        b"PROXY TCP6 ::1 ::1 4711 1883\r\nrest",
        b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x7f\0\0\x01\x7f\0\0\x01\x12\x67\x07\x5brest",
        b"GET / HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n\
          Origin: http://localhost\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n\x82\x81maskx",
        b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: x\r\n\r\n",
        b"\x02\x83maskabc\x89\x81maskp\x80\xfe\0\x02maskde\x88\x80mask",
        b"\x82\x7f\0\0\0\0\0\0\0\x02ab\x8a\0\x88\0",
        b"\x16\x03\x01\0\x06\x01\0\0\x02\x03\x03",
    ];
    streams.into_iter().flat_map(|stream| [0, 1, 2, 3, 0xff].map(|choice| [&[choice], stream].concat()))
}

/// Mosquitto's files, with `~` between them as [`crate::mosquitto_config`] takes them.
pub fn mosquitto_configs() -> [String; 3] {
    let hash = format!("c2FsdHNhbHRzYWx0${}==", "A".repeat(86));
    [
        format!(
            "listener 1883 ::\nallow_anonymous true\npassword_file p\nacl_file a\n~ann:$6${hash}\na/b:$7$101${hash}\n~\
             topic read $SYS/#\nuser ann\ntopic write a/+\ntopic deny a.b\npattern %u/%c/#\npattern deny $%u/${{user}}"
        ),
        "per_listener_settings true\nport 1\nallow_anonymous true\nprotocol websockets\nwebsockets_origin http://a\n\
         include_dir d\nmax_queued_bytes 1\nmax_packet_size 20\npersistent_client_expiration 1w\n~~user ann~listener 2\n\
         certfile c\nkeyfile k\ncafile t\nrequire_certificate true\nuse_identity_as_username true\nacl_file a"
            .into(),
        "connection a\naddress hub:1 spare\nusername u\npassword p\nclientid c\nrestart_timeout 1 9\n\
         bridge_protocol_version mqttv50\ntopic # both 2 a/ b/\ntopic \"\" in 0 a/t b/t"
            .into(),
    ]
}

/// A `zero.config` with every kind of statement.
pub fn zero_configs() -> [&'static str; 3] {
    [
        include_str!("../../host/tests/import_zero.config"),
        "@include \"a/../b\"\nv = \"\\u0024{v}\"\n/list = [1, null]\n/list += true",
        r#"/config/connection/messaging/t = {"hostname":"::1","port":1,"trustStore":"t","trustStorePassword":"p","trustStoreType":"JKS"}"#,
    ]
}

/// A Kura payload with every part, a gzipped one, and JSON.
pub fn payloads() -> [&'static [u8]; 3] {
    [
        b"\x08\x01\x12\x0b\x09latitude\x40\x07\xc2\xb8\x02\x09\x0a\x01s\x10\x05\x42\x02on\xca\xb8\x02\x02hi",
        b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xe3\x60\x04\x00\x61\xa8\x07\xfe\x02\x00\x00\x00",
        br#"{"a":[1.5,"\"["]}"#,
    ]
}
