//! What an operator can ask, and what the router answers, whatever carries them.

use serde::{Deserialize, Serialize};
use spinetail_core::{QueueStatus, RouteStatus};

use super::{Bridge, Forwarder, Operator, bridges, forwarders};
use crate::{error::Error, reload::Reloaded};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Request {
    Routes,
    Queues,
    Forget { router: String },
    Reload,
    Backup { step: spinetail_core::BackupStep },
    Forwarders,
    SetForwarder { name: String, enabled: bool },
    Bridges,
    SetBridge { name: String, quiesced: bool },
    Replay { queue: String },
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
    Reloaded(Reloaded),
    Backup(spinetail_core::BackupProgress),
    Forwarders(Vec<Forwarder>),
    Bridges(Vec<Bridge>),
    /// How many dead letters are being moved back.
    Replaying {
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

pub(crate) fn execute(Operator { remote, reloads }: &mut Operator, request: Request) -> Response {
    let response = match &request {
        Request::Routes => {
            remote.with_router(|router, _| Response::Routes(router.routes().into_iter().map(Route::from).collect()))
        }
        Request::Queues => {
            remote.with_router(|router, _| Response::Queues(router.queues().into_iter().map(Queue::from).collect()))
        }
        Request::Forget { router: name } => {
            remote.with_router(|router, now| router.forget_router(now, name)).map(|result| match result {
                Ok(messages) => {
                    tracing::info!(
                        "an operator made this router forget router {name:?}, and {messages} messages for it"
                    );
                    Response::Forgotten { messages }
                }
                Err(error) => Response::Refused(format!("cannot forget router {name:?}: {error}")),
            })
        }
        Request::Forwarders => remote.with_router(|router, _| forwarders::list(router)),
        Request::SetForwarder { name, enabled } => forwarders::set(remote, name, *enabled),
        Request::Bridges => remote.with_router(|router, _| bridges::list(router)),
        Request::SetBridge { name, quiesced } => {
            remote.with_router(|router, now| bridges::set(router, now, name, *quiesced))
        }
        Request::Replay { queue } => remote.with_router(|router, now| bridges::replay(router, now, queue)),
        Request::Backup { step } => remote.with_router(|router, now| router.backup(now, *step)).map(|result| {
            result.map_or_else(|error| Response::Refused(format!("no backup was made: {error}")), Response::Backup)
        }),
        Request::Reload => reloads
            .request()
            .recv()
            .ok()
            .map(|result| result.map_or_else(|error| Response::Refused(error.to_string()), Response::Reloaded)),
    };
    response.unwrap_or_else(|| Response::Refused(Error::Stopping.to_string()))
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
