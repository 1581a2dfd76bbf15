//! The one [`Router`], and how event loops share it. No system call is made while it is locked.

use std::{
    mem,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use spinetail_core::{ConnectionId, DiskError, DiskJob, Event, Lane, Login, Now, Router};

use super::{
    Mailbox, Message,
    adoption::Attached,
    inquiry::{Answered, Inquiries, Inquiry},
    local::Locals,
    switch::DENIED,
};
use crate::{
    access::Verdict,
    config::Config,
    disk::Lanes,
    forward::Senders,
    lock,
    net::{Dialers, Endpoint, Order, PackedEndpoint},
    process::log,
    users::Checker,
};

/// What all event loops have in common.
pub(crate) struct Hub {
    desk: Mutex<Desk>,
    lanes: Lanes,
    pub(super) dialers: Dialers,
    pub(super) checker: Checker,
    pub(crate) senders: Senders,
    pub(crate) locals: Locals,
    mailboxes: Arc<[Mailbox]>,
}

/// What an event loop has to itself while it visits the hub.
pub(super) struct Desk {
    pub(super) router: Router,
    /// The one whose indices the router has.
    pub(super) config: Arc<Config>,
    /// The latest time that any loop has brought, so that the router's clock never goes back.
    pub(super) now: Now,
    /// By [`ConnectionId::index`].
    owners: Vec<Owner>,
    /// For each loop, the keys of the connections that the router has named.
    ready: Vec<Vec<usize>>,
    inquiries: Inquiries,
    phase: Phase,
    /// The last commit failed, or some disk work has since the stop began.
    disk_failed: bool,
}

/// In place of an event loop, for a connection that has no socket. Its key is among the [`Locals`].
const LOCAL: u16 = u16::MAX;

/// The event loop that has a connection's socket, its key there, and where it came from.
#[derive(Clone, Copy, Debug, Default)]
struct Owner {
    event_loop: u16,
    endpoint: PackedEndpoint,
    key: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Running,
    Stopping,
    Stopped,
}

/// One event loop's way into the hub.
pub(super) struct Seat {
    hub: Arc<Hub>,
    index: usize,
    /// What is taken under the lock, to be dealt with outside it.
    jobs: Vec<DiskJob>,
    dials: Vec<Order>,
    logins: Vec<Login>,
    events: Vec<Event>,
    answers: Vec<Answered>,
    to_alert: Vec<usize>,
    locals: Vec<usize>,
}

/// How the router stands at the end of a turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outlook {
    pub(super) deadline: Option<Duration>,
    pub(super) stopped: bool,
}

impl Hub {
    /// The results of work that is done elsewhere come back through `mailboxes`.
    pub(crate) fn new(router: Router, config: Arc<Config>, now: Now, lanes: Lanes, mailboxes: Arc<[Mailbox]>) -> Self {
        let dialers = Dialers::new({
            let mailboxes = Arc::clone(&mailboxes);
            move |order: Order, result| {
                mailboxes[order.dial.target.index() % mailboxes.len()].post(Message::DialDone(order, result));
            }
        });
        let checker = Checker::new(config.users.clone(), {
            let first = Arc::clone(&mailboxes);
            move |login, verdict| first[0].post(Message::LoginDone(login, verdict))
        });
        let ready = vec![Vec::new(); mailboxes.len()];
        let desk = Desk {
            router,
            config,
            now,
            owners: Vec::new(),
            ready,
            inquiries: Inquiries::default(),
            phase: Phase::Running,
            disk_failed: false,
        };
        Self {
            desk: Mutex::new(desk),
            lanes,
            dialers,
            checker,
            senders: Senders::default(),
            locals: Locals::default(),
            mailboxes,
        }
    }

    /// After the stop: whether something may have gone unwritten.
    pub(crate) fn disk_failed(&self) -> bool {
        lock(&self.desk).disk_failed
    }

    /// For when the event loops have ended, so that no operator waits for them.
    pub(crate) fn abandon_inquiries(&self) {
        lock(&self.desk).inquiries = Inquiries::default();
    }

    /// Whether a thread has panicked during a visit.
    pub(super) fn is_poisoned(&self) -> bool {
        self.desk.is_poisoned()
    }

    pub(super) fn first_mailbox(&self) -> &Mailbox {
        &self.mailboxes[0]
    }

    pub(super) fn visit<T>(&self, now: Now, work: impl FnOnce(&mut Desk) -> T) -> T {
        let mut desk =
            self.desk.lock().expect("another thread has panicked, and may have left the router half changed");
        if now.monotonic >= desk.now.monotonic {
            desk.now = now;
        }
        work(&mut desk)
    }
}

impl Desk {
    /// Runs `work` unless the broker is stopping.
    pub(super) fn if_running<T>(&mut self, work: impl FnOnce(&mut Router, Now, &Arc<Config>) -> T) -> Option<T> {
        (self.phase == Phase::Running).then(|| work(&mut self.router, self.now, &self.config))
    }

    /// Drops the inquiry if the broker is stopping.
    pub(super) fn handle_inquiry(&mut self, inquiry: Inquiry) {
        if self.phase == Phase::Running {
            self.inquiries.open(&mut self.router, self.now, inquiry);
        }
    }

    fn own(&mut self, connection: ConnectionId, owner: Owner) {
        if self.owners.len() <= connection.index() {
            self.owners.resize(connection.index() + 1, Owner::default());
        }
        self.owners[connection.index()] = owner;
    }

    pub(super) fn own_locally(&mut self, connection: ConnectionId, key: usize) {
        self.own(connection, Owner { event_loop: LOCAL, endpoint: PackedEndpoint::GONE, key: key as u32 });
    }

    pub(super) fn endpoint_mut(&mut self, connection: ConnectionId) -> &mut PackedEndpoint {
        &mut self.owners[connection.index()].endpoint
    }

    /// Judges the `client` that a load balancer has named, by the access list that holds now.
    pub(super) fn admit_proxied(&mut self, connection: ConnectionId, client: SocketAddr) -> bool {
        let Some(Endpoint::Listener(listener)) = self.endpoint_mut(connection).unpack() else { return false };
        self.router.handle_proxied(connection, client);
        let is_allowed = listener.rules(&self.config).access.check(client.ip()) == Verdict::Allow;
        if !is_allowed {
            self.router.disconnect(self.now, connection, DENIED);
        }
        is_allowed
    }

    pub(super) fn handle_disk(&mut self, job: DiskJob, result: Result<(), DiskError>) {
        if self.phase != Phase::Running && result.is_err() {
            self.disk_failed = true;
        } else if self.phase == Phase::Running && job.lane == Lane::Commit {
            self.disk_failed = result.is_err();
        }
        self.router.handle_disk(self.now, job, result);
    }

    pub(super) fn shut_down(&mut self) {
        if self.phase == Phase::Running {
            self.phase = Phase::Stopping;
            self.router.shut_down(self.now);
        }
    }
}

impl Seat {
    pub(super) fn new(hub: Arc<Hub>, index: usize) -> Self {
        Self {
            hub,
            index,
            jobs: Vec::new(),
            dials: Vec::new(),
            logins: Vec::new(),
            events: Vec::new(),
            answers: Vec::new(),
            to_alert: Vec::new(),
            locals: Vec::new(),
        }
    }

    pub(super) fn hub(&self) -> &Hub {
        &self.hub
    }

    pub(super) fn mailbox(&self) -> &Mailbox {
        &self.hub.mailboxes[self.index]
    }

    pub(super) fn is_alone(&self) -> bool {
        self.hub.mailboxes.len() == 1
    }

    /// Runs `work` on the router, and leaves its outputs for a later [`exchange`](Self::exchange).
    pub(super) fn visit<T>(&self, now: Now, work: impl FnOnce(&mut Desk) -> T) -> T {
        self.hub.visit(now, work)
    }

    /// Has `open` tell the router of a connection that this loop keeps under `key`, unless the broker is stopping.
    pub(super) fn attach(
        &self,
        now: Now,
        key: usize,
        open: impl FnOnce(&mut Router, Now, &Arc<Config>) -> Option<(ConnectionId, Endpoint)>,
    ) -> Option<Attached> {
        self.visit(now, |desk| {
            let (id, endpoint) = desk.if_running(open)??;
            desk.own(id, Owner { event_loop: self.index as u16, endpoint: endpoint.pack(), key: key as u32 });
            Some(Attached { id, endpoint, config: Arc::clone(&desk.config) })
        })
    }

    /// Runs `work` on the router and passes on all that results: jobs, dials and logins to their threads, events to the log,
    /// and ready connections to their loops. This loop's own keys are swapped into `ready`, which must be empty.
    pub(super) fn exchange(&mut self, now: Now, ready: &mut Vec<usize>, work: impl FnOnce(&mut Desk)) -> Outlook {
        let Self { hub, index, jobs, dials, logins, events, answers, to_alert, locals } = self;
        let outlook = hub.visit(now, |desk| {
            work(desk);
            while let Some(shipment) = desk.router.poll_shipment() {
                if let Some(refused) = hub.senders.submit(shipment) {
                    desk.router.handle_shipment(desk.now, refused);
                }
            }
            while let Some(id) = desk.router.poll_ready() {
                let owner = desk.owners[id.index()];
                if owner.event_loop == LOCAL {
                    locals.push(owner.key as usize);
                    continue;
                }
                let (event_loop, keys) = (owner.event_loop as usize, &mut desk.ready[owner.event_loop as usize]);
                if keys.is_empty() {
                    to_alert.push(event_loop);
                }
                keys.push(owner.key as usize);
            }
            mem::swap(ready, &mut desk.ready[*index]);
            jobs.extend(std::iter::from_fn(|| desk.router.poll_disk()));
            dials.extend(std::iter::from_fn(|| desk.router.poll_dial()).map(|dial| Order::new(dial, &desk.config)));
            logins.extend(std::iter::from_fn(|| desk.router.poll_login()));
            answers.extend(std::iter::from_fn(|| desk.inquiries.poll(&mut desk.router)));
            events.extend(std::iter::from_fn(|| desk.router.poll_event()));
            if desk.phase == Phase::Stopping && desk.router.is_stopped() {
                desk.phase = Phase::Stopped;
                to_alert.extend(0..desk.ready.len());
            }
            Outlook { deadline: desk.router.poll_timeout(), stopped: desk.phase == Phase::Stopped }
        });
        jobs.drain(..).for_each(|job| hub.lanes.submit(job));
        dials.drain(..).for_each(|dial| hub.dialers.submit(dial));
        for (login, verdict) in logins.drain(..).filter_map(|login| hub.checker.check(login)) {
            hub.mailboxes[*index].post(Message::LoginDone(login, verdict));
        }
        to_alert.drain(..).filter(|other| other != index).for_each(|other| hub.mailboxes[other].alert());
        locals.drain(..).for_each(|key| hub.locals.wake(key));
        events.drain(..).for_each(|event| log::event(&event));
        answers.drain(..).for_each(Answered::deliver);
        outlook
    }
}
