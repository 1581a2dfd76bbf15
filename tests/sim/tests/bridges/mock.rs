//! A remote broker that does what a test says, and holds the bridge to the rules for a client.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use spinetail_sim::{
    Scenario, Server, Socket,
    router::Settings,
    wire::{self, Ack, AckKind, Encode, Property, Publish, ServerPacket, Version, frame},
};

const TICK: Duration = Duration::from_millis(5);

/// What the remote does with a CONNECT or a PUBLISH.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Answer {
    Accept,
    Refuse(u8),
    Close,
    Ignore,
}

/// What it has been sent, over all connections.
#[derive(Default)]
pub(crate) struct Heard {
    /// The protocol level of each CONNECT.
    pub(crate) levels: Vec<u8>,
    /// With their aliases resolved.
    pub(crate) offered: Vec<Publish>,
    pub(crate) accepted: Vec<Publish>,
    pub(crate) acks: Vec<Ack>,
    pub(crate) subscribed: Vec<(String, u8)>,
    pub(crate) unsubscribed: Vec<String>,
    pub(crate) pings: usize,
    pub(crate) disconnects: usize,
    /// The most messages that were unanswered at once, on the latest connection.
    pub(crate) most_open: usize,
}

struct Connection {
    socket: Socket,
    version: Version,
    input: Vec<u8>,
    aliases: BTreeMap<u16, String>,
    alias_maximum: u16,
    open: BTreeSet<u16>,
    due: VecDeque<(Duration, Ack)>,
}

/// A router, and the server `cloud`.
pub(crate) struct Rig {
    pub(crate) site: Scenario,
    pub(crate) heard: Heard,
    /// By protocol level.
    pub(crate) greet: fn(u8) -> Answer,
    pub(crate) judge: fn(&Publish) -> Answer,
    /// For the next CONNACK.
    pub(crate) terms: Vec<Property>,
    pub(crate) has_session: bool,
    /// Refuses subscriptions with this code.
    pub(crate) subscription_failure: Option<u8>,
    pub(crate) ack_delay: Duration,
    /// Nothing crosses, and the socket stays open.
    pub(crate) is_deaf: bool,
    connection: Option<Connection>,
}

impl Rig {
    /// The remote does nothing until time is let pass here.
    pub(crate) fn new(settings: Settings) -> Self {
        let mut site = Scenario::new(Settings { bridges: Vec::new(), ..settings.clone() });
        site.world().server("cloud");
        *site.settings() = settings;
        site.restart(spinetail_sim::Halt::Stop);
        Self {
            site,
            heard: Heard::default(),
            greet: |_| Answer::Accept,
            judge: |_| Answer::Accept,
            terms: Vec::new(),
            has_session: false,
            subscription_failure: None,
            ack_delay: Duration::ZERO,
            is_deaf: false,
            connection: None,
        }
    }

    pub(crate) fn server(&mut self) -> &mut Server {
        self.site.world().server("cloud")
    }

    pub(crate) fn run(&mut self, span: Duration) {
        let end = self.site.now() + span;
        self.until(span + TICK, |rig| rig.site.now() >= end);
    }

    /// Tells how long it took for `done` to come true, which must be within `span`.
    #[track_caller]
    pub(crate) fn until(&mut self, span: Duration, mut done: impl FnMut(&mut Self) -> bool) -> Duration {
        let start = self.site.now();
        while !done(self) {
            assert!(self.site.now() - start < span, "the condition did not come true within {span:?}");
            self.serve();
            self.site.advance(TICK);
        }
        self.site.now() - start
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    pub(crate) fn close(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.site.world().close(connection.socket);
        }
    }

    pub(crate) fn send(&mut self, packet: &impl Encode) {
        self.write(&packet.encode(self.version()));
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        let socket = self.connection.as_ref().expect("the bridge should be connected").socket;
        assert_eq!(self.site.world().write(socket, bytes), bytes.len());
    }

    /// The ids of the acknowledgements of this kind that the bridge has sent.
    pub(crate) fn acks(&self, kind: AckKind) -> Vec<u16> {
        self.heard.acks.iter().filter(|ack| ack.kind == kind).map(|ack| ack.id).collect()
    }

    fn version(&self) -> Version {
        self.connection.as_ref().map_or(Version::V5, |connection| connection.version)
    }

    fn serve(&mut self) {
        while let Some(socket) = self.server().accepted.pop_front() {
            self.close();
            let (input, aliases, open, due) = Default::default();
            self.connection =
                Some(Connection { socket, version: Version::V5, input, aliases, alias_maximum: 0, open, due });
        }
        let Some(connection) = self.connection.as_mut().filter(|_| !self.is_deaf) else { return };
        let has_ended = self.site.world().read(connection.socket, &mut connection.input).is_some();
        while let Some((packet, header)) = self.connection.as_mut().and_then(|it| take_packet(&mut it.input)) {
            self.handle(&packet, header);
            if self.ack_delay.is_zero() {
                // An answer leaves before the next packet is looked at, which may close the connection.
                self.answer_what_is_due();
            }
        }
        self.answer_what_is_due();
        if has_ended {
            self.close();
        }
    }

    fn answer_what_is_due(&mut self) {
        let Some(connection) = &mut self.connection else { return };
        let world = self.site.world();
        while connection.due.front().is_some_and(|(at, _)| *at <= world.now())
            && let Some((_, ack)) = connection.due.pop_front()
        {
            if ack.kind != AckKind::PubRec || ack.reason >= 0x80 {
                connection.open.remove(&ack.id);
            }
            world.write(connection.socket, &ack.encode(connection.version));
        }
    }

    fn handle(&mut self, packet: &[u8], header: usize) {
        let body = &packet[header..];
        match packet[0] {
            0x10 => self.connect(body[2 + usize::from(body[1])]),
            0x82 | 0xa2 => self.change_subscription(packet[0] == 0x82, body),
            0xc0 => {
                self.heard.pings += 1;
                self.write(&[0xd0, 0]);
            }
            0xe0 => self.heard.disconnects += 1,
            // The other packets are the same in both directions.
            _ => match wire::decode(self.version(), packet).unwrap().unwrap().0 {
                ServerPacket::Publish(publish) => self.take_message(publish),
                ServerPacket::Ack(ack) => {
                    if ack.kind == AckKind::PubRel {
                        self.answer(Ack::new(AckKind::PubComp, ack.id));
                    }
                    self.heard.acks.push(ack);
                }
                other => panic!("a client sent {other:?}"),
            },
        }
    }

    fn connect(&mut self, level: u8) {
        self.heard.levels.push(level);
        self.heard.most_open = 0;
        let connection = self.connection.as_mut().unwrap();
        connection.version = Version::ALL[usize::from(level & 0x7f) - 3];
        connection.alias_maximum = (self.terms.iter())
            .find_map(|term| if let Property::TopicAliasMaximum(most) = term { Some(*most) } else { None })
            .unwrap_or(0);
        match (self.greet)(level) {
            Answer::Accept => {
                // Behind its code, a DISCONNECT has properties as a CONNACK does.
                let notice = wire::Disconnect { reason: 0x80, properties: self.terms.clone() }.encode(Version::V5);
                let properties: &[u8] =
                    if level != 5 { &[] } else { notice.get(3..).filter(|it| !it.is_empty()).unwrap_or(&[0]) };
                let is_present = std::mem::replace(&mut self.has_session, true) && level != 3;
                self.write(&frame(0x20, &[&[is_present.into(), 0], properties]));
            }
            Answer::Refuse(code) => {
                self.write(&frame(0x20, &[&[0, code], if code < 0x80 { &[] } else { &[0] }]));
                self.close();
            }
            Answer::Close => self.close(),
            Answer::Ignore => {}
        }
    }

    fn change_subscription(&mut self, adds: bool, body: &[u8]) {
        let properties: &[u8] = if self.version() == Version::V5 { &[0] } else { &[] };
        let (id, rest) = (&body[..2], &body[2 + properties.len()..]);
        let (filter, options) = rest[2..].split_at(rest[1].into());
        let filter = String::from_utf8(filter.into()).unwrap();
        if adds {
            self.heard.subscribed.push((filter, options[0]));
            self.write(&frame(0x90, &[id, properties, &[self.subscription_failure.unwrap_or(options[0] & 3)]]));
        } else {
            self.heard.unsubscribed.push(filter);
            self.write(&frame(0xb0, &[id, properties, properties]));
        }
    }

    fn take_message(&mut self, mut publish: Publish) {
        let connection = self.connection.as_mut().unwrap();
        if let Some(Property::TopicAlias(alias)) = publish.properties.iter().find(|it| it.id() == 0x23) {
            assert!(*alias <= connection.alias_maximum, "alias {alias} is beyond the limit");
            if !publish.topic.is_empty() {
                connection.aliases.insert(*alias, publish.topic.clone());
            }
            publish.topic =
                connection.aliases.get(alias).expect("the alias should be known on this connection").clone();
        }
        assert!(publish.qos == 0 || connection.open.insert(publish.id), "packet id {} is in use", publish.id);
        self.heard.most_open = self.heard.most_open.max(connection.open.len());
        self.heard.offered.push(publish.clone());
        let ack = Ack::new(if publish.qos == 2 { AckKind::PubRec } else { AckKind::PubAck }, publish.id);
        match (self.judge)(&publish) {
            Answer::Accept => {
                self.answer(ack);
                self.heard.accepted.push(publish);
            }
            Answer::Refuse(code) => self.answer(ack.reason(code)),
            Answer::Close => self.close(),
            Answer::Ignore => {}
        }
    }

    fn answer(&mut self, ack: Ack) {
        let at = self.site.now() + self.ack_delay;
        self.connection.as_mut().unwrap().due.extend((ack.id != 0).then_some((at, ack)));
    }
}

/// The first packet, if it is whole, and the size of its fixed header.
fn take_packet(input: &mut Vec<u8>) -> Option<(Vec<u8>, usize)> {
    let header = 2 + input.iter().skip(1).position(|byte| byte & 0x80 == 0)?;
    let length = input[1..header].iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
    (input.len() >= header + length).then(|| (input.drain(..header + length).collect(), header))
}
