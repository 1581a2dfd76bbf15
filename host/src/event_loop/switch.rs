//! The moment of a reload: the first event loop opens the new listeners, and then changes everything in one visit.

use std::{
    net::SocketAddr,
    sync::{Arc, mpsc},
};

use spinetail_core::{ConnectionId, Now};

use super::{EventLoop, reactor::Reactor};
use crate::{
    access::Verdict,
    config::Config,
    error::Error,
    forward::Prepared,
    net::{Endpoint, ListenerId, PackedEndpoint},
    reload::{Fate, Plan},
};

/// A configuration that is valid, and where to say how it went. There is no answer if the broker is stopping.
#[derive(Debug)]
pub(crate) struct Switch {
    pub(crate) plan: Plan,
    pub(crate) senders: Prepared,
    pub(crate) answer: mpsc::Sender<Result<Switched, Error>>,
}

/// What is left to do after a switch.
#[derive(Debug, Default)]
pub(crate) struct Switched {
    /// The settings that keep their old values.
    pub(crate) need_restart: Vec<&'static str>,
    /// Connections that only a host name can admit now. Asking DNS is not for an event loop.
    pub(crate) doubtful: Vec<(ConnectionId, SocketAddr, ListenerId)>,
}

pub(crate) const DENIED: &str = "denied by its listener's host access list";

impl<R: Reactor> EventLoop<R> {
    pub(super) fn switch(&mut self, now: Now, Switch { plan, senders, answer }: Switch) {
        let Some(acceptor) = &mut self.acceptor else { return };
        let result = acceptor.reconfigure(&mut self.connections.reactor, &plan.config);
        let switched = result.map(|()| self.switch_router(now, &plan, senders));
        // Nobody waits for an answer once the process is ending.
        let _ = answer.send(switched);
    }

    fn switch_router(&mut self, now: Now, plan: &Plan, senders: Prepared) -> Switched {
        let (config, mut switched) = (&plan.config, Switched::default());
        // Before the visit, so that a login is either checked by the new passwords or open when they are applied.
        self.seat.hub().checker.replace(config.users.clone());
        self.seat.hub().dialers.keep_only_those_of(config);
        let settings = config.router.clone();
        let hub = self.seat.hub();
        self.seat.visit(now, |desk| {
            // Within the visit, so that no message goes to the destination of other settings than its own.
            hub.senders.install(senders);
            switched.need_restart = desk.router.reconfigure(desk.now, settings);
            desk.config = Arc::clone(config);
            let is_changed = |user: &str| plan.changed_users.contains(user);
            let logins = desk.router.logins().into_iter();
            let open: Vec<_> = logins.map(|(id, peer, user)| (id, peer, user.is_some_and(is_changed))).collect();
            for (id, peer, has_changed_user) in open {
                let endpoint = desk.endpoint_mut(id);
                let fate = endpoint.unpack().and_then(|old| plan.fate(old));
                *endpoint = fate.map_or(PackedEndpoint::GONE, |fate| fate.endpoint.pack());
                let cause = match fate {
                    _ if has_changed_user => "its user's password or hosts have changed",
                    Some(Fate { is_trusted: false, .. }) => "its TLS or WebSocket settings have changed",
                    Some(Fate { endpoint: Endpoint::Listener(listener), has_new_access: true, .. }) => {
                        let rules = listener.rules(config);
                        match rules.access.check(peer.ip()) {
                            // Its header is yet to come, and will be judged then.
                            _ if rules.is_proxy(peer.ip()) => continue,
                            Verdict::Allow => continue,
                            Verdict::Deny => DENIED,
                            Verdict::NeedsNames => {
                                switched.doubtful.push((id, peer, listener));
                                continue;
                            }
                        }
                    }
                    _ => continue,
                };
                desk.router.disconnect(desk.now, id, cause);
            }
            unscheduled(config).for_each(|(index, enabled)| desk.router.set_connector(desk.now, index, enabled));
        });
        switched
    }
}

/// The connectors that have no schedule, and whether each is on. A schedule that is gone may have left one otherwise.
fn unscheduled(config: &Config) -> impl Iterator<Item = (usize, bool)> {
    let connectors = config.router.network.connectors.iter().enumerate();
    connectors.filter(|(index, _)| config.schedules.of(*index).is_empty()).map(|(index, it)| (index, it.enabled))
}
