//! The bytes in `docs/link-protocol.md` are the bytes on the wire. They were worked out from its tables, not by this crate.

use spinetail_proto_routing::handshake::Role;
use spinetail_proto_routing::*;

use crate::handshake::Side;
use crate::{decoded, encoded};

/// The bytes of the example under the line `# title`, without their comments.
fn example(title: &str) -> Vec<u8> {
    let page = include_str!("../../../docs/link-protocol.md");
    let (_, rest) = page.split_once(&format!("\n# {title}\n")).unwrap_or_else(|| panic!("no example {title:?}"));
    let lines = rest.lines().take_while(|line| line.starts_with(|first: char| first.is_ascii_hexdigit()));
    let digits: String = lines.flat_map(|line| line.split(';').next().unwrap().split_whitespace()).collect();
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

#[test]
fn the_example_handshake_is_what_two_sides_say() {
    let hello = |name, epoch, nonce| Hello {
        name,
        epoch,
        nonce: [nonce; 32],
        can_compress: true,
        wants_xa: true,
        keepalive_ms: 10_000,
        ..Hello::default()
    };
    let site = Hello { ancestors: [0xa0].into(), ..hello("site", 0xa1, 0x11) };
    let site = Side::new(Role::Dialler, handshake::VERSIONS, &site, Some("secret"));
    let mut sides = [Side::new(Role::Listener, handshake::VERSIONS, &hello("hub", 0xb1, 0x22), Some("secret")), site];
    let mut bytes = sides[1].out.clone();
    for (step, title) in ["site: HELLO", "hub: HELLO", "site: PROOF", "hub: PROOF"].into_iter().enumerate() {
        assert_eq!(bytes, example(title), "{title}");
        (bytes, _) = sides[step % 2].hear(&bytes).unwrap();
    }
}

#[test]
fn the_example_frames_are_written_and_read_as_shown() {
    let (mut changes, mut cargo) = (Vec::new(), Vec::new());
    Update::put_entry(&mut changes, 1, Wish::Filter, "up/#");
    Cargo { number: 9, qos: 1, expiry: Some(60), topic: b"up/t", payload: b"21", ..Cargo::default() }
        .encode(&mut cargo);
    let (version, last) = (Version { generation: 1, epoch: 0xb1, change: 1 }, Position { epoch: 0xa1, number: 9 });
    let (router, origin, destination, limits) = ("hub", "site", "hub", Limits::default());
    let envelope = Envelope { origin, destination, trail: "", hops: 0, waited_ms: 0, cargo: &cargo };
    let update = Update { version, since: None, changes: &changes };
    let frames = [
        ("hub: ROUTE", Frame::Route(Route { router, reach: Reach::Live, path: "", limits, interest: version })),
        ("site: WANT", Frame::Want { router, have: Version::default() }),
        ("hub: INTEREST", Frame::Interest { router, update, more: false }),
        ("site: TRANSFER", Frame::Transfer(envelope, Stretch { after: None, last, is_first: true, round: 1 })),
        ("hub: CONFIRM", Frame::Confirm { transfers: 1 }),
        (
            "hub: RECEIPT",
            Frame::Receipt(Receipt { origin, destination, trail: "", applied: Some(last), missing: None }),
        ),
    ];
    for (title, frame) in frames {
        assert_eq!(encoded(&frame), example(title), "{title}");
        assert_eq!(decoded(&example(title)), [frame]);
    }
}
