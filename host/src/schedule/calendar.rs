//! Calendars: the days on which a schedule may open a window.

use std::{ops::RangeInclusive, sync::Arc};

use jiff::civil::Date;

/// Allows or forbids the days that it lists, and leaves the others to its base.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Calendar {
    pub(crate) name: String,
    /// Whether the listed days are allowed.
    pub(crate) include: bool,
    /// Sunday is 1.
    pub(crate) weekdays: Vec<i8>,
    pub(crate) month_days: Vec<i8>,
    pub(crate) last_of_month: bool,
    /// Month and day.
    pub(crate) annual_days: Vec<(i8, i8)>,
    pub(crate) ranges: Vec<RangeInclusive<Date>>,
}

impl Calendar {
    /// "Monday to Friday" must not gain the weekend from a base that only forbids holidays.
    pub(crate) fn overrules_base(&self) -> bool {
        self.include && (!self.weekdays.is_empty() || !self.month_days.is_empty() || self.last_of_month)
    }

    fn lists(&self, day: Date) -> bool {
        self.weekdays.contains(&day.weekday().to_sunday_one_offset())
            || self.month_days.contains(&day.day())
            || (self.last_of_month && day == day.last_of_month())
            || self.annual_days.contains(&(day.month(), day.day()))
            || self.ranges.iter().any(|range| range.contains(&day))
    }
}

/// `chain` is a calendar and its bases. The first that lists the day decides, or else the last that is asked.
pub(super) fn allows(chain: &[Arc<Calendar>], day: Date) -> bool {
    let mut is_allowed = true;
    for calendar in chain {
        if calendar.lists(day) {
            return calendar.include;
        }
        is_allowed = !calendar.include;
        if calendar.overrules_base() {
            break;
        }
    }
    is_allowed
}
