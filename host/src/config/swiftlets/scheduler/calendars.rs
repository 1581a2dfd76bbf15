//! Calendars, each with up to four lists of days that count only while their switch is on.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use jiff::civil::Date;
use serde::Deserialize;

use super::{parse_date, stated};
use crate::{
    config::{
        ConfigError, Note,
        de::At,
        error::{nearest, quoted},
        values::{Name, Number, Polarity},
    },
    schedule::Calendar,
};

/// The most calendars in a chain of bases.
const MAX_CHAIN: usize = 32;
const LEAP_YEAR: i16 = 2000;

/// Declares an element with one switch for each day.
macro_rules! day_switches {
    ($element:ident { $($day:ident)* } $($other:ident)?) => {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "kebab-case")]
        struct $element {
            $($day: bool,)*
            $($other: bool,)?
        }

        impl $element {
            /// Those that are on, counted from 1.
            fn days(&self) -> Vec<i8> {
                (1..).zip([$(self.$day),*]).filter_map(|(day, on)| on.then_some(day)).collect()
            }
        }
    };
}

day_switches!(Weekdays { day_01 day_02 day_03 day_04 day_05 day_06 day_07 });
day_switches!(MonthDays {
    day_01 day_02 day_03 day_04 day_05 day_06 day_07 day_08 day_09 day_10 day_11 day_12 day_13 day_14 day_15 day_16
    day_17 day_18 day_19 day_20 day_21 day_22 day_23 day_24 day_25 day_26 day_27 day_28 day_29 day_30 day_31
} last);

#[derive(Deserialize)]
#[serde(rename = "calendar", rename_all = "kebab-case")]
pub(super) struct CalendarElement {
    name: At<Name>,
    #[serde(default, rename = "type")]
    polarity: Polarity,
    base_calendar: Option<At<String>>,
    enable_annualdays: Option<bool>,
    enable_dateranges: Option<bool>,
    enable_monthdays: Option<bool>,
    enable_monthdays_last: Option<bool>,
    enable_weekdays: Option<bool>,
    #[serde(default)]
    annualdays: Vec<AnnualDay>,
    #[serde(default)]
    date_ranges: Vec<DateRange>,
    #[serde(default)]
    monthdays: MonthDays,
    #[serde(default)]
    weekdays: Weekdays,
}

#[derive(Deserialize)]
#[serde(rename = "annualday")]
struct AnnualDay {
    #[expect(dead_code, reason = "it only tells the days apart")]
    name: Option<Name>,
    day: At<Number<1, 31>>,
    month: At<String>,
}

#[derive(Deserialize)]
#[serde(rename = "date-range")]
struct DateRange {
    #[expect(dead_code, reason = "it only tells the ranges apart")]
    name: Option<Name>,
    from: At<String>,
    to: At<String>,
}

impl AnnualDay {
    fn month_and_day(&self) -> Result<(i8, i8), ConfigError> {
        let month = self.month.parse(|text| {
            let month = ["%B", "%m"].iter().find_map(|format| jiff::fmt::strtime::parse(format, text).ok()?.month());
            month.ok_or("must be a month from January to December, or from 1 to 12")
        })?;
        let date = Date::new(LEAP_YEAR, month, self.day.value.0 as i8);
        date.map(|date| (month, date.day())).map_err(|_| self.day.error("the month has no such day"))
    }
}

impl DateRange {
    fn range(&self) -> Result<RangeInclusive<Date>, ConfigError> {
        let range = self.from.parse(parse_date)?..=self.to.parse(parse_date)?;
        if range.is_empty() { Err(self.to.error("this is before from; swap the two")) } else { Ok(range) }
    }
}

impl CalendarElement {
    fn calendar(&self, notes: &mut Vec<Note>) -> Result<Calendar, ConfigError> {
        let mut switches = Switches { calendar: &self.name, notes };
        let annual_days = self.annualdays.iter().map(AnnualDay::month_and_day).collect::<Result<_, _>>()?;
        let ranges = self.date_ranges.iter().map(DateRange::range).collect::<Result<_, _>>()?;
        let last = switches.pass("monthdays-last", self.enable_monthdays_last, self.monthdays.last);
        let (month_days, last_of_month) =
            switches.pass("monthdays", self.enable_monthdays, (self.monthdays.days(), last));
        Ok(Calendar {
            name: self.name.value.0.clone(),
            include: self.polarity == Polarity::Include,
            weekdays: switches.pass("weekdays", self.enable_weekdays, self.weekdays.days()),
            month_days,
            last_of_month,
            annual_days: switches.pass("annualdays", self.enable_annualdays, annual_days),
            ranges: switches.pass("dateranges", self.enable_dateranges, ranges),
        })
    }
}

struct Switches<'a> {
    calendar: &'a At<Name>,
    notes: &'a mut Vec<Note>,
}

impl Switches<'_> {
    /// The days if their switch is on, and else none. A switch that is not there at all was probably forgotten.
    fn pass<T: Default + PartialEq>(&mut self, list: &str, switch: Option<bool>, days: T) -> T {
        if switch.is_none() && days != T::default() {
            let name = quoted(&self.calendar.written);
            let text = format!("calendar {name} lists days that have no effect without enable-{list}=\"true\"");
            self.notes.push(Note::warning(&text));
        }
        if switch == Some(true) { days } else { T::default() }
    }
}

/// All calendars of the file, by name.
pub(super) struct Calendars<'a>(BTreeMap<&'a str, (&'a CalendarElement, Arc<Calendar>)>);

impl<'a> Calendars<'a> {
    pub(super) fn new(elements: &'a [CalendarElement], notes: &mut Vec<Note>) -> Result<Self, ConfigError> {
        let mut calendars = Self(BTreeMap::new());
        for element in elements {
            let calendar = element.calendar(notes)?;
            if calendar.overrules_base() && stated(&element.base_calendar).is_some() {
                notes.push(Note::warning(&format!(
                    "calendar {} includes weekdays or days of the month, so its base-calendar has no effect; make it \
                     the base of the other instead",
                    quoted(&element.name.written)
                )));
            }
            calendars.0.insert(&element.name.value.0, (element, Arc::new(calendar)));
        }
        elements.iter().try_for_each(|element| calendars.chain(stated(&element.base_calendar)).map(drop))?;
        Ok(calendars)
    }

    /// The calendar with this name, then its base, and so on.
    pub(super) fn chain(&self, name: Option<&At<String>>) -> Result<Vec<Arc<Calendar>>, ConfigError> {
        let (mut chain, mut next) = (Vec::new(), name);
        while let Some(name) = next {
            let Some((element, calendar)) = self.0.get(name.value.trim()) else {
                let names = self.0.values().map(|(element, _)| element.name.written.as_str());
                return Err(name.error(format!("there is no such calendar; {}", nearest(&name.written, names))));
            };
            if chain.iter().any(|earlier| Arc::ptr_eq(earlier, calendar)) {
                return Err(name.error("these calendars are based on each other in a circle; remove one base-calendar"));
            }
            if chain.len() == MAX_CHAIN {
                return Err(name.error(format!("more than {MAX_CHAIN} calendars are based on each other; merge some")));
            }
            chain.push(Arc::clone(calendar));
            next = stated(&element.base_calendar);
        }
        Ok(chain)
    }
}
