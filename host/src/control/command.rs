//! What the control socket carries: the router's own requests, and the few that only its host can serve.

use serde::{Deserialize, Serialize};
use spinetail_core::{BackupProgress, BackupStep, inspect};

use super::{Operator, operator::stopping};
use crate::reload::Reloaded;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Request {
    Router(inspect::Request),
    Reload,
    Console,
    Backup { step: BackupStep },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Response {
    Router(inspect::Reply),
    Reloaded(Reloaded),
    /// Its URL, if there is one.
    Console(Option<String>),
    Backup(BackupProgress),
    /// The host has done nothing, for this reason.
    Refused(String),
}

pub(crate) fn execute(operator: &Operator, request: Request) -> Response {
    let refused = |refusal: inspect::Refusal| Response::Refused(refusal.to_string());
    match request {
        Request::Router(request) => Response::Router(operator.ask(request)),
        Request::Reload => operator.reload().map_or_else(refused, Response::Reloaded),
        Request::Console => Response::Console(operator.console_url.clone()),
        Request::Backup { step } => match operator.remote.clone().with_router(|router, now| router.backup(now, step)) {
            Some(Ok(progress)) => Response::Backup(progress),
            Some(Err(error)) => Response::Refused(format!("no backup was made: {error}")),
            None => refused(stopping()),
        },
    }
}
