//! How the network's state is stored: what its journal entries do, and which of them would build it again.

use alloc::{boxed::Box, vec::Vec};

use spinetail_proto_mqtt::topic::{split_shared, validate_filter};
use spinetail_proto_routing::{CargoKind, Frame, Limits, Position, Update, Version, Wish, interest::Fit};

use super::{Contact, Network, Owed, Peer, PeerKey, Rules, is_bound, is_local};
use crate::{
    codec::{as_fields, as_number},
    journal::Entry,
    queue::{QueueId, QueueKey, Queues},
    topics::{Role, Subscriber, Subscriptions},
};

as_fields!(Position { epoch, number });
as_fields!(Limits { message_bytes, messages });
as_fields!(Version { generation, epoch, change });
as_fields!(Update<'a> { version, since, changes });
as_number!(CargoKind, |kind| kind as u64, |number| {
    [CargoKind::Published, CargoKind::Addressed, CargoKind::Value].get(usize::try_from(number).ok()?).copied()
});

/// What a router's queue keeps with a message. The default is stored as no bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tag<'a> {
    pub(crate) kind: CargoKind,
    /// The hybrid logical clock of a retained message.
    pub(crate) retained: Option<u64>,
    /// The shared subscriptions for which that router was chosen, each followed by a zero byte.
    pub(crate) groups: &'a [u8],
}

as_fields!(Tag<'a> { kind, retained, groups });

impl Network {
    /// Applies an entry about the queue `key`. Others than the network's are ignored.
    pub(crate) fn apply(
        &mut self,
        key: QueueKey,
        entry: &Entry<'_>,
        queues: &mut Queues,
        subscriptions: &mut Subscriptions,
    ) {
        match *entry {
            Entry::Peer { name, .. } if queues[key].peer.is_none() && self.find(name).is_none() => {
                (queues[key].peer, queues[key].cumulative) = (self.insert(name, key), true);
            }
            Entry::Transit { of, messages, .. } => {
                let Some(peer) = queues.find(of).and_then(|own| queues[own].peer) else { return };
                if self[peer].transit.is_none() && queues[key].peer.is_none() {
                    (self[peer].transit, queues[key].peer) = (Some(key), Some(peer));
                }
                self[peer].transit_messages = messages;
            }
            _ => {
                if let Some(peer) = queues[key].peer {
                    self.apply_to_peer(peer, entry, queues, subscriptions);
                }
            }
        }
    }

    fn apply_to_peer(
        &mut self,
        key: PeerKey,
        entry: &Entry<'_>,
        queues: &mut Queues,
        subscriptions: &mut Subscriptions,
    ) {
        let peer = &mut self[key];
        match *entry {
            Entry::Path { path, limits, .. } => {
                (peer.last_path, peer.last_limits, peer.forgotten) = (path.into(), limits, None)
            }
            Entry::Interest { ref update, .. } if peer.interest.fit(update) == Fit::Fits => {
                self.update_interest(key, update, subscriptions, |_| {})
            }
            Entry::Stream { receipted, handed, round, values_sent, .. } => {
                let outbound = &mut peer.outbound;
                (outbound.receipted, outbound.handed, outbound.round, peer.values_sent) =
                    (receipted, handed, round, values_sent);
            }
            Entry::Discard { cursor, messages, bytes, .. } => {
                peer.outbound.settle_before(cursor);
                queues.discard(peer.queue, cursor, messages, bytes);
            }
            Entry::Diverted { number, .. } => {
                peer.outbound.diverted.insert(number);
            }
            Entry::Joined { listener, .. } => peer.listener = listener.into(),
            Entry::Contact { lost, .. } => peer.contact = lost.map_or(Contact::Live, Contact::Lost),
            Entry::Applied { position, .. } => peer.inbound.advance(position),
            Entry::Owe { filter, since, .. } => {
                let since = peer.owed.get(filter).map_or(since, |owed| owed.since.min(since));
                peer.owed.insert(filter.into(), Owed { since, after: Vec::new() });
            }
            Entry::Paid { filter, .. } => {
                peer.owed.remove(filter);
            }
            Entry::Mail { frame, .. } => {
                peer.has_stored_mail = true;
                peer.post(frame);
            }
            Entry::Mailed { .. } => (peer.mail, peer.has_stored_mail) = Default::default(),
            Entry::Forget { version, .. } => {
                let nothing = Update { version: Version::default(), since: None, changes: &[] };
                self.update_interest(key, &nothing, subscriptions, |_| {});
                let peer = &mut self[key];
                (peer.last_path, peer.owed, peer.transit_messages, peer.forgotten) =
                    (Box::default(), Default::default(), 0, Some(version));
            }
            _ => {}
        }
    }

    /// Applies an update that fits, and calls `gained` with each filter for which the router needs the retained values.
    pub(crate) fn update_interest(
        &mut self,
        key: PeerKey,
        update: &Update<'_>,
        subscriptions: &mut Subscriptions,
        mut gained: impl FnMut(&str),
    ) {
        let Self { name, peers, groups, .. } = self;
        let peer = &mut peers[key.number() - 1];
        let mut has_new_rules = false;
        peer.interest.apply(update, |entry, before, wish| {
            has_new_rules |= before == Wish::Rule || wish == Wish::Rule;
            let shared = split_shared(entry);
            if validate_filter(entry).is_err() || is_local(shared.map_or(entry, |(_, filter)| filter).as_bytes()) {
                return;
            }
            match wish {
                Wish::AbsentGroup | Wish::PresentGroup => groups.set(entry, key, Some(wish == Wish::PresentGroup)),
                _ if shared.is_some() => groups.set(entry, key, None),
                Wish::Filter => {
                    subscriptions.insert(entry, Subscriber::for_all(peer.queue, Role::Router));
                    gained(entry);
                }
                _ if peer.static_filters.iter().any(|filter| **filter == *entry) => {}
                _ => subscriptions.remove(peer.queue, entry),
            }
        });
        if has_new_rules {
            let rules = || peer.interest.iter().filter(|(_, wish)| *wish == Wish::Rule).map(|(rule, _)| rule);
            peer.rules[1] = Rules::for_router(name, rules().filter(|rule| !is_bound(rule)));
            peer.rules[2] = Rules::bound(name, rules());
            subscriptions.invalidate();
        }
    }

    /// Calls `put` with the entries that a checkpoint needs.
    pub(crate) fn entries(&self, queues: &Queues, mut put: impl FnMut(&Entry<'_>)) {
        for &(epoch, first) in &self.lineage.epochs {
            put(&Entry::Epoch { epoch, first });
        }
        put(&Entry::Generation { generation: self.lineage.generation });
        for peer in &self.peers {
            let queue = queues[peer.queue].id;
            put(&Entry::Peer { queue, name: &peer.name });
            if let Some(transit) = peer.transit {
                put(&Entry::Transit { queue: queues[transit].id, of: queue, messages: peer.transit_messages });
            }
            match peer.forgotten {
                Some(version) => put(&Entry::Forget { queue, version }),
                None => put(&Entry::Path { queue, path: &peer.last_path, limits: peer.last_limits }),
            }
            let mut changes = Vec::new();
            peer.interest.updates(Version::default(), |update, _| changes.extend_from_slice(update.changes));
            put(&Entry::Interest {
                queue,
                update: Update { version: peer.interest.version(), since: None, changes: &changes },
            });
            put(&peer.stream_entry(queue));
            put(&Entry::Joined { queue, listener: &peer.listener });
            if peer.contact != Contact::Never {
                put(&Entry::Contact { queue, lost: peer.contact.lost() });
            }
            peer.outbound.diverted.iter().for_each(|number| put(&Entry::Diverted { queue, number: *number }));
            peer.inbound.applied.iter().for_each(|position| put(&Entry::Applied { queue, position: *position }));
            peer.owed.iter().for_each(|(filter, owed)| put(&Entry::Owe { queue, filter, since: owed.since }));
            peer.mail.values().for_each(|frame| put(&Entry::Mail { queue, frame }));
        }
    }
}

impl Peer {
    pub(crate) fn stream_entry(&self, queue: QueueId) -> Entry<'static> {
        let outbound = &self.outbound;
        Entry::Stream {
            queue,
            receipted: outbound.receipted,
            handed: outbound.handed,
            round: outbound.round,
            values_sent: self.values_sent,
        }
    }

    /// Keeps an encoded receipt for it, in place of an earlier one for the same stream.
    pub(crate) fn post(&mut self, frame: &[u8]) {
        if let Some(Ok(Frame::Receipt(receipt))) = frame.get(4..).map(Frame::decode) {
            self.mail.insert((receipt.origin.into(), receipt.destination.into()), frame.into());
        }
    }
}
