//! One other router.

use alloc::{boxed::Box, collections::BTreeMap, string::String, vec::Vec};
use core::{net::SocketAddr, time::Duration};

use spinetail_proto_routing::{Limits, Version, interest::Interest};

use super::{Rules, inbound::Inbound, outbound::Outbound};
use crate::{clock::Time, connection::ConnectionKey, journal::Batch, message::Number, meter::Usage, queue::QueueKey};

/// A live route, as one link has announced it.
#[derive(Debug)]
pub(crate) struct Offer {
    pub(crate) link: ConnectionKey,
    /// Higher for a link that came up later.
    pub(crate) serial: u64,
    /// From the neighbour to the destination.
    pub(crate) path: Box<str>,
    pub(crate) limits: Limits,
    /// The destination's, as far as the neighbour knows.
    pub(crate) epoch: u64,
}

/// How messages go to a router now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Way {
    /// Every link of the path is up. Otherwise it is the last path, and only its first link may be.
    pub(crate) live: bool,
    pub(crate) path: Box<str>,
    pub(crate) limits: Limits,
    /// The path's link, and then those of equal paths that share its transfers.
    pub(crate) links: Vec<ConnectionKey>,
}

/// When a router could last be reached. It is stored only when a route comes or goes, so an idle link costs no write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contact {
    Never,
    Live,
    Lost(Time),
}

impl Contact {
    /// Set for a router that is away.
    pub(crate) fn lost(self) -> Option<Time> {
        if let Self::Lost(at) = self { Some(at) } else { None }
    }
}

/// A link that has ended.
#[derive(Debug)]
pub(crate) struct LastLink {
    /// Set if the neighbour had dialled.
    pub(crate) listener: Option<String>,
    pub(crate) address: SocketAddr,
    pub(crate) heard: Time,
    pub(crate) cause: String,
}

/// Retained values that a router has yet to be sent.
#[derive(Debug)]
pub(crate) struct Owed {
    /// Only QoS 0 changes from this number on, or with `None` every value.
    pub(crate) since: Option<Number>,
    /// The last topic sent. A restart begins again.
    pub(crate) after: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct Peer {
    pub(crate) name: Box<str>,
    /// This router's own messages for it.
    pub(crate) queue: QueueKey,
    /// Other routers' envelopes for it, and the messages in them.
    pub(crate) transit: Option<QueueKey>,
    pub(crate) transit_messages: u64,

    pub(crate) interest: Interest,
    /// What this router keeps from it, what it keeps from this one, and what its own listener would not let through.
    pub(crate) rules: [Rules; 3],
    /// It is named in the configuration, so addressed messages wait for it.
    pub(crate) is_static: bool,
    /// Filters that count whatever it announces.
    pub(crate) static_filters: Vec<Box<str>>,
    /// The listener on which it last joined, if that had an entry for it. Stored.
    pub(crate) listener: Box<str>,
    /// What holds for it there, so that nothing is queued that could not be sent.
    pub(crate) confinement: Option<crate::linking::Confinement>,
    /// An operator forgot it at this version, so older news of it is ignored.
    pub(crate) forgotten: Option<Version>,

    /// The last path that worked, and what it takes. Empty if there was none.
    pub(crate) last_path: Box<str>,
    pub(crate) last_limits: Limits,
    pub(crate) contact: Contact,
    /// When a link to it last ended, since this start.
    pub(crate) unlinked: Option<Time>,
    pub(crate) last_link: Option<Box<LastLink>>,
    /// Of its links since this start, with the bytes that compression has saved in receiving and in sending.
    pub(crate) usage: Usage,
    pub(crate) compression_saved: [i64; 2],
    pub(crate) offers: Vec<Offer>,
    pub(crate) way: Way,
    /// Counts transfers, to give the way's links turns.
    pub(crate) stripe: usize,
    /// The link in whose line it stands.
    pub(crate) scheduled: Option<ConnectionKey>,
    /// Its stream cannot go on before this batch is synced.
    pub(crate) awaited: Option<Batch>,

    pub(crate) outbound: Outbound,
    pub(crate) inbound: Inbound,
    /// By filter.
    pub(crate) owed: BTreeMap<Box<str>, Owed>,
    /// Retained QoS 0 changes before this number have been sent in a way that cannot be lost.
    pub(crate) values_sent: Number,
    /// Receipts whose next hop it is, as frames, by their origin and destination.
    pub(crate) mail: BTreeMap<(Box<str>, Box<str>), Vec<u8>>,
    pub(crate) has_stored_mail: bool,
}

impl Peer {
    pub(super) fn new(name: &str, queue: QueueKey, own_rules: Rules) -> Self {
        Self {
            name: name.into(),
            queue,
            transit: None,
            transit_messages: 0,
            interest: Interest::default(),
            rules: [own_rules, Rules::default(), Rules::default()],
            is_static: false,
            static_filters: Vec::new(),
            listener: Box::default(),
            confinement: None,
            forgotten: None,
            last_path: Box::default(),
            last_limits: Limits::default(),
            contact: Contact::Never,
            unlinked: None,
            last_link: None,
            usage: Usage::default(),
            compression_saved: [0; 2],
            offers: Vec::new(),
            way: Way::default(),
            stripe: 0,
            scheduled: None,
            awaited: None,
            outbound: Outbound::default(),
            inbound: Inbound::default(),
            owed: BTreeMap::new(),
            values_sent: Number::default(),
            mail: BTreeMap::new(),
            has_stored_mail: false,
        }
    }

    /// Whether messages that are addressed to it wait for it.
    pub(crate) fn is_known(&self) -> bool {
        self.is_static || !self.static_filters.is_empty() || !self.last_path.is_empty()
    }

    /// Whether the announce filters of both routers let this topic cross.
    #[inline]
    pub(crate) fn allows(&self, topic: &[u8]) -> bool {
        self.rules.iter().all(|rules| rules.allow(topic))
    }

    /// The latest link on which it is the neighbour.
    pub(crate) fn direct_link(&self) -> Option<ConnectionKey> {
        self.offers
            .iter()
            .filter(|offer| offer.path == self.name)
            .max_by_key(|offer| offer.serial)
            .map(|offer| offer.link)
    }

    /// Whether a link to it is up, or is missed. One that another route has replaced is missed for a day.
    pub(crate) fn is_neighbour(&self, now: Time) -> bool {
        let is_recent = |at| now.since(at) < Duration::from_secs(24 * 3600);
        self.is_known() && (self.way.path == self.name || self.unlinked.is_some_and(is_recent))
    }

    /// Its queues.
    pub(crate) fn queues(&self) -> impl Iterator<Item = QueueKey> + use<> {
        self.transit.into_iter().chain([self.queue])
    }
}
