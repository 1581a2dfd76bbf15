//! The seam between the router's parts and an event loop.

use alloc::{string::String, vec::Vec};
use core::{net::SocketAddr, time::Duration};

use spinetail_proto_mqtt::ReasonCode;

use crate::{
    ConnectionId, Dial, DialTarget, DiskError, DiskJob, Event, Flow, Lane, Login, LoginVerdict, Now, Output, Settings,
    Shipment, Stats, bridging,
    broker::{self, Broker, Cause, Pace, Parts},
    clock::Clock,
    connection::{Connections, Phase},
    forwarding,
    inspect::{self, Inspector, Reply, Request, Ticket},
    linking::{self, Links},
    meter,
    random::Random,
    report::Report,
    state::State,
    store::{Opening, Store},
    timer::Timer,
};

/// One router: its sessions, queues and journal, with no socket, clock or file of its own.
///
/// It comes from a [`Recovery`](crate::Recovery). The same calls give the same results, byte for byte. In each turn of
/// an event loop:
///
/// 1. Tell it what has happened, with the `handle_*` methods, and [`handle_timeout`](Self::handle_timeout) last.
/// 2. Collect the connections from [`poll_ready`](Self::poll_ready), and call [`poll_transmit`](Self::poll_transmit)
///    once for each whose socket can take bytes.
/// 3. Drain [`poll_disk`](Self::poll_disk), [`poll_dial`](Self::poll_dial), [`poll_answer`](Self::poll_answer) and
///    [`poll_event`](Self::poll_event).
/// 4. Sleep until a socket or a disk job is ready, or until [`poll_timeout`](Self::poll_timeout). Do not sleep if
///    `poll_ready` names more connections.
#[derive(Debug)]
pub struct Router {
    clock: Clock,
    broker: Broker,
}

impl Router {
    pub(crate) fn open(
        settings: Settings,
        clock: Clock,
        mut random: Random,
        mut state: State,
        mut opening: Opening,
        mut report: Report,
    ) -> Self {
        report.started = opening.stamp.moment.time;
        let links = Links::open(&settings, &mut state, &mut opening.stamp, &mut random);
        let timers = broker::arm_all(&mut state, &settings, &opening, &mut random);
        let gate = opening.gate;
        let store = Store::open(&settings, opening, &mut state);
        let connections = Connections::new(&settings);
        let mut parts = Parts {
            system: crate::system::System::new(store.journal.now()),
            settings,
            state,
            store,
            connections,
            links,
            timers,
            report,
            random,
            bridges: Vec::new(),
            forwarders: Default::default(),
            dials: Default::default(),
            payloads: Default::default(),
            allowed: Default::default(),
            headroom: 0,
        };
        broker::configure_exits(&mut parts, &Settings::default());
        linking::start(&mut parts);
        let mut router = Self { clock, broker: Broker::new(parts, gate) };
        router.broker.end_operation();
        let Stats { sessions, stored_messages: messages, retained, .. } = router.stats();
        router.broker.parts.report.event(Event::Opened { sessions, messages, retained });
        router
    }

    /// Runs one call at its time.
    #[inline]
    fn at<T>(&mut self, now: Now, call: impl FnOnce(&mut Broker) -> T) -> T {
        let moment = self.clock.advance(now);
        self.broker.parts.store.journal.set_moment(moment);
        if self.broker.parts.report.period.is_over(moment.time) {
            self.broker.parts.roll_period();
        }
        let result = call(&mut self.broker);
        self.broker.end_operation();
        if self.broker.parts.links.has_news || !self.broker.parts.state.subscriptions.touched.is_empty() {
            linking::refresh(&mut self.broker.parts);
        }
        if self.broker.parts.headroom == 0 {
            broker::audit(&mut self.broker);
        }
        self.broker.parts.report.tick(moment.time);
        result
    }

    /// A socket has been accepted.
    ///
    /// # Panics
    ///
    /// If `listener` is not an index into [`Settings::listeners`].
    pub fn handle_accept(&mut self, now: Now, listener: usize, peer: SocketAddr) -> ConnectionId {
        self.at(now, |broker| {
            let parts = &mut broker.parts;
            let deadline = parts.settings.connect_timeout.map(|timeout| parts.now() + timeout);
            let (id, key) = parts.connections.insert(listener, peer, parts.now(), deadline);
            parts.timers.set(Timer::Connection(key), deadline);
            parts.report.accepted += 1;
            broker.admit(key);
            id
        })
    }

    /// A socket has been accepted on a link listener. From here on it is served like any connection.
    ///
    /// # Panics
    ///
    /// If `listener` is not an index into [`NetworkSettings::listeners`](crate::NetworkSettings::listeners).
    pub fn handle_link_accept(&mut self, now: Now, listener: usize, peer: SocketAddr) -> ConnectionId {
        self.at(now, |broker| {
            let (id, key) = linking::accept(&mut broker.parts, listener, peer);
            broker.admit(key);
            id
        })
    }

    /// A dial has ended, with the peer's address or with the cause for the log. The result is the new connection, which
    /// is served like any other. Without one the connector is gone, and the socket is to be closed.
    pub fn handle_dial(&mut self, now: Now, dial: Dial, result: Result<SocketAddr, String>) -> Option<ConnectionId> {
        self.at(now, |broker| match target_of(&broker.parts, &dial)? {
            DialTarget::Connector(index) => linking::dialled(broker, index, result),
            DialTarget::Bridge(index) => bridging::dialled(broker, index, result),
        })
    }

    /// The transport has verified the peer's certificate, which names it as this user or router. Call this before the
    /// connection's first bytes.
    pub fn handle_certificate(&mut self, connection: ConnectionId, name: &str) {
        if let Some(key) = self.broker.parts.connections.find(connection) {
            self.broker.parts.connections[key].credentials.get_or_insert_default().certified = Some(name.into());
        }
    }

    /// A load balancer has told where the connection really comes from.
    pub fn handle_proxied(&mut self, connection: ConnectionId, peer: SocketAddr) {
        if let Some(key) = self.broker.parts.connections.find(connection) {
            self.broker.parts.connections[key].peer = peer;
        }
    }

    /// A check from [`poll_login`](Self::poll_login) has ended.
    pub fn handle_login(&mut self, now: Now, login: Login, verdict: LoginVerdict) {
        self.at(now, |broker| broker::login::finish(broker, &login, verdict));
    }

    /// A shipment from [`poll_shipment`](Self::poll_shipment) has ended, with the outcome of each message set.
    pub fn handle_shipment(&mut self, now: Now, shipment: Shipment) {
        self.at(now, |broker| forwarding::finish(&mut broker.parts, shipment));
    }

    /// A forwarder's destination has failed, and the host goes on trying without giving the shipments back.
    pub fn handle_forwarder_retry(&mut self, now: Now, forwarder: &str, cause: &str) {
        self.at(now, |broker| forwarding::note_retry(&mut broker.parts, forwarder, cause));
    }

    /// Bytes have been read. All of them are taken, and the result is the connection's [`flow`](Self::flow).
    pub fn handle_bytes(&mut self, now: Now, connection: ConnectionId, bytes: &[u8]) -> Flow {
        if let Some(key) = self.broker.parts.connections.find(connection) {
            self.broker.parts.headroom = self.broker.parts.headroom.saturating_sub(bytes.len());
            self.at(now, |broker| {
                broker::feed(broker, key, bytes, Pace::MayPause);
                meter::settle(&mut broker.parts, key, bytes.len(), 0);
            });
        }
        self.flow(connection)
    }

    /// The peer has closed its sending side. The answers that it is still owed are sent, and then the connection ends.
    pub fn handle_end_of_input(&mut self, now: Now, connection: ConnectionId) {
        if let Some(key) = self.broker.parts.connections.find(connection) {
            self.at(now, |broker| broker::end_input(broker, key, false));
        }
    }

    /// The socket is gone, for whatever reason. Call this once for every accepted connection.
    pub fn handle_closed(&mut self, now: Now, connection: ConnectionId) {
        let Some(key) = self.broker.parts.connections.find(connection) else { return };
        self.at(now, |broker| {
            broker::end_input(broker, key, true);
            broker.parts.timers.set(Timer::Connection(key), None);
            broker.parts.connections.remove(key);
        });
    }

    /// A job from [`poll_disk`](Self::poll_disk) has ended.
    pub fn handle_disk(&mut self, now: Now, job: DiskJob, result: Result<(), DiskError>) {
        self.at(now, |broker| {
            let Parts { state, store, connections, report, .. } = &mut broker.parts;
            let write_failed = result.is_err() && job.lane != Lane::Read;
            if job.lane == Lane::Commit && result.is_ok() {
                report.syncs.ended(now.monotonic);
            }
            store.finish(job, result, state, report);
            connections.release(store.journal.synced());
            let is_failing = store.is_failing();
            linking::after_commit(&mut broker.parts);
            forwarding::after_commit(&mut broker.parts.forwarders);
            broker.end_operation();
            if write_failed && is_failing {
                broker::close_gated(broker);
            }
            broker::resume_stalled(broker);
            inspect::note_commit(broker);
        });
    }

    /// Time has passed. This is cheap when nothing is due, so it may be called in every turn.
    pub fn handle_timeout(&mut self, now: Now) {
        self.at(now, |broker| {
            // What is set after the journal was flushed would be lost, and the next start sets it again.
            let is_live = |timer: &Timer| matches!(timer, Timer::Connection(_));
            while let Some(timer) = broker.parts.timers.pop_due(broker.parts.now()) {
                if !broker.stopping || is_live(&timer) {
                    broker::fire(broker, timer);
                    broker.end_operation();
                }
            }
            broker::resume_stalled(broker);
            inspect::advance(broker);
            if !broker.stopping {
                broker.parts.store.journal.follow_wall_clock();
            }
        });
    }

    /// Ends every connection, which publishes their wills, and flushes the journal. Keep turning until
    /// [`is_stopped`](Self::is_stopped).
    pub fn shut_down(&mut self, now: Now) {
        self.at(now, |broker| {
            broker.stopping = true;
            inspect::stop(broker);
            for key in broker.parts.connections.keys() {
                let online = matches!(broker.parts.connections[key].phase, Phase::Online(_));
                let reason = online.then_some(ReasonCode::SERVER_SHUTTING_DOWN);
                broker::close(broker, key, Cause::routine(reason, "the broker is stopping"));
                broker.end_operation();
            }
            broker::save_retained(broker);
            broker.parts.store.stop();
            broker.parts.report.collect(Duration::ZERO);
        });
    }

    /// After [`shut_down`](Self::shut_down): no disk job is out, and all is written or the disk has failed. Sockets
    /// may still be open.
    pub fn is_stopped(&self) -> bool {
        self.broker.parts.store.is_stopped()
    }

    /// A connection with new output or a new [`Flow`].
    ///
    /// If its socket is blocked, only look at its [`flow`](Self::flow), and call [`poll_transmit`](Self::poll_transmit)
    /// when the socket has drained. A connection with a backlog is named again after each `poll_transmit`.
    pub fn poll_ready(&mut self) -> Option<ConnectionId> {
        self.broker.parts.connections.pop_ready()
    }

    /// Puts the connection's waiting bytes into `output`, which must be empty, and keeps its old buffer for reuse.
    ///
    /// That is about the connection's byte credit at most, and may be nothing. [`Flow::Finish`] comes with or after the
    /// last bytes.
    pub fn poll_transmit(&mut self, now: Now, connection: ConnectionId, output: &mut Output) -> Flow {
        let Some(key) = self.broker.parts.connections.find(connection) else { return Flow::Abort };
        self.at(now, |broker| {
            if matches!(broker.parts.connections[key].phase, Phase::Link) && linking::hold(&mut broker.parts, key) {
                return;
            }
            let was_listed = broker.parts.connections.hold_wake(key);
            let mut has_more = false;
            match broker.parts.connections[key].phase {
                Phase::Online(session) => broker::serve(&mut broker.parts, session),
                Phase::Bridge(index) => bridging::serve(&mut broker.parts, index as usize, key),
                Phase::Link => has_more = linking::serve(&mut broker.parts, key),
                _ => {}
            }
            broker.parts.connections.transmit(key, was_listed, output);
            meter::settle(&mut broker.parts, key, 0, output.len());
            if has_more {
                broker.parts.connections.port(key).wake();
            }
        });
        self.flow(connection)
    }

    /// What to do with the connection's socket. A closing connection is paused until its last bytes have been taken.
    pub fn flow(&self, connection: ConnectionId) -> Flow {
        self.broker.parts.connections.flow(connection)
    }

    /// Disk work to run off the event loop.
    pub fn poll_disk(&mut self) -> Option<DiskJob> {
        let Parts { state, store, report, .. } = &mut self.broker.parts;
        let job = store.poll(state, report);
        if job.as_ref().is_some_and(|job| job.lane == Lane::Commit) {
            report.syncs.began = self.clock.latest;
        }
        report.tick(store.journal.now());
        job
    }

    /// A connection to open off the event loop.
    pub fn poll_dial(&mut self) -> Option<Dial> {
        let parts = &mut self.broker.parts;
        while let Some(dial) = parts.dials.pop_front().filter(|_| !self.broker.stopping) {
            if let Some(target) = target_of(parts, &dial) {
                return Some(Dial { target, ..dial });
            }
        }
        None
    }

    /// Messages for a forwarder's destination, to send off the event loop. Drain it before [`poll_disk`](Self::poll_disk).
    pub fn poll_shipment(&mut self) -> Option<Shipment> {
        if self.broker.parts.forwarders.due.is_empty() || self.broker.stopping {
            return None;
        }
        let shipment = forwarding::poll(&mut self.broker.parts);
        self.broker.end_operation();
        shipment
    }

    /// A client's claim to be a user, to check off the event loop. Only a few are out at a time.
    pub fn poll_login(&mut self) -> Option<Login> {
        broker::login::poll(&mut self.broker)
    }

    /// An operator has asked for something. Every request gets one answer from [`poll_answer`](Self::poll_answer).
    pub fn handle_request(&mut self, now: Now, request: Request) -> Ticket {
        self.at(now, |broker| inspect::request(broker, request))
    }

    /// The answer to a request.
    pub fn poll_answer(&mut self) -> Option<(Ticket, Reply)> {
        self.broker.desk.answers.pop_front()
    }

    /// Something for the log.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.broker.parts.report.pop_event()
    }

    /// When the next turn is due, on the monotonic clock. That may be now.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let parts @ Parts { state, store, connections, timers, report, .. } = &self.broker.parts;
        let can_resume = (connections.has_stalled() && !store.is_congested()).then(|| parts.now());
        let next =
            [timers.next(), store.deadline(state), report.deadline(), self.broker.desk.deadline(parts), can_resume]
                .into_iter()
                .flatten()
                .min();
        next.map(|time| self.clock.monotonic(time))
    }

    /// Applies new settings, and gives the names of those that keep their old values until a restart.
    ///
    /// Listeners and connectors are known by their names, and indices refer to the new lists from here on. A connection
    /// is closed only if its listener or its user is gone, or if it is a link whose terms have changed.
    pub fn reconfigure(&mut self, now: Now, settings: Settings) -> Vec<&'static str> {
        self.at(now, |broker| broker::reconfigure(broker, settings))
    }

    /// Ends a connection for a cause that only the host knows, such as a changed password or access list.
    pub fn disconnect(&mut self, now: Now, connection: ConnectionId, cause: &str) {
        if let Some(key) = self.broker.parts.connections.find(connection) {
            let is_online = matches!(self.broker.parts.connections[key].phase, Phase::Online(_));
            let cause = Cause::fault(is_online.then_some(ReasonCode::ADMINISTRATIVE_ACTION), String::from(cause));
            self.at(now, |broker| broker::close(broker, key, cause));
        }
    }

    /// Every open connection, with its peer's address and the user that it has logged in as.
    pub fn logins(&self) -> Vec<(ConnectionId, SocketAddr, Option<&str>)> {
        let Parts { state, connections, .. } = &self.broker.parts;
        let describe = |key| {
            let session =
                if let Phase::Online(session) = connections[key].phase { state.sessions.get(session) } else { None };
            (
                connections.id(key),
                connections[key].peer,
                session.and_then(|it| it.owner.as_ref()).map(|owner| &*owner.name),
            )
        };
        connections.keys().into_iter().map(describe).collect()
    }

    /// Turns a connector on, so that it dials at once, or off, which closes its link.
    pub fn set_connector(&mut self, now: Now, connector: usize, enabled: bool) {
        self.at(now, |broker| linking::set_connector(broker, connector, enabled));
    }

    /// A look at the router, for those queries that need no turn. Ages and rates are as of the last time that it was told.
    pub fn inspect(&self) -> Inspector<'_> {
        Inspector(&self.broker)
    }

    /// The map of the network, as [`Query::Map`](crate::inspect::Query::Map) gives it.
    pub fn map(&mut self, now: Now) -> crate::inspect::NetworkMap {
        self.at(now, |broker| linking::map(&mut broker.parts))
    }

    /// Takes one step of a backup, whose files the host copies from the data directory meanwhile.
    pub fn backup(&mut self, now: Now, step: crate::BackupStep) -> Result<crate::BackupProgress, crate::BackupError> {
        self.at(now, |broker| broker.parts.store.backup(step, &mut broker.parts.random))
    }

    /// Counts what the router holds. This walks all connections and queues, so it is not for every turn.
    pub fn stats(&self) -> Stats {
        self.inspect().stats()
    }
}

/// What waits for a dial, if that is still in the settings.
fn target_of(parts: &Parts, dial: &Dial) -> Option<DialTarget> {
    let bridge = || parts.bridges.iter().position(|bridge| bridge.awaits(dial)).map(DialTarget::Bridge);
    linking::dialler_of(parts, dial).map(DialTarget::Connector).or_else(bridge)
}
