//! Scripted tests of router networks.

mod flow;
mod links;
mod map;
mod queues;
mod routes;
mod streams;
mod system_topics;
mod values;

use std::{ops::Range, time::Duration};

use spinetail_sim::{
    Client, NodeId, PipeFaults, Scenario,
    router::{ConnectorSettings, Event, LinkSettings, Settings},
    wire::{Connect, Publish, Version},
};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
/// Only keepalives will find out that a line is cut.
const SILENTLY: Duration = Duration::from_secs(1 << 24);
const QUOTA_EXCEEDED: u8 = 0x97;

/// A router that listens for links, and dials these others.
fn router(name: &str, dials: &[&str]) -> Settings {
    let mut settings = Settings { name: name.into(), ..Settings::default() };
    settings.store.segment_bytes = 256 << 10;
    settings.network.listeners = vec![LinkSettings::default()];
    let connector = |host: &&str| ConnectorSettings {
        host: (*host).into(),
        port: 0,
        max_retry: SECOND,
        ..ConnectorSettings::default()
    };
    settings.network.connectors = dials.iter().map(connector).collect();
    settings
}

fn with(mut settings: Settings, change: impl FnOnce(&mut Settings)) -> Settings {
    change(&mut settings);
    settings
}

/// Starts the routers, and gives them time to learn of each other.
fn network<const N: usize>(routers: [Settings; N]) -> (Scenario, [NodeId; N]) {
    let mut scenario = Scenario::new(routers[0].clone());
    let first = scenario.chosen();
    let nodes =
        std::array::from_fn(|index| if index == 0 { first } else { scenario.add_router(routers[index].clone()) });
    scenario.advance(3 * SECOND);
    (scenario, nodes)
}

/// `a` and `c` both dial `b`.
fn chain() -> (Scenario, [NodeId; 3]) {
    network([router("a", &["b"]), router("b", &[]), router("c", &["b"])])
}

/// A QoS 2 message of `length` bytes that starts with its number.
fn numbered(topic: &str, number: usize, length: usize) -> Publish {
    let mut payload = format!("#{number:06}").into_bytes();
    payload.resize(length.max(payload.len()), b'.');
    Publish::new(topic, payload).qos(2)
}

fn all(range: Range<usize>) -> Vec<usize> {
    range.collect()
}

/// The steps that these tests share. Each acts on the chosen router.
trait Steps {
    /// Leaves a persistent session behind, and gives its interest time to spread.
    fn sleeper(&mut self, filter: &str);
    /// Resumes that session, takes its messages, and leaves.
    fn wake(&mut self) -> Vec<Publish>;
    /// The same, and gives their numbers.
    fn numbers(&mut self) -> Vec<usize>;
    fn client(&mut self) -> Client;
    /// Each message must be acknowledged.
    fn publish_all(&mut self, topic: &str, numbers: Range<usize>, length: usize);
    /// Publishes kilobytes until one is refused, and tells how many were taken.
    fn fill(&mut self, topic: &str) -> usize;
    fn waiting(&self, queue: &str) -> u64;
    /// The live route in use.
    fn path(&self, destination: &str) -> Option<String>;
    fn count(&self, wanted: impl Fn(&Event) -> bool) -> usize;
    /// How many links have ended with this in their cause.
    fn closed(&self, words: &str) -> usize;
    /// Has the links between two routers come up again over such pipes.
    fn reline(&mut self, one: NodeId, other: NodeId, pipes: PipeFaults);
}

impl Steps for Scenario {
    fn sleeper(&mut self, filter: &str) {
        let client = self.connect(Version::V5, Connect::new("sleeper").persistent());
        self.subscribe(client, filter, 2);
        self.disconnect(client);
        self.advance(2 * SECOND);
    }

    fn wake(&mut self) -> Vec<Publish> {
        let client = self.connect(Version::V5, Connect::new("sleeper").persistent());
        let messages = self.consume(client);
        self.disconnect(client);
        messages
    }

    fn numbers(&mut self) -> Vec<usize> {
        self.wake().iter().map(|message| message.text()[1..7].parse().unwrap()).collect()
    }

    fn client(&mut self) -> Client {
        self.connect(Version::V5, Connect::new("client").keep_alive(0))
    }

    #[track_caller]
    fn publish_all(&mut self, topic: &str, numbers: Range<usize>, length: usize) {
        let client = self.client();
        for number in numbers {
            assert_eq!(self.publish(client, numbered(topic, number, length)), Some(0), "message {number}");
        }
    }

    #[track_caller]
    fn fill(&mut self, topic: &str) -> usize {
        let client = self.client();
        let answers = (0..50_000).map(|number| (number, self.publish(client, numbered(topic, number, 1024))));
        let (taken, answer) = { answers }.find(|(_, answer)| *answer != Some(0)).expect("a message should be refused");
        assert_eq!(answer, Some(QUOTA_EXCEEDED));
        taken
    }

    fn waiting(&self, queue: &str) -> u64 {
        self.queues().iter().filter(|status| status.name == queue).map(|status| status.messages).sum()
    }

    fn path(&self, destination: &str) -> Option<String> {
        let route =
            self.routes().into_iter().find(|route| route.destination == destination && route.live && route.in_use);
        route.map(|route| route.path.join("/"))
    }

    fn count(&self, wanted: impl Fn(&Event) -> bool) -> usize {
        self.events().iter().filter(|event| wanted(event)).count()
    }

    fn closed(&self, words: &str) -> usize {
        self.count(|event| matches!(event, Event::LinkDown { cause, .. } if cause.contains(words)))
    }

    fn reline(&mut self, one: NodeId, other: NodeId, pipes: PipeFaults) {
        self.cut(one, other, Duration::ZERO);
        self.line(one, other).pipes = pipes;
        self.mend(one, other);
        self.advance(10 * SECOND);
    }
}
