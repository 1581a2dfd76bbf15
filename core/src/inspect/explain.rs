//! Follows a topic the way that a publish would, and changes nothing.

use alloc::{
    collections::BTreeMap,
    format,
    string::{String, ToString},
    vec::Vec,
};

use spinetail_proto_mqtt::{QoS, topic::validate_name};
use spinetail_proto_routing::path;

use super::{Explanation, MAX_PAGE, Permission, QueueKind, Recipient, RecipientKind, Refusal, queues};
use crate::{
    access::{Right, shown_client_id},
    linking::{self, Address, UNROUTABLE},
    network::{ADDRESS_PREFIX, is_local},
    queue::QueueKey,
    state::State,
    system::is_system,
    topics::Role,
};

/// The first [`MAX_PAGE`] queues that have asked for a topic, each with its filters and its highest QoS.
#[derive(Debug, Default)]
struct Askers {
    first: BTreeMap<(RecipientKind, QueueKey), (Vec<String>, QoS)>,
    all: Vec<QueueKey>,
}

impl Askers {
    fn add(&mut self, state: &State, key: QueueKey, filter: &str, qos: QoS) {
        self.all.push(key);
        let kind = match queues::kind(state, key) {
            QueueKind::Router => RecipientKind::Router,
            QueueKind::Bridge => RecipientKind::Bridge,
            QueueKind::Forwarder => RecipientKind::Forwarder,
            QueueKind::Shared => RecipientKind::Shared,
            QueueKind::Session | QueueKind::Temporary | QueueKind::DeadLetters => RecipientKind::Session,
        };
        if self.first.len() < MAX_PAGE || self.first.last_key_value().is_some_and(|(last, _)| (kind, key) <= *last) {
            let (filters, highest) = self.first.entry((kind, key)).or_insert((Vec::new(), qos));
            filters.push(filter.into());
            *highest = qos.max(*highest);
        }
        if self.first.len() > MAX_PAGE {
            self.first.pop_last();
        }
    }

    fn add_subscribers(&mut self, state: &State, topic: &[u8], with_routers: bool) {
        state.subscriptions.find_filters(topic, |filter, subscribers| {
            let subscribers = subscribers.iter().filter(|it| with_routers || it.role != Role::Router);
            for subscriber in subscribers.filter(|it| !is_system(topic) || state.queues[it.queue].exit.is_none()) {
                self.add(state, subscriber.queue, filter, subscriber.options.qos);
            }
        });
        let remote = state.network.groups.matching(topic).into_iter().filter(|_| with_routers && !is_local(topic));
        for group in remote.map(|index| &state.network.groups.all[index]) {
            for router in group.routers.keys() {
                self.add(state, state.network[*router].queue, &group.name, QoS::ExactlyOnce);
            }
        }
    }
}

pub(super) fn explain(
    state: &State,
    topic: String,
    user: Option<&str>,
    client_id: Option<&str>,
) -> Result<Explanation, Refusal> {
    let asked = topic.as_bytes();
    validate_name(asked).map_err(|error| Refusal::Invalid(format!("{topic:?} is no topic name: {error}")))?;
    let permissions = user.map(|user| permissions(state, asked, user, client_id.unwrap_or_default())).transpose()?;

    let (mut askers, mut recipients, mut delivered) = (Askers::default(), Vec::new(), asked);
    match asked.strip_prefix(ADDRESS_PREFIX.as_bytes()).map(|rest| linking::look_up(state, rest)) {
        None => askers.add_subscribers(state, asked, true),
        Some((_, Address::Here(inner))) => {
            delivered = inner;
            askers.add_subscribers(state, inner, false);
        }
        Some((_, Address::There(queue, inner))) => {
            delivered = inner;
            askers.add(state, queue, &topic, QoS::ExactlyOnce);
        }
        Some((router, Address::Nowhere(_, reason))) => recipients.push(Recipient {
            kind: RecipientKind::Router,
            name: router.into(),
            queue: UNROUTABLE.into(),
            filters: Vec::new(),
            qos: QoS::ExactlyOnce as u8,
            online: false,
            path: Vec::new(),
            withheld: Some(reason),
        }),
    }
    askers.all.sort_unstable();
    askers.all.dedup();
    let total = (recipients.len() + askers.all.len()) as u64;
    recipients.extend(askers.first.into_iter().map(|(who, asked)| recipient(state, who, asked, delivered)));
    recipients.sort_by(|one, other| (one.kind, &one.name).cmp(&(other.kind, &other.name)));
    let retained = state.retained.get(asked).is_some_and(|value| !value.is_deletion());
    Ok(Explanation { topic, retained, recipients, total, permissions: permissions.unwrap_or_default() })
}

fn recipient(
    state: &State,
    (kind, key): (RecipientKind, QueueKey),
    (mut filters, qos): (Vec<String>, QoS),
    topic: &[u8],
) -> Recipient {
    let queue = state.queue_name(key).unwrap_or_default();
    let peer = state.queues[key].peer.map(|peer| &state.network[peer]);
    let name = match (peer, state.sessions.get(key)) {
        (Some(peer), _) => peer.name.to_string(),
        (_, Some(session)) if session.is_internal() => queue.split_once('$').unwrap_or_default().1.into(),
        (_, Some(session)) => shown_client_id(&session.client_id),
        (None, None) => queue.clone(),
    };
    let withheld = (!state.allows(key, topic)).then_some(match peer {
        Some(peer) if !peer.allows(topic) => "an announce filter keeps the topic from it",
        _ if kind == RecipientKind::Forwarder => "the topic is outside its accounts, its domain or its filter",
        _ => "it has no grant for the topic",
    });
    filters.sort();
    Recipient {
        kind,
        name,
        queue,
        filters,
        qos: qos as u8,
        online: peer.map_or(state.queues[key].attached, |peer| peer.way.live),
        path: peer.into_iter().flat_map(|peer| path::names(&peer.way.path)).map(String::from).collect(),
        withheld: withheld.map(String::from),
    }
}

fn permissions(state: &State, topic: &[u8], user: &str, client_id: &str) -> Result<Vec<Permission>, Refusal> {
    let rights =
        [("publish", Right::Publish), ("subscribe", Right::Subscribe), ("subscribe-durably", Right::SubscribeDurably)];
    let permission = |(name, right): (&str, _)| {
        let (mut allowed, mut reason) = state.access.explain(user, client_id, right, topic)?;
        if right == Right::Publish && is_system(topic) {
            (allowed, reason) = (false, "only the router itself publishes under $SYS".into());
        }
        Some(Permission { right: name.into(), allowed, reason })
    };
    let permissions: Option<_> = rights.into_iter().map(permission).collect();
    permissions.ok_or_else(|| Refusal::NotFound(format!("there is no user {user:?}")))
}
