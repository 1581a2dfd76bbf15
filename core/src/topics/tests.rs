//! The tree and the skipping scan, each against a matcher that is too plain to be wrong.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use spinetail_proto_mqtt::{QoS, SubscriptionOptions};

use super::*;
use crate::{
    Settings,
    clock::Time,
    message::{Message, Number},
    queue::{QueueId, Queues},
    random::SeededHash,
};

fn naive(filter: &str, topic: &str) -> bool {
    fn levels(filter: &[&str], topic: &[&str]) -> bool {
        match (filter, topic) {
            (["#"], _) | ([], []) => true,
            ([wanted, filter @ ..], [found, topic @ ..]) => {
                (*wanted == "+" || wanted == found) && levels(filter, topic)
            }
            _ => false,
        }
    }
    let hidden = topic.starts_with('$') && filter.starts_with(['+', '#']);
    !hidden && levels(&filter.split('/').collect::<Vec<_>>(), &topic.split('/').collect::<Vec<_>>())
}

/// Some sort just before and just after `a/`.
const LEVELS: [&str; 8] = ["a", "a", "b", "a-", "a0", "", "$s", "!"];

fn topic() -> impl Strategy<Value = String> {
    vec(select(&LEVELS[..]), 1..5).prop_map(|levels| levels.join("/")).prop_filter("empty", |topic| !topic.is_empty())
}

fn filter() -> impl Strategy<Value = String> {
    (vec(prop_oneof![3 => select(&LEVELS[..]), 2 => Just("+")], 0..4), any::<bool>())
        .prop_map(|(levels, rest)| levels.into_iter().chain(rest.then_some("#")).collect::<Vec<_>>().join("/"))
        .prop_filter("empty", |filter| !filter.is_empty())
}

fn message(topic: &str) -> Message<'_> {
    let (qos, received, topic) = (QoS::ExactlyOnce, Time::default(), topic.as_bytes());
    Message { qos, retain: true, received, expiry: None, topic, properties: &[], payload: b"x", shared: None }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_queue_gets_one_copy_at_its_highest_matching_qos(
        changes in vec((0..4usize, filter(), proptest::option::weighted(0.7, 0..3u8)), 0..60),
        topics in vec(topic(), 1..20),
    ) {
        let mut queues = Queues::new(&Settings::default(), SeededHash::with_seed(1));
        let ids = core::iter::successors(Some(QueueId::default()), |id| Some(id.next()));
        let keys: Vec<_> = ids.take(4).map(|id| queues.open(id, false)).collect();
        let (mut tree, mut model, mut matches) = (Subscriptions::new(SeededHash::with_seed(2), false), BTreeMap::new(), Matches::default());
        for (step, (queue, filter, qos)) in changes.iter().enumerate() {
            let queue = keys[*queue];
            if let Some(options) = qos.and_then(SubscriptionOptions::from_byte) {
                tree.insert(filter, Subscriber::session(queue, options, None));
                model.insert((queue, filter.clone()), options.qos);
            } else {
                tree.remove(queue, filter);
                model.remove(&(queue, filter.clone()));
            }
            for topic in [&topics[0], &topics[step % topics.len()]] {
                let mut expected = BTreeMap::new();
                for ((queue, _), qos) in model.iter().filter(|((_, filter), _)| naive(filter, topic)) {
                    let best = expected.entry(*queue).or_insert(*qos);
                    *best = (*best).max(*qos);
                }
                matches.update(&tree, topic.as_bytes(), Audience::Sessions, |_| true);
                let mut found: Vec<_> = matches.deliveries(&message(topic)).map(|(queue, how)| (queue, how.qos)).collect();
                found.sort();
                prop_assert_eq!(found, expected.into_iter().collect::<Vec<_>>());
            }
        }
        let listed = keys.iter().flat_map(|key| tree.of(*key)).map(|(filter, it)| ((it.queue, filter), it.options.qos));
        prop_assert_eq!(listed.collect::<BTreeMap<_, _>>(), model);
        keys.iter().for_each(|key| tree.remove_all(*key));
        prop_assert_eq!(tree.node_count(), 1);
    }

    #[test]
    fn a_replay_finds_every_matching_retained_value_once(topics in vec(topic(), 0..80), filters in vec(filter(), 10)) {
        let mut retained = Retained::default();
        topics.iter().for_each(|topic| retained.set(Number::default(), 1, &Holder::Own, &message(topic)));
        for filter in &filters {
            let next = |after: &[u8]| retained.next_for_client(filter.as_bytes(), after, Number::default().next()).map(|it| it.topic);
            let found: Vec<_> = core::iter::successors(next(b""), |after| next(after)).collect();
            let mut expected: Vec<_> = topics.iter().filter(|topic| naive(filter, topic)).map(String::as_bytes).collect();
            expected.sort();
            expected.dedup();
            prop_assert_eq!(found, expected, "{}", filter);
        }
    }
}
