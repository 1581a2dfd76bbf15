//! Steady traffic costs the router no allocation for a message.
//!
//! The simulator keeps a history, which allocates, so this drives a bare router and counts only inside its calls.

use std::time::Duration;

use spinetail_core::{ConnectionId, DiskJob, DiskOp, Now, Output, Recovery, Router, Settings};
use spinetail_wire::{Ack, AckKind, Connect, Decoder, Encode, Filter, Publish, ServerPacket, Subscribe, Version};

const TOPICS: usize = 10;
const TURNS: u64 = 20;
const TURN: Duration = Duration::from_millis(1);

struct Client {
    connection: ConnectionId,
    decoder: Decoder,
    /// For the router to read in the next turn.
    said: Vec<u8>,
}

/// A publisher and a subscriber on a router whose disk takes everything at once.
struct Pair {
    router: Router,
    version: Version,
    now: Now,
    clients: [Client; 2],
    output: Output,
    delivered: u64,
    acknowledged: u64,
    disk_jobs: u64,
    allocations: u64,
}

fn perform(job: &mut DiskJob) {
    for op in &mut job.ops {
        if let DiskOp::Measure { total_bytes, free_bytes } = op {
            (*total_bytes, *free_bytes) = (1 << 40, 1 << 40);
        }
    }
}

fn counted<T>(allocations: &mut u64, call: impl FnOnce() -> T) -> T {
    let mut result = None;
    *allocations += allocation_counter::measure(|| result = Some(call())).count_total;
    result.unwrap()
}

impl Pair {
    fn new(version: Version, qos: u8, is_persistent: bool) -> Self {
        let now = Now { monotonic: Duration::ZERO, wall: Duration::ZERO };
        let mut recovery = Recovery::new(Settings::default(), 1, []);
        while let Some(mut job) = recovery.poll_disk() {
            perform(&mut job);
            recovery.handle_disk(job, Ok(())).unwrap();
        }
        let mut router = recovery.finish(now);
        let mut clients = ["publisher", "subscriber"].map(|id| Client {
            connection: router.handle_accept(now, 0, ([127, 0, 0, 1], 50_000).into()),
            decoder: Decoder::new(version),
            said: if is_persistent { Connect::new(id).persistent() } else { Connect::new(id) }.encode(version),
        });
        clients[1].said.extend(Subscribe::new(1, [Filter::new("plant/+", qos)]).encode(version));
        let output = Output::default();
        let mut pair =
            Self { router, version, now, clients, output, delivered: 0, acknowledged: 0, disk_jobs: 0, allocations: 0 };
        pair.turn();
        pair
    }

    /// Goes on until the clients and the router have nothing more to say.
    fn turn(&mut self) {
        self.now.monotonic += TURN;
        self.now.wall += TURN;
        let Self { router, now, allocations, output, .. } = self;
        let mut is_busy = true;
        while std::mem::take(&mut is_busy) {
            for client in self.clients.iter_mut().filter(|client| !client.said.is_empty()) {
                counted(allocations, || router.handle_bytes(*now, client.connection, &client.said));
                client.said.clear();
            }
            counted(allocations, || router.handle_timeout(*now));
            while let Some(connection) = counted(allocations, || router.poll_ready()) {
                is_busy = true;
                counted(allocations, || router.poll_transmit(*now, connection, output));
                let client = self.clients.iter_mut().find(|client| client.connection == connection).unwrap();
                output.chunks().for_each(|chunk| client.decoder.push(chunk));
                output.advance(output.len());
                while let Some(packet) = client.decoder.pop().unwrap() {
                    match packet {
                        ServerPacket::Publish(message) => {
                            self.delivered += 1;
                            if message.qos == 1 {
                                client.said.extend(Ack::new(AckKind::PubAck, message.id).encode(self.version));
                            }
                        }
                        ServerPacket::Ack(_) => self.acknowledged += 1,
                        _ => {}
                    }
                }
            }
            while let Some(mut job) = counted(allocations, || router.poll_disk()) {
                is_busy = true;
                self.disk_jobs += 1;
                perform(&mut job);
                counted(allocations, || router.handle_disk(*now, job, Ok(())));
            }
        }
    }

    fn stream(&mut self, qos: u8, messages_in_a_turn: u16) {
        (self.delivered, self.acknowledged, self.disk_jobs, self.allocations) = (0, 0, 0, 0);
        for _ in 0..TURNS {
            for id in 1..=messages_in_a_turn {
                let message = Publish::new(format!("plant/{}", usize::from(id) % TOPICS), [7; 64]).qos(qos).id(id);
                self.clients[0].said.extend(message.encode(self.version));
            }
            self.turn();
        }
        let sent = TURNS * u64::from(messages_in_a_turn);
        assert_eq!((self.delivered, self.acknowledged), (sent, sent * u64::from(qos)));
    }
}

/// Each pair has been through the same traffic before, so that its buffers have their size.
fn steady(qos: u8, is_persistent: bool) -> impl Iterator<Item = (String, Pair)> {
    let cases = [Version::V311, Version::V5].into_iter().flat_map(|version| [(version, 1), (version, 1000)]);
    cases.map(move |(version, messages_in_a_turn)| {
        let mut pair = Pair::new(version, qos, is_persistent);
        pair.stream(qos, messages_in_a_turn);
        pair.stream(qos, messages_in_a_turn);
        (format!("{version:?}, {messages_in_a_turn} in a turn"), pair)
    })
}

fn assert_no_allocation(qos: u8, is_persistent: bool) {
    let counts =
        Vec::from_iter(steady(qos, is_persistent).map(|(case, pair)| (case, pair.allocations, pair.disk_jobs)));
    assert!(counts.iter().all(|&(_, allocations, _)| allocations == 0), "allocations and disk jobs: {counts:?}");
}

#[test]
fn the_counter_sees_the_allocations_of_a_new_session() {
    assert!(Pair::new(Version::V5, 0, false).allocations > 0);
}

#[test]
fn qos_0_between_clean_sessions_allocates_nothing() {
    assert_no_allocation(0, false);
}

#[test]
fn qos_0_between_persistent_sessions_allocates_nothing() {
    assert_no_allocation(0, true);
}

#[test]
fn qos_1_between_clean_sessions_allocates_nothing() {
    assert_no_allocation(1, false);
}

#[test]
fn qos_1_between_persistent_sessions_allocates_for_a_disk_job_and_not_for_its_messages() {
    for (case, Pair { allocations, disk_jobs, .. }) in steady(1, true) {
        // A segment that ends adds a few jobs.
        assert!((TURNS..2 * TURNS).contains(&disk_jobs), "{case}: {disk_jobs} disk jobs");
        assert!(allocations <= 30 * disk_jobs, "{case}: {allocations} allocations for {disk_jobs} disk jobs");
    }
}
