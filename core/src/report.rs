//! Collects events and counters, and turns the counters into events once per collect interval.

use alloc::collections::VecDeque;
use core::time::Duration;

use crate::{
    Counters, DiskError, DropReason, Event,
    clock::Time,
    meter::{Period, Syncs, Usage},
};

#[derive(Debug)]
pub(crate) struct Report {
    pub(crate) counters: Counters,
    pub(crate) started: Time,
    pub(crate) period: Period,
    pub(crate) clients: Usage,
    pub(crate) links: Usage,
    /// Sockets on clients' listeners.
    pub(crate) accepted: u64,
    pub(crate) syncs: Syncs,
    events: VecDeque<Event>,
    interval: Option<Duration>,
    /// The counters as last reported.
    collected: Counters,
    /// Unset while the counters stand still, so that an idle router sleeps.
    due: Option<Time>,
    last_failure: Option<(DiskError, Time)>,
    repeats_paid: Time,
}

impl Report {
    /// A host that never polls for events loses the oldest, and no memory.
    const MAX_EVENTS: usize = 1 << 16;
    const REPEAT_FAILURE_AFTER: Duration = Duration::from_secs(60);

    pub(crate) fn new(interval: Option<Duration>) -> Self {
        let counters = Counters::default();
        Self {
            counters,
            started: Time::default(),
            period: Period::default(),
            clients: Usage::default(),
            links: Usage::default(),
            accepted: 0,
            syncs: Syncs::default(),
            events: VecDeque::new(),
            interval,
            collected: counters,
            due: None,
            last_failure: None,
            repeats_paid: Time::default(),
        }
    }

    pub(crate) fn set_interval(&mut self, interval: Option<Duration>) {
        self.interval = interval;
    }

    pub(crate) fn event(&mut self, event: Event) {
        if self.events.len() == Self::MAX_EVENTS {
            self.events.pop_front();
        }
        self.events.push_back(event);
    }

    /// Reports something that could happen for every message, up to a hundred times a second.
    pub(crate) fn repeated(&mut self, event: Event, now: Time) {
        if self.repeats_paid < now + Duration::from_secs(1) {
            self.repeats_paid = self.repeats_paid.max(now) + Duration::from_millis(10);
            self.event(event);
        }
    }

    pub(crate) fn disk_failed(&mut self, error: DiskError, now: Time) {
        let repeat =
            |(last, at): &(DiskError, Time)| last.message == error.message && now < *at + Self::REPEAT_FAILURE_AFTER;
        if !self.last_failure.as_ref().is_some_and(repeat) {
            self.last_failure = Some((error.clone(), now));
            self.event(Event::DiskFailed(error));
        }
    }

    pub(crate) fn last_failure(&self) -> Option<&str> {
        self.last_failure.as_ref().map(|(error, _)| &*error.message)
    }

    #[inline]
    pub(crate) fn dropped(&mut self, reason: DropReason, messages: u64) {
        let count = &mut self.counters.dropped[reason as usize];
        *count = count.saturating_add(messages);
    }

    pub(crate) fn pop_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        self.due
    }

    /// Starts an interval if something has been counted, and reports it once it is over.
    #[inline]
    pub(crate) fn tick(&mut self, now: Time) {
        match self.due {
            Some(due) if due <= now => self.collect(now.since(due)),
            None if self.counters != self.collected => {
                self.due = Some(now + self.interval.unwrap_or(Duration::from_secs(1)));
            }
            _ => {}
        }
    }

    /// Reports what has been counted. The interval ran over by `late`.
    pub(crate) fn collect(&mut self, late: Duration) {
        let (counters, before) = (self.counters, core::mem::replace(&mut self.collected, self.counters));
        self.due = None;
        for reason in DropReason::ALL {
            let messages = counters.dropped(reason) - before.dropped(reason);
            if messages > 0 {
                self.event(Event::Dropped { reason, messages });
            }
        }
        if let Some(interval) = self.interval {
            let rate =
                |count: u64| (u128::from(count) * 1000 / interval.saturating_add(late).as_millis().max(1)) as u64;
            let (received, sent) = (rate(counters.received - before.received), rate(counters.sent - before.sent));
            self.event(Event::Rates { received, sent });
        }
    }
}
