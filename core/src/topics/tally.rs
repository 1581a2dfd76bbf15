//! How many messages each subscription has matched.
//!
//! A message adds one to each filter that it matches, however many subscribe to that. When a collect interval ends,
//! the filters that were matched in it move their counts here.

use alloc::{collections::BTreeMap, vec::Vec};

use hashbrown::HashMap;

use super::subscriptions::NodeKey;
use crate::{
    inspect::Figure,
    meter::{Meter, Period},
    random::SeededHash,
};

#[derive(Debug)]
pub(super) struct Tally<K> {
    /// The filters that may have a count of their own.
    pub(super) matched: Vec<NodeKey>,
    meters: HashMap<NodeKey, Meter<1>, SeededHash>,
    /// What a filter had matched before a queue subscribed to it, unless that was nothing.
    before: BTreeMap<(K, NodeKey), u64>,
}

impl<K: Ord> Tally<K> {
    pub(super) fn new(hash: SeededHash) -> Self {
        Self { matched: Vec::new(), meters: HashMap::with_hasher(hash), before: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, filter: NodeKey, count: u32, period: &Period) {
        self.meters.entry(filter).or_default().add([count.into()], period);
    }

    /// `lately` is the filter's own count.
    pub(super) fn figure(&self, queue: K, filter: NodeKey, lately: u32, period: &Period) -> Figure {
        let [figure] = self.meters.get(&filter).copied().unwrap_or_default().figures(period);
        let before = self.before.get(&(queue, filter)).copied().unwrap_or(0);
        Figure { total: (figure.total + u64::from(lately)).saturating_sub(before), ..figure }
    }

    pub(super) fn subscribed(&mut self, queue: K, filter: NodeKey, lately: u32) {
        let total = self.meters.get(&filter).map_or(0, |meter| meter.figures(&Period::default())[0].total);
        self.before.extend(Some(total + u64::from(lately)).filter(|total| *total > 0).map(|it| ((queue, filter), it)));
    }

    pub(super) fn unsubscribed(&mut self, queue: K, filter: NodeKey, was_last: bool) {
        self.before.remove(&(queue, filter));
        if was_last {
            self.meters.remove(&filter);
        }
    }
}
