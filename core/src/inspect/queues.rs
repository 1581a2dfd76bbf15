//! Queues by the names that operators know.
//!
//! One name may stand for several queues: a router's own and what is relayed to it, or the dead letters of a client
//! whose session has timed out more than once.

use alloc::{boxed::Box, format, vec::Vec};

use super::{
    Answer, Backlog, Listing, Page, Queue, QueueKind, Refusal, Sort, clients,
    listing::{Place, Row, Walk, place_of, slot_of, walk},
};
use crate::{broker::Parts, queue::QueueKey, state::State};

/// What waits in these queues together.
pub(crate) fn backlog(parts: &Parts, keys: impl IntoIterator<Item = QueueKey>) -> Backlog {
    let State { queues, .. } = &parts.state;
    keys.into_iter().fold(Backlog::default(), |sum, key| Backlog {
        messages: sum.messages + parts.state.messages(key),
        bytes: sum.bytes + queues[key].bytes(),
        oldest_ms: sum.oldest_ms.max(queues.oldest(key).map(|published| parts.age_ms(published))),
    })
}

/// The number of dead letters under a name.
pub(crate) fn dead_letters(parts: &Parts, name: &str) -> u64 {
    parts.state.dead_letters_named(name).map(|key| parts.state.messages(key)).sum()
}

pub(super) fn kind(state: &State, key: QueueKey) -> QueueKind {
    match state.sessions.get(key) {
        Some(session) if session.client_id.starts_with("\0bridge$") => QueueKind::Bridge,
        Some(session) if session.is_internal() => QueueKind::Forwarder,
        Some(_) if state.queues[key].durable => QueueKind::Session,
        Some(_) => QueueKind::Temporary,
        None if state.queues[key].peer.is_some() => QueueKind::Router,
        None if state.groups.get(key).is_some() => QueueKind::Shared,
        None => QueueKind::DeadLetters,
    }
}

/// The queues that go by one name with this one, the one that stands for them first.
fn namesakes(state: &State, key: QueueKey) -> Vec<QueueKey> {
    match (state.queues[key].peer, state.dead_letters.get(&state.queues[key].id)) {
        (Some(peer), _) => [state.network[peer].queue].into_iter().chain(state.network[peer].transit).collect(),
        (_, Some(name)) => state.dead_letters_named(name).collect(),
        _ => [key].into(),
    }
}

/// The queues under a name. There is at least one.
pub(super) fn find(state: &State, name: &str) -> Result<Vec<QueueKey>, Refusal> {
    let router = name.strip_prefix("rt$").and_then(|rest| rest.strip_suffix(&*state.network.name)?.strip_suffix('@'));
    let client_ids = [name.strip_suffix("$mqtt"), name.strip_prefix("tmp$")].into_iter().flatten();
    let mut found = (state.dead_letters_named(name).take(1))
        .chain(router.and_then(|router| state.network.find(router)).map(|peer| state.network[peer].queue))
        .chain(state.sessions.find(&format!("\0{name}")))
        .chain(state.groups.find(name))
        .chain(client_ids.flat_map(|id| clients::shown_as(state, id)))
        .filter(|key| state.queue_name(*key).is_some_and(|it| it == name));
    let first = found.next().ok_or_else(|| Refusal::NotFound(format!("there is no queue {name:?}")))?;
    if found.any(|other| other != first) {
        return Err(Refusal::Conflict(format!(
            "a client has chosen an id that makes {name:?} the name of two queues; delete its session first"
        )));
    }
    Ok(namesakes(state, first))
}

fn describe(parts: &Parts, keys: &[QueueKey]) -> Option<Queue> {
    let (state, key) = (&parts.state, *keys.first()?);
    let Backlog { messages, bytes, oldest_ms } = backlog(parts, keys.iter().copied());
    let replaying = keys.iter().any(|key| state.queues[*key].replaying);
    let is_forgotten = state.queues[key].peer.is_some_and(|peer| state.network[peer].forgotten.is_some());
    let name = state.queue_name(key).filter(|_| messages > 0 || !is_forgotten)?;
    Some(Queue { name, kind: kind(state, key), messages, bytes, oldest_ms, replaying })
}

/// The row for a queue, unless another stands for it.
pub(super) fn row(parts: &Parts, key: QueueKey) -> Option<Queue> {
    let keys = namesakes(&parts.state, key);
    (keys.first() == Some(&key)).then(|| describe(parts, &keys))?
}

pub(super) fn named(parts: &Parts, name: &str) -> Result<Queue, Refusal> {
    let forgotten = || Refusal::NotFound(format!("there is no queue {name:?}: its router is forgotten"));
    describe(parts, &find(&parts.state, name)?).ok_or_else(forgotten)
}

pub(super) fn list(parts: &Parts, listing: Listing) -> Result<Box<dyn Walk>, Refusal> {
    walk::<Queue>(parts.state.queues.slots(), listing)
}

impl Row for Queue {
    fn at(parts: &Parts, place: Place) -> (Option<Self>, Place) {
        (parts.state.queues.in_slot(slot_of(place)).and_then(|key| row(parts, key)), place_of(slot_of(place) + 1))
    }

    fn texts(&self) -> [Option<&str>; 3] {
        [Some(&self.name), None, None]
    }

    fn figure(&self, sort: Sort) -> Option<u64> {
        match sort {
            Sort::Messages => Some(self.messages),
            Sort::Bytes => Some(self.bytes),
            Sort::Age => self.oldest_ms,
            Sort::Name | Sort::Received | Sort::Sent | Sort::Rate => None,
        }
    }

    fn answer(page: Page<Self>) -> Answer {
        Answer::Queues(page)
    }
}
