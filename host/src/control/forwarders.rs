//! An operator's requests about forwarders.

use serde::{Deserialize, Serialize};
use spinetail_core::{ForwarderStatus, Router};

use super::Response;
use crate::event_loop::Remote;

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

/// Gives nothing if the router is stopping.
pub(super) fn set(remote: &mut Remote, name: &str, enabled: bool) -> Option<Response> {
    if let Some(listed) = remote.with_router(|router, _| router.set_forwarder(name, enabled).then(|| list(router)))? {
        let recalled = if enabled { Ok(()) } else { remote.senders().recall(name, remote) };
        return Some(recalled.map_or_else(|error| Response::Refused(error.to_string()), |()| listed));
    }
    Some(Response::Refused(format!("there is no forwarder {name:?}; `forwarders` lists them")))
}
