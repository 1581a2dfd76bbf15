//! The connections of one event loop, with the queues of those that have something to read or write.
//!
//! A queue may hold the key of a connection that has closed, and a newer one may have that key. Serving a connection
//! for nothing does no harm, so keys need no generation.

use std::{collections::VecDeque, mem};

use slab::Slab;
use spinetail_core::ConnectionId;

use super::{
    connection::Connection,
    reactor::{Reactor, Readiness, Slot},
};

pub(super) struct Connections<R: Reactor> {
    pub(super) reactor: R,
    pub(super) open: Slab<Connection<R::Source>>,
    pub(super) to_read: Vec<usize>,
    /// Those with input that are in a TLS handshake. They have a queue of their own, of which a turn serves only a few.
    pub(super) to_shake: VecDeque<usize>,
    /// Likewise for those that flood, so that a turn is no longer for there being many of them.
    pub(super) floods: VecDeque<usize>,
    pub(super) to_write: Vec<usize>,
    /// Closed, and the router has yet to hear of it.
    pub(super) closed: Vec<ConnectionId>,
}

impl<R: Reactor> Connections<R> {
    pub(super) fn new(reactor: R) -> Self {
        Self {
            reactor,
            open: Slab::new(),
            to_read: Vec::new(),
            to_shake: VecDeque::new(),
            floods: VecDeque::new(),
            to_write: Vec::new(),
            closed: Vec::new(),
        }
    }

    pub(super) fn notify(&mut self, key: usize, readiness: Readiness) {
        let Some(connection) = self.open.get_mut(key) else { return };
        connection.notify(readiness);
        if connection.can_resume_writing() {
            self.queue_to_write(key);
        }
        self.queue_to_read(key);
    }

    pub(super) fn queue_to_write(&mut self, key: usize) {
        if self.open.get_mut(key).is_some_and(|connection| !mem::replace(&mut connection.queued_to_write, true)) {
            self.to_write.push(key);
        }
    }

    fn queue_to_read(&mut self, key: usize) {
        let connection = &mut self.open[key];
        if connection.can_read() && !mem::replace(&mut connection.queued_to_read, true) {
            if connection.is_in_tls_handshake() {
                self.to_shake.push_back(key);
            } else if connection.is_flooding {
                self.floods.push_back(key);
            } else {
                self.to_read.push(key);
            }
        }
    }

    /// Acts on a connection's state after a read, a write or a new flow.
    pub(super) fn settle(&mut self, key: usize) {
        let connection = &mut self.open[key];
        let mut done = connection.wind_down();
        let interest = connection.wanted_interest();
        if !done && mem::replace(&mut connection.interest, interest) != interest {
            done = self.reactor.set_interest(&mut connection.source, Slot::Connection(key).into(), interest).is_err();
        }
        if done {
            self.closed.push(self.open.remove(key).id);
        } else {
            self.queue_to_read(key);
        }
    }

    /// Whether another turn has work even if nothing more is reported.
    pub(super) fn are_busy(&self) -> bool {
        let has_input = !(self.to_read.is_empty() && self.to_shake.is_empty() && self.floods.is_empty());
        has_input || !(self.to_write.is_empty() && self.closed.is_empty())
    }
}
