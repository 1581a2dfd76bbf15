//! How a socket that was accepted or dialled becomes one of an event loop's connections.
//!
//! A reload may overtake a socket on its way here, so its endpoint is found afresh while the router is locked.

use std::{
    net::{SocketAddr, TcpStream},
    sync::Arc,
};

use spinetail_core::{ConnectionId, Now};

use super::{
    EventLoop,
    connection::Connection,
    layers::Layers,
    reactor::{Reactor, Slot},
};
use crate::{
    access::Verdict,
    config::Config,
    net::{Arrival, Dialed, Endpoint, ListenerId, Order},
    process::{log::Throttle, open_files::Permit},
};

static UNWATCHED: Throttle = Throttle::new();

/// A connection that the router has been told of.
pub(super) struct Attached {
    pub(super) id: ConnectionId,
    pub(super) endpoint: Endpoint,
    pub(super) config: Arc<Config>,
}

impl<R: Reactor> EventLoop<R> {
    pub(super) fn adopt(&mut self, now: Now, Arrival { socket, peer, listener, config, permit }: Arrival) {
        let (key, source) = self.watch(socket, peer);
        let source = match source {
            Ok(source) => source,
            Err(error) => return UNWATCHED.warn(format_args!("refused a connection: {error}")),
        };
        let mut is_proxied = false;
        let attached = self.seat.attach(now, key, |router, now, current| {
            let endpoint @ Endpoint::Listener(found) = Endpoint::Listener(listener).find(&config, current)? else {
                return None;
            };
            let (before, rules) = (listener.rules(&config), found.rules(current));
            is_proxied = rules.is_proxy(peer.ip());
            let was_judged =
                std::ptr::eq(before, rules) || (before.access == rules.access && before.proxies == rules.proxies);
            let id = match found {
                _ if !(is_proxied || was_judged || rules.access.check(peer.ip()) == Verdict::Allow) => return None,
                ListenerId::Mqtt(index) => router.handle_accept(now, index, peer),
                ListenerId::Link(index) => router.handle_link_accept(now, index, peer),
            };
            Some((id, endpoint))
        });
        if let Some(attached) = attached {
            self.insert(now, attached, source, is_proxied.then_some(peer), Some(permit));
        }
    }

    pub(super) fn adopt_dialed(&mut self, now: Now, Order { dial, endpoint, config }: Order, result: Dialed) {
        let key = self.connections.open.vacant_key();
        let watched = result.and_then(|(socket, peer)| Ok((self.watch(socket, peer).1?, peer)));
        let outcome = watched.as_ref().map(|(_, peer)| *peer).map_err(String::clone);
        let attached = self.seat.attach(now, key, |router, now, current| {
            let endpoint = endpoint.find(&config, current)?;
            Some((router.handle_dial(now, dial, outcome)?, endpoint))
        });
        if let (Some(attached), Ok((source, _))) = (attached, watched) {
            self.insert(now, attached, source, None, None);
            // The dialling side of a handshake speaks first.
            self.connections.queue_to_write(key);
        }
    }

    /// Registers a socket under the key that the next connection gets.
    fn watch(&mut self, socket: TcpStream, peer: SocketAddr) -> (usize, Result<R::Source, String>) {
        let key = self.connections.open.vacant_key();
        let source = self.connections.reactor.register(socket.into(), Slot::Connection(key).into());
        (key, source.map_err(|error| format!("cannot watch the socket of {peer}: {error}")))
    }

    fn insert(
        &mut self,
        now: Now,
        attached: Attached,
        source: R::Source,
        balancer: Option<SocketAddr>,
        permit: Option<Permit>,
    ) {
        let Attached { id, endpoint, config } = attached;
        match endpoint.transport(&config) {
            Ok(transport) => {
                let read_limit = self.intake.make_room(endpoint.input_bytes_per_turn(&config));
                let layers = Layers::new(balancer, transport);
                self.connections.open.insert(Connection::new(source, id, read_limit, layers, permit));
            }
            Err(error) => self.seat.visit(now, |desk| {
                desk.router.disconnect(desk.now, id, &error.to_string());
                desk.router.handle_closed(desk.now, id);
            }),
        }
    }
}
