//! Maps topics between the two sides of a bridge.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use spinetail_proto_mqtt::{QoS, topic::matches};

use crate::{BridgeSettings, BridgeTopic, Direction};

fn filters<'a>(
    topics: impl Iterator<Item = &'a BridgeTopic>,
    prefix: impl Fn(&BridgeTopic) -> &str,
) -> BTreeMap<String, QoS> {
    let mut filters = BTreeMap::new();
    for topic in topics {
        let qos = filters.entry(format!("{}{}", prefix(topic), topic.filter)).or_insert(topic.qos);
        *qos = topic.qos.max(*qos);
    }
    filters
}

/// What the bridge subscribes to here.
pub(super) fn local_filters(settings: &BridgeSettings) -> BTreeMap<String, QoS> {
    filters(settings.topics.iter().filter(|topic| topic.direction != Direction::In), |topic| &topic.local_prefix)
}

/// What it subscribes to at the remote, for the topics of one direction.
pub(super) fn remote_filters(settings: &BridgeSettings, direction: Direction) -> BTreeMap<String, QoS> {
    filters(settings.topics.iter().filter(|topic| topic.direction == direction), |topic| &topic.remote_prefix)
}

/// Puts a topic's name on the other side into `mapped`, and gives the highest QoS at which it crosses that `way`.
pub(super) fn map(settings: &BridgeSettings, way: Direction, topic: &[u8], mapped: &mut Vec<u8>) -> Option<QoS> {
    let mut best = None;
    for entry in settings.topics.iter().filter(|entry| entry.direction == way || entry.direction == Direction::Both) {
        let (from, to) = if way == Direction::Out {
            (&entry.local_prefix, &entry.remote_prefix)
        } else {
            (&entry.remote_prefix, &entry.local_prefix)
        };
        let is_match = if from.is_empty() {
            matches(entry.filter.as_bytes(), topic)
        } else {
            matches_behind(from, &entry.filter, topic)
        };
        if is_match && best.is_none() {
            // `prefix/#` also matches the prefix's own last level.
            let (to, rest) =
                topic.strip_prefix(from.as_bytes()).map_or((to.trim_end_matches('/'), &[][..]), |rest| (to, rest));
            mapped.clear();
            mapped.extend(to.as_bytes().iter().chain(rest));
        }
        best = best.max(is_match.then_some(entry.qos));
    }
    best.filter(|_| (1..=usize::from(u16::MAX)).contains(&mapped.len()))
}

/// Whether the topic matches the filter with the prefix before it.
fn matches_behind(prefix: &str, filter: &str, topic: &[u8]) -> bool {
    match topic.strip_prefix(prefix.as_bytes()) {
        // Behind a prefix, a `$` is nothing special.
        Some([b'$', rest @ ..]) if filter.starts_with(['+', '#']) => matches(filter.as_bytes(), &[b"_", rest].concat()),
        Some(rest) => matches(filter.as_bytes(), rest),
        None => filter == "#" && prefix.strip_suffix('/').is_some_and(|parent| parent.as_bytes() == topic),
    }
}
