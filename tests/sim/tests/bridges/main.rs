//! Bridges: to a scripted remote for limits and misbehaviour, and to a real router for the rest.

mod connecting;
mod incoming;
mod limits;
mod mock;
mod operating;
mod refusals;
mod routers;
mod swarm;

use std::{ops::Range, time::Duration};

use spinetail_proto_mqtt::QoS;
use spinetail_sim::{
    Client, Scenario,
    router::{
        BridgeSettings, BridgeTopic, Direction, Settings,
        inspect::{Bridge, Command, LinkState},
    },
    wire::{Connect, Publish, Version},
};

const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);
const QUEUE: &str = "bridge$cloud";
const DEAD_LETTERS: &str = "dead$bridge$cloud";

fn topic(filter: &str, direction: Direction) -> BridgeTopic {
    let (local_prefix, remote_prefix) = Default::default();
    BridgeTopic { filter: filter.into(), direction, qos: QoS::ExactlyOnce, local_prefix, remote_prefix }
}

/// A router whose bridge `cloud` sends `up/#` to the host `cloud`, and takes `down/#` from it.
fn site(change: impl FnOnce(&mut BridgeSettings)) -> Settings {
    let topics = vec![topic("up/#", Direction::Out), topic("down/#", Direction::In)];
    let mut bridge =
        BridgeSettings { name: "cloud".into(), host: "cloud".into(), port: 0, topics, ..Default::default() };
    change(&mut bridge);
    Settings { name: "site".into(), bridges: vec![bridge], ..Settings::default() }
}

/// A QoS 1 message that starts with its number.
fn numbered(topic: &str, number: usize, length: usize) -> Publish {
    Publish::new(topic, format!("{:.<length$}", format!("#{number:06}"))).qos(1)
}

fn number(message: &Publish) -> usize {
    message.text()[1..7].parse().unwrap()
}

fn numbers(messages: &[Publish]) -> Vec<usize> {
    messages.iter().map(number).collect()
}

fn first_arrivals(messages: &[Publish]) -> Vec<usize> {
    let mut seen = std::collections::BTreeSet::new();
    numbers(messages).into_iter().filter(|number| seen.insert(*number)).collect()
}

fn all(range: Range<usize>) -> Vec<usize> {
    range.collect()
}

/// Each message as `topic=payload`.
fn texts(messages: &[Publish]) -> Vec<String> {
    messages.iter().map(|message| format!("{}={}", message.topic, message.text())).collect()
}

/// The steps that these tests share. Each acts on the chosen router.
trait Steps {
    /// Connects, has each message acknowledged, and leaves.
    fn publish_all(&mut self, messages: impl IntoIterator<Item = Publish>);
    fn publish_numbers(&mut self, topic: &str, numbers: Range<usize>);
    /// Leaves a persistent session behind.
    fn watch(&mut self, filter: &str);
    /// What that session has been sent since the last call.
    fn watched(&mut self) -> Vec<Publish>;
    fn retained(&mut self, filter: &str) -> Vec<String>;
    fn waiting(&self, queue: &str) -> u64;
    fn bridge(&mut self) -> Bridge;
    fn quiesce(&mut self, quiesced: bool);
    fn reload(&mut self, change: impl FnOnce(&mut Settings));
}

fn watcher(scenario: &mut Scenario) -> Client {
    scenario.connect(Version::V5, Connect::new("watcher").persistent())
}

impl Steps for Scenario {
    #[track_caller]
    fn publish_all(&mut self, messages: impl IntoIterator<Item = Publish>) {
        let client = self.connect(Version::V5, Connect::new("publisher"));
        for message in messages {
            let expected = (message.qos > 0).then_some(0);
            assert_eq!(self.publish(client, message), expected);
        }
        self.disconnect(client);
    }

    #[track_caller]
    fn publish_numbers(&mut self, topic: &str, numbers: Range<usize>) {
        self.publish_all(numbers.map(|number| numbered(topic, number, 0)));
    }

    fn watch(&mut self, filter: &str) {
        let client = watcher(self);
        self.subscribe(client, filter, 2);
        self.disconnect(client);
    }

    fn watched(&mut self) -> Vec<Publish> {
        let client = watcher(self);
        let messages = self.consume(client);
        self.disconnect(client);
        messages
    }

    fn retained(&mut self, filter: &str) -> Vec<String> {
        let client = self.connect(Version::V5, Connect::new("reader"));
        self.subscribe(client, filter, 1);
        let mut values = texts(&self.consume(client));
        self.disconnect(client);
        values.sort();
        values
    }

    fn waiting(&self, queue: &str) -> u64 {
        self.queues().iter().find(|it| it.name == queue).map_or(0, |it| it.messages)
    }

    fn bridge(&mut self) -> Bridge {
        self.inspect().bridges().remove(0)
    }

    fn quiesce(&mut self, quiesced: bool) {
        self.command(Command::SetBridge { name: "cloud".into(), enabled: !quiesced }).unwrap();
    }

    fn reload(&mut self, change: impl FnOnce(&mut Settings)) {
        change(self.settings());
        let (node, settings) = (self.chosen(), self.settings().clone());
        assert_eq!(self.world().operate(node, |router, now| router.reconfigure(now, settings)), Some(vec![]));
    }
}
