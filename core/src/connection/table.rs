//! All open connections, and which of them the host should serve: those with output, a lifted pause or a synced gate.

use alloc::{collections::BTreeSet, vec, vec::Vec};
use core::{
    mem,
    net::SocketAddr,
    ops::{Index, IndexMut},
};

use slab::Slab;
use spinetail_proto_mqtt::{
    Version,
    server::{Inbound, Outbound},
};

use super::{ALIAS_MAXIMUM, Connection, ConnectionId, ConnectionKey, Flow, Outbox, Pause, Phase, Port, Shared};
use crate::{LinkSettings, ListenerSettings, Output, Settings, clock::Time, journal::Batch, meter::Tab};

/// The link listeners, and then the connectors, count as further listeners. The last is for connections that have none.
fn all_listeners(settings: &Settings) -> Vec<ListenerSettings> {
    let links = settings.network.listeners.iter().chain(settings.network.connectors.iter().map(|it| &it.link));
    let as_listener = |link: &LinkSettings| ListenerSettings {
        name: link.name.clone(),
        linger: settings.network.linger,
        output_bytes_per_turn: link.output_bytes_per_turn,
        output_step_bytes: link.output_step_bytes,
        ..ListenerSettings::default()
    };
    settings.listeners.iter().cloned().chain(links.map(as_listener)).chain([ListenerSettings::default()]).collect()
}

#[derive(Debug)]
pub(crate) struct Connections {
    slots: Slab<Connection>,
    generations: u32,
    /// Those whose handshake is not over, oldest first.
    unfinished: BTreeSet<(u32, ConnectionKey)>,
    listeners: Vec<ListenerSettings>,
    /// The number of accepted clients on each listener.
    pub(crate) online: Vec<usize>,
    shared: Shared,
}

impl Connections {
    pub(crate) fn new(settings: &Settings) -> Self {
        let (listeners, (slots, generations, unfinished, shared)) = (all_listeners(settings), Default::default());
        Self { slots, generations, unfinished, online: vec![0; listeners.len()], listeners, shared }
    }

    /// Follows the listeners to their places in the `new` settings. A connection whose listener is gone is closing.
    pub(crate) fn reconfigure(&mut self, old: &Settings, new: &Settings) {
        let listeners = all_listeners(new);
        let kind = |settings: &Settings, index: usize| {
            (index < settings.listeners.len(), index < settings.listeners.len() + settings.network.listeners.len())
        };
        let place = |(index, before): (usize, &ListenerSettings)| {
            let is_it = |(at, after): &(usize, &ListenerSettings)| {
                after.name == before.name && kind(new, *at) == kind(old, index)
            };
            listeners.iter().enumerate().find(is_it).map_or(listeners.len() - 1, |(at, _)| at)
        };
        let places: Vec<_> = self.listeners.iter().enumerate().map(place).collect();
        self.online = vec![0; listeners.len()];
        for (_, connection) in &mut self.slots {
            let place = places[connection.listener as usize];
            connection.listener = place as u32;
            self.online[place] += usize::from(matches!(connection.phase, Phase::Online(_)));
        }
        self.listeners = listeners;
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// The index for connections that have no listener.
    pub(crate) fn default_listener(&self) -> usize {
        self.listeners.len() - 1
    }

    pub(crate) fn keys(&self) -> Vec<ConnectionKey> {
        self.slots.iter().map(|(index, _)| ConnectionKey(index as u32)).collect()
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        self.slots.iter().map(|(_, connection)| connection.input.len() + connection.outbox.len()).sum()
    }

    pub(crate) fn insert(
        &mut self,
        listener: usize,
        peer: SocketAddr,
        now: Time,
        deadline: Option<Time>,
    ) -> (ConnectionId, ConnectionKey) {
        self.generations = self.generations.wrapping_add(1);
        let connection = Connection {
            generation: self.generations,
            listener: listener as u32,
            peer,
            phase: Phase::Connecting,
            inbound: Inbound::new(self.listeners[listener].max_packet_bytes, ALIAS_MAXIMUM),
            outbound: Outbound::new(Version::V311),
            input: Vec::new(),
            pause: None,
            outbox: Outbox::default(),
            floor: Batch::NONE,
            listed_as_ready: false,
            listed_as_gated: false,
            heard: now,
            silence_ms: 0,
            deadline,
            window_limit: 0,
            receive_maximum: 0,
            unreleased: 0,
            is_bridge: false,
            credentials: None,
            rate_paid_us: 0,
            quiet_until: now,
            tab: Tab::new(now),
        };
        let key = ConnectionKey(self.slots.insert(connection) as u32);
        self.unfinished.insert((self.generations, key));
        (self.id(key), key)
    }

    pub(crate) fn id(&self, key: ConnectionKey) -> ConnectionId {
        ConnectionId { key, generation: self[key].generation }
    }

    pub(crate) fn finish_handshake(&mut self, key: ConnectionKey) {
        self.unfinished.remove(&(self[key].generation, key));
        self[key].credentials = None;
    }

    pub(crate) fn pop_unfinished_beyond(&mut self, most: usize) -> Option<ConnectionKey> {
        (self.unfinished.len() > most).then(|| self.unfinished.pop_first())?.map(|(_, key)| key)
    }

    /// Has the connection's input read from its CONNECT again.
    pub(crate) fn restart_input(&mut self, key: ConnectionKey) {
        let inbound = Inbound::new(self.listener(key).max_packet_bytes, ALIAS_MAXIMUM);
        (self[key].inbound, self[key].pause) = (inbound, None);
        self.port(key).wake();
    }

    /// Has a closing connection's socket closed at once, with whatever it has not sent.
    pub(crate) fn abort(&mut self, key: ConnectionKey) {
        (self[key].phase, self[key].outbox) = (Phase::Aborted, Outbox::default());
        self.port(key).wake();
    }

    pub(crate) fn remove(&mut self, key: ConnectionKey) {
        self.finish_handshake(key);
        self.slots.remove(key.0 as usize);
    }

    #[inline]
    pub(crate) fn find(&self, id: ConnectionId) -> Option<ConnectionKey> {
        self.slots.get(id.index()).filter(|connection| connection.generation == id.generation).map(|_| id.key)
    }

    pub(crate) fn listener(&self, key: ConnectionKey) -> &ListenerSettings {
        &self.listeners[self[key].listener as usize]
    }

    #[inline]
    pub(crate) fn port(&mut self, key: ConnectionKey) -> Port<'_> {
        let connection = &mut self.slots[key.0 as usize];
        Port { key, listener: &self.listeners[connection.listener as usize], connection, shared: &mut self.shared }
    }

    #[inline]
    pub(crate) fn flow(&self, id: ConnectionId) -> Flow {
        self.find(id).map_or(Flow::Abort, |key| self[key].flow())
    }

    pub(crate) fn pop_ready(&mut self) -> Option<ConnectionId> {
        loop {
            let key = self.shared.ready.pop_front()?;
            if let Some(connection) = self.slots.get_mut(key.0 as usize)
                && mem::take(&mut connection.listed_as_ready)
            {
                return Some(ConnectionId { key, generation: connection.generation });
            }
        }
    }

    pub(crate) fn has_stalled(&self) -> bool {
        !self.shared.stalled.is_empty()
    }

    /// Ends the pause of the connection that has waited longest for the store.
    pub(crate) fn pop_stalled(&mut self) -> Option<ConnectionKey> {
        loop {
            let key = self.shared.stalled.pop_front()?;
            if let Some(connection) = self.slots.get_mut(key.0 as usize)
                && connection.pause.take_if(|pause| *pause == Pause::Store).is_some()
            {
                self.shared.wake(key, connection);
                return Some(key);
            }
        }
    }

    /// Keeps what is written next from making the connection ready again, since it is about to be taken.
    pub(crate) fn hold_wake(&mut self, key: ConnectionKey) -> bool {
        mem::replace(&mut self[key].listed_as_ready, true)
    }

    /// Gives the connection's waiting bytes to the host. `was_listed` comes from [`Self::hold_wake`].
    pub(crate) fn transmit(&mut self, key: ConnectionKey, was_listed: bool, output: &mut Output) {
        let mut port = self.port(key);
        port.connection.listed_as_ready = was_listed;
        if port.connection.outbox.wire.is_empty() {
            return;
        }
        if !port.has_credit() {
            port.wake();
        }
        let connection = &mut *port.connection;
        let old = mem::replace(output, mem::take(&mut connection.outbox.wire));
        connection.outbox.reply_bytes = 0;
        if connection.pause == Some(Pause::Replies) && !connection.has_too_many_replies() {
            port.stall();
        }
        self.shared.pool.recycle(old.into_buffer());
    }

    /// Lets out what waited for batches up to `synced`.
    pub(crate) fn release(&mut self, synced: Batch) {
        if mem::replace(&mut self.shared.synced, synced) == synced {
            return;
        }
        let mut gated = mem::take(&mut self.shared.gated);
        gated.retain(|key| {
            let Some(connection) = self.slots.get_mut(key.0 as usize).filter(|it| it.listed_as_gated) else {
                return false;
            };
            if connection.outbox.wire.copied.capacity() == 0 {
                self.shared.pool.grow(&mut connection.outbox.wire.copied, 0, 0);
            }
            if connection.outbox.release(synced) {
                self.shared.wake(*key, connection);
            } else if connection.outbox.wire.is_empty() {
                self.shared.pool.recycle(mem::take(&mut connection.outbox.wire).into_buffer());
            }
            connection.outbox.take_spent_hold().into_iter().for_each(|hold| self.shared.pool.recycle_hold(hold));
            connection.listed_as_gated = connection.outbox.held.is_some();
            connection.listed_as_gated
        });
        self.shared.gated = gated;
    }

    /// Drops all output that waits for a sync. Gives its connections, and for each whether it has had its CONNACK.
    pub(crate) fn abandon_gated(&mut self) -> Vec<(ConnectionKey, bool)> {
        let gated = mem::take(&mut self.shared.gated);
        let abandon = |key: ConnectionKey| {
            let connection = self.slots.get_mut(key.0 as usize)?;
            connection.listed_as_gated = false;
            connection.outbox.held.take()?;
            self.shared.wake(key, connection);
            Some((key, connection.floor <= self.shared.synced))
        };
        gated.into_iter().filter_map(abandon).collect()
    }
}

impl Index<ConnectionKey> for Connections {
    type Output = Connection;

    #[inline]
    fn index(&self, key: ConnectionKey) -> &Connection {
        &self.slots[key.0 as usize]
    }
}

impl IndexMut<ConnectionKey> for Connections {
    #[inline]
    fn index_mut(&mut self, key: ConnectionKey) -> &mut Connection {
        &mut self.slots[key.0 as usize]
    }
}
