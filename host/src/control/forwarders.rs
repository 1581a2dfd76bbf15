//! An operator's requests about forwarders.

use serde::{Deserialize, Serialize};
use spinetail_core::{ForwarderStatus, Router};

use super::Response;

/// A [`ForwarderStatus`] and its queues, as scripts see them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Forwarder {
    pub(crate) name: String,
    pub(crate) enabled: bool,
    pub(crate) queued: u64,
    pub(crate) dead_letters: u64,
    pub(crate) delivered: u64,
    pub(crate) retries: u64,
    pub(crate) last_error: Option<String>,
}

pub(super) fn list(router: &Router) -> Response {
    let queues = router.queues();
    let messages = |name: String| queues.iter().filter(|queue| queue.name == name).map(|queue| queue.messages).sum();
    let forwarder = |ForwarderStatus { name, enabled, last_error, delivered, retries, .. }| Forwarder {
        queued: messages(format!("route${name}")),
        dead_letters: messages(format!("dead${name}")),
        name,
        enabled,
        delivered,
        retries,
        last_error,
    };
    Response::Forwarders(router.forwarders().into_iter().map(forwarder).collect())
}

pub(super) fn set(router: &mut Router, name: &str, enabled: bool) -> Response {
    if router.set_forwarder(name, enabled) {
        return list(router);
    }
    Response::Refused(format!("there is no forwarder {name:?}; `forwarders` lists them"))
}
