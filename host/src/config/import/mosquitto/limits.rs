//! The broker's limits that have a counterpart. To Mosquitto, 0 is no limit.

use super::section::{Line, Section};
use crate::config::{ConfigError, import::Report};

/// The pieces of XML, each of which may be empty.
pub(super) struct Limits {
    /// Attributes of `sys$mqtt`.
    pub(super) attributes: String,
    pub(super) declarations: String,
    pub(super) queue_manager: String,
}

pub(super) fn read(broker: &Section, report: &mut Report) -> Result<Limits, ConfigError> {
    let most = |name| {
        let number = broker.get(name).map(Line::number::<i32>).transpose()?;
        Ok::<_, ConfigError>(number.filter(|number| *number > 0))
    };
    let mut note = |name, text: &str| _ = broker.get(name).inspect(|line| report.note(&line.place, text.into()));

    let hours = broker.get("persistent_client_expiration").map_or(Ok(-1.0), hours)?;
    let mut attributes = format!(" session-timeout=\"{hours}\"");
    if broker.get("max_inflight_messages").is_some() {
        attributes += &format!(" max-in-flight=\"{}\"", most("max_inflight_messages")?.unwrap_or(65535).min(65535));
    }
    attributes.extend(most("global_max_clients")?.map(|count| format!(" max-sessions=\"{count}\"")));

    let payload = most("message_size_limit")?;
    if payload.is_some() {
        note("message_size_limit", "this now limits each whole packet, and not only a payload");
    }
    let declarations = payload.into_iter().chain(most("max_packet_size")?).min().map(|bytes| {
        format!(
            "    <declarations>\n      <connection-templates>\n        <connection-template name=\"default\" \
             max-message-size=\"{bytes}\"/>\n      </connection-templates>\n    </declarations>\n"
        )
    });
    let queue_manager = most("max_queued_bytes")?.map(|bytes| {
        note("max_queued_bytes", "a full queue now drops its oldest messages, where Mosquitto drops the newest");
        format!(
            "  <swiftlet name=\"sys$queuemanager\">\n    <queue-controllers>\n      <queue-controller predicate=\"%\" \
             max-size=\"{bytes}\" overflow=\"drop-oldest\"/>\n    </queue-controllers>\n  </swiftlet>\n"
        )
    });
    let [declarations, queue_manager] = [declarations, queue_manager].map(Option::unwrap_or_default);
    Ok(Limits { attributes, declarations, queue_manager })
}

fn hours(line: &Line) -> Result<f64, ConfigError> {
    let units = [('s', 1), ('h', 3600), ('d', 86_400), ('w', 7 * 86_400), ('m', 30 * 86_400), ('y', 365 * 86_400)];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        let count: u32 = line.word().strip_suffix(unit)?.parse().ok().filter(|count| *count > 0)?;
        Some(f64::from(count) * f64::from(seconds))
    });
    Ok(seconds.ok_or_else(|| line.error("must be a whole number with h, d, w, m or y, such as 14d"))? / 3600.0)
}
