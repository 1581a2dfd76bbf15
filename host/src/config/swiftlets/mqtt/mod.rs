//! `sys$mqtt`: sessions, flow control, and the listeners with their templates.

mod listeners;
mod templates;

use std::{str::FromStr, time::Duration};

use serde::Deserialize;
use spinetail_core::{ResourceLimits, SessionTimeout};

use self::{listeners::ListenerElement, templates::Declarations};
use super::{Draft, Swiftlet};
use crate::config::{
    ConfigError,
    de::Ignored,
    values::{CENTURY, INTEGER, LONG, Limit, Number, Parsed, Timer},
};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Mqtt {
    collect_interval: Option<Timer>,
    session_timeout: Option<Parsed<Hours>>,
    qos0_backlog_size: Option<Number<1, LONG>>,
    max_in_flight: Option<Number<1, 65535>>,
    receive_maximum: Option<Number<1, 65535>>,
    max_sessions: Option<Limit<1, LONG>>,
    max_subscriptions: Option<Limit<1, LONG>>,
    max_topic_length: Option<Limit<1, 65535>>,
    max_topic_levels: Option<Limit<1, 65535>>,
    max_retained_size: Option<Limit<0, LONG>>,
    max_pending_connections: Option<Limit<1, LONG>>,
    #[serde(default)]
    max_publish_rate: Limit<1, INTEGER>,
    max_buffer_memory: Option<Limit<65536, LONG>>,
    #[serde(default)]
    declarations: Declarations,
    #[serde(default)]
    listeners: Vec<ListenerElement>,
    _usage: Ignored,
}

impl Mqtt {
    fn limits(&self) -> ResourceLimits {
        fn most<const MIN: u64, const MAX: u64>(stated: Option<Limit<MIN, MAX>>, default: usize) -> usize {
            stated.map_or(default, |limit| limit.0.and_then(|most| most.try_into().ok()).unwrap_or(usize::MAX))
        }
        let default = ResourceLimits::default();
        ResourceLimits {
            sessions: most(self.max_sessions, default.sessions),
            subscriptions: most(self.max_subscriptions, default.subscriptions),
            topic_bytes: most(self.max_topic_length, default.topic_bytes),
            topic_levels: most(self.max_topic_levels, default.topic_levels),
            retained_bytes: self.max_retained_size.map_or(default.retained_bytes, |limit| limit.0.unwrap_or(u64::MAX)),
            handshakes: most(self.max_pending_connections, default.handshakes),
            publish_rate: self.max_publish_rate.0.map(|rate| rate as u32),
            buffer_bytes: most(self.max_buffer_memory, default.buffer_bytes),
        }
    }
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
    router.limits = mqtt.limits();
    router.collect_interval = mqtt.collect_interval.map_or(router.collect_interval, |timer| timer.0);
    router.session_timeout = mqtt.session_timeout.map_or(router.session_timeout, |Parsed(hours)| hours.0);
    router.qos0_backlog_bytes =
        mqtt.qos0_backlog_size.map_or(router.qos0_backlog_bytes, |size| size.0.try_into().unwrap_or(usize::MAX));
    router.max_in_flight = mqtt.max_in_flight.map_or(router.max_in_flight, |count| count.0 as u16);
    router.receive_maximum = mqtt.receive_maximum.map_or(router.receive_maximum, |count| count.0 as u16);
    listeners::apply(&mqtt.listeners, &mqtt.declarations, swiftlet.context.sources(), draft)
}
