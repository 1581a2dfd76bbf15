//! Publishes in the broker's process, for any number of tasks at once.
//!
//! The connection's waker reads the acknowledgements itself, on the event loop that wakes it. So no task has to drive
//! the connection for the others, and each is woken only for its own answer.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    future::poll_fn,
    mem,
    sync::{Arc, Mutex, Weak},
    task::{Poll, Wake, Waker},
};

use super::{Line, placed};
use crate::{
    client::{Error, Fault, Message, QoS},
    lock,
};

/// A publisher in the broker's process.
///
/// Clones share one connection. Messages keep the order in which their calls were first polled, and those that are in
/// flight together share a sync of the disk. Dropping the last clone disconnects.
#[derive(Clone)]
pub struct Publisher(Arc<Mutex<Calls>>);

/// The open calls, by their tickets.
struct Calls {
    line: Line,
    reader: Waker,
    next_ticket: u64,
    states: HashMap<u64, State>,
    /// Those that wait for the broker to take more.
    unsent: BTreeMap<u64, Message>,
    by_packet_id: HashMap<u16, u64>,
    /// Woken once the lock is released.
    to_wake: Vec<Waker>,
}

enum State {
    Waiting(Waker),
    Done(Result<(), Fault>),
}

/// Forgets a call when its future is dropped.
struct Ticket<'a>(&'a Mutex<Calls>, u64);

struct Reader(Weak<Mutex<Calls>>);

impl Publisher {
    pub(super) fn new(mut line: Line) -> Self {
        line.exchange.outcomes = Some(Vec::new());
        let calls = Arc::new_cyclic(|calls| {
            Mutex::new(Calls {
                line,
                reader: Arc::new(Reader(Weak::clone(calls))).into(),
                next_ticket: 0,
                states: HashMap::new(),
                unsent: BTreeMap::new(),
                by_packet_id: HashMap::new(),
                to_wake: Vec::new(),
            })
        });
        with(&calls, Calls::read);
        Self(calls)
    }

    /// Publishes at QoS 1, and completes when the message is durable: synced to disk, for every queue that keeps it.
    ///
    /// It waits while the disk is behind, and fails if the message is refused, as for a missing grant or a full queue.
    /// A call that is cancelled, or that fails because the broker has stopped, may or may not have published.
    pub async fn publish(&self, topic: impl Into<String>, payload: impl Into<Vec<u8>>) -> Result<(), Error> {
        self.send(Message::new(topic, payload).qos(QoS::AtLeastOnce)).await
    }

    /// Like [`publish`](Self::publish), with the message's own QoS and retain flag. At QoS 0 it completes when the broker
    /// has taken the message, and a refusal goes unnoticed.
    pub async fn send(&self, message: Message) -> Result<(), Error> {
        let ticket = Ticket(&self.0, with(&self.0, |calls| calls.begin(message)));
        let outcome = poll_fn(|context| {
            let mut calls = lock(&self.0);
            match calls.states.insert(ticket.1, State::Waiting(context.waker().clone())) {
                Some(State::Done(result)) => Poll::Ready(result),
                _ => Poll::Pending,
            }
        });
        outcome.await.map_err(placed)
    }
}

fn with<T>(calls: &Mutex<Calls>, work: impl FnOnce(&mut Calls) -> T) -> T {
    let mut calls = lock(calls);
    let (result, to_wake) = (work(&mut calls), mem::take(&mut calls.to_wake));
    drop(calls);
    to_wake.into_iter().for_each(Waker::wake);
    result
}

impl Calls {
    fn begin(&mut self, message: Message) -> u64 {
        let ticket = self.next_ticket;
        self.next_ticket += 1;
        if let Err(fault) = self.line.check() {
            self.states.insert(ticket, State::Done(Err(fault)));
        } else {
            self.states.insert(ticket, State::Waiting(Waker::noop().clone()));
            self.unsent.insert(ticket, message);
            self.write();
        }
        ticket
    }

    fn write(&mut self) {
        while let Some(next) = self.unsent.first_entry()
            && !self.line.is_paused
            && self.line.exchange.has_room(next.get().qos)
        {
            let (ticket, message) = next.remove_entry();
            let sent = self.line.exchange.publish(&message);
            self.line.write();
            match sent {
                Ok(packet_id) if message.qos != QoS::AtMostOnce => _ = self.by_packet_id.insert(packet_id, ticket),
                sent => self.finish(ticket, sent.map(drop)),
            }
        }
    }

    fn read(&mut self) {
        let is_open = self.line.read(&self.reader).is_ok();
        for (packet_id, outcome) in self.line.exchange.outcomes.replace(Vec::new()).unwrap_or_default() {
            if let Some(ticket) = self.by_packet_id.remove(&packet_id) {
                self.finish(ticket, outcome);
            }
        }
        if is_open {
            return self.write();
        }
        for ticket in mem::take(&mut self.by_packet_id).into_values().chain(mem::take(&mut self.unsent).into_keys()) {
            self.finish(ticket, self.line.check());
        }
    }

    fn finish(&mut self, ticket: u64, result: Result<(), Fault>) {
        if let Some(state) = self.states.get_mut(&ticket)
            && let State::Waiting(waker) = mem::replace(state, State::Done(result))
        {
            self.to_wake.push(waker);
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let _forgotten = with(self.0, |calls| (calls.states.remove(&self.1), calls.unsent.remove(&self.1)));
    }
}

impl Wake for Reader {
    fn wake(self: Arc<Self>) {
        if let Some(calls) = self.0.upgrade() {
            with(&calls, Calls::read);
        }
    }
}

impl fmt::Debug for Publisher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publisher").finish_non_exhaustive()
    }
}
