//! Lays a schedule's times of day onto real time, through the changes of a time zone's clock.

use std::ops::Range;

use jiff::{
    SignedDuration, Timestamp, ToSpan, Zoned,
    civil::{Date, Time},
    tz::{AmbiguousOffset, TimeZone},
};

use super::{Schedule, calendar};

impl Schedule {
    /// The windows that end after `now` and open on or before `last_day`, in the order of their starts.
    pub(super) fn periods(&self, now: &Zoned, last_day: Date) -> impl Iterator<Item = Range<Timestamp>> {
        let runtime = SignedDuration::try_from(self.runtime.unwrap_or_default()).unwrap_or(SignedDuration::MAX);
        // One day for a window that crosses midnight, and one for a change of the clock.
        let earliest = now.date().saturating_sub(runtime).saturating_sub(2.days());
        let (first_day, last_day) =
            (earliest.max(self.from.unwrap_or(Date::MIN)), last_day.min(self.to.unwrap_or(Date::MAX)));
        let days = first_day.series(1.day()).take_while(move |&day| day <= last_day);
        let (stretches, zone) = (self.expression.stretches(self.runtime), now.time_zone());
        days.filter(|&day| calendar::allows(&self.calendars, day))
            .flat_map(move |day| stretches.clone().into_iter().map(move |stretch| (day, stretch)))
            .filter_map(move |(day, (first, last))| {
                Some(instant(zone, day, first)?..instant(zone, day, last)?.checked_add(runtime).ok()?)
            })
            .filter(|period| !period.is_empty() && period.end > now.timestamp())
    }
}

/// When the clock first shows this time or a later one. So a skipped time is the moment of the skip, a repeated time
/// counts once, and times keep their order. `None` only at the ends of the calendar.
fn instant(zone: &TimeZone, day: Date, seconds: u32) -> Option<Timestamp> {
    let time = day.to_datetime(Time::midnight()).checked_add(SignedDuration::from_secs(seconds.into())).ok()?;
    let candidates = zone.to_ambiguous_timestamp(time);
    let earlier = candidates.earlier().ok()?;
    match candidates.offset() {
        AmbiguousOffset::Gap { .. } => zone.following(earlier).next().map(|skip| skip.timestamp()),
        _ => Some(earlier),
    }
}
