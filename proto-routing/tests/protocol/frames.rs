//! Every frame survives the wire however it is split, and nothing else is taken for one.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use spinetail_proto_routing::*;

use crate::{decoded, encoded, seeded};

const NAME: &str = "[a-cé .]{1,6}";

/// The owned parts from which one frame of each type is made.
#[derive(Debug)]
struct Parts {
    names: [String; 2],
    relays: Vec<String>,
    text: String,
    bytes: Vec<u8>,
    numbers: [u64; 4],
    flags: [bool; 4],
}

fn parts() -> impl Strategy<Value = Parts> {
    ([NAME, NAME], vec(NAME, 0..4), ".{0,9}", vec(any::<u8>(), 0..40), any::<[u64; 4]>(), any::<[bool; 4]>())
        .prop_map(|(names, relays, text, bytes, numbers, flags)| Parts { names, relays, text, bytes, numbers, flags })
}

impl Parts {
    fn limits(&self) -> Limits {
        let [a, b, ..] = self.numbers;
        Limits { message_bytes: a as u32 % Limits::MAX_MESSAGE_BYTES, messages: (b as u32).max(1) }
    }

    fn with_frames(&self, check: impl FnOnce(&[Frame<'_>])) {
        let ([router, destination], [a, b, c, d], [p, q, r, _]) = (&self.names, self.numbers, self.flags);
        let (trail, rest) = (&self.relays.join("/"), &self.bytes[..]);
        let (path, mut changes) = (&path::join(trail, router), Vec::new());
        Update::put_entry(&mut changes, c, Wish::Rule, &self.text);
        let version = Version { generation: a, epoch: b, change: c };
        let (after, last) = (p.then_some(Position { epoch: a, number: b }), Position { epoch: c, number: d });
        let envelope = Envelope { origin: router, destination, trail, hops: a as u8, waited_ms: b, cargo: rest };
        let reach = [Reach::Gone, Reach::Away, Reach::Live][d as usize % 3];
        let missing = q.then_some(d as u32);
        let condition = [Condition::Down, Condition::Up, Condition::Paused][c as usize % 3];
        let (round_trip_ms, away_ms, mut readings) = (a as u32, r.then_some(b), Vec::new());
        let reading =
            Reading { condition, round_trip_ms, away_ms, messages: a, bytes: b, backlog_messages: c, backlog_bytes: d };
        self.relays.iter().for_each(|neighbour| Report::put_entry(&mut readings, neighbour, &reading));
        let report = Report { asker: destination, router, taken_ms: a, readings: &readings };
        assert!(report.entries().eq(self.relays.iter().map(|neighbour| (&**neighbour, reading))));
        check(&[
            Frame::Hello { versions: (a as u16, b as u16), rest },
            Frame::Proof(rest),
            Frame::Close { fault: p, cause: &self.text },
            Frame::Ping { token: a, clock: b },
            Frame::Pong { token: a },
            Frame::Compressed(rest),
            Frame::Route(Route { router, reach, path, limits: self.limits(), interest: version }),
            Frame::Interest { router, update: Update { version, since: p.then_some(d), changes: &changes }, more: q },
            Frame::Want { router, have: version },
            Frame::Outdated { router, held: version, hops_left: d as u8 },
            Frame::Transfer(envelope, Stretch { after, last, is_first: r, round: d as u32 }),
            Frame::Datagram(envelope, c),
            Frame::Confirm { transfers: a },
            Frame::Pause,
            Frame::Paused,
            Frame::Resume,
            Frame::Receipt(Receipt { origin: router, destination, trail, applied: after, missing }),
            Frame::Survey(Survey { asker: destination, router, hops_left: d as u8 }),
            Frame::Report(report),
        ]);
    }

    fn cargo(&self, kind: CargoKind) -> Cargo<'_> {
        let ([a, b, c, d], [p, q, r, s]) = (self.numbers, self.flags);
        Cargo {
            number: a,
            kind,
            qos: (b % 3) as u8,
            retained: (p || kind == CargoKind::Value).then_some(c),
            expiry: q.then_some(d as u32),
            topic: self.text.as_bytes(),
            properties: if r { self.names[0].as_bytes() } else { &[] },
            groups: if s { self.names[1].as_bytes() } else { &[] },
            payload: &self.bytes,
        }
    }
}

fn messages(cargo: &[u8]) -> Vec<Option<Cargo<'_>>> {
    Envelope { origin: "a", destination: "b", trail: "", hops: 0, waited_ms: 0, cargo }.messages().collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn frames_are_read_as_written_however_the_stream_is_split(parts in parts(), sizes in vec(1..90usize, 1..9)) {
        parts.with_frames(|frames| {
            let stream: Vec<u8> = frames.iter().flat_map(encoded).collect();
            assert_eq!(decoded(&stream), frames);
            let (mut deframer, mut rest, mut due) = (Deframer::default(), &stream[..], frames.iter());
            for size in sizes.iter().cycle() {
                let mut piece = rest.split_off(..rest.len().min(*size)).unwrap();
                while let Some(body) = deframer.next(&mut piece, 4096).unwrap() {
                    assert_eq!(Frame::decode(body).ok().as_ref(), due.next());
                }
                if rest.is_empty() {
                    break;
                }
            }
            assert_eq!((due.next(), deframer.buffered_bytes()), (None, 0));
        });
    }

    #[test]
    fn a_hello_is_read_as_written_and_later_fields_are_passed_over(parts in parts(), nonce: [u8; 32], count in 0..=16u64) {
        let ([a, b, c, d], [p, q, r, _]) = (parts.numbers, parts.flags);
        let hello = Hello {
            name: &parts.names[0],
            epoch: a,
            ancestors: (0..count).collect(),
            nonce,
            mechanism: &parts.text,
            can_compress: p,
            wants_compression: q,
            wants_xa: r,
            keepalive_ms: b as u32,
            limits: parts.limits(),
            window: c as u32,
            bandwidth: d,
        };
        let mut bytes = Vec::new();
        hello.encode(&mut bytes);
        assert!((0..bytes.len()).all(|end| Hello::decode(&bytes[..end]).is_err()));
        bytes.extend(&parts.bytes);
        assert_eq!(Hello::decode(&bytes), Ok(hello));
    }

    #[test]
    fn messages_are_read_as_written_and_a_cut_one_is_malformed(
        all in vec((parts(), select(&[CargoKind::Published, CargoKind::Addressed, CargoKind::Value][..])), 1..4),
    ) {
        let mut expected: Vec<_> = all.iter().map(|(parts, kind)| Some(parts.cargo(*kind))).collect();
        let mut bytes = Vec::new();
        expected.iter().flatten().for_each(|cargo| cargo.encode(&mut bytes));
        assert_eq!(messages(&bytes), expected);
        *expected.last_mut().unwrap() = None;
        assert_eq!(messages(&bytes[..bytes.len() - 1]), expected);
    }

    #[test]
    fn a_damaged_frame_is_refused_or_is_another_frame(parts in parts(), place: usize, byte: u8, cut: bool) {
        parts.with_frames(|frames| {
            for mut body in frames.iter().map(|frame| encoded(frame).split_off(4)) {
                let place = place % body.len();
                body[place] = byte;
                body.truncate(if cut { place } else { body.len() });
                if let Ok(frame) = Frame::decode(&body) {
                    assert_eq!(decoded(&encoded(&frame)), [frame]);
                }
            }
        });
    }
}

#[test]
fn a_frame_over_the_limit_is_refused_from_its_length_alone() {
    let error = Err(Error::TooLarge { length: 101, limit: 100 });
    assert_eq!(Deframer::default().next(&mut &[0, 0, 0, 100][..], 100), Ok(None));
    assert_eq!(Deframer::default().next(&mut &[0, 0, 0, 101][..], 100), error);
    let mut deframer = Deframer::default();
    assert_eq!(deframer.next(&mut &[0, 0, 0][..], 100), Ok(None));
    assert_eq!(deframer.next(&mut &[101][..], 100), error);
}

#[test]
fn frames_that_break_a_rule_are_malformed() {
    let route = |router, path, messages| {
        let limits = Limits { messages, ..Limits::default() };
        encoded(&Frame::Route(Route { router, reach: Reach::Live, path, limits, interest: Version::default() }))
    };
    let mut changes = Vec::new();
    Update::put_entry(&mut changes, 1, Wish::Filter, "t");
    let update = Update { version: Version::default(), since: None, changes: &changes };
    let cases = [
        ("no type", vec![0; 4]),
        ("an unknown type", vec![0, 0, 0, 1, 99]),
        ("a trailing byte", [encoded(&Frame::Pause), vec![0]].concat()),
        ("a flag of 2", vec![0, 0, 0, 6, 3, 2, 0, 0, 0, 0]),
        ("text that is not UTF-8", vec![0, 0, 0, 7, 3, 0, 0, 0, 0, 1, 0xff]),
        ("an empty name", route("", "", 1)),
        ("a wildcard in a name", route("a+", "", 1)),
        ("a line end in a name", route("a\n", "", 1)),
        ("a path to another router", route("a", "a/b", 1)),
        ("a path with a hole", route("a", "b//a", 1)),
        ("a path with an open end", route("a", "a/", 1)),
        ("a path of 256 hops", route("a", &["a"; 256].join("/"), 1)),
        ("transfers of no message", route("a", "a", 0)),
        ("a change after its version", encoded(&Frame::Interest { router: "a", update, more: false })),
    ];
    for (what, bytes) in cases {
        assert_eq!(Frame::decode(&bytes[4..]), Err(Error::Malformed { kind: *bytes.get(4).unwrap_or(&0) }), "{what}");
    }
}

#[test]
fn qos_3_an_unknown_kind_and_a_value_with_no_clock_are_malformed() {
    for flags in [0b11, 0b1100, 0b1000] {
        assert_eq!(messages(&[&[flags][..], &[0; 14]].concat()), [None], "{flags:#b}");
    }
}

#[test]
fn a_report_that_is_too_long_or_ends_inside_a_reading_is_malformed() {
    let is_read = |readings: &[u8]| {
        let mut bytes = Vec::new();
        Frame::Report(Report { asker: "a", router: "b", taken_ms: 0, readings }).encode(&mut bytes);
        Frame::decode(&bytes[4..]).is_ok()
    };
    let mut one = Vec::new();
    Report::put_entry(&mut one, "c", &Reading::default());
    let most = Report::MAX_BYTES / one.len();
    assert_eq!([&one.repeat(most), &one.repeat(most + 1), &one[..one.len() - 1]].map(is_read), [true, false, false]);
}
