//! Store-and-forward bridges to other MQTT brokers.
//!
//! A bridge is a persistent session of the router's own, whose other end is a server. So it has the same queue, the
//! same window and the same four sync points for QoS 2 as a client's. `connect` opens its connection, `send` and
//! `receive` move messages, `subscribe` asks for them, `topics` maps their names, `echo` keeps them from coming back,
//! and `blame` finds the one that a remote will not take.

mod blame;
mod connect;
mod echo;
mod operator;
mod receive;
mod send;
mod subscribe;
mod topics;

use alloc::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet, VecDeque},
    format,
    vec::Vec,
};

use blame::Blame;
pub(crate) use connect::{check, closed, dial, dialled, set_quiesced};
use echo::Echoes;
pub(crate) use operator::{abandon, list};
pub(crate) use receive::feed;
pub(crate) use send::serve;
use spinetail_proto_mqtt::{
    RetainHandling,
    client::{Client, Dialect, Terms},
};
pub(crate) use subscribe::value_queued;

use crate::{
    BridgeSettings, Dial, Settings,
    broker::{Broker, Cause, Parts, close, exit},
    clock::Time,
    dial::{Activity, Dialler},
    journal::Entry,
    message::Number,
    meter::Usage,
    queue::{Exit, QueueKey},
    session::Parcel,
    timer::Timer,
};

/// What a bridge keeps across restarts, beside its session.
#[derive(Debug, Default)]
pub(crate) struct Stored {
    /// The filters that the remote's session has, with their QoS.
    pub(crate) subscribed: BTreeMap<Box<str>, spinetail_proto_mqtt::QoS>,
    /// Retained topics whose value or deletion the remote has not been sent.
    pub(crate) missed: BTreeSet<Box<[u8]>>,
}

/// One message of the window.
#[derive(Debug)]
struct Body {
    parcel: Box<Parcel>,
    /// The remote may have it from an earlier connection.
    is_repeat: bool,
}

/// One connection to the remote.
#[derive(Debug)]
struct Wire {
    client: Client,
    /// Set once the remote has accepted it.
    terms: Option<Terms>,
    since: Time,
    /// Messages before this number waited for it.
    backlog_end: Number,
    /// By packet id: the window's messages, once they are all read.
    bodies: BTreeMap<u16, Body>,
    body_bytes: usize,
    /// The flights whose messages are still to be read, and then those that are to be sent again, in order.
    unread: VecDeque<(u16, Number)>,
    unsent: VecDeque<u16>,
    /// The ids of the PUBLISH and PUBREL packets without an answer, oldest first.
    awaited: VecDeque<u16>,
    /// Of those, the ones at QoS 2.
    exchanges: BTreeSet<u16>,
    /// When the oldest of them, or a subscription, was sent or the one before it answered.
    progress: Time,
    /// The remote is over its quota, and is sent one message at this time.
    quota_wait: Option<Time>,
    subscribing: subscribe::Subscribing,
    /// Pings without an answer.
    pings: u32,
    /// When the latest was sent.
    pinged: Time,
    next_ping: Option<Time>,
    has_delivered: bool,
}

#[derive(Debug)]
pub(crate) struct Bridge {
    key: QueueKey,
    dialler: Dialler,
    /// The version to try next, and the last that worked.
    dialect: Dialect,
    proven: Option<Dialect>,
    /// The last CONNECT in this version was closed on, which may have been the line's doing.
    was_rebuffed: bool,
    /// Of the stored subscriptions, those that the remote is sure to have. Any CONNECT whose answer was missed may have
    /// begun an empty session there, which the next CONNACK then reports as present.
    confirmed: BTreeSet<Box<str>>,
    wire: Option<Box<Wire>>,
    blame: Blame,
    echoes: Echoes,
    pub(crate) usage: Usage,
    /// When the remote was last heard on an earlier connection.
    heard: Option<Time>,
    round_trip_ms: Option<u64>,
}

impl Bridge {
    pub(crate) fn awaits(&self, dial: &Dial) -> bool {
        self.dialler.awaits(dial)
    }

    /// Whether the remote has accepted its connection.
    pub(crate) fn is_connected(&self) -> bool {
        self.wire.as_ref().is_some_and(|wire| wire.terms.is_some())
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        self.wire.as_ref().map_or(0, |wire| wire.body_bytes)
    }
}

/// Whether the remote passes the retain flag on, and does not send the bridge's own messages back.
fn keeps_flags(dialect: Dialect) -> bool {
    matches!(dialect, Dialect::V5 | Dialect::V311Bridge)
}

/// Whether a bridge can keep its connection under the new settings.
fn is_same(old: &BridgeSettings, new: &BridgeSettings) -> bool {
    *new == BridgeSettings { quiesced: new.quiesced, ..old.clone() }
}

/// Closes the connections that the `new` settings change.
pub(crate) fn close_changed(broker: &mut Broker, new: &Settings) {
    for index in 0..broker.parts.bridges.len() {
        let stays = new.bridges.iter().any(|new| is_same(&broker.parts.settings.bridges[index], new));
        if let (false, Activity::Connected(key)) = (stays, broker.parts.bridges[index].dialler.activity) {
            close(broker, key, Cause::routine(None, "its settings have changed"));
        }
    }
}

/// Makes the bridges those of the settings, which have replaced `old`.
pub(crate) fn configure(parts: &mut Parts, old: &[BridgeSettings]) {
    let mut before: Vec<_> = core::mem::take(&mut parts.bridges).into_iter().zip(old).collect();
    for (index, (bridge, _)) in before.iter().enumerate() {
        parts.timers.set(Timer::Bridge(index as u32), None);
        parts.state.queues[bridge.key].exit = None;
    }
    for (index, settings) in parts.settings.bridges.clone().iter().enumerate() {
        let exit = Exit::Bridge(index as u32);
        let (key, new_filters) = exit::open(
            parts,
            &format!("bridge${}", settings.name),
            exit,
            &topics::local_filters(settings),
            RetainHandling::IfNew,
        );
        for filter in new_filters {
            let retained = &parts.state.retained;
            let next = |after: &[u8]| {
                retained
                    .next_for_client(filter.as_bytes(), after, Number::MAX)
                    .map(|message| Box::<[u8]>::from(message.topic))
            };
            for topic in core::iter::successors(next(&[]), |topic| next(topic)).collect::<Vec<_>>() {
                miss(parts, key, &topic);
                parts.store.end_operation(&mut parts.state.queues);
            }
        }
        let kept = before.iter().position(|(_, old)| is_same(old, settings)).map(|same| before.swap_remove(same).0);
        let (dialler, dialect, echoes) =
            (Dialler::new(!settings.quiesced), connect::first_dialect(settings), Echoes::new(parts.random.hash()));
        let bridge = kept.unwrap_or(Bridge {
            key,
            dialler,
            dialect,
            proven: None,
            was_rebuffed: false,
            confirmed: BTreeSet::new(),
            wire: None,
            blame: Blame::default(),
            echoes,
            usage: Usage::default(),
            heard: None,
            round_trip_ms: None,
        });
        if let Activity::Connected(connection) = bridge.dialler.activity {
            parts.connections[connection].phase = crate::connection::Phase::Bridge(index as u32);
        }
        parts.bridges.push(bridge);
        parts.timers.set(Timer::Bridge(index as u32), Some(parts.now()));
        set_quiesced(parts, index, settings.quiesced);
    }
}

/// Notes that a retained topic has changed in a way that is not queued for the bridge.
pub(crate) fn miss(parts: &mut Parts, key: QueueKey, topic: &[u8]) {
    if !parts.state.bridged.get(&key).is_some_and(|stored| stored.missed.contains(topic)) {
        parts.commit(&Entry::Missed { queue: parts.state.queues[key].id, topic, is_missed: true });
    }
}

/// The bridge has something to send.
pub(crate) fn wake(parts: &mut Parts, index: usize) {
    if let Activity::Connected(key) = parts.bridges[index].dialler.activity {
        parts.connections.port(key).wake();
    }
}
