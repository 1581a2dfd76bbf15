//! What an operator can ask about bridges and dead letters.

use serde::{Deserialize, Serialize};
use spinetail_core::{BridgeStatus, Now, Router};

use super::Response;

/// A [`BridgeStatus`] with its queues, as scripts see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bridge {
    pub(crate) name: String,
    /// `up`, `down`, `quiescing` or `quiesced`.
    pub(crate) state: String,
    pub(crate) version: Option<String>,
    pub(crate) messages: u64,
    pub(crate) dead_letters: u64,
    pub(crate) last_error: Option<String>,
}

pub(super) fn list(router: &Router) -> Response {
    let queues = router.queues();
    let messages = |name: String| queues.iter().find(|queue| queue.name == name).map_or(0, |queue| queue.messages);
    let describe = |BridgeStatus { name, connected, quiesced, last_error, .. }| {
        let state = match (connected, quiesced) {
            (Some(_), false) => "up",
            (None, false) => "down",
            (Some(_), true) => "quiescing",
            (None, true) => "quiesced",
        };
        Bridge {
            state: state.into(),
            version: connected.map(|version| version.to_string()),
            messages: messages(format!("bridge${name}")),
            dead_letters: messages(format!("dead$bridge${name}")),
            name,
            last_error,
        }
    };
    Response::Bridges(router.bridges().into_iter().map(describe).collect())
}

pub(super) fn set(router: &mut Router, now: Now, name: &str, quiesced: bool) -> Response {
    if router.set_bridge(now, name, quiesced) {
        return list(router);
    }
    Response::Refused(format!("there is no bridge {name:?}; the command `bridges` lists them"))
}

pub(super) fn replay(router: &mut Router, now: Now, queue: &str) -> Response {
    match router.replay(now, queue) {
        Ok(messages) => Response::Replaying { messages },
        Err(error) => Response::Refused(format!("cannot replay {queue:?}: {error}")),
    }
}
