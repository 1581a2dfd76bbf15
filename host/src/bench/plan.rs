//! What a run sends, on which topics, to whom and when.

use std::time::Duration;

use spinetail_proto_mqtt::QoS;

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// Who hears whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Shape {
    /// Each publisher has one subscriber of its own
    Pairs,
    /// Every subscriber hears every publisher
    All,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Pace {
    /// Each publisher keeps this many messages on their way to its subscribers.
    Window(u32),
    /// Messages a second, which the publishers send in turn.
    Rate(u32),
}

/// No count is 0 but `idle_filters`, and pairs have as many subscribers as publishers.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) shape: Shape,
    pub(crate) publishers: usize,
    pub(crate) subscribers: usize,
    /// For each publisher.
    pub(crate) topics: usize,
    pub(crate) idle_filters: usize,
    pub(crate) prefix: String,
    pub(crate) qos: QoS,
    pub(crate) payload_bytes: usize,
    pub(crate) is_persistent: bool,
    pub(crate) pace: Pace,
    pub(crate) duration: Duration,
}

impl Plan {
    /// How many subscribers get each message.
    pub(crate) fn audience(&self) -> usize {
        if self.shape == Shape::All { self.subscribers } else { 1 }
    }

    /// How many sequences are checked: MQTT promises order only within a topic, from one publisher to one subscriber.
    pub(crate) fn streams(&self) -> usize {
        self.publishers.saturating_mul(self.audience()).saturating_mul(self.topics)
    }

    pub(super) fn topic(&self, publisher: usize, index: usize) -> String {
        format!("{}/{publisher}/{index}", self.prefix)
    }

    /// Wildcards are used only where there is more than one topic to match.
    pub(super) fn filters(&self, subscriber: usize) -> Vec<String> {
        let publisher = match self.shape {
            Shape::Pairs => subscriber.to_string(),
            Shape::All if self.publishers == 1 => "0".into(),
            Shape::All => "+".into(),
        };
        let own = format!("{}/{publisher}/{}", self.prefix, if self.topics == 1 { "0" } else { "+" });
        let idle = (subscriber..self.idle_filters).step_by(self.subscribers);
        idle.map(|index| format!("{}/+/{index}/idle/#", self.prefix)).chain([own]).collect()
    }
}

/// How many messages are due after `elapsed`. The first is due at once.
pub(super) fn due_by(rate: u32, elapsed: Duration) -> u64 {
    (elapsed.as_nanos() * u128::from(rate) / NANOS_PER_SECOND) as u64 + 1
}

/// When the message with this place among all publishers' is due.
pub(super) fn due_at(rate: u32, place: u64) -> Duration {
    Duration::from_nanos((u128::from(place) * NANOS_PER_SECOND).div_ceil(rate.into()) as u64)
}
