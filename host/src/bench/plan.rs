//! What a run sends, on which topics, to whom and when.

use std::{ops::Range, time::Duration};

use spinetail_proto_mqtt::QoS;

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// Who hears whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Shape {
    /// Each publisher has one subscriber of its own
    Pairs,
    /// Every subscriber hears every publisher
    All,
    /// The subscribers have one shared subscription
    Shared,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Pace {
    /// Each publisher keeps this many messages on their way.
    Window(u32),
    /// Messages a second, which the publishers send in turn.
    Rate(u32),
}

/// When the publishers stop.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Extent {
    Time(Duration),
    /// For each publisher.
    Messages(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Connect,
    /// Until messages get through from the publishers' brokers to the subscribers'.
    Route,
    Send,
    /// Late subscribers take what has waited for them.
    Receive,
}

impl Phase {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Connect => "connect",
            Self::Route => "route",
            Self::Send => "send",
            Self::Receive => "receive",
        }
    }
}

/// Clients are numbered in this order of their roles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Publisher,
    Subscriber,
    /// Subscribes and unsubscribes while messages flow.
    Churner,
    /// Subscribes to a silent topic, and stays.
    Idler,
    /// Subscribes to a silent topic, and leaves.
    Visitor,
}

const ROLES: [Role; 5] = [Role::Publisher, Role::Subscriber, Role::Churner, Role::Idler, Role::Visitor];

/// There is a publisher, a subscriber and a topic at least, and pairs have as many subscribers as publishers.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) shape: Shape,
    pub(crate) publishers: usize,
    pub(crate) subscribers: usize,
    pub(crate) idlers: usize,
    pub(crate) visitors: usize,
    pub(crate) handshakes_at_once: usize,
    /// For each publisher.
    pub(crate) topics: usize,
    pub(crate) idle_filters: usize,
    /// Subscriptions made and ended in a second.
    pub(crate) churn: Option<u32>,
    pub(crate) prefix: String,
    pub(crate) qos: QoS,
    pub(crate) payload_bytes: usize,
    pub(crate) user_properties: usize,
    pub(crate) aliases: u16,
    pub(crate) is_retained: bool,
    pub(crate) is_persistent: bool,
    /// The subscribers are away while messages are sent, and get them from their sessions or as retained values.
    pub(crate) is_late: bool,
    /// Sessions and retained values stay with the broker.
    pub(crate) is_kept: bool,
    pub(crate) pace: Pace,
    pub(crate) extent: Extent,
}

impl Plan {
    /// How many subscribers get each message.
    pub(crate) fn audience(&self) -> usize {
        if self.shape == Shape::All { self.subscribers } else { 1 }
    }

    /// How many sequences are checked: MQTT promises order only within a topic, from one publisher to one subscriber.
    pub(crate) fn streams(&self) -> usize {
        let hearers = if self.shape == Shape::Pairs { 1 } else { self.subscribers };
        self.publishers.saturating_mul(hearers).saturating_mul(self.topics)
    }

    fn count(&self, role: Role) -> usize {
        match role {
            Role::Publisher => self.publishers,
            Role::Subscriber => self.subscribers,
            Role::Churner => self.churn.is_some().into(),
            Role::Idler => self.idlers,
            Role::Visitor => self.visitors,
        }
    }

    pub(super) fn clients(&self) -> usize {
        self.all(Role::Visitor).end
    }

    pub(super) fn all(&self, role: Role) -> Range<usize> {
        let first = ROLES[..role as usize].iter().map(|&before| self.count(before)).sum();
        first..first + self.count(role)
    }

    /// A client's role, and its place among those that have it.
    pub(super) fn role(&self, client: usize) -> (Role, usize) {
        let role = ROLES.into_iter().find(|&role| client < self.all(role).end).unwrap_or(Role::Visitor);
        (role, client - self.all(role).start)
    }

    pub(super) fn topic(&self, publisher: usize, index: usize) -> String {
        format!("{}/{publisher}/{index}", self.prefix)
    }

    /// Matches nothing, but lies on the path of every message.
    pub(super) fn churned_filter(&self, number: u64) -> String {
        format!("{}/+/+/churn/{number}", self.prefix)
    }

    pub(super) fn filters(&self, client: usize) -> Vec<String> {
        match self.role(client) {
            (Role::Publisher | Role::Churner, _) => Vec::new(),
            (Role::Idler | Role::Visitor, _) => vec![format!("{}/idle/{client}/command", self.prefix)],
            (Role::Subscriber, subscriber) => {
                let idle = (subscriber..self.idle_filters).step_by(self.subscribers);
                idle.map(|index| format!("{}/+/{index}/idle/#", self.prefix)).chain([self.filter(subscriber)]).collect()
            }
        }
    }

    /// Wildcards are used only where there is more than one topic to match.
    fn filter(&self, subscriber: usize) -> String {
        let publisher = match self.shape {
            Shape::Pairs => subscriber.to_string(),
            _ if self.publishers == 1 => "0".into(),
            _ => "+".into(),
        };
        let group = if self.shape == Shape::Shared { "$share/bench/" } else { "" };
        format!("{group}{}/{publisher}/{}", self.prefix, if self.topics == 1 { "0" } else { "+" })
    }

    /// How many messages there are to send in all, or at a rate have fallen due. A timed closed loop owes none.
    pub(super) fn owed(&self, elapsed: Duration) -> u64 {
        match (self.pace, self.extent) {
            (_, Extent::Messages(each)) => each * self.publishers as u64,
            (Pace::Rate(_), Extent::Time(_)) => self.due(elapsed),
            (Pace::Window(_), Extent::Time(_)) => 0,
        }
    }

    /// How many messages a fixed rate has called for.
    pub(super) fn due(&self, elapsed: Duration) -> u64 {
        match (self.pace, self.extent) {
            (Pace::Window(_), _) => 0,
            (Pace::Rate(rate), Extent::Time(end)) => due_by(rate, elapsed.min(end - Duration::from_nanos(1))),
            (Pace::Rate(rate), Extent::Messages(_)) => due_by(rate, elapsed).min(self.owed(elapsed)),
        }
    }
}

/// How many are due after `elapsed`. The first is due at once.
pub(super) fn due_by(rate: u32, elapsed: Duration) -> u64 {
    (elapsed.as_nanos() * u128::from(rate) / NANOS_PER_SECOND) as u64 + 1
}

/// When the message with this place among all publishers' is due.
pub(super) fn due_at(rate: u32, place: u64) -> Duration {
    Duration::from_nanos((u128::from(place) * NANOS_PER_SECOND).div_ceil(rate.into()) as u64)
}
