//! The `$SYS` topics, which only the router publishes, and only to its own connected clients.
//!
//! They behave as retained values, but are worked out when somebody listens and written straight to that connection at
//! QoS 0. So no queue, journal, link, bridge or counter ever sees one, and with no listener there is no timer.

mod load;
mod values;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};
use core::{mem, time::Duration};

use spinetail_proto_mqtt::{
    QoS, put_subscription_id,
    topic::{matches, split_shared},
};
use values::{Tally, Values};

use crate::{
    broker::Parts,
    clock::Time,
    journal::Batch,
    message::{Delivery, Message, Number},
    queue::{Item, QueueKey},
    timer::Timer,
    topics::Subscriber,
};

const ROOT: &str = "$SYS";
/// The pace where there is no collect interval, which is Mosquitto's, and the quickest.
const USUAL_INTERVAL: Duration = Duration::from_secs(10);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
/// A change of state waits this long for others, since a link takes many routes with it.
const GATHER_STATES: Duration = Duration::from_millis(100);
/// A client that is further behind than this, beyond its credit, gets the latest values once it has caught up.
const OVERDRAFT_BYTES: usize = 256 << 10;

/// Whether a topic or a filter starts with the level `$SYS`.
#[inline]
pub(crate) fn is_system(topic: &[u8]) -> bool {
    topic.first() == Some(&b'$') && matches!(topic.strip_prefix(ROOT.as_bytes()), Some([] | [b'/', ..]))
}

#[derive(Debug)]
pub(crate) struct System {
    /// The sessions that listen, each with whether it has missed something. Those that have left go at the next update.
    listeners: BTreeMap<QueueKey, bool>,
    /// What they were last sent, and the topics for which a new listener has since been sent something else.
    published: Values,
    unsettled: BTreeSet<String>,
    figures_due: Time,
    pub(crate) tally: Tally,
}

impl System {
    pub(crate) fn new(now: Time) -> Self {
        let (listeners, published, unsettled) = Default::default();
        Self { listeners, published, unsettled, figures_due: now, tally: Tally::new(now) }
    }
}

/// One subscription under `$SYS`.
struct Wish {
    filter: String,
    subscriber: Subscriber,
    group: Option<QueueKey>,
}

/// A connected session's subscriptions under `$SYS`.
fn wishes(parts: &Parts, key: QueueKey) -> Vec<Wish> {
    let state = &parts.state;
    let Some(session) = state.sessions.get(key).filter(|it| it.connection.is_some() && !it.is_internal()) else {
        return Vec::new();
    };
    let own = state.subscriptions.of(key).map(|(filter, subscriber)| Wish { filter, subscriber, group: None });
    let shared = session.groups.iter().filter_map(|group_key| {
        let group = state.groups.get(*group_key)?;
        Some(Wish {
            filter: split_shared(&group.name)?.1.into(),
            subscriber: group.member(key)?,
            group: Some(*group_key),
        })
    });
    own.chain(shared).filter(|wish| is_system(wish.filter.as_bytes())).collect()
}

/// A client has connected. If it resumes subscriptions under `$SYS`, it has missed their changes.
pub(crate) fn connected(parts: &mut Parts, key: QueueKey) {
    parts.system.tally.count_connect(values::connected_clients(&parts.connections));
    if parts.state.subscriptions.has_first_level(ROOT) {
        let wishes = wishes(parts, key);
        if !wishes.is_empty() {
            let values = listen(parts, key);
            send(parts, key, &wishes, &values, false);
        }
    }
}

/// A session has subscribed under `$SYS`, and is owed the present values for each of the `replays`.
pub(crate) fn subscribed(parts: &mut Parts, key: QueueKey, replays: Vec<(String, Subscriber)>) {
    let values = listen(parts, key);
    for (filter, subscriber) in replays {
        send(parts, key, &[Wish { filter, subscriber, group: None }], &values, true);
    }
}

/// Adds a listener, and gives the present values.
fn listen(parts: &mut Parts, key: QueueKey) -> Values {
    let mut values = values::figures(parts);
    values.append(&mut values::states(parts));
    let (due, system) = (parts.now() + interval(parts), &mut parts.system);
    if system.listeners.is_empty() {
        (system.published, system.figures_due) = (values.clone(), due);
        parts.timers.set(Timer::System, Some(due));
    }
    system.unsettled.extend(differences(&system.published, &values).cloned());
    system.listeners.entry(key).or_default();
    values
}

fn interval(parts: &Parts) -> Duration {
    parts.settings.collect_interval.unwrap_or(USUAL_INTERVAL).max(SHORTEST_INTERVAL)
}

fn differences<'a>(old: &'a Values, new: &'a Values) -> impl Iterator<Item = &'a String> {
    old.keys().chain(new.keys()).filter(|topic| old.get(*topic) != new.get(*topic))
}

/// A link, a route or a bridge has come or gone.
pub(crate) fn state_changed(parts: &mut Parts) {
    if !parts.system.listeners.is_empty() {
        parts.timers.advance(Timer::System, parts.now() + GATHER_STATES);
    }
}

/// Publishes the states that have changed, and the figures too if they are due.
pub(crate) fn update(parts: &mut Parts) {
    let listeners = mem::take(&mut parts.system.listeners).into_iter();
    let listeners: Vec<_> = listeners.map(|(key, has_missed)| (key, has_missed, wishes(parts, key))).collect();
    let (old, mut unsettled) = (mem::take(&mut parts.system.published), mem::take(&mut parts.system.unsettled));
    if listeners.iter().all(|(.., wishes)| wishes.is_empty()) {
        return;
    }

    let (now, mut values) = (parts.now(), values::states(parts));
    let is_due = parts.system.figures_due <= now;
    if is_due {
        values.append(&mut values::figures(parts));
        parts.system.figures_due = now + interval(parts);
    } else {
        values.extend(old.iter().filter(|(topic, _)| !values::is_state(topic)).map(|(a, b)| (a.clone(), b.clone())));
        (unsettled, parts.system.unsettled) = unsettled.into_iter().partition(|topic| values::is_state(topic));
    }
    // An empty payload says that a topic is gone.
    let change = |topic: &String| (topic.clone(), values.get(topic).cloned().unwrap_or_default());
    let changes: Values = differences(&old, &values).chain(&unsettled).map(change).collect();

    let mut served = BTreeSet::new();
    for (key, has_missed, mut wishes) in listeners.into_iter().filter(|(.., wishes)| !wishes.is_empty()) {
        // One member of a shared subscription gets all its values.
        wishes.retain(|wish| wish.group.is_none_or(|group| served.insert(group)));
        parts.system.listeners.insert(key, has_missed && !is_due);
        send(parts, key, &wishes, if has_missed && is_due { &values } else { &changes }, false);
    }
    parts.system.published = values;
    parts.timers.set(Timer::System, Some(parts.system.figures_due));
}

/// Writes the values that match, and that the session may have, to its connection.
fn send(parts: &mut Parts, key: QueueKey, wishes: &[Wish], values: &Values, is_replay: bool) {
    let Parts { state, store, connections, system, .. } = parts;
    let Some((session, connection)) = state.sessions.get(key).and_then(|it| Some((it, it.connection?))) else { return };
    let (now, mut port, mut tag) = (store.journal.now(), connections.port(connection), Vec::new());
    let unsent = port.unsent_bytes();
    if unsent > port.credit_bytes() + OVERDRAFT_BYTES {
        system.listeners.insert(key, true);
        return;
    }
    for (topic, value) in values {
        let (mut is_wanted, mut retain) = (false, is_replay);
        tag.clear();
        for Wish { subscriber, .. } in wishes.iter().filter(|wish| matches(wish.filter.as_bytes(), topic.as_bytes())) {
            (is_wanted, retain) = (true, retain || subscriber.options.retain_as_published);
            subscriber.id().into_iter().for_each(|id| put_subscription_id(&mut tag, id));
        }
        if is_wanted && state.access.may_receive(session, topic.as_bytes()) {
            let message = Message::bare(QoS::AtMostOnce, now, topic.as_bytes(), value.as_bytes());
            let delivery = Delivery { qos: QoS::AtMostOnce, retain, tag: &tag };
            let item = Item { number: Number::default(), stored: false, gate: Batch::NONE, delivery, message };
            // One that is too large for the client is left out, as the standard has it.
            let _ = port.publish_uncounted(Batch::NONE, &item, 0, false, now);
        }
    }
    system.tally.own_bytes += port.unsent_bytes().saturating_sub(unsent) as u64;
}
