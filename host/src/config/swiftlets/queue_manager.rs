//! `sys$queuemanager`: limits for queues, chosen by name.

use serde::Deserialize;
use spinetail_core::{LikePattern, Overflow, QueueLimits, QueueRule};

use super::{Draft, Swiftlet};
use crate::config::{
    ConfigError,
    de::Ignored,
    values::{LONG, Limit, Name, milliseconds},
};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct QueueManager {
    #[serde(default)]
    queue_controllers: Vec<Controller>,
    _cluster_metric_interval: Ignored,
    _cluster_topic: Ignored,
    _clustered_queues: Ignored,
    _collect_interval: Ignored,
    _composite_queues: Ignored,
    _deliver_expired_messages: Ignored,
    _log_duplicate_messages: Ignored,
    _log_expired_messages: Ignored,
    _max_flowcontrol_delay: Ignored,
    _multi_queue_transaction_global_lock: Ignored,
    _queues: Ignored,
    _usage: Ignored,
}

#[derive(Deserialize)]
#[serde(rename = "queue-controller", rename_all = "kebab-case")]
struct Controller {
    /// Only tells the controllers apart.
    #[serde(rename = "name")]
    _name: Option<Name>,
    predicate: Name,
    max_size: Option<Limit<1, LONG>>,
    max_age: Option<Limit<1, LONG>>,
    overflow: Option<OverflowWord>,
    _cache_size: Ignored,
    _cache_size_bytes_kb: Ignored,
    _cleanup_interval: Ignored,
    _consumer_mode: Ignored,
    _duplicate_detection_backlog_size: Ignored,
    _duplicate_detection_enabled: Ignored,
    _flowcontrol_start_queuesize: Ignored,
    _max_messages: Ignored,
    _monitor_alert_threshold: Ignored,
    _persistence_mode: Ignored,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum OverflowWord {
    Refuse,
    DropOldest,
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let Some(manager) = swiftlet.read::<QueueManager>()? else { return Ok(()) };
    let rules: Vec<_> = manager.queue_controllers.into_iter().filter_map(Controller::into_rule).collect();
    if rules.is_empty() {
        swiftlet.context.ignore(swiftlet.name);
    }
    draft.config.router.queue_rules = rules;
    Ok(())
}

impl Controller {
    /// SwiftMQ's stock controllers match every queue and limit none. As rules, they would hide any added after them.
    fn into_rule(self) -> Option<QueueRule> {
        if self.max_size.is_none() && self.max_age.is_none() && self.overflow.is_none() {
            return None;
        }
        let limits = QueueLimits {
            max_bytes: self.max_size.and_then(|limit| limit.0),
            max_age: self.max_age.and_then(|limit| limit.0).map(milliseconds),
            overflow: match self.overflow {
                Some(OverflowWord::Refuse) | None => Overflow::Refuse,
                Some(OverflowWord::DropOldest) => Overflow::DropOldest,
            },
        };
        Some(QueueRule { name: LikePattern::new(&self.predicate.0), limits })
    }
}
