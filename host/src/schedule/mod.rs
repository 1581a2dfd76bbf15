//! The time windows in which scheduled connectors are up.
//!
//! Every answer is worked out from the time that is passed in, and nothing is remembered. So a router that starts
//! inside a window, or whose clock is set, needs no special case.

mod calendar;
mod expression;
mod periods;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::{Timestamp, ToSpan, Zoned, civil::Date};

pub(crate) use self::{
    calendar::Calendar,
    expression::{Expression, parse_length},
};

/// How far ahead a change is looked for. Two 29ths of February can be eight years apart.
const HORIZON_YEARS: i16 = 10;
/// Bounds the work for schedules that fill each other's gaps second by second.
const MAX_JOINED: usize = 100_000;

/// The enabled schedules of all connectors.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schedules(BTreeMap<usize, Vec<Schedule>>);

/// Whether a scheduled connector should be up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// An index into [`NetworkSettings::connectors`](spinetail_core::NetworkSettings::connectors).
    pub connector: usize,
    /// Whether the time is inside one of its windows.
    pub open: bool,
}

/// A connector's present or next window. Windows that touch or overlap count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NextWindow {
    /// `None` if it is open already.
    pub opens: Option<Timestamp>,
    /// `None` if that is more than ten years away.
    pub closes: Option<Timestamp>,
}

/// One rule for when a connector is up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Schedule {
    pub(crate) name: String,
    pub(crate) expression: Expression,
    /// Without one, a window lasts until the expression's stop time, or else until midnight.
    pub(crate) runtime: Option<Duration>,
    /// The first and the last day on which a window may open.
    pub(crate) from: Option<Date>,
    pub(crate) to: Option<Date>,
    /// Its calendar, then that one's base, and so on.
    pub(crate) calendars: Vec<Arc<Calendar>>,
}

impl Schedules {
    pub(crate) fn add(&mut self, connector: usize, schedule: Schedule) {
        self.0.entry(connector).or_default().push(schedule);
    }

    pub(crate) fn of(&self, connector: usize) -> &[Schedule] {
        self.0.get(&connector).map_or(&[], Vec::as_slice)
    }

    /// Whether no connector has a schedule.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The state at `now` of each connector that has a schedule. Times of day are those of `now`'s zone.
    pub fn windows(&self, now: &Zoned) -> impl Iterator<Item = Window> {
        let tomorrow = now.date().saturating_add(1.day());
        self.0.iter().map(move |(&connector, schedules)| {
            let mut first = schedules.iter().filter_map(|schedule| schedule.periods(now, tomorrow).next());
            Window { connector, open: first.any(|period| period.start <= now.timestamp()) }
        })
    }

    /// When to ask [`windows`](Self::windows) again: after `now`, and nothing changes before it. `None` if nothing
    /// changes for ten years.
    pub fn next_change(&self, now: &Zoned) -> Option<Timestamp> {
        let windows = self.0.keys().filter_map(|&connector| self.next_window(connector, now));
        windows.filter_map(|window| window.opens.or(window.closes)).min()
    }

    /// `None` if the connector has no window for ten years.
    pub(crate) fn next_window(&self, connector: usize, now: &Zoned) -> Option<NextWindow> {
        let horizon = now.date().saturating_add(HORIZON_YEARS.years());
        let mut periods: Vec<_> = self.of(connector).iter().map(|it| it.periods(now, horizon).peekable()).collect();
        let opens = periods.iter_mut().filter_map(|periods| Some(periods.peek()?.start)).min()?;
        let mut closes = opens.max(now.timestamp());
        for _ in 0..MAX_JOINED {
            let Some(joined) = periods.iter_mut().find_map(|it| it.next_if(|period| period.start <= closes)) else {
                break;
            };
            closes = closes.max(joined.end);
        }
        Some(NextWindow {
            opens: Some(opens).filter(|&opens| opens > now.timestamp()),
            closes: Some(closes).filter(|&closes| now.time_zone().to_datetime(closes).date() <= horizon),
        })
    }
}
