//! `sys$scheduler`: the schedules of the job that brings a connector up. Those of other jobs are ignored.

mod calendars;

use jiff::civil::Date;
use serde::Deserialize;

use self::calendars::{CalendarElement, Calendars};
use super::{Draft, Swiftlet};
use crate::{
    config::{
        ConfigError, Note,
        de::{At, Ignored},
        error::{nearest, quoted},
        values::Name,
    },
    schedule::{Expression, Schedule, parse_length},
};

const GROUP: &str = "Routing";
const JOB: &str = "Routing Connector";
const PARAMETER: &str = "Connector Name";
const MAX_SCHEDULES: usize = 1024;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Scheduler {
    calendars: Vec<CalendarElement>,
    schedules: Vec<ScheduleElement>,
    _usage: Ignored,
}

/// Most values stay text until the job is known, so that another job's cannot stop the start.
#[derive(Deserialize)]
#[serde(rename = "schedule", rename_all = "kebab-case")]
struct ScheduleElement {
    name: At<Name>,
    calendar: Option<At<String>>,
    date_from: Option<At<String>>,
    date_to: Option<At<String>>,
    #[serde(default)]
    enabled: bool,
    job_group: At<Name>,
    job_name: At<Name>,
    max_runtime: Option<At<String>>,
    time_expression: At<String>,
    #[serde(default)]
    parameters: Vec<Parameter>,
    _logging_enabled: Ignored,
}

#[derive(Deserialize)]
#[serde(rename = "parameter")]
struct Parameter {
    name: At<Name>,
    value: Option<At<String>>,
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let Some(scheduler) = swiftlet.read::<Scheduler>()? else { return Ok(()) };
    if let Some(extra) = scheduler.schedules.get(MAX_SCHEDULES) {
        return Err(extra.name.error(format!("there may be {MAX_SCHEDULES} schedules at most")));
    }
    let calendars = Calendars::new(&scheduler.calendars, &mut draft.config.notes)?;
    for element in &scheduler.schedules {
        let name = quoted(element.name.written.trim());
        if !element.is_for_a_connector()? {
            swiftlet.context.ignore(&format!("{}/schedule {name}", swiftlet.name));
            continue;
        }
        let (connector, schedule) = (element.connector(draft)?, element.schedule(&calendars)?);
        if element.enabled {
            draft.config.router.network.connectors[connector].enabled = false;
            draft.config.schedules.add(connector, schedule);
        } else {
            draft.config.notes.push(Note::info(&format!("schedule {name} has no effect without enabled=\"true\"")));
        }
    }
    Ok(())
}

/// An empty value means not set, as it does to SwiftMQ.
fn stated(attribute: &Option<At<String>>) -> Option<&At<String>> {
    attribute.as_ref().filter(|attribute| !attribute.value.trim().is_empty())
}

/// The year must have four digits, or 01-02-03 would be a date in the year 1.
fn parse_date(text: &str) -> Result<Date, &'static str> {
    let date = Date::strptime("%Y-%m-%d", text).ok().filter(|date| date.year() >= 1000);
    date.ok_or("must be a date as yyyy-MM-dd, such as 2031-12-24")
}

/// `None` if the attribute is not set, or is the `word` for no bound.
fn date_bound(attribute: &Option<At<String>>, word: &str) -> Result<Option<Date>, ConfigError> {
    let bound = stated(attribute).filter(|bound| !bound.value.trim().eq_ignore_ascii_case(word));
    bound.map(|bound| bound.parse(|text| parse_date(text).map_err(|error| format!("{error}, or {word}")))).transpose()
}

impl ScheduleElement {
    /// Half a match is a slip. To ignore that schedule would leave a metered link up all day.
    fn is_for_a_connector(&self) -> Result<bool, ConfigError> {
        match (self.job_group.value.0.eq_ignore_ascii_case(GROUP), self.job_name.value.0.eq_ignore_ascii_case(JOB)) {
            (true, false) => Err(self.job_name.error(format!("the only job of the group {GROUP:?} is {JOB:?}"))),
            (false, true) => Err(self.job_group.error(format!("the job {JOB:?} is in the group {GROUP:?}"))),
            (both, _) => Ok(both),
        }
    }

    fn connector(&self, draft: &Draft) -> Result<usize, ConfigError> {
        if let Some(other) = self.parameters.iter().find(|it| !it.name.value.0.eq_ignore_ascii_case(PARAMETER)) {
            return Err(other.name.error(format!("the only parameter of this job is {PARAMETER:?}")));
        }
        if let Some(second) = self.parameters.get(1) {
            return Err(second.name.error("a schedule is for one connector; write another schedule"));
        }
        let Some(wanted) = self.parameters.first().and_then(|parameter| stated(&parameter.value)) else {
            let parameter = format!("<parameters><parameter name={PARAMETER:?} value=\"…\"/></parameters>");
            return Err(self.name.error(format!("this schedule names no connector; add {parameter}")));
        };
        let connectors = &draft.config.router.network.connectors;
        connectors.iter().position(|connector| connector.link.name == wanted.value.trim()).ok_or_else(|| {
            let hint = nearest(&wanted.written, draft.connector_names.iter().map(String::as_str));
            wanted.error(format!("sys$routing has no such connector; {hint}"))
        })
    }

    fn schedule(&self, calendars: &Calendars<'_>) -> Result<Schedule, ConfigError> {
        let expression: Expression = self.time_expression.parse(str::parse)?;
        let runtime = stated(&self.max_runtime).map(|runtime| runtime.parse(parse_length)).transpose()?;
        if runtime.is_none() && expression.needs_runtime() {
            return Err(self.time_expression.error("it stops when it starts; change a time, or set max-runtime"));
        }
        let (from, to) = (date_bound(&self.date_from, "now")?, date_bound(&self.date_to, "forever")?);
        if let (Some(from), Some(to), Some(attribute)) = (from, to, &self.date_to)
            && to < from
        {
            return Err(attribute.error("this is before date-from; swap the two"));
        }
        let calendars = calendars.chain(stated(&self.calendar))?;
        Ok(Schedule { name: self.name.value.0.clone(), expression, runtime, from, to, calendars })
    }
}
