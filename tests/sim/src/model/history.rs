//! The facts of a run, as clients and an operator could know them. The checkers read them and change nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    Tick,
    message::{Message, MessageId},
    subscriptions::Subscriptions,
};

/// Routers count whole milliseconds, and round again at each restart.
pub(super) const ROUNDING: Duration = Duration::from_millis(20);

/// What a run's settings and faults permit the router to do.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Allowances {
    /// A limit or a failing disk may make it refuse publishes.
    pub(crate) refusals: bool,
    /// It may take any downtime for a long one.
    pub(crate) clock_jumps: bool,
    /// Records of acknowledgements may be damaged.
    pub(crate) damaged_state: bool,
    /// The queue of this client drops its oldest messages.
    pub(crate) lossy_client: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub(super) tick: Tick,
    pub(super) time: Duration,
}

/// What a client asks for in a CONNECT.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub(crate) clean_start: bool,
    /// How long the session is to outlive the connection.
    pub(crate) keeps: Duration,
    pub(crate) will_delay: Duration,
}

#[derive(Debug)]
pub(super) struct Connection {
    pub(super) client: usize,
    pub(super) terms: Terms,
    pub(super) opened: Moment,
    /// When the router logged the CONNECT.
    pub(super) accepted: Option<Moment>,
    pub(super) resumed: bool,
    /// It resumed its session while writes were failing. That is answered without a sync, so that queues can drain.
    pub(super) resumed_unsynced: bool,
    /// The client has had its CONNACK.
    pub(super) answered: bool,
    /// When the router logged the end, or died.
    pub(super) ended: Option<Moment>,
    /// The router logged an orderly end as it read from it, so none of those bytes were still set aside unparsed.
    pub(super) ended_well: bool,
    /// How much the router had been handed by the end.
    pub(super) bytes_read: usize,
    /// Where in the client's bytes a DISCONNECT that withdraws the will ends.
    pub(super) goodbye_end: Option<usize>,
}

/// How often a session has had one message, not counting retained copies.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Copies {
    pub(super) by_qos: [u32; 3],
    pub(super) last_pipe: usize,
    pub(super) on_last_pipe: u32,
}

/// One life of a client's session.
#[derive(Debug, Default)]
pub(super) struct Session {
    pub(super) client: usize,
    pub(super) persistent: bool,
    /// Zero once its client has asked for it to end.
    pub(super) keeps: Duration,
    /// When its client learnt that it had ended.
    pub(super) ended: Option<Tick>,
    pub(super) subscriptions: Subscriptions,
    /// Messages that it must get and has not got, by publisher.
    pub(super) owed: BTreeSet<(usize, MessageId)>,
    pub(super) received: BTreeMap<MessageId, Copies>,
    /// The retained values that it got, each with its number of copies at QoS 2.
    pub(super) retained: BTreeMap<MessageId, usize>,
    /// The latest message that it has had from each publisher.
    pub(super) latest: BTreeMap<usize, MessageId>,
}

/// A PUBLISH that a client passed on to its application.
pub(super) struct Delivery<'a> {
    pub(super) session: &'a Session,
    pub(super) message: &'a Message,
    pub(super) pipe: usize,
    pub(super) qos: u8,
    pub(super) retained: bool,
    pub(super) resent: bool,
}

#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) allowances: Allowances,
    pub(super) now: Moment,
    pub(super) messages: Vec<Message>,
    /// By pipe.
    pub(super) connections: BTreeMap<usize, Connection>,
    pub(super) sessions: Vec<Session>,
    /// Each end of a router's process, with the `synced_before` of that time.
    pub(super) halts: Vec<(Tick, Tick)>,
    pub(super) starts: Vec<Moment>,
    /// The journal is one sequence, so an acknowledgement that needed a sync shows that all before it is synced too.
    pub(super) synced_before: Tick,
}

impl History {
    pub(super) fn message(&self, id: MessageId) -> &Message {
        &self.messages[id.0 as usize]
    }

    pub(super) fn live_sessions(&self) -> impl Iterator<Item = &Session> {
        self.sessions.iter().filter(|session| session.ended.is_none())
    }

    pub(super) fn halts_since(&self, tick: Tick) -> usize {
        self.halts.iter().filter(|(halt, _)| *halt >= tick).count()
    }

    /// Whether a crash may have made the router forget what it did at `tick`.
    pub(super) fn may_be_undone(&self, tick: Tick) -> bool {
        self.halts.iter().find(|(halt, _)| *halt >= tick).is_some_and(|(_, synced_before)| *synced_before < tick)
    }

    /// Whether the router may think, at `time`, that `span` has passed since `from`.
    pub(super) fn may_have_passed(&self, span: Duration, from: Moment, time: Duration) -> bool {
        let misled = self.allowances.clock_jumps && self.halts_since(from.tick) > 0;
        span != Duration::MAX && (misled || time + ROUNDING >= from.time + span)
    }

    /// Whether the router must know, at `to`, that `span` has passed since `from`. It need not count across a restart.
    pub(super) fn must_have_passed(&self, span: Duration, from: Moment, to: Moment) -> bool {
        let started = self.starts.iter().rfind(|start| start.tick < to.tick).map_or(from.time, |start| start.time);
        to.time > from.time.max(started).saturating_add(span).saturating_add(ROUNDING)
    }

    /// The connections that the router accepted from the client of `pipe` after that one.
    pub(super) fn accepted_after(&self, pipe: usize) -> impl Iterator<Item = (&Connection, Moment)> {
        let client = self.connections[&pipe].client;
        let later = self.connections.range(pipe + 1..).filter(move |(_, later)| later.client == client);
        later.filter_map(|(_, later)| Some((later, later.accepted?)))
    }

    /// Whether the router may drop the message for its age or for damage.
    pub(super) fn may_vanish(&self, message: &Message) -> bool {
        let expires = |seconds| self.allowances.clock_jumps || seconds < 3600;
        message.damaged || message.content.expiry_seconds.is_some_and(expires)
    }
}
