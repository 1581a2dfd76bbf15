//! Scripted tests of what takes hours, or a broken disk.

mod backups;
mod damage;
mod disk_use;
mod expiry;
mod failing_disk;
mod full_store;
mod queue_limits;

use std::{ops::Range, time::Duration};

use spinetail_sim::{
    Client, Scenario,
    router::{DropReason, Event, Settings},
    wire::{Connect, Publish, Version},
};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);
const QUOTA_EXCEEDED: u8 = 0x97;

fn small_segments() -> Settings {
    let mut settings = Settings::default();
    settings.store.segment_bytes = 64 << 10;
    settings.store.cache_bytes = 16 << 10;
    settings
}

/// A QoS 1 message of `length` bytes that starts with its number.
fn numbered(topic: &str, number: usize, length: usize) -> Publish {
    Publish::new(topic, format!("{:.<length$}", format!("#{number:06}"))).qos(1)
}

fn numbers(messages: &[Publish]) -> Vec<usize> {
    messages.iter().map(|message| message.text()[1..7].parse().unwrap()).collect()
}

fn all(range: Range<usize>) -> Vec<usize> {
    range.collect()
}

/// The steps that most of these tests share. Each session subscribes to the topic of its own name.
trait Steps {
    /// Leaves a persistent session behind.
    fn sleeper(&mut self, version: Version, name: &str);
    /// Resumes a session, takes the numbers of all its messages, and leaves.
    fn wake(&mut self, name: &str) -> Vec<usize>;
    fn publisher(&mut self) -> Client;
    /// Each message must be acknowledged.
    fn publish_all(&mut self, client: Client, topic: &str, numbers: Range<usize>, length: usize);
    /// Publishes kilobytes until one is refused, and tells how many were taken.
    fn fill(&mut self, client: Client, topic: &str) -> usize;
    fn logged(&self, wanted: impl Fn(&Event) -> bool) -> bool;
    fn dropped(&self, reason: DropReason) -> u64;
}

impl Steps for Scenario {
    fn sleeper(&mut self, version: Version, name: &str) {
        let client = self.connect(version, Connect::new(name).persistent());
        self.subscribe(client, name, 1);
        self.disconnect(client);
    }

    fn wake(&mut self, name: &str) -> Vec<usize> {
        let client = self.connect(Version::V5, Connect::new(name).persistent());
        let messages = self.consume(client);
        self.disconnect(client);
        numbers(&messages)
    }

    fn publisher(&mut self) -> Client {
        self.connect(Version::V5, Connect::new("publisher"))
    }

    #[track_caller]
    fn publish_all(&mut self, client: Client, topic: &str, numbers: Range<usize>, length: usize) {
        for number in numbers {
            assert_eq!(self.publish(client, numbered(topic, number, length)), Some(0), "message {number}");
        }
    }

    #[track_caller]
    fn fill(&mut self, client: Client, topic: &str) -> usize {
        for number in 0..50_000 {
            match self.publish(client, numbered(topic, number, 1024)) {
                Some(0) => {}
                Some(QUOTA_EXCEEDED) => return number,
                other => panic!("message {number} was answered with {other:?}"),
            }
        }
        panic!("no message was refused");
    }

    fn logged(&self, wanted: impl Fn(&Event) -> bool) -> bool {
        self.events().iter().any(wanted)
    }

    fn dropped(&self, reason: DropReason) -> u64 {
        self.stats().counters.dropped(reason)
    }
}
