//! What two neighbours say to a router. Numbers pick from short lists, so that most frames are well formed and their
//! names, epochs and positions meet often.

use arbitrary::{Arbitrary, Unstructured};
use spinetail_proto_routing::{
    Cargo, CargoKind, Condition, Envelope, Frame, Limits, Position, Reach, Reading, Receipt, Report, Route, Stretch,
    Survey, Update, Version, Wish, path,
};

use crate::script::{self, Step, pick};

/// The router, its two neighbours, and one beyond them.
pub(crate) const NAMES: [&str; 4] = ["own", "left", "right", "far"];
const PATHS: [&str; 8] = ["", "", "left", "right", "far", "own", "right/left", "far/far"];
const NUMBERS: [u64; 8] = [0, 1, 1, 2, 3, 4, 1 << 63, u64::MAX];
const TOPICS: [&[u8]; 9] = [b"t", b"t", b"t/a", b"u/a", b"$x/a", b"$router/far/t", b"t/#", b"", b"\xff\0"];
const PROPERTIES: [&[u8]; 7] = [b"", b"", b"", b"\x01\x01", b"\x23\0\x01", b"\x02\0\0\0\x01", b"\x26\0"];
const GROUPS: [&[u8]; 5] = [b"", b"", b"$share/g/#\0", b"$share/h/t\0$share/h/t\0", b"$share/"];
const ODD_ENTRIES: [&str; 6] = ["", "#/", "$share/g", "$share//t", "\0", "%"];

/// A router's settings, and what its clients and neighbours do.
#[derive(Arbitrary, Clone, Debug, Default)]
pub struct LinkScript {
    /// The settings.
    pub limits: script::Limits,
    /// Turns on round robin and inbound flow control.
    pub round_robin: bool,
    /// What happens.
    #[arbitrary(with = all_moves)]
    pub moves: Vec<Move>,
}

fn all_moves(input: &mut Unstructured<'_>) -> arbitrary::Result<Vec<Move>> {
    std::iter::from_fn(|| (!input.is_empty()).then(|| input.arbitrary())).collect()
}

/// One thing that happens. A first field of `bool` picks a neighbour, which links by itself if it has to.
#[derive(Arbitrary, Clone, Debug)]
pub enum Move {
    /// Something on the router's own side.
    Local(Step),
    /// A new socket, perhaps with a handshake on these terms.
    Open(bool, bool, u8),
    /// These bytes.
    Raw(bool, Vec<u8>),
    /// A frame.
    Say(bool, Words),
    /// An operator looks at the map, which has the neighbours surveyed.
    Look,
}

/// What the router has sent to a neighbour, so that it can give answers that fit.
#[derive(Debug, Default)]
pub(crate) struct Heard {
    pub(crate) transfers: u64,
    pub(crate) stretch: Option<Stretch>,
}

/// Picks a frame.
#[derive(Arbitrary, Clone, Debug)]
#[allow(missing_docs, reason = "each field picks the part of the frame of that name")]
pub enum Words {
    Route { router: u8, reach: u8, path: u8, limits: u8, version: [u8; 3] },
    Interest { router: u8, version: [u8; 3], since: Option<u8>, more: bool, entries: Vec<(u8, u8)> },
    Want { router: u8, version: [u8; 3] },
    Outdated { router: u8, version: [u8; 3], hops_left: u8 },
    Transfer { journey: Journey, after: Option<[u8; 2]>, last: [u8; 2], is_first: bool, round: u8 },
    Datagram { journey: Journey, epoch: u8 },
    Receipt { origin: u8, destination: u8, trail: u8, applied: Option<[u8; 2]>, missing: bool },
    Survey { asker: u8, router: u8, hops_left: u8 },
    Report { asker: u8, router: u8, taken: u8, readings: Vec<[u8; 4]> },
    Confirm { short_by: u8 },
    Ping { clock: u8 },
    Bare(u8),
}

/// Picks an envelope.
#[derive(Arbitrary, Clone, Debug)]
pub struct Journey {
    origin: u8,
    destination: u8,
    trail: u8,
    hops: u8,
    waited: u8,
    messages: Vec<Load>,
}

#[derive(Arbitrary, Clone, Debug)]
struct Load {
    number: u8,
    kind: u8,
    qos: u8,
    retained: Option<u8>,
    expiry: Option<u8>,
    topic: u8,
    properties: u8,
    groups: u8,
    size: u8,
}

fn number(index: u8) -> u64 {
    pick(&NUMBERS, index)
}

fn version_of(indices: [u8; 3]) -> Version {
    let [generation, epoch, change] = indices.map(number);
    Version { generation, epoch, change }
}

fn position([epoch, index]: [u8; 2]) -> Position {
    Position { epoch: number(epoch), number: number(index) }
}

/// The speaker, half of the time.
fn name(speaker: &str, index: u8) -> &str {
    if index < 128 { speaker } else { pick(&NAMES, index) }
}

impl Journey {
    fn envelope<'a>(&self, speaker: &'a str, is_datagram: bool, cargo: &'a mut Vec<u8>) -> Envelope<'a> {
        for load in self.messages.iter().take(8) {
            let kind = pick(&[CargoKind::Published, CargoKind::Addressed, CargoKind::Value], load.kind);
            let message = Cargo {
                number: number(load.number),
                kind,
                qos: if is_datagram { pick(&[0, 0, 0, 1], load.qos) } else { pick(&[1, 2, 1, 0], load.qos) },
                retained: load.retained.or((kind == CargoKind::Value).then_some(1)).map(number),
                expiry: load.expiry.map(|index| number(index) as u32),
                topic: pick(&TOPICS, load.topic),
                properties: pick(&PROPERTIES, load.properties),
                groups: pick(&GROUPS, load.groups),
                payload: &[b'x'; 30_000][..pick(&[1, 0, 300, 30_000], load.size)],
            };
            message.encode(cargo);
        }
        let (origin, destination) = (name(speaker, self.origin), name(NAMES[0], self.destination));
        let (trail, waited_ms) = (pick(&PATHS, self.trail), number(self.waited));
        Envelope { origin, destination, trail, hops: number(self.hops) as u8, waited_ms, cargo }
    }
}

impl Words {
    pub(crate) fn encode(&self, speaker: &str, heard: &Heard) -> Vec<u8> {
        let (mut inner, joined, mut out) = (Vec::new(), &mut String::new(), Vec::new());
        let frame = match *self {
            Self::Route { router, reach, path, limits, version } => {
                let router = name(speaker, router);
                if router != speaker {
                    *joined = path::join(pick(&PATHS, path), router);
                }
                let limits = pick(&[Limits::default(), Limits { message_bytes: 20, messages: 1 }], limits);
                let reach = pick(&[Reach::Live, Reach::Live, Reach::Away, Reach::Gone], reach);
                Frame::Route(Route { router, reach, path: joined, limits, interest: version_of(version) })
            }
            Self::Interest { router, version, since, more, ref entries } => {
                let (version, wishes) = (version_of(version), [Wish::Withdrawn, Wish::AbsentGroup, Wish::Rule]);
                for (back, &(entry, wish)) in (0..8).zip(entries) {
                    let entry = if entry < 224 { script::filter(entry) } else { pick(&ODD_ENTRIES, entry) };
                    let usual = if entry.starts_with("$share") { Wish::PresentGroup } else { Wish::Filter };
                    let wish = if wish < 192 { usual } else { pick(&wishes, wish) };
                    Update::put_entry(&mut inner, version.change.saturating_sub(back), wish, entry);
                }
                let update = Update { version, since: since.map(number), changes: &inner };
                Frame::Interest { router: name(speaker, router), update, more }
            }
            Self::Want { router, version } => Frame::Want { router: pick(&NAMES, router), have: version_of(version) },
            Self::Outdated { router, version, hops_left } => {
                Frame::Outdated { router: pick(&NAMES, router), held: version_of(version), hops_left }
            }
            Self::Transfer { ref journey, after, last, is_first, round } => {
                let stretch =
                    Stretch { after: after.map(position), last: position(last), is_first, round: round.into() };
                Frame::Transfer(journey.envelope(speaker, false, &mut inner), stretch)
            }
            Self::Datagram { ref journey, epoch } => {
                Frame::Datagram(journey.envelope(speaker, true, &mut inner), number(epoch))
            }
            Self::Receipt { origin, destination, trail, applied, missing } => Frame::Receipt(Receipt {
                origin: name(NAMES[0], origin),
                destination: name(speaker, destination),
                trail: pick(&PATHS, trail),
                applied: applied.map(position).or(heard.stretch.map(|stretch| stretch.last)),
                missing: missing.then(|| heard.stretch.map_or(0, |stretch| stretch.round)),
            }),
            Self::Survey { asker, router, hops_left } => {
                Frame::Survey(Survey { asker: name(speaker, asker), router: pick(&NAMES, router), hops_left })
            }
            Self::Report { asker, router, taken, ref readings } => {
                for &[neighbour, condition, total, backlog] in readings.iter().take(8) {
                    let (total, backlog) = (number(total), number(backlog));
                    let reading = Reading {
                        condition: pick(&[Condition::Up, Condition::Down, Condition::Paused], condition),
                        round_trip_ms: total as u32,
                        away_ms: (condition >= 128).then_some(backlog),
                        messages: total,
                        bytes: total,
                        backlog_messages: backlog,
                        backlog_bytes: backlog,
                    };
                    Report::put_entry(&mut inner, pick(&NAMES, neighbour), &reading);
                }
                let (asker, router) = (name(NAMES[0], asker), name(speaker, router));
                Frame::Report(Report { asker, router, taken_ms: number(taken), readings: &inner })
            }
            Self::Confirm { short_by } => {
                Frame::Confirm { transfers: heard.transfers.saturating_sub(number(short_by)) }
            }
            Self::Ping { clock } => Frame::Ping { token: 0, clock: number(clock) },
            Self::Bare(index) => {
                let frames = [Frame::Pause, Frame::Resume, Frame::Paused, Frame::Pong { token: number(index / 4) }];
                frames[usize::from(index) % frames.len()].clone()
            }
        };
        frame.encode(&mut out);
        out
    }
}
