//! The way to the router for threads that serve no sockets, such as the scheduler's and the control socket's.

use std::sync::{Arc, mpsc};

use spinetail_core::{
    Now, Router,
    inspect::{Reply, Request},
};

use super::{Hub, Message, Switched, hub::Desk, inquiry::Inquiry, switch::Switch};
use crate::{
    clock::Clock,
    config::Config,
    error::Error,
    forward::{Prepared, Senders},
    reload::Plan,
};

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
        self.visit(|desk| desk.if_running(|router, now, _| work(router, now)))
    }

    /// Turns a connector of `config` on or off, and tells whether that is still the configuration that holds.
    pub(crate) fn set_connector(&mut self, config: &Arc<Config>, connector: usize, enabled: bool) -> bool {
        let set = |router: &mut Router, now, current: &Arc<Config>| {
            Arc::ptr_eq(config, current).then(|| router.set_connector(now, connector, enabled))
        };
        self.visit(|desk| desk.if_running(set)).flatten().is_some()
    }

    /// Has the first event loop, which owns the listeners, carry out `plan`.
    pub(crate) fn switch(&self, plan: Plan, senders: Prepared) -> Result<Switched, Error> {
        let (answer, outcome) = mpsc::channel();
        self.hub.first_mailbox().post(Message::Switch(Switch { plan, senders, answer }));
        outcome.recv().unwrap_or(Err(Error::Stopping))
    }

    /// Has the first event loop put an operator's request to the router. Gives nothing if the broker is stopping.
    pub(crate) fn ask(&self, request: Request) -> Option<Reply> {
        let (asker, reply) = mpsc::channel();
        self.hub.first_mailbox().post(Message::Inquiry(Box::new(Inquiry { request, asker })));
        reply.recv().ok()
    }

    /// The senders of the forwarders.
    pub(crate) fn senders(&self) -> &Senders {
        &self.hub.senders
    }

    fn visit<T>(&mut self, work: impl FnOnce(&mut Desk) -> T) -> T {
        let result = self.hub.visit(self.clock.read(), work);
        // An event loop has to take the outputs.
        self.hub.first_mailbox().alert();
        result
    }
}
