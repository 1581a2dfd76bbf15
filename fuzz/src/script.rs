//! What happens to a router. Numbers pick from short lists, wrapping around, so that most inputs are valid MQTT and
//! clients, topics and packet ids meet often.

use std::time::Duration;

use arbitrary::{Arbitrary, Unstructured};
use spinetail_core::{LikePattern, Overflow, QueueLimits, QueueRule, SessionTimeout, Settings};
use spinetail_wire::{Connect, Filter, Property, Publish, Subscribe, Version, Will};

pub(crate) const CLIENTS: [&str; 4] = ["a", "b", "c", "d"];
pub(crate) const TOPICS: [&str; 6] = ["t", "t/a", "t/b", "u/a", "/", "$x/a"];
const FILTERS: [&str; 9] = ["#", "t", "t/+", "t/#", "+/a", "$x/#", "$share/g/#", "$share/g/t/+", "$share/h/t"];
const SECONDS: [u32; 5] = [0, 1, 5, 3600, u32::MAX];

pub(crate) fn pick<T: Copy>(choices: &[T], index: u8) -> T {
    choices[usize::from(index) % choices.len()]
}

pub(crate) fn filter(index: u8) -> &'static str {
    pick(&FILTERS, index)
}

/// A router's settings and its life.
#[derive(Arbitrary, Clone, Debug, Default)]
pub struct Script {
    /// The settings.
    pub limits: Limits,
    /// The life.
    #[arbitrary(with = all_steps)]
    pub steps: Vec<Step>,
}

/// Uses up the input. An ordinary list would end at every other byte.
fn all_steps(input: &mut Unstructured<'_>) -> arbitrary::Result<Vec<Step>> {
    std::iter::from_fn(|| (!input.is_empty()).then(|| input.arbitrary())).collect()
}

/// One thing that happens. A first field of `u8` picks a socket, which connects by itself if it has to.
#[derive(Arbitrary, Clone, Debug)]
pub enum Step {
    /// Replaces the socket with a new one, and sends CONNECT.
    Connect(u8, Hello),
    /// Replaces the socket with one that has sent nothing.
    Open(u8),
    /// Sends one message.
    Publish(u8, Message),
    /// Sends a message up to 32 times, under rising packet ids.
    Burst(u8, Message, u8),
    /// Sends SUBSCRIBE.
    Subscribe(u8, Subscription),
    /// Sends UNSUBSCRIBE for a filter.
    Unsubscribe(u8, u8),
    /// Sends all the answers that the client owes.
    AnswerAll(u8),
    /// Sends one of them, perhaps as a failure.
    AnswerOne(u8, u8, bool),
    /// Sends an acknowledgement of any kind for any packet id.
    Ack(u8, u8, u8),
    /// Sends DISCONNECT, perhaps with the will and with a new session expiry.
    Disconnect(u8, bool, Option<u8>),
    /// Sends these bytes.
    Raw(u8, Vec<u8>),
    /// From now on the socket's bytes arrive in pieces of this size. 0 is whole.
    Split(u8, u8),
    /// The client stops or resumes reading.
    Stall(u8, bool),
    /// The client closes its sending side.
    EndInput(u8),
    /// The socket is gone.
    Close(u8),
    /// Time passes.
    Wait(u8),
    /// The wall clock is set to this many seconds.
    SetWall(u32),
    /// The disk behaves in this way from now on.
    Disk(DiskMode),
    /// Runs one waiting disk job, perhaps failing at a step.
    DiskJob(u8, Option<u8>),
    /// An operator picks a request, a queue or a client for it, and a second queue or a number, with some text.
    Operate(u8, u8, u8, String),
    /// `kill -9` after this many steps of each waiting disk job, and a start.
    Crash(u8),
    /// A clean stop, and a start.
    Stop,
}

/// What becomes of disk jobs.
#[derive(Arbitrary, Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskMode {
    /// They succeed at once.
    Working,
    /// They wait.
    Stalled,
    /// They fail at their first write.
    Full,
}

/// Picks the settings. They are small, so that a short script meets every limit.
#[derive(Arbitrary, Clone, Debug, Default)]
#[allow(missing_docs, reason = "each field picks the setting of that name")]
pub struct Limits {
    pub store_bytes: u8,
    pub cache_bytes: u8,
    pub queue_bytes: u8,
    pub queue_age: u8,
    pub drop_oldest: bool,
    pub window: u8,
    pub turn_bytes: u8,
    pub session_timeout: bool,
}

impl Limits {
    pub(crate) fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.store.segment_bytes = 16 << 10;
        settings.store.max_bytes = pick(&[None, None, Some(256 << 10), Some(96 << 10)], self.store_bytes);
        settings.store.cache_bytes = pick(&[1 << 20, 8 << 10, 0], self.cache_bytes);
        let limits = QueueLimits {
            max_bytes: pick(&[None, None, Some(20_000), Some(500)], self.queue_bytes),
            max_age: pick(&[None, None, Some(Duration::from_secs(2))], self.queue_age),
            overflow: if self.drop_oldest { Overflow::DropOldest } else { Overflow::Refuse },
        };
        settings.queue_rules.push(QueueRule { name: LikePattern::new("%"), limits });
        settings.max_in_flight = pick(&[1024, 4, 1], self.window);
        settings.qos0_backlog_bytes = 16 << 10;
        settings.listeners[0].output_bytes_per_turn = pick(&[128 << 10, 1024], self.turn_bytes);
        if self.session_timeout {
            settings.session_timeout = SessionTimeout::After(Duration::from_secs(30));
        }
        settings
    }
}

/// Picks a CONNECT. The default resumes a session that never expires.
#[derive(Arbitrary, Clone, Debug, Default)]
#[allow(missing_docs, reason = "each field picks the part of the packet of that name")]
pub struct Hello {
    pub client: u8,
    pub version: u8,
    pub clean: bool,
    pub expiry: Option<u8>,
    pub keep_alive: u8,
    pub receive_maximum: u8,
    pub packet_size: u8,
    pub aliases: bool,
    pub will: Option<(Message, u8)>,
}

impl Hello {
    pub(crate) fn version(&self) -> Version {
        pick(&[Version::V5, Version::V311, Version::V5, Version::V31], self.version)
    }

    pub(crate) fn packet(&self) -> Connect {
        let will = self.will.as_ref().map(|(message, delay)| {
            let Publish { topic, payload, qos, retain, properties, .. } = Message { alias: 0, ..*message }.packet();
            Will { topic, payload, qos, retain, properties }.with(Property::WillDelay(pick(&SECONDS, *delay)))
        });
        Connect { will, ..Connect::new(pick(&CLIENTS, self.client)) }
            .clean(self.clean)
            .keep_alive(pick(&[0, 0, 2], self.keep_alive))
            .with(self.expiry.map_or(Property::SessionExpiry(u32::MAX), session_expiry))
            .with(Property::ReceiveMaximum(pick(&[u16::MAX, 3, 1], self.receive_maximum)))
            .with(Property::MaximumPacketSize(pick(&[1 << 20, 1 << 20, 200], self.packet_size)))
            .with(Property::TopicAliasMaximum(if self.aliases { 2 } else { 0 }))
    }
}

pub(crate) fn session_expiry(index: u8) -> Property {
    Property::SessionExpiry(pick(&SECONDS, index))
}

/// Picks a PUBLISH.
#[derive(Arbitrary, Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "each field picks the part of the packet of that name")]
pub struct Message {
    pub topic: u8,
    pub qos: u8,
    pub id: u8,
    pub retain: bool,
    pub size: u8,
    pub expiry: Option<u8>,
    pub alias: u8,
}

impl Message {
    pub(crate) fn packet(&self) -> Publish {
        let payload = vec![self.id; pick(&[0, 1, 20, 300, 1500, 5000, 20_000], self.size)];
        let mut publish = Publish::new(pick(&TOPICS, self.topic), payload).qos(self.qos % 3);
        (publish.id, publish.retain) = (u16::from(self.id) + 1, self.retain);
        publish.properties.extend(self.expiry.map(|index| Property::MessageExpiry(pick(&SECONDS, index))));
        match self.alias {
            ..192 => publish,
            192..250 => publish.with(Property::TopicAlias(1)).with(Property::User("name".into(), "value".into())),
            250.. => Publish { topic: String::new(), ..publish }.with(Property::TopicAlias(1)),
        }
    }
}

/// Picks a SUBSCRIBE.
#[derive(Arbitrary, Clone, Debug, Default)]
#[allow(missing_docs, reason = "each field picks the part of the packet of that name")]
pub struct Subscription {
    pub filter: u8,
    pub qos: u8,
    pub no_local: bool,
    pub retain_as_published: bool,
    pub retain_handling: u8,
    pub id: Option<u8>,
}

impl Subscription {
    pub(crate) fn packet(&self, version: Version) -> Subscribe {
        let mut wanted = Filter::new(filter(self.filter), self.qos % 3);
        if version == Version::V5 {
            let no_local = self.no_local && !wanted.filter.starts_with("$share");
            wanted.options |= u8::from(no_local) << 2 | u8::from(self.retain_as_published) << 3;
            wanted = wanted.retain_handling(self.retain_handling % 3);
        }
        let mut subscribe = Subscribe::new(999, [wanted]);
        subscribe.properties.extend(self.id.map(|id| Property::SubscriptionId(u32::from(id) + 1)));
        subscribe
    }
}
