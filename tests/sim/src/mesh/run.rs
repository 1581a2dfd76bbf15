//! A network in motion: it keeps routers and clients in the state that they should be in, and books what they do.

use std::{collections::BTreeMap, time::Duration};

use spinetail_core::Event;
use spinetail_wire::Publish;

use super::{
    client::{Client, Heard, Role},
    ledger::{Ledger, Message},
    plan::{Plan, Subject, name},
    values::{self, Held},
};
use crate::{Goal, Halt, NodeId, Observation, Trace, Violation, World, random::Random, trace::require};

pub(super) const VISITOR_FILTER: &str = "retained/+";
const RECONNECT_AFTER: Duration = Duration::from_millis(200);
/// How links end where no fault has broken the protocol or a password. A peer's own words are judged at the peer.
const FAIR_CAUSES: [&str; 6] = [
    "the other side said",
    "five keepalives",
    "a different router",
    "it did not answer",
    "the handshake took",
    "its connection was lost",
];

/// One router and its clients.
pub(super) struct Site {
    pub(super) node: NodeId,
    pub(super) should_be_up: bool,
    /// Its subscriber's filters are known to be stored.
    pub(super) is_subscribed: bool,
    /// It crashes after this many more disk steps.
    pub(super) doom: Option<(usize, Halt)>,
    /// When each of its processes ended.
    pub(super) halts: Vec<Duration>,
    pub(super) clients: [Client; 3],
    /// It has been sent its subscriber's filters, and has not confirmed them.
    is_subscribing: bool,
    /// The messages that its earlier processes took from other routers.
    earlier_arrivals: u64,
}

pub(super) struct Run {
    pub(super) plan: Plan,
    pub(super) world: World,
    pub(super) sites: Vec<Site>,
    pub(super) ledger: Ledger,
    pub(super) random: Random,
    /// What the visitors have been given as retained values.
    pub(super) held: Held,
    /// Unless it is the subscribers' own, a visitor changes its router's interest.
    pub(super) visitor_filter: &'static str,
    /// The router that has gone for good.
    pub(super) gone: Option<usize>,
    /// Every link that was severed has been given up by then.
    pub(super) half_open_until: Duration,
    /// A promise was broken while time passed, so waiting longer cannot help.
    pub(super) has_failed: bool,
    clients_by_pipe: BTreeMap<usize, (usize, Role)>,
}

impl Run {
    pub(super) fn new(seed: u64, trace: Trace) -> Self {
        let mut random = Random::new(seed);
        let (plan, mut world) = (Plan::new(&mut random), World::new(random.any(), trace));
        world.note(format_args!("{plan:?}"));
        let site = |settings: &spinetail_core::Settings| {
            let node = world.add_node(settings.clone());
            world[node].disk.faults = plan.disk;
            world[node].wake_delay = Duration::from_micros(random.pick(&[0, 50, 2000]));
            Site {
                node,
                should_be_up: false,
                is_subscribed: false,
                doom: None,
                halts: Vec::new(),
                clients: Role::ALL.map(Client::new),
                is_subscribing: false,
                earlier_arrivals: 0,
            }
        };
        let sites: Vec<_> = plan.settings.iter().map(site).collect();
        for (&(from, to), pipes) in plan.topology.links.iter().zip(&plan.pipes) {
            world.line(sites[from].node, sites[to].node).pipes = *pipes;
        }
        let (ledger, held, clients_by_pipe) = Default::default();
        Self {
            plan,
            world,
            sites,
            ledger,
            random,
            held,
            visitor_filter: VISITOR_FILTER,
            gone: None,
            half_open_until: Duration::ZERO,
            has_failed: false,
            clients_by_pipe,
        }
    }

    /// The routers that have not gone for good.
    pub(super) fn routers(&self) -> impl Iterator<Item = usize> + use<> {
        let gone = self.gone;
        (0..self.sites.len()).filter(move |router| Some(*router) != gone)
    }

    /// The messages that a router has taken from others, over all its starts.
    pub(super) fn arrivals(&self, router: usize) -> u64 {
        let site = &self.sites[router];
        site.earlier_arrivals + self.world[site.node].stats().map_or(0, |stats| stats.counters.arrived)
    }

    pub(super) fn start(&mut self, router: usize) {
        self.sites[router].should_be_up = true;
        self.tend(router);
    }

    /// Ends a router's process. It stays down until it is started, unless it should still be up.
    pub(super) fn halt(&mut self, router: usize, halt: Halt) -> Result<(), Violation> {
        self.world.halt(self.sites[router].node, halt);
        self.advance(Duration::ZERO)
    }

    pub(super) fn set_presence(&mut self, router: usize, role: Role, should_be_there: bool) {
        let client = &mut self.sites[router].clients[role as usize];
        client.should_be_there = should_be_there && (role != Role::Subscriber || !self.plan.wants[router].is_empty());
        if !should_be_there {
            client.hang_up(&mut self.world);
        }
        self.tend(router);
    }

    /// Starts the router and connects its clients, as far as they should be.
    fn tend(&mut self, router: usize) {
        let (site, world) = (&mut self.sites[router], &mut self.world);
        if site.should_be_up {
            world.start(site.node);
        }
        for (client, role) in site.clients.iter_mut().zip(Role::ALL) {
            // A visitor's filter comes after the subscriber's, so that a count of filters tells which are known.
            let is_early = role == Role::Visitor && !site.is_subscribed && !self.plan.wants[router].is_empty();
            if !client.should_be_there || client.peer.is_some() || is_early || !world[site.node].is_serving() {
                continue;
            }
            self.clients_by_pipe.insert(client.connect(world, site.node), (router, role));
            if role == Role::Visitor {
                self.held.insert(router, BTreeMap::new());
                client.subscribe(world, [self.visitor_filter].into_iter());
            } else if role == Role::Subscriber && !site.is_subscribed {
                site.is_subscribing = true;
                client.subscribe(world, self.plan.wants[router].iter().map(|subject| subject.filter()));
            }
        }
    }

    /// Publishes a message, if the router's publisher is connected.
    pub(super) fn publish(&mut self, origin: usize, subject: Subject, qos: u8, addressee: usize) {
        if !self.sites[origin].clients[Role::Publisher as usize].is_accepted {
            return;
        }
        let is_deletion = subject == Subject::Retained && self.random.chance(0.3);
        let mut payload = vec![0; if is_deletion { 0 } else { self.random.within(1..=self.plan.largest_payload) }];
        let noise = payload.len().min(64);
        self.random.fill(&mut payload[..noise]);
        let topic = subject.topic(self.random.within(0..=values::TOPICS - 1));
        let publish = self.ledger.label(Publish::new(topic, payload).qos(qos));
        let addressee = (subject == Subject::Addressed).then_some(addressee);
        let mut sent = Publish { retain: subject == Subject::Retained, ..publish.clone() };
        if let Some(addressee) = addressee {
            sent.topic = format!("$router/{}/{}", name(addressee), sent.topic);
        }
        self.sites[origin].clients[Role::Publisher as usize].publish(&mut self.world, self.ledger.messages.len(), sent);

        let promised = if qos == 0 { Vec::new() } else { self.promised(origin, subject, addressee) };
        self.ledger.messages.push(Message {
            origin,
            life: self.ledger.life(origin),
            start: self.sites[origin].halts.len(),
            subject,
            addressee,
            publish,
            sent: self.world.now(),
            acknowledged: None,
            is_refused: false,
            owed: promised.into_iter().map(|router| (router, self.arrivals(router))).collect(),
            taken_by: None,
        });
    }

    /// The routers with a subscriber for such a message, and of which the origin knows enough.
    fn promised(&self, origin: usize, subject: Subject, addressee: Option<usize>) -> Vec<usize> {
        let routes =
            self.world[self.sites[origin].node].router().map(|router| router.inspect().routes()).unwrap_or_default();
        let is_promised = |router: &usize| {
            let (wants, name) = (&self.plan.wants[*router], &self.plan.settings[*router].name);
            let needed = if addressee.is_some() { 0 } else { wants.len() };
            let is_known = routes.iter().any(|route| route.destination == *name && route.interest >= needed);
            let is_wanted = wants.contains(&subject) && addressee.is_none_or(|addressee| addressee == *router);
            is_wanted && self.sites[*router].is_subscribed && (is_known || *router == origin)
        };
        self.routers().filter(is_promised).collect()
    }

    /// Lets time pass.
    pub(super) fn advance(&mut self, span: Duration) -> Result<(), Violation> {
        self.run_until(self.world.now() + span).inspect_err(|_| self.has_failed = true)
    }

    fn run_until(&mut self, limit: Duration) -> Result<(), Violation> {
        while let Some(observation) = self.world.run_until(limit)? {
            self.ledger.coverage.observe(&observation, true);
            match observation {
                Observation::Stirred(socket) => self.serve(socket.pipe())?,
                Observation::Started(node) => self.tend(node.index()),
                Observation::Alarm(router) => self.tend(router as usize),
                Observation::FailedToStart(node, error) => {
                    require!(self.plan.disk.failed_read > 0.0, "{node} cannot start: {error}");
                    self.world.set_alarm(RECONNECT_AFTER, node.index() as u64);
                }
                Observation::Halted { node, stats, .. } => {
                    let site = &mut self.sites[node.index()];
                    site.earlier_arrivals += stats.map_or(0, |stats| stats.counters.arrived);
                    site.halts.push(self.world.now());
                    site.clients.iter_mut().for_each(|client| client.hang_up(&mut self.world));
                    self.ledger.forgetful.extend(site.is_subscribing.then_some(node.index()));
                    self.world.set_alarm(self.random.up_to(RECONNECT_AFTER), node.index() as u64);
                }
                Observation::Disk { node, .. } => {
                    let doom = &mut self.sites[node.index()].doom;
                    *doom = match *doom {
                        Some((0, halt)) => {
                            self.world.halt(node, halt);
                            None
                        }
                        later => later.map(|(steps, halt)| (steps - 1, halt)),
                    };
                }
                Observation::Logged(node, Event::LinkDown { cause, fault: true, .. }) => {
                    require!(FAIR_CAUSES.iter().any(|fair| cause.starts_with(fair)), "{node} closed a link: {cause}");
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn serve(&mut self, pipe: usize) -> Result<(), Violation> {
        let (router, role) = self.clients_by_pipe[&pipe];
        let client = &mut self.sites[router].clients[role as usize];
        if client.peer.as_ref().is_none_or(|peer| peer.socket.pipe() != pipe) {
            return Ok(());
        }
        let heard = client.serve(&mut self.world)?;
        if client.peer.as_ref().is_some_and(|peer| peer.ended) {
            client.hang_up(&mut self.world);
            self.world.set_alarm(RECONNECT_AFTER, router as u64);
        }
        heard.into_iter().try_for_each(|heard| self.book(router, role, pipe, heard))
    }

    fn book(&mut self, router: usize, role: Role, pipe: usize, heard: Heard) -> Result<(), Violation> {
        match (heard, role) {
            (Heard::Subscribed, Role::Subscriber) => {
                (self.sites[router].is_subscribed, self.sites[router].is_subscribing) = (true, false);
                // What came before the filters found no subscriber.
                self.ledger.excuse(router, self.arrivals(router));
                self.tend(router);
            }
            (Heard::Answer(index, true), _) => {
                let Message { subject, addressee, .. } = self.ledger.messages[index];
                let (still, message) = (self.promised(router, subject, addressee), &mut self.ledger.messages[index]);
                message.owed.retain(|router, _| still.contains(router));
                message.acknowledged = Some(self.world.now());
                self.ledger.coverage.reach(Goal::Acknowledged);
            }
            (Heard::Answer(index, false), _) => {
                require!(self.plan.small_stores || self.plan.has_failing_disks(), "message {index} was refused");
                self.ledger.messages[index].is_refused = true;
                self.ledger.coverage.reach(Goal::Refused);
            }
            (Heard::Message(publish), Role::Visitor) if publish.retain && !publish.payload.is_empty() => {
                let index = self.ledger.identify(&publish)?;
                self.held.entry(router).or_default().insert(publish.topic, index);
            }
            // A deletion that is passed on later has only its topic.
            (Heard::Message(publish), _) if publish.payload.is_empty() && publish.properties.is_empty() => {}
            (Heard::Message(publish), Role::Subscriber) if !publish.retain => {
                let index = self.ledger.deliver(router, pipe, &publish)?;
                let origin = self.ledger.messages[index].origin;
                if origin != router && self.plan.topology.neighbours(router, None).all(|other| other != origin) {
                    self.ledger.coverage.reach(Goal::Relayed);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
