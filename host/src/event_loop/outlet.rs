//! The writing half of a turn: each ready connection gets its output from the router, and one write.

use std::mem;

use spinetail_core::{Now, Output};

use super::{connections::Connections, hub::Seat, reactor::Reactor};

/// How many connections' output is taken in one visit when other loops compete for the router. A loop on its own
/// takes one at a time, which keeps one buffer in the processor's cache.
const SHARED_BATCH: usize = 64;

pub(super) struct Outlet {
    /// Empty between batches.
    outputs: Vec<Output>,
    /// The queue being worked through, kept for its allocation.
    keys: Vec<usize>,
}

impl Outlet {
    pub(super) fn new(seat: &Seat) -> Self {
        let batch = if seat.is_alone() { 1 } else { SHARED_BATCH };
        Self { outputs: (0..batch).map(|_| Output::default()).collect(), keys: Vec::new() }
    }

    /// Serves every queued connection once.
    pub(super) fn write<R: Reactor>(&mut self, now: Now, seat: &Seat, connections: &mut Connections<R>) {
        mem::swap(&mut self.keys, &mut connections.to_write);
        // A key that was reused may be here twice, and a batch must not hold two outputs for one socket.
        self.keys.retain(|key| connections.open.get_mut(*key).is_some_and(|open| mem::take(&mut open.queued_to_write)));
        for batch in self.keys.chunks(self.outputs.len()) {
            seat.visit(now, |desk| {
                for (key, output) in batch.iter().zip(&mut self.outputs) {
                    let connection = &mut connections.open[*key];
                    connection.flow = if connection.is_blocked() {
                        desk.router.flow(connection.id)
                    } else {
                        desk.router.poll_transmit(desk.now, connection.id, output)
                    };
                }
            });
            for (key, output) in batch.iter().zip(&mut self.outputs) {
                let connection = &mut connections.open[*key];
                if connection.is_blocked() {
                    connection.resume_writing();
                    if !connection.is_blocked() {
                        // The router does not name again a connection whose output was not taken.
                        connections.queue_to_write(*key);
                    }
                } else {
                    connection.write(output);
                }
                connections.settle(*key);
            }
        }
        self.keys.clear();
    }
}
