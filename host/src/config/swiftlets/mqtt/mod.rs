//! `sys$mqtt`: sessions, flow control, and the listeners with their templates.

mod listeners;
mod templates;

use std::{str::FromStr, time::Duration};

use serde::Deserialize;
use spinetail_core::SessionTimeout;

use self::{listeners::ListenerElement, templates::Declarations};
use super::{Draft, Swiftlet};
use crate::config::{
    ConfigError,
    de::Ignored,
    values::{CENTURY, LONG, Number, Parsed, Timer},
};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Mqtt {
    collect_interval: Option<Timer>,
    session_timeout: Option<Parsed<Hours>>,
    qos0_backlog_size: Option<Number<1, LONG>>,
    max_in_flight: Option<Number<1, 65535>>,
    receive_maximum: Option<Number<1, 65535>>,
    #[serde(default)]
    declarations: Declarations,
    #[serde(default)]
    listeners: Vec<ListenerElement>,
    _usage: Ignored,
}

struct Hours(SessionTimeout);

impl FromStr for Hours {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse::<f64>() {
            Ok(-1.0) => Ok(Self(SessionTimeout::Never)),
            Ok(hours) if hours.is_finite() && hours >= 0.0 => {
                let time = Duration::from_millis((hours * 3_600_000.0).round() as u64);
                Ok(Self(SessionTimeout::After(time.min(CENTURY))))
            }
            _ => Err("must be a number of hours such as 24 or 0.5, or -1 for never"),
        }
    }
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let Some(mqtt) = swiftlet.read::<Mqtt>()? else {
        listeners::apply_default(draft);
        return Ok(());
    };
    let router = &mut draft.config.router;
    router.collect_interval = mqtt.collect_interval.map_or(router.collect_interval, |timer| timer.0);
    router.session_timeout = mqtt.session_timeout.map_or(router.session_timeout, |Parsed(hours)| hours.0);
    router.qos0_backlog_bytes =
        mqtt.qos0_backlog_size.map_or(router.qos0_backlog_bytes, |size| size.0.try_into().unwrap_or(usize::MAX));
    router.max_in_flight = mqtt.max_in_flight.map_or(router.max_in_flight, |count| count.0 as u16);
    router.receive_maximum = mqtt.receive_maximum.map_or(router.receive_maximum, |count| count.0 as u16);
    listeners::apply(&mqtt.listeners, &mqtt.declarations, draft)
}
