//! The retained values that a session's new subscriptions are still owed.
//!
//! One packet may repeat or end a great many subscriptions, so replays are found by filter as well as in their order.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};

use spinetail_proto_mqtt::QoS;

use crate::{message::Number, topics::Value};

/// One subscription's values. They take the place of the number `at` among the session's messages, and are looked up
/// one by one as the client can take them.
#[derive(Debug)]
pub(crate) struct Replay {
    pub(crate) at: Number,
    pub(crate) filter: Box<str>,
    pub(crate) qos: QoS,
    pub(crate) id: Option<u32>,
    /// The last topic sent.
    pub(crate) after: Vec<u8>,
}

#[derive(Debug, Default)]
struct Owed {
    in_order: BTreeMap<Number, Replay>,
    by_filter: BTreeSet<(Box<str>, Number)>,
    /// When the client last came back.
    resumed: Number,
}

/// Unset while nothing is owed, as in most sessions.
#[derive(Debug, Default)]
pub(crate) struct Replays(Option<Box<Owed>>);

impl Replays {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub(crate) fn front(&self) -> Option<&Replay> {
        self.0.as_ref()?.in_order.values().next()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Replay> {
        self.0.iter().flat_map(|owed| owed.in_order.values())
    }

    /// The client is back, and has missed every QoS 0 message before this number.
    pub(crate) fn resume(&mut self, at: Number) {
        self.0.iter_mut().for_each(|owed| owed.resumed = at);
    }

    /// Whether a replay owes this value. One that was set after its subscription reaches the client as it is
    /// published, unless that was at QoS 0 while the client was away.
    pub(crate) fn owes(&self, replay: &Replay, value: &Value) -> bool {
        let was_missed = || {
            self.0.as_ref().is_some_and(|owed| value.number < owed.resumed)
                && value.message.view().qos == QoS::AtMostOnce
        };
        !value.is_deletion() && (value.number < replay.at || was_missed())
    }

    /// The places of this filter's replays, in order.
    pub(crate) fn of_filter(&self, filter: &str) -> impl Iterator<Item = Number> {
        let range = || (filter.into(), Number::default())..=(filter.into(), Number::MAX);
        self.0.iter().flat_map(move |owed| owed.by_filter.range(range())).map(|(_, at)| *at)
    }

    pub(crate) fn add(&mut self, replay: Replay) {
        self.remove(replay.at);
        let owed = self.0.get_or_insert_default();
        owed.by_filter.insert((replay.filter.clone(), replay.at));
        owed.in_order.insert(replay.at, replay);
    }

    /// The replay at this place has sent the value of `topic`, or without one has ended.
    pub(crate) fn step(&mut self, at: Number, topic: Option<&[u8]>) {
        let Some(topic) = topic else { return self.remove(at) };
        if let Some(replay) = self.0.as_mut().and_then(|owed| owed.in_order.get_mut(&at)) {
            replay.after.clear();
            replay.after.extend_from_slice(topic);
        }
    }

    pub(crate) fn remove_filter(&mut self, filter: &str) {
        Vec::from_iter(self.of_filter(filter)).into_iter().for_each(|at| self.remove(at));
    }

    /// QoS 0 is not kept for an absent client.
    pub(crate) fn remove_qos0(&mut self) {
        let places = self.iter().filter(|replay| replay.qos == QoS::AtMostOnce).map(|replay| replay.at);
        Vec::from_iter(places).into_iter().for_each(|at| self.remove(at));
    }

    fn remove(&mut self, at: Number) {
        if let Some(owed) = &mut self.0
            && let Some(replay) = owed.in_order.remove(&at)
        {
            owed.by_filter.remove(&(replay.filter, at));
            self.0.take_if(|owed| owed.in_order.is_empty());
        }
    }
}
