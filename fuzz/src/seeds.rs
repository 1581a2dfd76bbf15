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
pub fn configurations() -> [&'static str; 4] {
    [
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
