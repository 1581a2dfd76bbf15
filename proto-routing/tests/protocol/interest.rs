//! A copy of an interest equals its source after an update, whatever it has missed and whoever passes it on.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use spinetail_proto_routing::interest::{Fit, Interest};
use spinetail_proto_routing::{Frame, Update, Version, Wish};

use crate::{decoded, seeded};

/// A copy, and what its owner has been told of it.
#[derive(Default)]
struct Follower {
    interest: Interest,
    reported: BTreeMap<String, Wish>,
}

impl Follower {
    /// Takes the frames of one update.
    fn hear(&mut self, bytes: &[u8]) -> Fit {
        let frames = decoded(bytes);
        let (mut changes, mut last) = (Vec::new(), None);
        for (index, frame) in frames.iter().enumerate() {
            let Frame::Interest { update, more, .. } = frame else { panic!("{frame:?}") };
            assert_eq!(*more, index + 1 < frames.len());
            changes.extend(update.changes);
            last = Some(*update);
        }
        let update = Update { changes: &changes, ..last.unwrap() };
        let fit = self.interest.fit(&update);
        if fit == Fit::Fits {
            self.interest.apply(&update, |entry, old, new| {
                assert_eq!(self.reported.insert(entry.into(), new).unwrap_or(Wish::Withdrawn), old, "{entry}");
            });
        }
        self.reported.retain(|_, wish| *wish != Wish::Withdrawn);
        assert_eq!(self.reported, contents(&self.interest));
        fit
    }
}

fn contents(interest: &Interest) -> BTreeMap<String, Wish> {
    interest.iter().map(|(entry, wish)| (entry.into(), wish)).collect()
}

fn update(source: &Interest, have: Version) -> Vec<u8> {
    let mut bytes = Vec::new();
    source.encode("r", have, &mut bytes);
    bytes
}

fn source(entries: &[&str]) -> Interest {
    let mut interest = Interest::default();
    interest.begin(1, 77);
    entries.iter().for_each(|entry| assert!(interest.set(entry, Wish::Filter)));
    interest
}

fn add_and_withdraw(own: &mut Interest, entry: &str) {
    own.set(entry, Wish::Filter);
    own.set(entry, Wish::Withdrawn);
}

/// Where the update starts, and its entries.
fn summary(bytes: &[u8]) -> (Option<u64>, Vec<(u64, Wish, &str)>) {
    let [Frame::Interest { update, .. }] = decoded(bytes)[..] else { panic!("not one frame") };
    (update.since, update.entries().collect())
}

#[test]
fn a_copy_is_sent_only_the_latest_change_of_each_entry() {
    let mut own = source(&["a", "b"]);
    let have = own.version();
    assert!(!own.set("a", Wish::Filter) && !own.set("c", Wish::Withdrawn));
    assert!(own.set("b", Wish::Withdrawn) && own.set("g", Wish::AbsentGroup) && own.set("g", Wish::PresentGroup));
    assert_eq!(summary(&update(&own, have)), (Some(2), vec![(3, Wish::Withdrawn, "b"), (5, Wish::PresentGroup, "g")]));
}

#[test]
fn a_copy_from_another_start_or_from_before_a_pruning_is_sent_the_whole_set() {
    let (mut own, whole) = (source(&["a"]), (None, vec![(1, Wish::Filter, "a")]));
    let have = own.version();
    assert_eq!(summary(&update(&own, Version { epoch: 76, ..have })), whole);
    for number in 0..65 {
        add_and_withdraw(&mut own, &number.to_string());
    }
    assert_eq!(summary(&update(&own, have)), whole);
}

#[test]
fn a_repeated_update_is_stale_and_one_after_a_lost_one_is_a_gap() {
    let (mut own, mut copy) = (source(&["a"]), Follower::default());
    let first = update(&own, Version::default());
    assert_eq!([copy.hear(&first), copy.hear(&first)], [Fit::Fits, Fit::Stale]);
    own.set("lost", Wish::Filter);
    let have = own.version();
    own.set("b", Wish::Filter);
    assert_eq!(copy.hear(&update(&own, have)), Fit::Gap);
}

#[test]
fn a_large_set_crosses_in_several_frames() {
    let (mut own, mut copy) = (source(&[]), Follower::default());
    (0..5000).for_each(|number| assert!(own.set(&format!("plant/{number}/#"), Wish::Filter)));
    let bytes = update(&own, Version::default());
    assert_eq!((decoded(&bytes).len(), copy.hear(&bytes)), (4, Fit::Fits));
    assert_eq!(copy.reported, contents(&own));
}

#[derive(Clone, Debug)]
enum Step {
    Set(u8, Wish),
    /// Enough withdrawals to be pruned, now and then.
    Churn(u8),
    Restart,
    /// One holder writes an update for another, which stays on its way.
    Write(usize, usize),
    /// Any update that was ever written reaches any copy.
    Deliver(usize, usize),
    Pass(usize, usize),
}

fn step() -> impl Strategy<Value = Step> {
    let wishes = &[Wish::Withdrawn, Wish::Withdrawn, Wish::Filter, Wish::AbsentGroup, Wish::PresentGroup, Wish::Rule];
    prop_oneof![
        8 => (0..8u8, select(&wishes[..])).prop_map(|(entry, wish)| Step::Set(entry, wish)),
        2 => any::<u8>().prop_map(Step::Churn),
        1 => Just(Step::Restart),
        4 => (0..4usize, 1..4usize).prop_map(|(from, to)| Step::Write(from, to)),
        4 => (any::<usize>(), 1..4usize).prop_map(|(which, to)| Step::Deliver(which, to)),
        6 => (0..4usize, 1..4usize).prop_map(|(from, to)| Step::Pass(from, to)),
    ]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_copy_holds_what_the_source_held_at_its_version(steps in vec(step(), 0..80)) {
        let mut holders: [Follower; 4] = Default::default();
        let (mut history, mut written) = (BTreeMap::from([(Version::default(), BTreeMap::new())]), Vec::new());
        let chain = [Step::Pass(0, 1), Step::Pass(1, 2), Step::Pass(2, 3)];
        for step in [Step::Restart].into_iter().chain(steps).chain(chain) {
            let own = &mut holders[0].interest;
            match step {
                Step::Set(entry, wish) => _ = own.set(&entry.to_string(), wish),
                Step::Churn(first) => {
                    for entry in (0..40).map(|offset| first.wrapping_add(offset).to_string()) {
                        add_and_withdraw(own, &entry);
                    }
                }
                Step::Restart => own.begin(own.version().generation + 1, !own.version().generation),
                Step::Write(from, to) => written.push(update(&holders[from].interest, holders[to].interest.version())),
                Step::Deliver(which, to) if !written.is_empty() => _ = holders[to].hear(&written[which % written.len()]),
                Step::Deliver(..) => {}
                Step::Pass(from, to) => {
                    let bytes = update(&holders[from].interest, holders[to].interest.version());
                    assert_ne!(holders[to].hear(&bytes), Fit::Gap);
                    assert!(holders[to].interest.version() >= holders[from].interest.version());
                }
            }
            history.insert(holders[0].interest.version(), contents(&holders[0].interest));
            for Follower { interest, .. } in &holders {
                assert_eq!(contents(interest), history[&interest.version()]);
            }
        }
        assert_eq!(holders[3].interest.version(), holders[0].interest.version());
    }
}
