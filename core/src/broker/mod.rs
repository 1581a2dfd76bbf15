//! MQTT's behaviour: what each packet, timer and lost connection does to the router's parts.
//!
//! A message flows one way: `input` cuts it from the bytes, `receive` answers its sender, `publish` matches, admits and
//! journals it, and `deliver` or `share` hands it to a session's `outlet`. `connect`, `subscribe` and `lifecycle` change
//! who gets it, and `login`, `guard` and `budget` say who may.

mod budget;
mod connect;
mod deliver;
pub(crate) mod exit;
mod guard;
mod input;
mod lifecycle;
pub(crate) mod login;
mod outlet;
mod payloads;
mod publish;
mod receive;
mod reload;
mod retain;
mod share;
mod subscribe;
mod timeouts;

use alloc::{boxed::Box, vec::Vec};

pub(crate) use budget::audit;
use budget::limit_handshakes;
pub(crate) use deliver::{enqueue, serve, trim};
pub(crate) use input::{Pace, end_input, feed, resume_stalled};
pub(crate) use lifecycle::{Cause, close, close_gated, end_session};
use outlet::Outlet;
use publish::Publisher;
pub(crate) use publish::Source;
pub(crate) use receive::release;
pub(crate) use reload::{configure_exits, reconfigure};
pub(crate) use retain::COALESCE;
use spinetail_proto_mqtt::ReasonCode;
pub(crate) use timeouts::{arm_all, fire, save_retained};

use crate::{
    DropReason, Event, Settings,
    clock::Time,
    connection::Connections,
    journal::{Batch, Entry},
    linking::Links,
    queue::QueueKey,
    random::Random,
    report::Report,
    state::State,
    store::Store,
    timer::Timers,
};

/// The router's parts, each of which owns its state.
#[derive(Debug)]
pub(crate) struct Parts {
    pub(crate) settings: Settings,
    pub(crate) state: State,
    pub(crate) store: Store,
    pub(crate) connections: Connections,
    pub(crate) links: Links,
    pub(crate) bridges: Vec<crate::bridging::Bridge>,
    pub(crate) forwarders: crate::forwarding::Forwarders,
    pub(crate) dials: alloc::collections::VecDeque<crate::Dial>,
    pub(crate) payloads: payloads::Payloads,
    pub(crate) system: crate::system::System,
    pub(crate) timers: Timers,
    pub(crate) report: Report,
    pub(crate) random: Random,
    pub(crate) allowed: guard::Allowed,
    /// The bytes that buffers may grow by before they are added up again.
    pub(crate) headroom: usize,
}

impl Parts {
    #[inline]
    pub(crate) fn now(&self) -> Time {
        self.store.journal.now()
    }

    pub(crate) fn age_ms(&self, then: Time) -> u64 {
        self.now().since(then).as_millis() as u64
    }

    /// Ends the collect interval that is over.
    #[cold]
    pub(crate) fn roll_period(&mut self) {
        self.state.subscriptions.collect(&self.report.period);
        self.report.period.roll(self.store.journal.now(), self.settings.collect_interval);
    }

    /// Makes a change to a queue or its consumer, and journals it if the queue is durable.
    pub(crate) fn change(&mut self, key: QueueKey, entry: &Entry<'_>) {
        if self.state.queues[key].durable {
            self.store.journal.record(entry);
        }
        self.state.apply(entry);
    }

    /// Makes and journals a change that is always stored.
    pub(crate) fn commit(&mut self, entry: &Entry<'_>) {
        self.store.journal.record(entry);
        self.state.apply(entry);
    }

    /// Makes a change to a durable consumer's progress, and notes it in the journal.
    #[inline(always)]
    pub(crate) fn note(&mut self, entry: &Entry<'_>) {
        self.store.journal.note(entry);
        self.state.apply(entry);
    }

    /// Has the session's answers wait for its changes so far, if it is durable.
    pub(crate) fn sync_session(&mut self, key: QueueKey) {
        if let Some(session) = self.state.sessions.get_mut(key).filter(|_| self.state.queues[key].durable) {
            session.gate = self.store.journal.gate();
        }
    }

    /// Removes a queue's consumer. If there is a `name`, a durable queue's messages stay under it as dead letters.
    pub(crate) fn retire_queue(&mut self, key: QueueKey, name: Option<&str>) {
        let queue = &self.state.queues[key];
        let Some(name) = name.filter(|_| queue.durable && !queue.backlog.spans.is_empty()) else {
            return self.close_queue(key);
        };
        self.report.dropped(DropReason::SessionEnded, queue.load().unstored_messages + queue.load().qos0_messages);
        self.change(key, &Entry::DeadLetter { queue: queue.id, name });
        self.state.queues[key].attached = false;
        self.state.queues.rewind(key);
        self.timers.set(crate::timer::Timer::Queue(key), self.state.queues.first_look(key, self.now()));
    }

    /// Removes a queue with its consumer, and counts what it held.
    fn close_queue(&mut self, key: QueueKey) {
        let queue = &self.state.queues[key];
        self.report.dropped(DropReason::SessionEnded, queue.messages() + queue.load().qos0_messages);
        self.timers.set(crate::timer::Timer::Queue(key), None);
        self.change(key, &Entry::Close { queue: queue.id });
    }
}

#[derive(Debug)]
pub(crate) struct Broker {
    pub(crate) parts: Parts,
    pub(crate) publisher: Publisher,
    ended: Box<lifecycle::Ended>,
    /// For the properties of a packet that cannot be passed on as they lie.
    scratch: Vec<u8>,
    /// The packet that is being handled, if it is large and has a buffer of its own.
    gathered: Option<bytes::Bytes>,
    logins: login::Logins,
    pub(crate) desk: crate::inspect::Desk,
    pub(crate) stopping: bool,
}

impl Broker {
    /// Until the batch `opened` is synced, a crash could undo the end of any session.
    pub(crate) fn new(parts: Parts, opened: Batch) -> Self {
        Self {
            parts,
            publisher: Publisher::default(),
            ended: Box::new(lifecycle::Ended::new(opened)),
            scratch: Vec::new(),
            gathered: None,
            logins: Default::default(),
            desk: Default::default(),
            stopping: false,
        }
    }

    /// A socket has been accepted.
    pub(crate) fn admit(&mut self, key: crate::connection::ConnectionKey) {
        limit_handshakes(self);
        if self.stopping {
            close(self, key, Cause::routine(None, "the broker is stopping"));
        }
    }

    /// Ends an operation, and does what it left for later.
    #[inline]
    pub(crate) fn end_operation(&mut self) {
        let Parts { state, store, .. } = &mut self.parts;
        store.end_operation(&mut state.queues);
        if !(store.woken.is_empty() && state.queues.lost.is_empty() && self.publisher.overrun.is_empty()) {
            self.follow_up();
        }
    }

    #[cold]
    fn follow_up(&mut self) {
        loop {
            let parts = &mut self.parts;
            if let Some((id, messages)) = parts.state.queues.lost.pop() {
                let queue = parts.state.queues.find(id).and_then(|key| parts.state.queue_name(key)).unwrap_or_default();
                parts.report.dropped(DropReason::Damaged, messages);
                parts.report.event(Event::Lost { queue, messages });
            } else if let Some(id) = self.publisher.overrun.pop() {
                let Some(key) = parts.state.queues.find(id) else { continue };
                if let Some(connection) = parts.state.sessions.get(key).and_then(|session| session.connection) {
                    let text = alloc::format!(
                        "its queue {:?} is at its limit",
                        parts.state.queue_name(key).unwrap_or_default()
                    );
                    close(self, connection, Cause::fault(ReasonCode::QUOTA_EXCEEDED, text));
                }
            } else if let Some(key) = parts.store.woken.pop() {
                deliver::wake(parts, key);
            } else {
                return;
            }
            self.parts.store.end_operation(&mut self.parts.state.queues);
        }
    }
}
