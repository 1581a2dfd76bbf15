//! A command's side of the control socket.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::Duration,
};

use super::{Request, Response, socket, wire};

/// Enough to wait behind a few clients that stall.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub(crate) enum ControlError {
    #[error("no broker is running in {0:?}, or it is still starting: start one, or give its --data-dir")]
    NoBroker(PathBuf),
    #[error("only the user who runs the broker in {0:?} may give it commands: run this as that user")]
    NotOwner(PathBuf),
    #[error("no answer from the broker in {path:?}: {source}; look at its log")]
    Failed { path: PathBuf, source: io::Error },
    #[error("the broker's answer is not to this command: use the same version as the broker")]
    Unexpected,
    #[error("{0}")]
    Refused(String),
}

/// Asks the broker that runs in `directory`. A refusal is an error.
pub(crate) fn ask(directory: &Path, request: &Request) -> Result<Response, ControlError> {
    let failed = |source| ControlError::Failed { path: directory.into(), source };
    let socket = socket::connect(directory, PATIENCE).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::ConnectionRefused => {
            ControlError::NoBroker(directory.into())
        }
        ErrorKind::PermissionDenied => ControlError::NotOwner(directory.into()),
        _ => failed(error),
    })?;
    // A broker that stops reading a request says why, and that is the better message.
    let sent = wire::send(&socket, request, PATIENCE);
    match wire::receive(&socket, u64::MAX, PATIENCE) {
        Ok(Response::Refused(reason)) => Err(ControlError::Refused(reason)),
        Ok(response) => Ok(response),
        Err(error) => Err(failed(sent.err().unwrap_or(error))),
    }
}
