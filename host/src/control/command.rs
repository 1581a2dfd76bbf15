//! What an operator can ask, and what the router answers, whatever carries them.

use serde::{Deserialize, Serialize};
use spinetail_core::{Now, QueueStatus, RouteStatus, Router};

use crate::event_loop::Remote;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Request {
    Routes,
    Queues,
    Forget { router: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Response {
    Routes(Vec<Route>),
    Queues(Vec<Queue>),
    /// How many waiting messages were discarded.
    Forgotten {
        messages: u64,
    },
    /// Nothing was done, for this reason.
    Refused(String),
}

/// A [`RouteStatus`] as scripts see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Route {
    pub(crate) destination: String,
    pub(crate) hops: usize,
    pub(crate) path: Vec<String>,
    pub(crate) in_use: bool,
    pub(crate) live: bool,
    #[serde(rename = "static")]
    pub(crate) is_static: bool,
    pub(crate) interest: usize,
}

/// A [`QueueStatus`] as scripts see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Queue {
    pub(crate) name: String,
    pub(crate) messages: u64,
    pub(crate) bytes: u64,
}

pub(crate) fn execute(remote: &mut Remote, request: Request) -> Response {
    let response = remote.with_router(|router, now| answer(router, now, &request));
    if let (Request::Forget { router }, Some(Response::Forgotten { messages })) = (&request, &response) {
        tracing::info!("an operator made this router forget router {router:?}, and {messages} messages for it");
    }
    response.unwrap_or_else(|| Response::Refused("the broker is stopping".into()))
}

fn answer(router: &mut Router, now: Now, request: &Request) -> Response {
    match request {
        Request::Routes => Response::Routes(router.routes().into_iter().map(Route::from).collect()),
        Request::Queues => Response::Queues(router.queues().into_iter().map(Queue::from).collect()),
        Request::Forget { router: name } => match router.forget_router(now, name) {
            Ok(messages) => Response::Forgotten { messages },
            Err(error) => Response::Refused(format!("cannot forget router {name:?}: {error}")),
        },
    }
}

impl From<RouteStatus> for Route {
    fn from(RouteStatus { destination, path, live, in_use, is_static, interest, .. }: RouteStatus) -> Self {
        Self { destination, hops: path.len(), path, in_use, live, is_static, interest }
    }
}

impl From<QueueStatus> for Queue {
    fn from(QueueStatus { name, messages, bytes, .. }: QueueStatus) -> Self {
        Self { name, messages, bytes }
    }
}
