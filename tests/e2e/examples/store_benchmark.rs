//! Measures what a backlog costs: memory, the time from a restart to the first client, and the time to resume sessions.
//!
//! ```text
//! cargo run --release --package spinetail-e2e --example store_benchmark [backlogs | sessions]
//! ```
//!
//! Times include the clients, which run on the same machine. Files are read through a warm page cache.

use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, thread};

use spinetail_e2e::Runtime;
use spinetail_e2e::prelude::*;
use spinetail_e2e::store::{MIB, Stream, cpu_time, disk_bytes, peak_memory};

const SPINETAIL: Binary = Binary { runtime: Runtime::Tokio, threads: None };
const BULK: Stream<'_> = Stream::new("bulk");
const BULK_MESSAGES: usize = 1 << 20;
const SESSIONS: usize = 100_000;
const MESSAGES_EACH: usize = 3;
const CLIENTS_AT_ONCE: usize = 32;

fn main() -> ExitCode {
    let part = env::args().nth(1);
    if !matches!(part.as_deref(), None | Some("backlogs" | "sessions")) {
        eprintln!("usage: store_benchmark [backlogs | sessions]");
        return ExitCode::FAILURE;
    }
    if part.as_deref() != Some("sessions") {
        backlog(BULK, BULK_MESSAGES);
        backlog(Stream { bytes: 16, ..BULK }, 10_000_000);
    }
    if part.as_deref() != Some("backlogs") {
        sessions();
    }
    ExitCode::SUCCESS
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn row(broker: &Broker, what: &str, time: Duration) {
    let [memory, disk] = [peak_memory(broker), disk_bytes(broker)].map(|bytes| bytes as f64 / MIB as f64);
    let (seconds, cpu) = (time.as_secs_f64(), cpu_time(broker).as_secs_f64());
    println!(
        "  {what:<24}{seconds:>8.3} s   since start: CPU {cpu:>5.2} s, peak RSS {memory:>5.1} MiB   disk {disk:.0} MiB"
    );
}

/// The first client is served once it has had a publish acknowledged that needed the disk.
fn crash_and_restart(broker: &mut Broker) {
    broker.kill();
    let time = timed(|| {
        broker.restart();
        broker.client(V5, "first").publish(Publish::new("first", "here").qos(1).retain());
    });
    row(broker, "restart to first client", time);
}

fn backlog(stream: Stream<'_>, count: usize) {
    println!("{count} messages of {} bytes for one absent session", stream.bytes);
    let mut broker = SPINETAIL.start();
    broker.absent_subscriber(V311, "away", stream.topic, 1);
    row(&broker, "fill", timed(|| stream.publish(&mut broker.client(V5, "p"), 0..count)));
    crash_and_restart(&mut broker);
    row(&broker, "drain", timed(|| stream.consume(&mut broker.resume(V311, "away"), 0..count)));
}

fn for_each_session(visit: impl Fn(&str) + Sync) {
    thread::scope(|scope| {
        for first in 0..CLIENTS_AT_ONCE {
            let visit = &visit;
            scope.spawn(move || (first..SESSIONS).step_by(CLIENTS_AT_ONCE).for_each(|index| visit(&device(index))));
        }
    });
}

/// A session's client id, and its own topic.
fn device(index: usize) -> String {
    format!("device/{index}")
}

fn small(topic: &str) -> Stream<'_> {
    Stream { bytes: 64, ..Stream::new(topic) }
}

fn sessions() {
    let mut broker = SPINETAIL.start();
    for_each_session(|id| {
        let mut client = broker.persistent(V311, id);
        assert_eq!(client.request(Subscribe::new(1, [Filter::new(id, 1), Filter::new("all", 1)])), [1, 1]);
        client.disconnect();
    });
    for bulk in [0, BULK_MESSAGES] {
        for broadcast in [false, true] {
            let kind = if broadcast { "broadcasts" } else { "messages of their own" };
            println!("{SESSIONS} sessions with {MESSAGES_EACH} {kind}, among {} MiB", bulk * BULK.bytes / MIB);
            broker.absent_subscriber(V311, "away", BULK.topic, 1);
            row(&broker, "fill", timed(|| fill_sessions(&broker, broadcast, bulk)));
            crash_and_restart(&mut broker);
            let resume = |id: &str| {
                let mut client = broker.resume(V311, id);
                small(if broadcast { "all" } else { id }).consume(&mut client, 0..MESSAGES_EACH);
                client.disconnect();
            };
            row(&broker, "resume all", timed(|| for_each_session(resume)));
            // A clean session discards the other backlog.
            broker.client(V311, "away").disconnect();
        }
    }
}

/// Spreads the sessions' messages evenly among `bulk` others.
fn fill_sessions(broker: &Broker, broadcast: bool, bulk: usize) {
    let topics = if broadcast { vec!["all".into()] } else { Vec::from_iter((0..SESSIONS).map(device)) };
    let total = topics.len() * MESSAGES_EACH;
    broker.client(V5, "p").publish_all((0..total).flat_map(|index| {
        let others = (index * bulk / total..(index + 1) * bulk / total).map(|number| BULK.message(number));
        others.chain([small(&topics[index % topics.len()]).message(index / topics.len())])
    }));
}
