//! The algebra of filters and grants, against trying every topic.

use alloc::{format, string::String, vec, vec::Vec};

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use spinetail_proto_mqtt::topic::matches;

use super::*;
use crate::{Grant, GroupSettings, UserSettings};

fn sequences(levels: &[&'static str], most: usize) -> Vec<Vec<&'static str>> {
    let longer = |shorter: &Vec<Vec<&'static str>>| {
        Some(shorter.iter().flat_map(|start| levels.iter().map(|level| [&start[..], &[*level]].concat())).collect())
    };
    core::iter::successors(Some(vec![vec![]]), longer).take(most + 1).flatten().collect()
}

/// One level deeper than any filter, and with levels that no filter names.
fn topics() -> Vec<String> {
    sequences(&["a", "b", "z", "$EDC", "$z"], 4)[1..].iter().map(|levels| levels.join("/")).collect()
}

fn filters(levels: &[&'static str]) -> Vec<String> {
    let open = sequences(levels, 2).into_iter().map(|start| [&start[..], &["#"]].concat());
    sequences(levels, 3).into_iter().skip(1).chain(open).map(|levels| levels.join("/")).collect()
}

fn access(user: &str, account: Option<&str>, grants: Vec<Grant>) -> Access {
    let user = UserSettings { name: user.into(), account: account.map(Into::into), ..Default::default() };
    let groups = vec![GroupSettings { grants, ..Default::default() }];
    let settings = AccessSettings { enabled: true, users: vec![user], groups, ..Default::default() };
    Access::new(&settings, &SeededHash::with_seed(1))
}

fn grant(filter: &str) -> Grant {
    Grant { filter: filter.into(), deny: false, publish: true, subscribe: true, durable: true }
}

#[test]
fn covering_and_overlapping_agree_with_the_topics_matched() {
    let (topics, filters) = (topics(), filters(&["a", "b", "$EDC", "+"]));
    let matched = |filter: &String| topics.iter().map(|topic| matches(filter.as_bytes(), topic.as_bytes())).collect();
    let sets: Vec<Vec<bool>> = filters.iter().map(matched).collect();
    for (one, ours) in filters.iter().zip(&sets) {
        for (other, theirs) in filters.iter().zip(&sets) {
            let (pairs, a, b) = (|| ours.iter().zip(theirs), Pattern::of_filter(one), Pattern::of_filter(other));
            assert_eq!(a.covers(&b), pairs().all(|(ours, theirs)| *ours || !theirs), "{one} covers {other}");
            assert_eq!(a.overlaps(&b), pairs().any(|(ours, theirs)| *ours && *theirs), "{one} overlaps {other}");
        }
    }
}

#[test]
fn a_name_is_never_a_wildcard_a_level_or_a_way_into_dollar_topics() {
    for name in ["+", "#", "a/b", "a/#", "$EDC", "${client}"] {
        let access = access(name, None, vec![grant("${user}/#"), grant("${client}/#")]);
        let rights = access.of_user(Some(0), &access.users[0].name, name);
        for topic in topics() {
            assert!(!rights.allow(Right::Subscribe, topic.as_bytes()), "{name} reads {topic}");
        }
        assert!(!rights.allow_all(Right::Subscribe, &format!("{name}/a")), "{name} shares");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_filter_is_refused_only_if_no_topic_is_allowed_and_shared_only_if_all_are(
        entries in vec((select(filters(&["a", "$EDC", "+", "${user}"])), 0..5, any::<[bool; 2]>()), 1..6),
        user in select(&["a", "b", "+", "$EDC"][..]),
        account in select(&[None, None, Some("a")][..]),
        right in select(&[Right::Subscribe, Right::SubscribeDurably][..]),
    ) {
        let entry = |(filter, kind, [subscribe, durable]): (String, i32, [bool; 2])| match kind {
            0 | 1 => Grant { deny: kind == 0, subscribe, durable, ..grant(&filter) },
            _ => grant(&filter),
        };
        let access = access(user, account, entries.into_iter().map(entry).collect());
        let (rights, topics) = (access.of_user(Some(0), &access.users[0].name, "c"), topics());
        let (allowed, denied): (Vec<_>, Vec<_>) = topics.iter().partition(|topic| rights.allow(right, topic.as_bytes()));
        for filter in filters(&["a", "$EDC", "+"]) {
            let any = |topics: &[&String]| topics.iter().any(|topic| matches(filter.as_bytes(), topic.as_bytes()));
            prop_assert!(rights.allow_some(right, &filter) || !any(&allowed), "{filter} is refused");
            prop_assert!(!rights.allow_all(right, &filter) || !any(&denied), "{filter} is shared");
        }
    }
}
