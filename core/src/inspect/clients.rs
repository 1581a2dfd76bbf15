//! The lists of connections, sessions and subscriptions, and the way from a client's id to its session.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
};

use spinetail_proto_mqtt::topic::split_shared;

use super::{
    Answer, Connection, Figure, Listing, Page, Refusal, Session, Sort, Subscription,
    listing::{Place, Row, Walk, place_of, slot_of, walk},
};
use crate::{access::shown_client_id, broker::Parts, queue::QueueKey, session, state::State};

/// Set in the place of a shared subscription, whose lower bits are its group's slot and not its filter's.
const SHARED: u32 = 1 << 31;

/// The sessions whose id is shown as this: a client's own, and one in an account.
pub(super) fn shown_as<'a>(state: &'a State, shown: &str) -> impl Iterator<Item = QueueKey> + use<'a> {
    let scoped = shown.contains('/').then(|| shown.replacen('/', "\0", 1));
    let ids = [Some(shown.into()), scoped].into_iter().flatten();
    let is_client = |key: &QueueKey| state.sessions.get(*key).is_some_and(|session| !session.is_internal());
    ids.filter_map(|id: String| state.sessions.find(&id)).filter(is_client)
}

pub(super) fn find(state: &State, client_id: &str) -> Result<QueueKey, Refusal> {
    let mut found = shown_as(state, client_id);
    match (found.next(), found.next()) {
        (Some(key), None) => Ok(key),
        (None, _) => Err(Refusal::NotFound(format!("there is no session of client {client_id:?}"))),
        (Some(_), Some(_)) => Err(Refusal::Conflict(format!(
            "{client_id:?} is both a client's own id and an id within an account, so it does not say which is meant"
        ))),
    }
}

pub(super) fn connections(parts: &Parts, listing: Listing) -> Result<Box<dyn Walk>, Refusal> {
    walk::<Connection>(parts.state.queues.slots(), listing)
}

pub(super) fn sessions(parts: &Parts, listing: Listing) -> Result<Box<dyn Walk>, Refusal> {
    walk::<Session>(parts.state.queues.slots(), listing)
}

pub(super) fn subscriptions(parts: &Parts, client: Option<&str>, listing: Listing) -> Result<Box<dyn Walk>, Refusal> {
    let only = client.map(|client| find(&parts.state, client)).transpose()?;
    walk::<Subscription>(only.map_or(parts.state.queues.slots(), |key| key.index()..key.index() + 1), listing)
}

fn session_at(parts: &Parts, place: Place) -> Option<(QueueKey, &session::Session)> {
    let key = parts.state.queues.in_slot(slot_of(place))?;
    parts.state.sessions.get(key).filter(|session| !session.is_internal()).map(|session| (key, session))
}

fn user_of(session: &session::Session) -> Option<String> {
    session.owner.as_ref().map(|owner| owner.name.to_string())
}

fn by_traffic(sort: Sort, received: Figure, sent: Figure) -> Option<u64> {
    match sort {
        Sort::Received => Some(received.total),
        Sort::Sent => Some(sent.total),
        Sort::Rate => Some(((received.rate + sent.rate) * 100.0) as u64),
        Sort::Name | Sort::Messages | Sort::Bytes | Sort::Age => None,
    }
}

impl Row for Connection {
    fn at(parts: &Parts, place: Place) -> (Option<Self>, Place) {
        let row = session_at(parts, place).and_then(|(key, session)| {
            let connection = &parts.connections[session.connection?];
            Some(Self {
                client_id: shown_client_id(&session.client_id),
                user: user_of(session),
                address: connection.peer.to_string(),
                listener: parts.connections.listener(session.connection?).name.clone(),
                version: connection.outbound.version().to_string(),
                connected_ms: parts.age_ms(connection.tab.opened),
                idle_ms: parts.age_ms(connection.heard),
                messages: parts.state.queues[key].messages(),
                traffic: connection.tab.traffic(&parts.report.period),
            })
        });
        (row, place_of(slot_of(place) + 1))
    }

    fn texts(&self) -> [Option<&str>; 3] {
        [Some(&self.client_id), self.user.as_deref(), Some(&self.address)]
    }

    fn figure(&self, sort: Sort) -> Option<u64> {
        match sort {
            Sort::Messages => Some(self.messages),
            Sort::Age => Some(self.connected_ms),
            _ => by_traffic(sort, self.traffic.received, self.traffic.sent),
        }
    }

    fn answer(page: Page<Self>) -> Answer {
        Answer::Connections(page)
    }
}

impl Row for Session {
    fn at(parts: &Parts, place: Place) -> (Option<Self>, Place) {
        let row = session_at(parts, place).map(|(key, session)| {
            let (queue, is_away) = (&parts.state.queues[key], session.connection.is_none());
            let traffic = session.connection.map(|key| parts.connections[key].tab.traffic(&parts.report.period));
            let (traffic, earlier) = (traffic.unwrap_or_default(), session.earlier_messages.as_deref());
            let [received, sent] = earlier.copied().unwrap_or_default();
            let ends = session.ends(parts.settings.session_timeout).filter(|_| is_away);
            Self {
                client_id: shown_client_id(&session.client_id),
                user: user_of(session),
                queue: parts.state.queue_name(key).unwrap_or_default(),
                connected: !is_away,
                persistent: queue.durable,
                absent_ms: session.absent_since.filter(|_| is_away).map(|since| parts.age_ms(since)),
                expires_in_ms: ends.map(|ends| ends.since(parts.now()).as_millis() as u64),
                subscriptions: session.subscriptions.into(),
                messages: queue.messages(),
                bytes: queue.bytes(),
                in_flight: session.window.flights().count() as u64,
                received: Figure { total: traffic.received.total + received, ..traffic.received },
                sent: Figure { total: traffic.sent.total + sent, ..traffic.sent },
            }
        });
        (row, place_of(slot_of(place) + 1))
    }

    fn texts(&self) -> [Option<&str>; 3] {
        [Some(&self.client_id), self.user.as_deref(), None]
    }

    fn figure(&self, sort: Sort) -> Option<u64> {
        match sort {
            Sort::Messages => Some(self.messages),
            Sort::Bytes => Some(self.bytes),
            Sort::Age => self.absent_ms,
            _ => by_traffic(sort, self.received, self.sent),
        }
    }

    fn answer(page: Page<Self>) -> Answer {
        Answer::Sessions(page)
    }
}

impl Row for Subscription {
    fn at(parts: &Parts, place: Place) -> (Option<Self>, Place) {
        let (State { subscriptions, groups, .. }, from) = (&parts.state, place as u32);
        let found = session_at(parts, place).and_then(|(key, session)| {
            let plain = subscriptions.next_of(key, from).map(|(node, filter, it)| (node, filter, it, key));
            let shared = || {
                let group_key = *session.groups.range(QueueKey::from_index(from.saturating_sub(SHARED))..).next()?;
                let group = groups.get(group_key)?;
                Some((SHARED | group_key.index() as u32, group.name.to_string(), group.member(key)?, group_key))
            };
            let (at, filter, subscriber, queue) = plain.or_else(shared)?;
            let inner = split_shared(&filter).map_or(&*filter, |(_, inner)| inner);
            let matched = subscriptions.matched(queue, inner, &parts.report.period);
            let (client_id, qos) = (shown_client_id(&session.client_id), subscriber.options.qos as u8);
            Some((Self { client_id, filter, qos, matched }, place_of(key.index()) + u64::from(at) + 1))
        });
        found.map_or((None, place_of(slot_of(place) + 1)), |(row, next)| (Some(row), next))
    }

    fn texts(&self) -> [Option<&str>; 3] {
        [Some(&self.client_id), Some(&self.filter), None]
    }

    fn figure(&self, sort: Sort) -> Option<u64> {
        by_traffic(sort, Figure::default(), self.matched)
    }

    fn answer(page: Page<Self>) -> Answer {
        Answer::Subscriptions(page)
    }
}
