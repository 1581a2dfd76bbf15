//! The turn that every runtime runs: accept, read, route, write. A runtime adds only readiness, sleep and waking.
//!
//! A runtime makes an [`EventLoop`] on each thread, and repeats: [`turn`](EventLoop::turn), wait as [`Next`] says,
//! and [`notify`](EventLoop::notify) for each socket that became ready.

mod acceptor;
mod adoption;
mod connection;
mod connections;
mod hub;
mod inquiry;
mod intake;
mod layers;
mod local;
mod mailbox;
mod outlet;
mod reactor;
mod remote;
mod stream;
mod switch;

use std::{io, mem, sync::Arc, task::Waker, time::Duration};

pub use reactor::{Interest, Next, Reactor, Readiness, Token};
pub(crate) use {
    hub::Hub,
    local::{Door, Pipe},
    mailbox::{Mailbox, Message},
    remote::Remote,
    switch::{DENIED, Switched},
};

use self::{
    acceptor::Acceptor,
    connections::Connections,
    hub::{Outlook, Seat},
    intake::Intake,
    outlet::Outlet,
    reactor::Slot,
};
use crate::{
    clock::Clock,
    net::{Gate, Listening},
};

/// How long clients have to take their last bytes and close, once the store has stopped.
const STOP_GRACE: Duration = Duration::from_millis(500);

/// The longest sleep, so that no runtime is given a time beyond its range.
const MAX_SLEEP: Duration = Duration::from_secs(3600);

/// One thread's share of the broker, to be made into an [`EventLoop`] on that thread.
pub struct Worker {
    pub(crate) hub: Arc<Hub>,
    pub(crate) index: usize,
    pub(crate) clock: Clock,
    /// For the first worker: the sockets of each listener, and the gate for what they accept.
    pub(crate) entrance: Option<(Listening, Gate)>,
}

/// Serves one thread's sockets.
pub struct EventLoop<R: Reactor> {
    seat: Seat,
    clock: Clock,
    acceptor: Option<Acceptor<R>>,
    connections: Connections<R>,
    intake: Intake,
    outlet: Outlet,
    /// Empty between turns, and kept for their allocations.
    messages: Vec<Message>,
    ready: Vec<usize>,
    /// When the runtime's timer goes off.
    alarm: Option<Duration>,
    /// Set once the router has stopped.
    exit_by: Option<Duration>,
}

impl<R: Reactor> EventLoop<R> {
    /// `waker` must end the runtime's sleep, from any thread. It is woken only during a [`Next::Sleep`].
    pub fn new(worker: Worker, mut reactor: R, waker: Waker) -> io::Result<Self> {
        let seat = Seat::new(worker.hub, worker.index);
        seat.mailbox().set_waker(waker);
        let acceptor = worker.entrance.map(|(listeners, gate)| Acceptor::new(&mut reactor, listeners, gate));
        Ok(Self {
            clock: worker.clock,
            acceptor: acceptor.transpose()?,
            connections: Connections::new(reactor),
            intake: Intake::default(),
            outlet: Outlet::new(&seat),
            seat,
            messages: Vec::new(),
            ready: Vec::new(),
            alarm: None,
            exit_by: None,
        })
    }

    /// The reactor that it was made with.
    pub fn reactor(&mut self) -> &mut R {
        &mut self.connections.reactor
    }

    /// The socket that `token` names, if it is still open.
    pub fn source(&self, token: Token) -> Option<&R::Source> {
        match token.into() {
            Slot::Connection(key) => self.connections.open.get(key).map(|connection| &connection.source),
            Slot::Listener(index) => self.acceptor.as_ref()?.source(index),
        }
    }

    /// Notes a socket's readiness for the next turn.
    pub fn notify(&mut self, token: Token, readiness: Readiness) {
        match token.into() {
            Slot::Connection(key) => self.connections.notify(key, readiness),
            Slot::Listener(index) => self.acceptor.iter_mut().for_each(|acceptor| acceptor.notify(index)),
        }
    }

    /// Gives every ready socket a bounded share of work. It fails only if the reactor fails for a listening socket.
    pub fn turn(&mut self) -> io::Result<Next> {
        let now = self.clock.read();
        let mut messages = mem::take(&mut self.messages);
        self.seat.mailbox().begin_turn(&mut messages);
        let accept_again = match &mut self.acceptor {
            Some(acceptor) => acceptor.accept(&mut self.connections.reactor, now.monotonic)?,
            None => None,
        };
        let (mut finished, mut verdicts, mut stop) = (Vec::new(), Vec::new(), false);
        for message in messages.drain(..) {
            match message {
                Message::Arrival(arrival) => self.adopt(now, arrival),
                Message::DialDone(order, result) => self.adopt_dialed(now, order, result),
                Message::DiskDone(job, result) => finished.push((job, result)),
                Message::LoginDone(login, verdict) => verdicts.push((login, verdict)),
                Message::Switch(switch) => self.switch(now, switch),
                Message::Inquiry(inquiry) => self.seat.visit(now, |desk| desk.handle_inquiry(*inquiry)),
                Message::Halt => return Ok(Next::Stop),
                Message::Stop => {
                    (self.acceptor, stop) = (None, true);
                    self.seat.hub().senders.stop();
                }
            }
        }
        self.messages = messages;

        self.intake.read(now, &self.seat, &mut self.connections);
        if !verdicts.is_empty() {
            self.seat.visit(now, |desk| {
                for (login, verdict) in verdicts {
                    let verdict = self.seat.hub().checker.confirm(&login, verdict);
                    desk.router.handle_login(desk.now, login, verdict);
                }
            });
        }
        // This exchange hands out the commit, so the disk is at work while the sockets are written.
        let mut outlook = self.seat.exchange(now, &mut self.ready, |desk| {
            self.intake.deliver(desk, &mut self.connections);
            finished.into_iter().for_each(|(job, result)| desk.handle_disk(job, result));
            if stop {
                desk.shut_down();
            }
            desk.router.handle_timeout(desk.now);
        });
        self.ready.drain(..).for_each(|key| self.connections.queue_to_write(key));

        if !self.connections.to_write.is_empty() {
            self.outlet.write(now, &self.seat, &mut self.connections);
            outlook = self.seat.exchange(now, &mut self.ready, |desk| self.intake.deliver(desk, &mut self.connections));
            self.ready.drain(..).for_each(|key| self.connections.queue_to_write(key));
        }
        Ok(self.plan(now.monotonic, outlook, accept_again))
    }

    fn plan(&mut self, now: Duration, outlook: Outlook, accept_again: Option<Duration>) -> Next {
        if outlook.stopped {
            let exit_by = *self.exit_by.get_or_insert(now + STOP_GRACE);
            if self.connections.open.is_empty() || exit_by <= now {
                return Next::Stop;
            }
        }
        let deadline = [outlook.deadline, accept_again, self.exit_by].into_iter().flatten().min();
        let deadline = deadline.map(|deadline| deadline.min(now + MAX_SLEEP));
        let due = deadline.is_some_and(|deadline| deadline <= now);
        if due || self.connections.are_busy() || !self.seat.mailbox().fall_asleep() {
            return Next::Turn;
        }
        // A timer that is set too early costs one idle turn, where moving it would cost something in every turn.
        self.alarm = self.alarm.filter(|alarm| *alarm > now);
        let earlier = deadline.filter(|deadline| self.alarm.is_none_or(|alarm| *deadline < alarm));
        self.alarm = earlier.or(self.alarm);
        Next::Sleep {
            timeout: deadline.map(|deadline| deadline - now),
            alarm: earlier.map(|deadline| self.clock.instant(deadline)),
        }
    }
}
