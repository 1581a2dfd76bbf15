//! The reference model. Clients tell it what they send and see, and it checks that against the broker's promises.
//!
//! It never looks inside a router. All that it takes from one is its log and counters, and how many bytes it has been
//! handed. Where a fault leaves the outcome of a request open, it accepts either outcome.

mod check;
mod history;
mod message;
mod subscriptions;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    time::Duration,
};

use spinetail_core::{DropReason, Event, FileName, Lane};
use spinetail_wire::{Publish, Version};

use self::history::{Connection, Delivery, History, Moment, Session};
pub(crate) use self::{
    history::{Allowances, Terms},
    message::{Content, Message, MessageId, SMALLEST_PAYLOAD},
    subscriptions::{EVERYTHING, FILTERS, GROUPS, TOPICS, WILL_TOPIC},
};
use crate::{
    DiskStep, Observation, pipe_of,
    trace::{Violation, require},
};

/// Orders all that the model is told.
pub(crate) type Tick = u64;

/// What the routers have admitted to.
#[derive(Debug, Default)]
struct Reports {
    damage: bool,
    dropped_at_limit: u64,
}

#[derive(Debug, Default)]
struct Client {
    /// Its last connection that got a CONNACK.
    pipe: Option<usize>,
    session: Option<usize>,
    /// What it has sent on that connection and the router may still take in.
    unsettled: Vec<MessageId>,
}

#[derive(Debug, Default)]
pub(crate) struct Model {
    history: History,
    reports: Reports,
    clients: BTreeMap<usize, Client>,
    /// The pipe that a router is reading from in this very turn.
    reading: Option<usize>,
    /// After a failed write, how many more syncs of the journal it takes to be sure that the router is past it.
    syncs_to_recover: u32,
    /// Everything has been delivered and acknowledged, so only retained values may still come.
    drained: bool,
}

impl Model {
    pub(crate) fn new(allowances: Allowances) -> Self {
        Self { history: History { allowances, ..History::default() }, ..Self::default() }
    }

    fn tick(&mut self) -> Moment {
        self.history.now.tick += 1;
        self.history.now
    }

    fn session(&mut self, client: usize) -> Option<&mut Session> {
        self.history.sessions.get_mut(self.clients.get(&client)?.session?)
    }

    pub(crate) fn message(&self, id: MessageId) -> &Message {
        self.history.message(id)
    }

    pub(crate) fn set_time(&mut self, time: Duration) {
        if std::mem::replace(&mut self.history.now.time, time) != time {
            self.reading = None;
        }
    }

    pub(crate) fn observe(&mut self, observation: &Observation) {
        let now = self.tick();
        let history = &mut self.history;
        match observation {
            Observation::Read { socket, bytes } => {
                self.reading = Some(socket.pipe());
                if let Some(connection) = history.connections.get_mut(&socket.pipe()).filter(|c| c.ended.is_none()) {
                    connection.bytes_read += bytes;
                }
            }
            Observation::Logged(_, Event::Connected { peer, resumed, .. }) => {
                if let Some(connection) = pipe_of(*peer).and_then(|pipe| history.connections.get_mut(&pipe)) {
                    (connection.accepted, connection.resumed) = (Some(now), *resumed);
                    connection.resumed_unsynced = *resumed && self.syncs_to_recover > 0;
                }
            }
            Observation::Logged(_, Event::Disconnected { peer, fault, .. }) => {
                if let Some(connection) = pipe_of(*peer).and_then(|pipe| history.connections.get_mut(&pipe)) {
                    (connection.ended, connection.ended_well) = (Some(now), !fault && self.reading == pipe_of(*peer));
                }
            }
            Observation::Logged(_, Event::Damage { .. } | Event::Lost { .. } | Event::LostRecords { .. }) => {
                self.reports.damage = true
            }
            Observation::Disk { lane: Lane::Commit | Lane::Upkeep, failed: true, .. } => self.syncs_to_recover = 3,
            Observation::Disk { lane: Lane::Commit, step: DiskStep::Sync(FileName::Segment(_)), .. } => {
                self.syncs_to_recover = self.syncs_to_recover.saturating_sub(1);
            }
            Observation::Stopping(_) => self.reading = None,
            Observation::Started(_) => {
                history.starts.push(now);
                self.syncs_to_recover = 0;
            }
            Observation::Halted { stats, .. } => {
                history.halts.push((now.tick, history.synced_before));
                history.connections.values_mut().for_each(|connection| _ = connection.ended.get_or_insert(now));
                self.reports.dropped_at_limit += stats.map_or(0, |s| s.counters.dropped(DropReason::QueueLimit));
            }
            _ => {}
        }
    }

    /// A client sends CONNECT.
    pub(crate) fn connect(&mut self, client: usize, pipe: usize, terms: Terms) {
        let opened = self.tick();
        if let Some(session) = self.session(client).filter(|_| terms.clean_start || terms.keeps.is_zero()) {
            session.keeps = Duration::ZERO;
        }
        let connection = Connection {
            client,
            terms,
            opened,
            accepted: None,
            resumed: false,
            resumed_unsynced: false,
            answered: false,
            ended: None,
            ended_well: false,
            bytes_read: 0,
            goodbye_end: None,
        };
        self.history.connections.insert(pipe, connection);
    }

    /// A client gets CONNACK. Tells whether its session was resumed, which MQTT 3.1 does not say.
    pub(crate) fn connected(&mut self, pipe: usize, session_present: Option<bool>) -> Result<bool, Violation> {
        let now = self.tick().tick;
        let history = &mut self.history;
        let Some(connection) = history.connections.get_mut(&pipe).filter(|c| c.accepted.is_some()) else {
            return Err(Violation(format!("pipe {pipe} got a CONNACK, and the log has no such connection")));
        };
        connection.answered = true;
        let (number, resumed, keeps) = (connection.client, connection.resumed, connection.terms.keeps);
        require!(session_present.is_none_or(|present| present == resumed), "CONNACK and log differ for c{number}");
        let client = self.clients.entry(number).or_default();
        let previous = client.pipe.replace(pipe);
        check::sessions::check(history, previous, pipe)?;
        for id in client.unsettled.drain(..) {
            history.messages[id.0 as usize].settled = Some(now);
        }
        let continues = resumed && previous.is_some_and(|pipe| !history.connections[&pipe].terms.keeps.is_zero());
        if !continues {
            if let Some(old) = client.session.replace(history.sessions.len()) {
                history.sessions[old].ended = Some(now);
            }
            history.sessions.push(Session {
                client: number,
                persistent: !keeps.is_zero(),
                keeps,
                ..Session::default()
            });
        }
        Ok(continues)
    }

    /// Whether the client's session may have expired by now.
    pub(crate) fn may_have_expired(&self, client: usize) -> bool {
        let pipe = self.clients.get(&client).and_then(|client| client.pipe);
        pipe.is_some_and(|pipe| {
            !self.history.connections[&pipe].terms.keeps.is_zero() && check::sessions::may_be_gone(&self.history, pipe)
        })
    }

    /// A client sends a DISCONNECT that withdraws its will, and has then sent `bytes` in all.
    pub(crate) fn goodbye(&mut self, pipe: usize, bytes: usize) {
        self.history.connections.entry(pipe).and_modify(|connection| connection.goodbye_end = Some(bytes));
    }

    /// A client sends SUBSCRIBE, or UNSUBSCRIBE where there is no QoS. The result names the request.
    pub(crate) fn request(&mut self, client: usize, changes: &[(&'static str, Option<u8>)]) -> Tick {
        let now = self.tick().tick;
        if let Some(session) = self.session(client) {
            changes.iter().for_each(|(filter, qos)| session.subscriptions.request(filter, *qos, now));
        }
        now
    }

    pub(crate) fn request_acknowledged(&mut self, client: usize, request: Tick) {
        let now = self.tick().tick;
        if let Some(session) = self.session(client) {
            session.subscriptions.acknowledge(request, now);
        }
    }

    /// A client makes a message, which it sends at once: in the CONNECT of `will_of`, or else with [`Self::send`].
    pub(crate) fn compose(&mut self, publisher: usize, content: Content, will_of: Option<usize>) -> MessageId {
        let (id, now) = (MessageId(self.history.messages.len() as u32), self.tick().tick);
        self.history.messages.push(Message {
            id,
            content,
            publisher,
            will_of,
            first_sent: now,
            last_sent: now,
            transmissions: 0,
            accepted: None,
            settled: None,
            refused: false,
            damaged: false,
        });
        id
    }

    /// A client sends PUBLISH, perhaps not for the first time.
    pub(crate) fn send(&mut self, id: MessageId) {
        let now = self.tick().tick;
        let message = &mut self.history.messages[id.0 as usize];
        message.transmissions += 1;
        (message.last_sent, message.settled) = (now, None);
        self.clients.entry(message.publisher).or_default().unsettled.push(id);
    }

    /// A client gets PUBACK or PUBREC.
    pub(crate) fn acknowledged(&mut self, id: MessageId, accepted: bool) -> Result<(), Violation> {
        let now = self.tick();
        let message = &mut self.history.messages[id.0 as usize];
        require!(accepted || self.history.allowances.refusals, "{message} was refused for no reason");
        message.refused = !accepted && message.transmissions == 1;
        let unsettled = &mut self.clients.entry(message.publisher).or_default().unsettled;
        let through = unsettled.iter().position(|other| *other == id).map_or(0, |index| index + 1);
        for earlier in unsettled.drain(..through) {
            let earlier = &mut self.history.messages[earlier.0 as usize];
            (earlier.settled, earlier.accepted) = (Some(now.tick), (accepted || earlier.id != id).then_some(now));
        }
        if accepted {
            self.owe(id, 1);
        }
        Ok(())
    }

    /// The message must reach every session that was subscribed at `qos` or more while it was routed.
    pub(crate) fn owe(&mut self, id: MessageId, qos: u8) {
        let History { messages, sessions, synced_before, .. } = &mut self.history;
        let message = &messages[id.0 as usize];
        if message.content.length == 0 || subscriptions::is_shared(message.content.topic) {
            return;
        }
        for session in sessions.iter_mut().filter(|session| session.ended.is_none()) {
            if session.subscriptions.granted(message.content.topic, message.routed()).least >= Some(qos) {
                if !session.received.contains_key(&id) {
                    session.owed.insert((message.publisher, id));
                }
                if qos > 0 && session.keeps == Duration::MAX && message.content.expiry_seconds.is_none() {
                    *synced_before = message.first_sent.max(*synced_before);
                }
            }
        }
    }

    /// A client passes a PUBLISH on to its application.
    pub(crate) fn deliver(&mut self, pipe: usize, version: Version, publish: &Publish) -> Result<(), Violation> {
        self.tick();
        let history = &self.history;
        let client = history.connections[&pipe].client;
        let Some(index) = self.clients.get(&client).and_then(|client| client.session) else {
            return Err(Violation(format!("c{client} got {publish:?} before its CONNACK")));
        };
        let (session, qos, retained) = (&history.sessions[index], publish.qos, publish.retain);
        require!(retained || !self.drained, "c{client} got {publish:?} after everything had been delivered");
        if publish.payload.is_empty() {
            return check::entitlement::deletion(history, session, publish);
        }
        let Some(message) = MessageId::at(&publish.payload).and_then(|id| history.messages.get(id.0 as usize)) else {
            return Err(Violation(format!("c{client} got {publish:?}, which nobody sent")));
        };
        let delivery = Delivery { session, message, pipe, qos, retained, resent: publish.dup };
        check::entitlement::intact(message, publish, version)?;
        check::entitlement::subscribed(&delivery)?;
        check::expiry::check(history, &delivery)?;
        if let Some(pipe) = message.will_of {
            check::wills::check(history, message, pipe)?;
        }
        if retained {
            check::retained::check(history, &delivery)?;
        } else {
            check::duplicates::check(history, &delivery)?;
            check::order::check(history, &delivery)?;
        }

        let (id, publisher) = (message.id, message.publisher);
        let ordered = message.will_of.is_none() && !subscriptions::is_shared(message.content.topic);
        let session = &mut self.history.sessions[index];
        if retained {
            *session.retained.entry(id).or_default() += usize::from(qos == 2);
            return Ok(());
        }
        let copies = session.received.entry(id).or_default();
        copies.by_qos[usize::from(qos)] += 1;
        copies.on_last_pipe = if copies.last_pipe == pipe { copies.on_last_pipe + 1 } else { 1 };
        copies.last_pipe = pipe;
        session.owed.remove(&(publisher, id));
        if ordered {
            let latest = session.latest.entry(publisher).or_insert(id);
            *latest = id.max(*latest);
        }
        Ok(())
    }

    /// Each payload that starts in a file's `bytes`, and where it lies.
    pub(crate) fn payloads_in(&self, bytes: &[u8]) -> Vec<(MessageId, Range<usize>)> {
        let found = (0..bytes.len()).filter_map(|at| Some((MessageId::at(&bytes[at..])?, at)));
        let length = |id: MessageId| Some(self.history.messages.get(id.0 as usize)?.content.length);
        found.filter_map(|(id, at)| Some((id, at..bytes.len().min(at + length(id)?)))).collect()
    }

    /// A copy of the message on disk has been damaged.
    pub(crate) fn damage(&mut self, id: MessageId) {
        self.history.messages[id.0 as usize].damaged = true;
    }

    /// Faults have stopped, every client is connected, and nothing moves any more.
    pub(crate) fn check_drained(&mut self, dropped_at_limit: u64) -> Result<(), Violation> {
        self.tick();
        self.drained = true;
        self.reports.dropped_at_limit += dropped_at_limit;
        check::loss::check(&self.history, &self.reports)?;
        check::wills::none_lost(&self.history, self.reports.dropped_at_limit)?;
        check::retained::none_withheld(&self.history)
    }

    /// `client` has subscribed to everything in a new session, on a quiet router. Gives the retained values.
    pub(crate) fn check_retained(&mut self, client: usize) -> Result<BTreeSet<MessageId>, Violation> {
        let found = self.session(client).map(|session| session.retained.keys().copied().collect()).unwrap_or_default();
        check::retained::none_lost(&self.history, &found)?;
        Ok(found)
    }

    /// Whether the router may drop the message for its age or for damage.
    pub(crate) fn may_vanish(&self, id: MessageId) -> bool {
        self.history.may_vanish(self.message(id))
    }
}
