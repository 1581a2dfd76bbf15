//! The way to a running broker for whatever serves its operators.

use super::{Request, Response, execute};
use crate::{event_loop::Remote, reload::Reloads};

/// Asks and commands a running broker, from any thread.
#[derive(Clone)]
pub struct Operator {
    remote: Remote,
    reloads: Reloads,
}

impl Operator {
    pub(crate) fn new(remote: Remote, reloads: Reloads) -> Self {
        Self { remote, reloads }
    }

    pub(crate) fn execute(&mut self, request: Request) -> Response {
        execute(&mut self.remote, &self.reloads, request)
    }
}
