//! What a session may be subscribed to, and when.
//!
//! A request takes effect at some time between its sending and its acknowledgement. One that is never acknowledged may
//! or may not have, and a crash may undo it, so it stays in doubt until a later request for that filter is acknowledged.

use std::{collections::BTreeMap, ops::Range};

use super::Tick;

/// Topics for plain subscriptions.
pub(crate) const TOPICS: [&str; 4] = ["t/a/x", "t/a/y", "t/b/x", "t/b"];
/// The topic of every will.
pub(crate) const WILL_TOPIC: &str = "t/will";
/// Matches every topic above.
pub(crate) const EVERYTHING: &str = "t/#";
/// Plain filters, which overlap.
pub(crate) const FILTERS: [&str; 8] = [EVERYTHING, "t/a/#", "t/+/x", "+/a/y", "t/b/#", "t/a/x", "t/+", WILL_TOPIC];
/// Shared subscriptions, each with its topic and the QoS that all its members ask for. No plain filter matches these
/// topics, so a delivery shows which kind of subscription it came through.
pub(crate) const GROUPS: [(&str, &str, u8); 2] = [("$share/g/jobs/1", "jobs/1", 1), ("$share/h/+/2", "jobs/2", 2)];

pub(super) fn is_shared(topic: &str) -> bool {
    topic.starts_with("jobs/")
}

fn matches(filter: &str, topic: &str) -> bool {
    let mut levels = topic.split('/');
    for pattern in filter.split('/').skip(if filter.starts_with("$share/") { 2 } else { 0 }) {
        match (pattern, levels.next()) {
            ("#", _) => return true,
            (pattern, Some(level)) if pattern == "+" || pattern == level => {}
            _ => return false,
        }
    }
    levels.next().is_none()
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    /// `None` unsubscribes.
    pub(super) qos: Option<u8>,
    pub(super) sent: Tick,
    pub(super) acknowledged: Option<Tick>,
}

/// Bounds on the QoS that a session had for a topic. `None` is no subscription, and is less than any QoS.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Granted {
    pub(super) least: Option<u8>,
    pub(super) most: Option<u8>,
}

#[derive(Debug, Default)]
pub(super) struct Subscriptions(BTreeMap<&'static str, Vec<Request>>);

impl Subscriptions {
    pub(super) fn request(&mut self, filter: &'static str, qos: Option<u8>, sent: Tick) {
        self.0.entry(filter).or_default().push(Request { qos, sent, acknowledged: None });
    }

    pub(super) fn acknowledge(&mut self, sent: Tick, now: Tick) {
        self.0.values_mut().flatten().filter(|request| request.sent == sent).for_each(|r| r.acknowledged = Some(now));
    }

    /// The requests for each filter that matches `topic`.
    fn matching(&self, topic: &str) -> impl Iterator<Item = &[Request]> {
        self.0.iter().filter(move |(filter, _)| matches(filter, topic)).map(|(_, requests)| &requests[..])
    }

    /// Every request to subscribe to `topic`.
    pub(super) fn subscribes(&self, topic: &str) -> impl Iterator<Item = &Request> {
        self.matching(topic).flatten().filter(|request| request.qos.is_some())
    }

    /// The last request for each filter that matches `topic`, where it was acknowledged.
    pub(super) fn standing(&self, topic: &str) -> impl Iterator<Item = &Request> {
        self.matching(topic).filter_map(<[_]>::last).filter(|request| request.acknowledged.is_some())
    }

    pub(super) fn unsubscribed_since(&self, topic: &str, tick: Tick) -> bool {
        let mut requests = self.matching(topic).flatten();
        requests.any(|request| request.qos.is_none() && request.acknowledged.is_none_or(|at| at > tick))
    }

    pub(super) fn granted(&self, topic: &str, during: Range<Tick>) -> Granted {
        let mut granted = Granted::default();
        for requests in self.matching(topic) {
            let sure = requests.iter().rposition(|request| request.acknowledged.is_some_and(|at| at < during.start));
            let possible = requests[sure.unwrap_or(0)..].iter().take_while(|request| request.sent < during.end);
            let possible = possible.map(|request| request.qos);
            granted.least = granted.least.max(sure.and(possible.clone().min()).flatten());
            granted.most = granted.most.max(possible.max().flatten());
        }
        granted
    }
}
