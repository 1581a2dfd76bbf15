//! The event loop over all connections. A turn reads from those that are ready, and then writes once to each that has
//! something new to say, so its cost follows the traffic and not the number of connections.

use std::{
    io::ErrorKind,
    mem,
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    time::{Duration, Instant},
};

use mio::{Events, Interest, Poll, Token, unix::SourceFd};
use spinetail_proto_mqtt::{
    Version,
    client::{Dialect, Hello},
};

use super::{
    Pace, Plan, Tally,
    ledger::Ledger,
    peer::Peer,
    plan::{due_at, due_by},
    socket::Socket,
    stamp::Stamp,
};
use crate::{
    client::{Client, Fault, Session},
    config::Connection,
};

/// Few enough for any broker's listen queue.
const HANDSHAKES_AT_ONCE: usize = 32;
const READ_BYTES: usize = 256 << 10;
const BATCH_BYTES: usize = 128 << 10;
const LONGEST_TURN: Duration = Duration::from_millis(100);
/// How long the session of an interrupted run stays with an MQTT 5 broker.
const SESSION_SECONDS: u32 = 300;
const BOTH: Interest = Interest::READABLE.add(Interest::WRITABLE);

/// The connections that have something to do, each listed once.
struct Agenda {
    listed: Vec<usize>,
    is_listed: Vec<bool>,
}

impl Agenda {
    fn add(&mut self, index: usize) {
        if !mem::replace(&mut self.is_listed[index], true) {
            self.listed.push(index);
        }
    }
}

/// All the connections of one run.
pub(crate) struct Fleet<'a> {
    connection: &'a Connection,
    plan: &'a Plan,
    poll: Poll,
    /// The publishers, and then the subscribers.
    members: Vec<(Peer, Socket)>,
    ready: usize,
    agenda: Agenda,
    topics: Vec<String>,
    ledger: Ledger<'a>,
    buffer: Box<[u8]>,
    /// When sending began.
    start: Option<Instant>,
    /// At a fixed rate, how many messages have fallen due.
    due: u64,
    ping_interval: Duration,
    last_ping: Instant,
}

impl<'a> Fleet<'a> {
    pub(crate) fn new(connection: &'a Connection, plan: &'a Plan) -> Result<Self, Fault> {
        let run = getrandom::u32().map_err(|error| Fault::Io(error.into()))?;
        let topics = (0..plan.publishers * plan.topics).map(|at| plan.topic(at / plan.topics, at % plan.topics));
        Ok(Self {
            connection,
            plan,
            poll: Poll::new()?,
            members: Vec::new(),
            ready: 0,
            agenda: Agenda { listed: Vec::new(), is_listed: vec![false; plan.publishers + plan.subscribers] },
            topics: topics.collect(),
            ledger: Ledger::new(plan, run),
            buffer: vec![0; READ_BYTES].into(),
            start: None,
            due: 0,
            ping_interval: Duration::MAX,
            last_ping: Instant::now(),
        })
    }

    /// Connects and subscribes everyone.
    pub(crate) fn connect(&mut self) -> Result<(), Fault> {
        let Connection { host, port, delivery_timeout: timeout, .. } = self.connection;
        let mut addresses = Vec::from_iter((host.as_str(), *port).to_socket_addrs().map_err(Fault::Unreachable)?);
        let (all, mut events) = (self.plan.publishers + self.plan.subscribers, Events::with_capacity(1024));
        let (mut progress, mut since) = (0, Instant::now());
        while self.ready < all {
            while self.members.len() < all.min(self.ready + HANDSHAKES_AT_ONCE) {
                self.join(dial(&mut addresses, *timeout)?)?;
            }
            self.write()?;
            self.read(&mut events, LONGEST_TURN)?;
            if mem::replace(&mut progress, self.ready) < self.ready {
                since = Instant::now();
            } else if since.elapsed() > *timeout {
                return Err(Fault::Timeout(*timeout));
            }
        }
        Ok(())
    }

    /// Sends for the plan's duration, and waits at most the timeout for the rest. Now and then, `show` is told the time
    /// and the number of deliveries.
    pub(crate) fn run(&mut self, mut show: impl FnMut(Duration, u64)) -> Result<Tally, Fault> {
        let (mut events, mut shown) = (Events::with_capacity(1024), Duration::ZERO);
        let end = self.plan.duration + self.connection.delivery_timeout;
        self.start = Some(Instant::now());
        (0..self.plan.publishers).for_each(|publisher| self.agenda.add(publisher));
        loop {
            let now = self.now();
            self.schedule(now);
            self.write()?;
            if now >= end || now >= self.plan.duration && self.is_settled() {
                break;
            }
            if now >= shown + LONGEST_TURN {
                shown = now;
                show(now, self.ledger.tally.delivered);
            }
            self.read(&mut events, self.pause())?;
        }
        let (lost, unsent) = (self.ledger.outstanding(), self.unsent());
        Ok(Tally { lost, unsent, unacknowledged: self.unacknowledged(), ..self.ledger.tally.clone() })
    }

    /// Disconnects, and has the broker forget any sessions.
    pub(crate) fn close(mut self) -> Result<(), Fault> {
        let sessions = if self.plan.is_persistent { self.members.len() } else { 0 };
        let accepted = Vec::from_iter((0..sessions).filter(|&index| self.members[index].0.terms.is_some()));
        for (peer, mut socket) in self.members.drain(..) {
            peer.protocol.disconnect(&mut socket.out);
            socket.close();
        }
        accepted.into_iter().try_for_each(|index| {
            let clean = Session { client_id: Some(self.client_id(index)), ..Session::default() };
            Client::connect(self.connection, &clean).map(drop).map_err(|error| error.fault)
        })
    }

    /// Short and plain enough for every broker.
    fn client_id(&self, index: usize) -> String {
        format!("bench{:08x}{index}", self.ledger.run)
    }

    fn join(&mut self, stream: TcpStream) -> Result<(), Fault> {
        let (index, plan, connection) = (self.members.len(), self.plan, self.connection);
        let hello = Hello {
            dialect: match connection.version {
                None | Some(Version::V5) => Dialect::V5,
                Some(Version::V311) => Dialect::V311,
                Some(Version::V31) => Dialect::V31,
            },
            client_id: &self.client_id(index),
            clean_start: !plan.is_persistent,
            keep_alive: connection.keep_alive,
            session_expiry: if plan.is_persistent { SESSION_SECONDS } else { 0 },
            user_name: connection.user.as_deref(),
            password: connection.password.as_ref().map(|password| &password.0[..]),
            ..Hello::default()
        };
        let filters = index.checked_sub(plan.publishers).map_or(Vec::new(), |subscriber| plan.filters(subscriber));
        let mut socket = Socket::new(stream, &connection.transport)?;
        let peer = Peer::new(&hello, plan.qos, filters, &mut socket.out)?;
        self.poll.registry().register(&mut SourceFd(&socket.descriptor()), Token(index), BOTH)?;
        self.members.push((peer, socket));
        self.agenda.add(index);
        Ok(())
    }

    fn now(&self) -> Duration {
        self.start.map_or(Duration::ZERO, |start| start.elapsed())
    }

    fn unsent(&self) -> u64 {
        self.due.saturating_sub(self.ledger.tally.sent)
    }

    fn unacknowledged(&self) -> u64 {
        self.members.iter().map(|(peer, _)| peer.unacknowledged() as u64).sum()
    }

    fn is_settled(&self) -> bool {
        self.ledger.outstanding() == 0 && self.unsent() == 0 && self.unacknowledged() == 0
    }

    /// At a fixed rate, wakes the publishers whose turn has come.
    fn schedule(&mut self, now: Duration) {
        let Pace::Rate(rate) = self.plan.pace else { return };
        let due = due_by(rate, now.min(self.plan.duration.saturating_sub(Duration::from_nanos(1))));
        for place in (mem::replace(&mut self.due, due)..due).take(self.plan.publishers) {
            self.agenda.add((place % self.plan.publishers as u64) as usize);
        }
    }

    fn pause(&self) -> Duration {
        let now = self.now();
        match self.plan.pace {
            _ if !self.agenda.listed.is_empty() => Duration::ZERO,
            // The system rounds a wait up to milliseconds, which would count as latency, so the last one is spent polling.
            Pace::Rate(rate) if now < self.plan.duration => {
                Duration::from_millis(due_at(rate, self.due).saturating_sub(now).min(LONGEST_TURN).as_millis() as u64)
            }
            _ => self.plan.duration.checked_sub(now).map_or(LONGEST_TURN, |left| left.min(LONGEST_TURN)),
        }
    }

    fn read(&mut self, events: &mut Events, pause: Duration) -> Result<(), Fault> {
        match self.poll.poll(events, Some(pause)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }
        for event in events.iter() {
            let Token(index) = event.token();
            self.agenda.add(index);
            if !event.is_readable() && !event.is_error() {
                continue;
            }
            // Readiness is told only once, so a socket that may hold more asks to be told again, after the others.
            if self.read_from(index)? == READ_BYTES || event.is_read_closed() {
                let descriptor = self.members[index].1.descriptor();
                self.poll.registry().reregister(&mut SourceFd(&descriptor), Token(index), BOTH)?;
            }
        }
        Ok(())
    }

    fn read_from(&mut self, index: usize) -> Result<usize, Fault> {
        let (peer, socket) = &mut self.members[index];
        let (subscriber, was_ready) = (index.checked_sub(self.plan.publishers), peer.is_ready());
        let length = socket.read(&mut self.buffer, |input, out| {
            let now = self.start.map_or(Duration::ZERO, |start| start.elapsed());
            peer.handle_bytes(input, out, |payload| {
                if let Some(publisher) = subscriber.and_then(|own| self.ledger.count_arrival(own, payload, now)) {
                    self.agenda.add(publisher);
                }
            })
        })?;
        if !was_ready && peer.is_ready() {
            self.ready += 1;
            if let Some(terms) = peer.terms.filter(|terms| terms.keep_alive > 0) {
                self.ping_interval = self.ping_interval.min(Duration::from_secs(terms.keep_alive.into()) / 2);
            }
        }
        Ok(length)
    }

    fn write(&mut self) -> Result<(), Fault> {
        if self.last_ping.elapsed() >= self.ping_interval {
            self.last_ping = Instant::now();
            for (index, (peer, socket)) in self.members.iter_mut().enumerate() {
                peer.protocol.ping(&mut socket.out);
                self.agenda.add(index);
            }
        }
        let listed = self.agenda.listed.len();
        for at in 0..listed {
            let index = self.agenda.listed[at];
            self.agenda.is_listed[index] = false;
            let has_more = self.start.is_some() && index < self.plan.publishers && self.publish(index)?;
            if self.members[index].1.flush()? && has_more {
                self.agenda.add(index);
            }
        }
        self.agenda.listed.drain(..listed);
        Ok(())
    }

    /// Adds what the pace allows to the publisher's output, and tells whether the size of a batch has held some back.
    fn publish(&mut self, publisher: usize) -> Result<bool, Fault> {
        let (plan, now) = (self.plan, self.now());
        let (publishers, topics) = (plan.publishers as u64, &self.topics[publisher * plan.topics..][..plan.topics]);
        let allowed = match plan.pace {
            Pace::Window(_) if now >= plan.duration => 0,
            Pace::Window(window) => self.ledger.passed_of(publisher) + u64::from(window),
            Pace::Rate(_) => self.due.saturating_sub(publisher as u64).div_ceil(publishers),
        };
        let (peer, socket) = &mut self.members[publisher];
        for sequence in self.ledger.sent_by(publisher)..allowed {
            if !peer.has_room() || socket.out.len() >= BATCH_BYTES {
                return Ok(peer.has_room());
            }
            // A message that is held up keeps the time that it was due, or a stalled broker would hide its own delay.
            let time = match plan.pace {
                Pace::Window(_) => now,
                Pace::Rate(rate) => due_at(rate, sequence * publishers + publisher as u64),
            };
            let nanos = time.as_nanos() as u64;
            let stamp = Stamp { run: self.ledger.run, publisher: publisher as u32, sequence, nanos };
            peer.publish(plan, &topics[(sequence % topics.len() as u64) as usize], stamp, &mut socket.out)?;
            self.ledger.count_sent(publisher);
        }
        Ok(false)
    }
}

/// Drops the addresses that do not answer, so that only the first connection waits for them.
fn dial(addresses: &mut Vec<SocketAddr>, timeout: Duration) -> Result<TcpStream, Fault> {
    loop {
        let address = addresses.first().ok_or_else(|| Fault::Unreachable(ErrorKind::AddrNotAvailable.into()))?;
        match TcpStream::connect_timeout(address, timeout) {
            Err(_) if addresses.len() > 1 => _ = addresses.remove(0),
            result => return result.map_err(Fault::Unreachable),
        }
    }
}
