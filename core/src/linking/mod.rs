//! The router network's behaviour: what each frame, timer and lost link does to the router's parts.
//!
//! `join` opens and ends links, which `dial` asks for. `routes` and `announce` tell routers of each other and of what
//! they want. A message flows one way: `steer` chooses its routers, `send` puts it on a link, `arrive` relays or applies
//! it, and `receipts` frees it at its origin. `values` brings retained values to routers that come to want them.
//! `survey` gathers the figures for a map of it all.

mod announce;
mod arrive;
mod confine;
mod dial;
mod input;
mod join;
mod link;
mod listing;
mod operator;
mod output;
mod receipts;
mod reload;
mod routes;
mod send;
mod steer;
mod survey;
mod unroutable;
mod values;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};

pub(crate) use announce::refresh;
pub(crate) use confine::Confinement;
pub(crate) use dial::{dialled, dialler_of, set_connector};
pub(crate) use input::feed;
pub(crate) use join::{accept, check, closed};
use link::Link;
pub(crate) use listing::{links, routes};
pub(crate) use operator::{forget, purge};
pub(crate) use output::{hold, serve};
pub(crate) use receipts::trim_sent;
pub(crate) use reload::{close_changed, reconfigure};
pub(crate) use send::schedule;
use spinetail_proto_routing::{
    Wish,
    announce::{News, Policy},
    interest::Interest,
};
pub(crate) use steer::{Address, address, look_up, steer};
pub(crate) use survey::map;
pub(crate) use unroutable::{UNROUTABLE, Unroutable, destination, route_again};
pub(crate) use values::resend_later;

use crate::{
    Settings,
    broker::{Parts, exit::store_for},
    clock::Time,
    connection::ConnectionKey,
    dial::Dialler,
    journal::{Batch, Entry, Stamp},
    network::PeerKey,
    queue::QueueId,
    random::Random,
    state::State,
    timer::Timer,
};

/// The network's timers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NetworkTimer {
    /// A connector dials.
    Dial(u32),
    /// A longer route has lasted, and becomes the last path.
    Route(PeerKey),
    /// The router's interest is announced under a higher generation.
    Generation,
    /// A receipt is overdue.
    Receipt(PeerKey),
    /// A gap in a stream has not closed by itself.
    Gap(PeerKey),
    /// More retained values can be sent to the routers that are owed them.
    PayValues,
    /// Retained QoS 0 changes are sent again.
    ResendValues,
    /// What is left of old surveys is forgotten.
    Surveys,
}

/// The links, and all else about the network that ends with the process.
#[derive(Debug)]
pub(crate) struct Links {
    open: BTreeMap<ConnectionKey, Link>,
    connectors: Vec<Dialler>,
    /// Counts the links that have come up.
    serial: u64,

    policy: Policy,
    own_interest: Interest,
    news: News,
    /// There is news that the links have not been woken for.
    pub(crate) has_news: bool,
    /// The generation is not raised again before this.
    outdated_until: Time,

    /// This router's receipts, each for the batch that must be synced first.
    unsynced_receipts: BTreeMap<(Batch, PeerKey), Vec<u8>>,
    /// Routers whose next message, and links whose next confirmation or hello, waits for a commit.
    awaiting_commit: Vec<PeerKey>,
    confirming: BTreeSet<ConnectionKey>,
    /// The bytes of all transfers that wait for their turn.
    early_bytes: usize,
    /// The size of the deepest queue that the transfer in hand has added to.
    pub(crate) deepest: u64,
    /// Routers that are owed retained values.
    owing: BTreeSet<PeerKey>,
    /// Until then, the log need not say again that messages are unroutable.
    quiet_until: Time,
    /// For the messages of the envelope that is being made.
    cargo: Vec<u8>,
    surveys: survey::Surveys,
}

impl Links {
    /// Starts an epoch, and adds what the settings say to a recovered state. The opening checkpoint stores both.
    pub(crate) fn open(settings: &Settings, state: &mut State, stamp: &mut Stamp, random: &mut Random) -> Self {
        let network = &settings.network;
        // A forwarder's messages have their epoch in their ids.
        let is_numbered = |(key, queue): &(_, &crate::queue::Queue)| {
            queue.cumulative || state.sessions.get(*key).is_some_and(|it| it.is_internal())
        };
        let waiting = state.queues.iter().filter(is_numbered).filter_map(|(_, queue)| queue.backlog.bounds());
        let oldest = waiting.map(|(first, _)| first).min().unwrap_or(stamp.next_number);
        state.network.lineage.begin(
            random.draw(),
            stamp.next_number,
            oldest,
            stamp.moment.wall_ms().unwrap_or(0) / 1000,
        );

        for name in reload::static_routers(network) {
            if state.network.find(name).is_none() && *name != settings.name {
                let queue = stamp.take_queue_id();
                state.queues.open(queue, true);
                state.apply(&Entry::Peer { queue, name });
            }
        }
        reload::apply_statics(network, state);
        confine::apply_to_peers(network, state);

        let mut own_interest = Interest::default();
        own_interest.begin(state.network.lineage.generation, state.network.lineage.epoch());
        state.network.own_rules.iter().for_each(|rule| _ = own_interest.set(rule, Wish::Rule));
        let mut news = News::default();
        (0..=state.network.keys().count()).for_each(|destination| news.add(destination));
        Self {
            open: BTreeMap::new(),
            connectors: network.connectors.iter().map(|connector| Dialler::new(connector.enabled)).collect(),
            serial: 0,
            policy: Policy { hop_limit: network.hop_limit, filters: network.route_filters.clone() },
            own_interest,
            news,
            has_news: false,
            outdated_until: Time::default(),
            unsynced_receipts: BTreeMap::new(),
            awaiting_commit: Vec::new(),
            confirming: BTreeSet::new(),
            early_bytes: 0,
            deepest: 0,
            owing: state.network.keys().filter(|key| !state.network[*key].owed.is_empty()).collect(),
            quiet_until: Time::default(),
            cargo: Vec::new(),
            surveys: Default::default(),
        }
    }

    /// The number of links that are up.
    pub(crate) fn up(&self) -> usize {
        self.open.values().filter(|link| link.joined().is_some()).count()
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        self.early_bytes + self.open.values().map(Link::buffered_bytes).sum::<usize>()
    }

    /// The router at the other end of a link that is up.
    #[inline]
    pub(crate) fn neighbour(&self, key: ConnectionKey) -> Option<PeerKey> {
        self.open.get(&key)?.joined().map(|joined| joined.neighbour)
    }

    /// The bytes that one connection holds as a link.
    pub(crate) fn memory(&self, key: ConnectionKey) -> usize {
        self.open.get(&key).map_or(0, Link::buffered_bytes)
    }

    fn announce(&mut self, destination: usize) {
        self.news.add(destination);
        self.has_news = true;
    }
}

/// Takes up each stream where it was, and starts the connectors.
pub(crate) fn start(parts: &mut Parts) {
    for key in parts.state.network.keys() {
        send::rewind(parts, key);
        routes::reroute(parts, key);
    }
    parts.state.drop_unwanted_copies(None);
    let now = parts.now();
    if !parts.links.owing.is_empty() {
        parts.timers.set(Timer::Network(NetworkTimer::PayValues), Some(now));
    }
    for (index, _) in parts.settings.network.connectors.iter().enumerate().filter(|(_, connector)| connector.enabled) {
        parts.timers.set(Timer::Network(NetworkTimer::Dial(index as u32)), Some(now));
    }
    refresh(parts);
}

pub(crate) fn fire(broker: &mut crate::broker::Broker, timer: NetworkTimer) {
    let parts = &mut broker.parts;
    match timer {
        NetworkTimer::Dial(index) => dial::dial(parts, index as usize),
        NetworkTimer::Route(key) => routes::adopt_way(parts, key),
        NetworkTimer::Generation => announce::raise_generation(parts),
        NetworkTimer::Receipt(key) => receipts::overdue(parts, key),
        NetworkTimer::Gap(key) => arrive::gap_stays(parts, key),
        NetworkTimer::Surveys => survey::forget_old(parts),
        NetworkTimer::PayValues => values::pay(parts),
        NetworkTimer::ResendValues => {
            for key in parts.state.network.keys() {
                if parts.state.network[key].way.live {
                    values::resend_unsynced(parts, key);
                }
            }
        }
    }
}

/// Lets out what waited for the commit that has just ended.
pub(crate) fn after_commit(parts: &mut Parts) {
    let synced = parts.store.journal.synced();
    while let Some(entry) = parts.links.unsynced_receipts.first_entry().filter(|entry| entry.key().0 <= synced) {
        let frame = entry.remove();
        receipts::post(parts, &frame);
    }
    for key in core::mem::take(&mut parts.links.awaiting_commit) {
        if parts.state.network[key].awaited.take_if(|gate| *gate <= synced).is_some() {
            schedule(parts, key);
        } else {
            parts.links.awaiting_commit.push(key);
        }
    }
    for link in core::mem::take(&mut parts.links.confirming) {
        parts.connections.port(link).wake();
    }
}

/// Finds a router, or learns of it.
fn peer_named(parts: &mut Parts, name: &str) -> Option<PeerKey> {
    let network = &parts.state.network;
    if network.find(name).is_none() && *network.name != *name && !network.is_full() {
        let queue = parts.store.journal.next_queue_id();
        parts.state.queues.open(queue, true);
        parts.commit(&Entry::Peer { queue, name });
    }
    parts.state.network.find(name)
}

/// The id by which the journal knows a router.
fn id_of(parts: &Parts, key: PeerKey) -> QueueId {
    parts.state.queues[parts.state.network[key].queue].id
}
