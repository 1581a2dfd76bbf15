//! The way to the router for threads that serve no sockets, such as the scheduler's and the control socket's.

use std::sync::Arc;

use spinetail_core::{Now, Router};

use super::Hub;
use crate::clock::Clock;

#[derive(Clone)]
pub(crate) struct Remote {
    hub: Arc<Hub>,
    clock: Clock,
}

impl Remote {
    pub(crate) fn new(hub: Arc<Hub>, clock: Clock) -> Self {
        Self { hub, clock }
    }

    /// Runs `work`, unless the broker is stopping. Every event loop waits meanwhile, so it must make no system call.
    pub(crate) fn with_router<T>(&mut self, work: impl FnOnce(&mut Router, Now) -> T) -> Option<T> {
        let result = self.hub.visit(self.clock.read(), |desk| desk.if_running(work));
        self.hub.pass_on_outputs();
        result
    }
}
