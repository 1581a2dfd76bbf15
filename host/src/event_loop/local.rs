//! Connections without a socket, for clients in the broker's own process. Their owners move the bytes themselves.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex, Weak},
    task::Waker,
};

use slab::Slab;
use spinetail_core::{ConnectionId, Flow, Output};

use super::{Hub, hub::Desk};
use crate::{clock::Clock, lock};

/// Who waits for news of each connection. A waker runs its owner's code, so none is woken or dropped under a lock.
#[derive(Default)]
pub(crate) struct Locals(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    wakers: Slab<Option<Waker>>,
    /// The event loops have ended, so no more news will come.
    has_ended: bool,
}

/// The way into a broker for clients in its process. It does not keep the broker alive.
#[derive(Clone, Debug)]
pub(crate) struct Door {
    hub: Weak<Hub>,
    clock: Clock,
}

/// One connection. Dropping it is as if a socket had closed.
#[derive(Debug)]
pub(crate) struct Pipe {
    door: Door,
    /// Its id, and its key among the [`Locals`], until it has ended.
    open: Option<(ConnectionId, usize)>,
    output: Output,
}

impl Locals {
    /// The router has named this connection.
    pub(super) fn wake(&self, key: usize) {
        let waker = lock(&self.0).wakers.get_mut(key).and_then(Option::take);
        waker.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn end(&self) {
        let mut waiting = lock(&self.0);
        waiting.has_ended = true;
        let wakers: Vec<_> = waiting.wakers.iter_mut().filter_map(|(_, waker)| waker.take()).collect();
        drop(waiting);
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl Door {
    pub(crate) fn new(hub: &Arc<Hub>, clock: Clock) -> Self {
        Self { hub: Arc::downgrade(hub), clock }
    }

    /// Connects to the last of the router's listeners, which has no socket. `None` if the broker is stopping.
    pub(crate) fn open(mut self) -> Option<Pipe> {
        let hub = self.hub.upgrade()?;
        let key = lock(&hub.locals.0).wakers.insert(None);
        let id = self.visit(|desk| {
            let peer = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
            let id =
                desk.if_running(|router, now, it| router.handle_accept(now, it.router.listeners.len() - 1, peer))?;
            desk.own_locally(id, key);
            Some(id)
        });
        let Some(id) = id.flatten() else {
            lock(&hub.locals.0).wakers.remove(key);
            return None;
        };
        Some(Pipe { door: self, open: Some((id, key)), output: Output::default() })
    }

    fn visit<T>(&mut self, work: impl FnOnce(&mut Desk) -> T) -> Option<T> {
        let hub = self.hub.upgrade().filter(|hub| !hub.is_poisoned() && !lock(&hub.locals.0).has_ended)?;
        let result = hub.visit(self.clock.read(), work);
        // An event loop has to take the outputs.
        hub.first_mailbox().alert();
        Some(result)
    }
}

impl Pipe {
    /// Hands over all of `bytes`. The result is `Open` or `Paused` for as long as the connection lasts.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Flow {
        let flow = self.open.and_then(|(id, _)| self.door.visit(|desk| desk.router.handle_bytes(desk.now, id, bytes)));
        flow.unwrap_or(Flow::Abort)
    }

    /// Appends one credit's worth of the router's output to `input`, and has `waker` woken when there is more news.
    /// `Finish` means that the router has closed the connection, and `Abort` may also mean that it has stopped.
    pub(crate) fn read(&mut self, input: &mut Vec<u8>, waker: &Waker) -> Flow {
        let (Some((id, key)), Some(hub)) = (self.open, self.door.hub.upgrade()) else { return Flow::Abort };
        let _replaced = lock(&hub.locals.0).wakers[key].replace(waker.clone());
        let flow = self.door.visit(|desk| desk.router.poll_transmit(desk.now, id, &mut self.output));
        self.output.chunks().for_each(|chunk| input.extend_from_slice(chunk));
        self.output.advance(self.output.len());
        flow.unwrap_or(Flow::Abort)
    }

    /// Whether the broker is stopping or has stopped.
    pub(crate) fn is_orphaned(&mut self) -> bool {
        self.door.visit(|desk| desk.if_running(|_, _, _| ())).flatten().is_none()
    }

    pub(crate) fn close(&mut self) {
        let (Some((id, key)), Some(hub)) = (self.open.take(), self.door.hub.upgrade()) else { return };
        self.door.visit(|desk| desk.router.handle_closed(desk.now, id));
        let _waker = lock(&hub.locals.0).wakers.remove(key);
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.close();
    }
}
