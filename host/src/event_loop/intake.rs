//! The reading half of a turn: a readable socket is read once at most, into the thread's one buffer.

use std::{
    mem,
    time::{Duration, Instant},
};

use spinetail_core::{ConnectionId, Now};

use super::{
    connection::{Decoded, Received},
    connections::Connections,
    hub::{Desk, Seat},
    reactor::Reactor,
};
use crate::transport::TransportError;

/// Reads gather until they fill this much: enough that the router is seldom entered twice, and little enough that the
/// bytes are still in the processor's cache when it is.
const BATCH_BYTES: usize = 48 << 10;

/// The most that one read takes, whatever a listener would allow.
const MAX_READ_BYTES: usize = 1 << 20;

/// How many TLS handshakes get a step in one turn. Each may take a millisecond, for which all other connections wait.
const HANDSHAKES_PER_TURN: usize = 4;

/// Connections that flood take turns, and no more are read after this long. Bytes would be no measure, since small
/// messages cost many times more than large ones.
const FLOOD_TIME_PER_TURN: Duration = Duration::from_micros(150);

#[derive(Default)]
pub(super) struct Intake {
    /// A batch, and room for the largest read after it.
    buffer: Box<[u8]>,
    filled: usize,
    /// The batch's bytes that have come through layers.
    decoded: Vec<u8>,
    /// What the batch has for the router, in order.
    reads: Vec<(usize, ConnectionId, News)>,
    /// The queue being worked through, kept for its allocation.
    keys: Vec<usize>,
}

enum News {
    /// So many bytes of `buffer`.
    Bytes(usize),
    /// So many bytes of `decoded`.
    Decoded(usize),
    Certified(String),
    Fault(TransportError),
    End,
}

impl Intake {
    /// Prepares for a connection, between batches, and gives the most that it may read at once.
    pub(super) fn make_room(&mut self, input_bytes_per_turn: usize) -> u32 {
        let limit = input_bytes_per_turn.clamp(1, MAX_READ_BYTES);
        if self.buffer.len() < BATCH_BYTES + limit {
            self.buffer = vec![0; BATCH_BYTES + limit].into();
        }
        limit as u32
    }

    /// Reads the queued sockets. The last batch is left for [`deliver`](Self::deliver).
    pub(super) fn read<R: Reactor>(&mut self, now: Now, seat: &Seat, connections: &mut Connections<R>) {
        let floods = connections.floods.len();
        let mut keys = mem::replace(&mut connections.to_read, mem::take(&mut self.keys));
        keys.extend(std::iter::from_fn(|| connections.to_shake.pop_front()).take(HANDSHAKES_PER_TURN));
        for key in keys.drain(..) {
            self.read_one(now, seat, connections, key);
        }
        self.keys = keys;
        let mut began = None;
        for _ in 0..floods {
            let Some(key) = connections.floods.pop_front() else { break };
            let began = *began.get_or_insert_with(Instant::now);
            self.read_one(now, seat, connections, key);
            if began.elapsed() >= FLOOD_TIME_PER_TURN {
                break;
            }
        }
    }

    #[inline]
    fn read_one<R: Reactor>(&mut self, now: Now, seat: &Seat, connections: &mut Connections<R>, key: usize) {
        let Some(connection) = connections.open.get_mut(key) else { return };
        if !mem::take(&mut connection.queued_to_read) || !connection.can_read() {
            return;
        }
        let (id, room) = (connection.id, &mut self.buffer[self.filled..]);
        match connection.read(room) {
            None => {}
            Some(Received::End) => self.reads.push((key, id, News::End)),
            Some(Received::Bytes(length)) => {
                let start = self.decoded.len();
                let admit = |client| seat.visit(now, |desk| desk.admit_proxied(id, client));
                match connection.decode(&mut room[..length], &mut self.decoded, admit) {
                    Some(decoded) => self.note(key, id, self.decoded.len() - start, decoded),
                    None => {
                        self.reads.push((key, id, News::Bytes(length)));
                        self.filled += length;
                    }
                }
            }
        }
        connections.settle(key);
        if self.filled + self.decoded.len() > BATCH_BYTES {
            seat.visit(now, |desk| self.deliver(desk, connections));
        }
    }

    fn note(&mut self, key: usize, id: ConnectionId, length: usize, decoded: Decoded) {
        let news = [
            decoded.certified_name.map(News::Certified),
            (length > 0).then_some(News::Decoded(length)),
            decoded.result.err().map(News::Fault),
            decoded.has_ended.then_some(News::End),
        ];
        self.reads.extend(news.into_iter().flatten().map(|news| (key, id, news)));
    }

    /// Gives the router what has been read, and then the news of closed sockets.
    pub(super) fn deliver<R: Reactor>(&mut self, desk: &mut Desk, connections: &mut Connections<R>) {
        let (mut unread, mut decoded) = (&self.buffer[..mem::take(&mut self.filled)], &self.decoded[..]);
        for (key, id, news) in self.reads.drain(..) {
            let flow = match news {
                News::Bytes(length) => desk.router.handle_bytes(desk.now, id, front(&mut unread, length)),
                News::Decoded(length) => desk.router.handle_bytes(desk.now, id, front(&mut decoded, length)),
                News::Certified(name) => {
                    desk.router.handle_certificate(id, &name);
                    continue;
                }
                News::Fault(error) => {
                    desk.router.disconnect(desk.now, id, &error.to_string());
                    desk.router.flow(id)
                }
                News::End => {
                    desk.router.handle_end_of_input(desk.now, id);
                    desk.router.flow(id)
                }
            };
            // Acting on a new flow takes system calls, so it is left to the writing half, which follows at once.
            if connections.open.get(key).is_some_and(|connection| connection.flow != flow) {
                connections.queue_to_write(key);
            }
        }
        self.decoded.clear();
        connections.closed.drain(..).for_each(|id| desk.router.handle_closed(desk.now, id));
    }
}

/// Takes the first `length` of `bytes`.
fn front<'a>(bytes: &mut &'a [u8], length: usize) -> &'a [u8] {
    let front;
    (front, *bytes) = bytes.split_at(length);
    front
}
