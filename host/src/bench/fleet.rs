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

use super::{Plan, ledger::Ledger, peer::Peer, plan::Role, socket::Socket, source::Source, stamp::PROBE};
use crate::{client::Fault, config::Connection};

const READ_BYTES: usize = 256 << 10;
/// How long the session of an interrupted run stays with an MQTT 5 broker.
const SESSION_SECONDS: u32 = 3600;
const BOTH: Interest = Interest::READABLE.add(Interest::WRITABLE);

/// Where clients connect, each to the next of its list. Neither list is empty.
#[derive(Debug)]
pub(crate) struct Brokers {
    pub(crate) publishers: Vec<Connection>,
    /// And of all other clients.
    pub(crate) subscribers: Vec<Connection>,
}

impl Brokers {
    /// Whether messages have to cross from one broker to another.
    pub(crate) fn are_several(&self) -> bool {
        let first = self.publishers[0].address();
        self.publishers.iter().chain(&self.subscribers).any(|broker| broker.address() != first)
    }

    pub(super) fn of(&self, plan: &Plan, client: usize) -> &Connection {
        let (role, place) = plan.role(client);
        let list = if role == Role::Publisher { &self.publishers } else { &self.subscribers };
        &list[place % list.len()]
    }
}

/// The connections that have something to do, each listed once.
pub(super) struct Agenda {
    listed: Vec<usize>,
    is_listed: Vec<bool>,
}

impl Agenda {
    pub(super) fn add(&mut self, client: usize) {
        if !mem::replace(&mut self.is_listed[client], true) {
            self.listed.push(client);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Errand {
    /// Subscribe, and stay.
    Stay,
    /// Subscribe, and leave.
    Visit,
    /// Stay, with the subscriptions of an earlier visit.
    Resume,
}

pub(super) struct Member {
    pub(super) peer: Peer,
    pub(super) socket: Socket,
    errand: Errand,
    is_leaving: bool,
    was_probed: bool,
}

/// All the connections of one run.
pub(super) struct Fleet<'a> {
    brokers: &'a Brokers,
    plan: &'a Plan,
    poll: Poll,
    events: Option<Events>,
    pub(super) members: Vec<Option<Box<Member>>>,
    /// For each client, whether a broker has ever accepted it.
    pub(super) was_accepted: Vec<bool>,
    /// How many are connecting, subscribing or leaving.
    pub(super) in_transit: usize,
    /// Grows with each step that a broker lets one of them take.
    pub(super) steps: u64,
    /// How many subscribers have had a probe.
    pub(super) probed: usize,
    pub(super) agenda: Agenda,
    pub(super) source: Source<'a>,
    pub(super) ledger: Ledger<'a>,
    buffer: Box<[u8]>,
    scratch: Vec<u8>,
    /// When the phase began.
    pub(super) start: Instant,
    pub(super) is_sending: bool,
    /// The host that was last dialled, and those of its addresses that have not failed.
    resolved: (&'a str, Vec<SocketAddr>),
    ping_interval: Duration,
    last_ping: Instant,
}

impl<'a> Fleet<'a> {
    pub(super) fn new(brokers: &'a Brokers, plan: &'a Plan) -> Result<Self, Fault> {
        let run = getrandom::u32().map_err(|error| Fault::Io(error.into()))?;
        Ok(Self {
            brokers,
            plan,
            poll: Poll::new()?,
            events: None,
            members: (0..plan.clients()).map(|_| None).collect(),
            was_accepted: vec![false; plan.clients()],
            in_transit: 0,
            steps: 0,
            probed: 0,
            agenda: Agenda { listed: Vec::new(), is_listed: vec![false; plan.clients()] },
            source: Source::new(plan)?,
            ledger: Ledger::new(plan, run),
            buffer: vec![0; READ_BYTES].into(),
            scratch: Vec::new(),
            start: Instant::now(),
            is_sending: false,
            resolved: ("", Vec::new()),
            ping_interval: Duration::MAX,
            last_ping: Instant::now(),
        })
    }

    /// Short and plain enough for every broker.
    pub(super) fn client_id(&self, client: usize) -> String {
        format!("bench{:08x}{client}", self.ledger.run)
    }

    pub(super) fn join(&mut self, client: usize, errand: Errand) -> Result<(), Fault> {
        let (plan, connection) = (self.plan, self.brokers.of(self.plan, client));
        let hello = Hello {
            dialect: match connection.version {
                None | Some(Version::V5) => Dialect::V5,
                Some(Version::V311) => Dialect::V311,
                Some(Version::V31) => Dialect::V31,
            },
            client_id: &self.client_id(client),
            clean_start: !plan.is_persistent,
            keep_alive: connection.keep_alive,
            session_expiry: if plan.is_persistent { SESSION_SECONDS } else { 0 },
            alias_maximum: plan.aliases,
            user_name: connection.user.as_deref(),
            password: connection.password.as_ref().map(|password| &password.0[..]),
            ..Hello::default()
        };
        let filters = if errand == Errand::Resume { Vec::new() } else { plan.filters(client) };
        let mut socket = Socket::new(self.dial(connection)?, &connection.transport)?;
        let peer = Peer::new(&hello, plan.qos, filters, &mut socket.out)?;
        self.poll.registry().register(&mut SourceFd(&socket.descriptor()), Token(client), BOTH)?;
        self.members[client] = Some(Box::new(Member { peer, socket, errand, is_leaving: false, was_probed: false }));
        self.in_transit += 1;
        self.agenda.add(client);
        Ok(())
    }

    /// Says goodbye, and leaves the closing to the broker, since the side that closes cannot use its port for a while.
    pub(super) fn leave(&mut self, client: usize) {
        if let Some(member) = &mut self.members[client] {
            member.peer.protocol.disconnect(&mut member.socket.out);
            member.is_leaving = true;
            self.in_transit += 1;
            self.agenda.add(client);
        }
    }

    /// Drops the addresses that do not answer, so that only the first connection waits for them.
    fn dial(&mut self, connection: &'a Connection) -> Result<TcpStream, Fault> {
        let Connection { host, port, delivery_timeout, .. } = connection;
        if self.resolved.0 != host {
            self.resolved = (host, (host.as_str(), 0).to_socket_addrs().map_err(Fault::Unreachable)?.collect());
        }
        let addresses = &mut self.resolved.1;
        loop {
            let address = addresses.first().ok_or_else(|| Fault::Unreachable(ErrorKind::AddrNotAvailable.into()))?;
            let mut address = *address;
            address.set_port(*port);
            match TcpStream::connect_timeout(&address, *delivery_timeout) {
                Err(_) if addresses.len() > 1 => _ = addresses.remove(0),
                result => return result.map_err(Fault::Unreachable),
            }
        }
    }

    /// Writes, waits at most `pause` if that leaves nothing to do, and reads.
    pub(super) fn turn(&mut self, pause: Duration) -> Result<(), Fault> {
        self.write()?;
        let mut events = self.events.take().unwrap_or_else(|| Events::with_capacity(1024));
        match self.poll.poll(&mut events, Some(if self.agenda.listed.is_empty() { pause } else { Duration::ZERO })) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }
        for event in events.iter() {
            let Token(client) = event.token();
            self.agenda.add(client);
            if event.is_readable() || event.is_error() {
                let result = self.read(client, event.is_read_closed());
                self.forgive_a_leaver(client, result)?;
            }
        }
        self.events = Some(events);
        Ok(())
    }

    fn forgive_a_leaver(&mut self, client: usize, result: Result<(), Fault>) -> Result<(), Fault> {
        if result.is_err() && self.members[client].take_if(|member| member.is_leaving).is_some() {
            self.in_transit -= 1;
            self.steps += 1;
            return Ok(());
        }
        result
    }

    fn read(&mut self, client: usize, is_closed: bool) -> Result<(), Fault> {
        let Some(Member { peer, socket, errand, was_probed, .. }) = self.members[client].as_deref_mut() else {
            return Ok(());
        };
        let subscriber = client.checked_sub(self.plan.publishers).filter(|&place| place < self.plan.subscribers);
        let awaited = peer.awaited();
        let length = socket.read(&mut self.buffer, |input, out| {
            let now = self.start.elapsed();
            peer.handle_bytes(input, &mut self.scratch, out, |payload| match subscriber {
                Some(_) if payload == PROBE => self.probed += usize::from(!mem::replace(was_probed, true)),
                Some(own) => {
                    self.ledger.count_arrival(own, payload, now).into_iter().for_each(|by| self.agenda.add(by))
                }
                None => {}
            })
        })?;
        // Readiness is told only once, so a socket that may hold more asks to be told again, after the others.
        if length == READ_BYTES || is_closed {
            self.poll.registry().reregister(&mut SourceFd(&socket.descriptor()), Token(client), BOTH)?;
        }
        if peer.awaited() < awaited {
            self.steps += 1;
            self.was_accepted[client] = true;
            if let Some(terms) = peer.terms.filter(|terms| terms.keep_alive > 0) {
                self.ping_interval = self.ping_interval.min(Duration::from_secs(terms.keep_alive.into()) / 2);
            }
            if peer.awaited() == 0 {
                self.in_transit -= 1;
                if *errand == Errand::Visit {
                    self.leave(client);
                }
            }
        }
        Ok(())
    }

    fn write(&mut self) -> Result<(), Fault> {
        if self.last_ping.elapsed() >= self.ping_interval {
            self.last_ping = Instant::now();
            for (client, member) in self.members.iter_mut().enumerate() {
                if let Some(member) = member.as_mut().filter(|member| !member.is_leaving) {
                    member.peer.protocol.ping(&mut member.socket.out);
                    self.agenda.add(client);
                }
            }
        }
        let listed = self.agenda.listed.len();
        for at in 0..listed {
            let client = self.agenda.listed[at];
            self.agenda.is_listed[client] = false;
            let result = self.write_to(client);
            self.forgive_a_leaver(client, result)?;
        }
        self.agenda.listed.drain(..listed);
        Ok(())
    }

    fn write_to(&mut self, client: usize) -> Result<(), Fault> {
        let Some(Member { peer, socket, .. }) = self.members[client].as_deref_mut() else { return Ok(()) };
        let has_more = self.is_sending
            && client < self.plan.publishers
            && self.source.publish(client, self.start.elapsed(), &mut self.ledger, peer, &mut socket.out)?;
        if socket.flush()? && has_more {
            self.agenda.add(client);
        }
        Ok(())
    }
}
