//! An operator's queries and commands.

mod browsing;
mod explaining;
mod figures;
mod links;
mod listings;
mod purging;
mod replaying;
mod swarm;

use std::{ops::Range, time::Duration};

use spinetail_sim::{
    Client, Halt, NodeId, Scenario,
    router::{
        ConnectorSettings, DropReason, LinkSettings, SessionTimeout, Settings,
        inspect::{Command, Listing, Message, Messages, Page, Query, Queue, Refusal, Sort},
    },
    wire::{Connect, Publish, Version},
};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);
const HALTS: [Halt; 3] = [Halt::Stop, Halt::Kill, Halt::PowerCut];

/// A router with small files, so that a backlog spans many.
fn small() -> Settings {
    let mut settings = Settings::default();
    settings.store.segment_bytes = 64 << 10;
    settings
}

/// A router that listens for links, and dials these others by connectors of their names.
fn router(name: &str, dials: &[&str]) -> Settings {
    let mut settings = Settings { name: name.into(), ..small() };
    settings.network.listeners = vec![LinkSettings { name: "in".into(), ..LinkSettings::default() }];
    let connector = |host: &&str| ConnectorSettings {
        link: LinkSettings { name: format!("to-{host}"), ..LinkSettings::default() },
        host: (*host).into(),
        port: 0,
        max_retry: SECOND,
        ..ConnectorSettings::default()
    };
    settings.network.connectors = dials.iter().map(connector).collect();
    settings
}

fn network<const N: usize>(routers: [Settings; N]) -> (Scenario, [NodeId; N]) {
    let mut s = Scenario::new(routers[0].clone());
    let first = s.chosen();
    let nodes = std::array::from_fn(|index| if index == 0 { first } else { s.add_router(routers[index].clone()) });
    s.advance(3 * SECOND);
    (s, nodes)
}

/// A QoS 1 message of `length` bytes that starts with its number.
fn numbered(topic: &str, number: usize, length: usize) -> Publish {
    Publish::new(topic, format!("#{number:06}{}", ".".repeat(length.saturating_sub(7)))).qos(1)
}

fn number(payload: &[u8]) -> usize {
    String::from_utf8_lossy(&payload[1..7]).parse().unwrap()
}

fn numbers(messages: &[Message]) -> Vec<usize> {
    messages.iter().map(|message| number(&message.payload.to_bytes().unwrap())).collect()
}

fn all(range: Range<usize>) -> Vec<usize> {
    range.collect()
}

fn browse(queue: &str, from: u64, limit: usize) -> Query {
    Query::Browse { queue: queue.into(), from, limit, payload_bytes: None }
}

/// The steps that these tests share. Each acts on the chosen router.
trait Steps {
    fn client(&mut self, id: &str) -> Client;
    fn resume(&mut self, id: &str) -> Client;
    /// Leaves a persistent session behind, and gives its interest time to spread.
    fn sleeper(&mut self, id: &str, filter: &str);
    /// Resumes that session, takes its messages, and leaves. Gives their numbers.
    fn wake(&mut self, id: &str) -> Vec<usize>;
    /// Each message must be acknowledged.
    fn publish_all(&mut self, topic: &str, numbers: Range<usize>, length: usize);
    fn queue(&mut self, name: &str) -> Queue;
    /// Browses to the end, in pages of `limit`.
    fn export(&mut self, queue: &str, limit: usize) -> Vec<Message>;
    fn dropped(&self, reason: DropReason) -> u64;
}

impl Steps for Scenario {
    fn client(&mut self, id: &str) -> Client {
        self.connect(Version::V5, Connect::new(id).keep_alive(0))
    }

    fn resume(&mut self, id: &str) -> Client {
        self.connect(Version::V5, Connect::new(id).keep_alive(0).persistent())
    }

    fn sleeper(&mut self, id: &str, filter: &str) {
        let client = self.resume(id);
        self.subscribe(client, filter, 2);
        self.disconnect(client);
        self.advance(2 * SECOND);
    }

    fn wake(&mut self, id: &str) -> Vec<usize> {
        let client = self.resume(id);
        let messages = self.consume(client);
        self.disconnect(client);
        messages.iter().map(|message| number(&message.payload)).collect()
    }

    #[track_caller]
    fn publish_all(&mut self, topic: &str, numbers: Range<usize>, length: usize) {
        let client = self.client("publisher");
        for number in numbers {
            assert_eq!(self.publish(client, numbered(topic, number, length)), Some(0), "message {number}");
        }
        self.disconnect(client);
    }

    #[track_caller]
    fn queue(&mut self, name: &str) -> Queue {
        self.get(Query::Queue { name: name.into() })
    }

    #[track_caller]
    fn export(&mut self, queue: &str, limit: usize) -> Vec<Message> {
        let (mut messages, mut next) = (Vec::new(), Some(0));
        while let Some(from) = next {
            let page: Messages = self.get(browse(queue, from, limit));
            assert!(page.next.is_none_or(|next| from < next), "browsing does not move on");
            messages.extend(page.items);
            next = page.next;
        }
        messages
    }

    fn dropped(&self, reason: DropReason) -> u64 {
        self.inspect().status().dropped[reason.name()]
    }
}

/// A router that has made dead letters of so many messages for the client `late`.
fn with_dead_letters(count: usize, length: usize, seed: u64) -> Scenario {
    let mut s = Scenario::with_seed(Settings { session_timeout: SessionTimeout::After(HOUR), ..small() }, seed);
    s.sleeper("late", "t");
    s.publish_all("t", 0..count, length);
    s.advance(HOUR);
    s
}
