//! The seam between the router's parts and an event loop.

use alloc::{collections::BTreeMap, string::String, vec::Vec};
use core::{net::SocketAddr, time::Duration};

use spinetail_proto_mqtt::ReasonCode;

use crate::{
    BridgeStatus, ConnectionId, Dial, DialTarget, DiskError, DiskJob, Event, Flow, ForgetError, ForwarderStatus, Lane,
    Login, LoginVerdict, Now, Output, QueueStatus, ReplayError, RouteStatus, Settings, Shipment, Stats, bridging,
    broker::{self, Broker, Cause, Pace, Parts},
    clock::Clock,
    connection::{Connections, Phase},
    forwarding,
    linking::{self, Links},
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
/// 3. Drain [`poll_disk`](Self::poll_disk), [`poll_dial`](Self::poll_dial) and [`poll_event`](Self::poll_event).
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
        report: Report,
    ) -> Self {
        let links = Links::open(&settings, &mut state, &mut opening.stamp, &mut random);
        let timers = broker::arm_all(&mut state, &settings, &opening, &mut random);
        let gate = opening.gate;
        let store = Store::open(&settings, opening, &mut state);
        let connections = Connections::new(&settings);
        let mut parts = Parts {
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
            dead_letters: Default::default(),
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
            self.at(now, |broker| broker::feed(broker, key, bytes, Pace::MayPause));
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
    pub fn handle_request(&mut self, now: Now, request: crate::inspect::Request) -> crate::inspect::Ticket {
        let _ = (now, request);
        crate::inspect::Ticket(0)
    }

    /// The answer to a request.
    pub fn poll_answer(&mut self) -> Option<(crate::inspect::Ticket, crate::inspect::Reply)> {
        None
    }

    /// Something for the log.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.broker.parts.report.pop_event()
    }

    /// When the next turn is due, on the monotonic clock. That may be now.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let parts @ Parts { state, store, connections, timers, report, .. } = &self.broker.parts;
        let can_resume = (connections.has_stalled() && !store.is_congested()).then(|| parts.now());
        let next = [timers.next(), store.deadline(state), report.deadline(), can_resume].into_iter().flatten().min();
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

    /// Drops a router's interest, its last path and the messages that wait for it, and gives their number. It is learnt
    /// again when it is next heard of.
    pub fn forget_router(&mut self, now: Now, name: &str) -> Result<u64, ForgetError> {
        self.at(now, |broker| linking::forget(&mut broker.parts, name))
    }

    /// Every live route, and the last path of each other router that is known, by destination and then shortest first.
    pub fn routes(&self) -> Vec<RouteStatus> {
        linking::list_routes(&self.broker.parts.state.network)
    }

    /// Every queue, by name. What a relay holds for a router counts with its own messages for that router.
    pub fn queues(&self) -> Vec<QueueStatus> {
        let state = &self.broker.parts.state;
        let mut totals = BTreeMap::<_, (u64, u64)>::new();
        for (key, queue) in state.queues.iter() {
            let peer = queue.peer.map(|peer| &state.network[peer]);
            if peer.is_none_or(|peer| peer.forgotten.is_none()) || queue.messages() > 0 {
                let relayed =
                    peer.filter(|_| !queue.cumulative && queue.messages() > 0).map(|peer| peer.transit_messages);
                let (messages, bytes) = totals.entry(state.queue_name(key).unwrap_or_default()).or_default();
                (*messages, *bytes) = (*messages + relayed.unwrap_or(queue.messages()), *bytes + queue.bytes());
            }
        }
        totals.into_iter().map(|(name, (messages, bytes))| QueueStatus { name, messages, bytes }).collect()
    }

    /// Quiesces a bridge or lets it resume, until the settings are next applied. Tells whether there is one of that name.
    pub fn set_bridge(&mut self, now: Now, name: &str, quiesced: bool) -> bool {
        let index = self.broker.parts.settings.bridges.iter().position(|bridge| bridge.name == name);
        index.map(|index| self.at(now, |broker| bridging::set_quiesced(&mut broker.parts, index, quiesced))).is_some()
    }

    /// Turns a forwarder on or off, until the settings are next applied. Tells whether there is one of that name.
    pub fn set_forwarder(&mut self, name: &str, enabled: bool) -> bool {
        let Parts { settings, forwarders, .. } = &mut self.broker.parts;
        let Some(index) = settings.forwarders.iter().position(|forwarder| forwarder.name == name) else { return false };
        forwarders.set_enabled(index, enabled);
        true
    }

    /// Starts moving the messages of a dead-letter queue back to the queue that they came from, and gives their number.
    pub fn replay(&mut self, now: Now, queue: &str) -> Result<u64, ReplayError> {
        self.at(now, |broker| broker::exit::replay(&mut broker.parts, queue))
    }

    /// Every bridge, in the order of the settings.
    pub fn bridges(&self) -> Vec<BridgeStatus> {
        let parts = &self.broker.parts;
        parts.bridges.iter().zip(&parts.settings.bridges).map(|(bridge, settings)| bridge.status(settings)).collect()
    }

    /// Every forwarder, in the order of the settings.
    pub fn forwarders(&self) -> Vec<ForwarderStatus> {
        let parts = &self.broker.parts;
        parts
            .forwarders
            .all
            .iter()
            .zip(&parts.settings.forwarders)
            .map(|(forwarder, settings)| forwarder.status(settings))
            .collect()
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
        let Parts { state, store, connections, links, report, .. } = &self.broker.parts;
        let stored = |key| state.queues[key].backlog.totals.messages;
        let parcel_bytes: usize = state.sessions.iter().map(|session| session.window.parcel_bytes()).sum();
        Stats {
            counters: report.counters,
            connections: connections.len(),
            links: links.up(),
            sessions: state.sessions.iter().filter(|session| !session.is_internal()).count(),
            retained: state.retained.len(),
            stored_messages: state.queues.iter().map(|(key, _)| stored(key)).sum(),
            dead_letters: state.dead_letters.keys().filter_map(|id| state.queues.find(*id)).map(stored).sum(),
            buffered_bytes: state.queues.buffered_bytes()
                + parcel_bytes
                + links.buffered_bytes()
                + self
                    .broker
                    .parts
                    .bridges
                    .iter()
                    .map(|it| it.buffered_bytes())
                    .chain(self.broker.parts.forwarders.all.iter().map(|it| it.buffered_bytes()))
                    .sum::<usize>()
                + connections.buffered_bytes()
                + store.journal.pending_bytes(),
            disk_bytes: store.disk_bytes(&state.queues),
        }
    }
}

/// What waits for a dial, if that is still in the settings.
fn target_of(parts: &Parts, dial: &Dial) -> Option<DialTarget> {
    let bridge = || parts.bridges.iter().position(|bridge| bridge.awaits(dial)).map(DialTarget::Bridge);
    linking::dialler_of(parts, dial).map(DialTarget::Connector).or_else(bridge)
}
