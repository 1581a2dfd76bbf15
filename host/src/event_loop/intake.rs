//! The reading half of a turn: each readable socket is read once, into the thread's one buffer.

use std::mem;

use spinetail_core::{ConnectionId, Now};

use super::{
    connection::Received,
    connections::Connections,
    hub::{Desk, Seat},
    reactor::Reactor,
};
use crate::{config::Config, net::ListenerId};

/// Reads gather until they fill this much: enough that the router is seldom entered twice, and little enough that the
/// bytes are still in the processor's cache when it is.
const BATCH_BYTES: usize = 48 << 10;

/// The most that one read takes, whatever a listener would allow.
const MAX_READ_BYTES: usize = 1 << 20;

pub(super) struct Intake {
    /// A batch, and room for the largest read after it.
    buffer: Box<[u8]>,
    filled: usize,
    /// The reads in `buffer`, in order.
    reads: Vec<(usize, ConnectionId, Received)>,
    /// The queue being worked through, kept for its allocation.
    keys: Vec<usize>,
}

impl Intake {
    pub(super) fn new(config: &Config) -> Self {
        let accepted = ListenerId::all(config).map(|listener| listener.input_bytes_per_turn(config));
        let dialed = config.router.network.connectors.iter().map(|connector| connector.link.input_bytes_per_turn);
        let largest = accepted.chain(dialed).map(Self::read_limit).max().unwrap_or(0);
        Self { buffer: vec![0; BATCH_BYTES + largest as usize].into(), filled: 0, reads: Vec::new(), keys: Vec::new() }
    }

    pub(super) fn read_limit(input_bytes_per_turn: usize) -> u32 {
        input_bytes_per_turn.clamp(1, MAX_READ_BYTES) as u32
    }

    /// Reads every queued socket. The last batch is left for [`deliver`](Self::deliver).
    pub(super) fn read<R: Reactor>(&mut self, now: Now, seat: &Seat, connections: &mut Connections<R>) {
        let mut keys = mem::replace(&mut connections.to_read, mem::take(&mut self.keys));
        for key in keys.drain(..) {
            let Some(connection) = connections.open.get_mut(key) else { continue };
            if !mem::take(&mut connection.queued_to_read) || !connection.can_read() {
                continue;
            }
            if let Some(received) = connection.read(&mut self.buffer[self.filled..]) {
                self.reads.push((key, connection.id, received));
                if let Received::Bytes(length) = received {
                    self.filled += length;
                }
            }
            connections.settle(key);
            if self.filled > BATCH_BYTES {
                seat.visit(now, |desk| self.deliver(desk, connections));
            }
        }
        self.keys = keys;
    }

    /// Gives the router what has been read, and then the news of closed sockets.
    pub(super) fn deliver<R: Reactor>(&mut self, desk: &mut Desk, connections: &mut Connections<R>) {
        let mut unread = &self.buffer[..mem::take(&mut self.filled)];
        for (key, id, received) in self.reads.drain(..) {
            let flow = match received {
                Received::Bytes(length) => {
                    let (bytes, rest) = unread.split_at(length);
                    unread = rest;
                    desk.router.handle_bytes(desk.now, id, bytes)
                }
                Received::End => {
                    desk.router.handle_end_of_input(desk.now, id);
                    desk.router.flow(id)
                }
            };
            // Acting on a new flow takes system calls, so it is left to the writing half, which follows at once.
            if connections.open.get(key).is_some_and(|connection| connection.flow != flow) {
                connections.queue_to_write(key);
            }
        }
        connections.closed.drain(..).for_each(|id| desk.router.handle_closed(desk.now, id));
    }
}
