//! Random runs of a bridge to a real router, under cuts, half-open connections, kills and power cuts of either side.
//!
//! `BRIDGE_SEEDS=A..B` chooses other seeds than the fixed ones. With `BRIDGE_TRACE=1`, a failing seed prints
//! its whole trace.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use fastrand::Rng;
use spinetail_proto_mqtt::Version as Spoken;
use spinetail_sim::{Halt, NodeId, PipeFaults, router::Event};

use crate::{routers::cloud, *};

/// The topics that go one way, by the side that publishes: the site, and then the cloud.
const ONE_WAY: [&str; 2] = ["up", "down"];

struct Run {
    s: Scenario,
    random: Rng,
    version: Spoken,
    nodes: [NodeId; 2],
    /// By number: the side that acknowledged it, and its QoS.
    sent: Vec<(usize, u8)>,
    values: BTreeMap<String, String>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let version = random.choice(Spoken::ALL).unwrap();
        let mut settings = [
            site(|bridge| {
                bridge.version = Some(version).filter(|version| *version != Spoken::V5);
                bridge.keep_alive = random.choice([2, 10, 60]).unwrap();
                bridge.max_in_flight = random.choice([1, 5, 1024]).unwrap();
                bridge.max_retry = 2 * SECOND;
                // Without a flag, echoes are only recognised within one process and one delivery.
                bridge.topics.extend((version != Spoken::V31).then(|| topic("both/#", Direction::Both)));
            }),
            cloud(),
        ];
        for settings in &mut settings {
            settings.receive_maximum = random.choice([2, 20, 1024]).unwrap();
            if random.bool() {
                (settings.store.segment_bytes, settings.store.cache_bytes) = (64 << 10, 16 << 10);
            }
        }
        let [site, cloud] = settings;
        let mut s = Scenario::with_seed(cloud, seed);
        let nodes = [s.chosen(), s.add_router(site)];
        let nodes = [nodes[1], nodes[0]];
        for node in nodes {
            s.at(node).watch("+/x");
            s.disk().faults.latency = random.choice([100, 2000, 10_000]).map(Duration::from_micros).unwrap();
        }
        // The remote keeps messages for the bridge only once it has subscribed.
        s.advance(SECOND);
        let latency = random.choice([0, 3, 50]).unwrap() * MILLISECOND;
        s.line(nodes[0], nodes[1]).pipes =
            PipeFaults { latency, delay: latency, split: 0.2, window: 16 << 10, ..PipeFaults::default() };
        Self { s, random, version, nodes, sent: Vec::new(), values: BTreeMap::new() }
    }

    fn publish(&mut self) {
        let side = self.random.usize(..2);
        let mut messages = Vec::new();
        for _ in 0..self.random.usize(1..15) {
            let root = if self.version != Spoken::V31 && self.random.bool() { "both" } else { ONE_WAY[side] };
            let (qos, length) = (self.random.u8(1..=2), self.random.choice([0, 0, 0, 300, 9000]).unwrap());
            // A plain MQTT 3 remote clears the retain flag of what it sends.
            if self.random.u8(..5) == 0 && (self.version != Spoken::V31 || side == 0) {
                // Each keeps to one QoS, since MQTT lets a repeat at QoS 1 follow a later message at QoS 2.
                let topic = format!("{root}/{side}/{qos}{}", self.random.u8(..2));
                let payload = if self.random.u8(..3) == 0 { String::new() } else { self.random.u32(..).to_string() };
                messages.push(Publish::new(&topic, payload.clone()).qos(qos).retain());
                self.values.insert(topic, payload);
            } else {
                messages.push(numbered(&format!("{root}/x"), self.sent.len(), length).qos(qos));
                self.sent.push((side, qos));
            }
        }
        self.s.at(self.nodes[side]).publish_all(messages);
    }

    fn step(&mut self) {
        let [site, cloud] = self.nodes;
        match self.random.u8(..20) {
            0..=9 => self.publish(),
            10..=12 => {
                let halt = self.random.choice([Halt::Stop, Halt::Kill, Halt::PowerCut, Halt::PowerCut]).unwrap();
                self.s.at(self.random.choice([site, site, cloud]).unwrap()).restart(halt);
            }
            13 => self.s.cut(site, cloud, self.random.choice([0, 1, 200]).unwrap() * SECOND),
            14 => self.s.at(site).quiesce(self.random.u8(..3) == 0),
            _ => {
                self.s.mend(site, cloud);
                self.s.advance(self.random.u32(..3000) * MILLISECOND);
            }
        }
        let pause = self.random.choice([0, 200, 20_000, 200_000]).unwrap();
        self.s.advance(Duration::from_micros(self.random.u64(..=pause)));
    }

    fn check(&mut self) {
        let [site, cloud] = self.nodes;
        self.s.mend(site, cloud);
        self.s.at(site).quiesce(false);
        let is_drained = |s: &mut Scenario| s.at(site).waiting(QUEUE) + s.at(cloud).waiting("spinetail$mqtt") == 0;
        self.s.advance_until(900 * SECOND, |s| is_drained(s) && s.at(site).bridge().version.is_some());
        self.s.advance(10 * SECOND);
        assert_eq!(self.s.at(site).waiting(DEAD_LETTERS), 0);
        assert_eq!(self.s.bridge().version, Some(self.version.to_string()));
        let is_rule_broken = |event: &Event| event.to_string().contains("Receive Maximum");
        assert!(!self.s.at(cloud).events().iter().any(is_rule_broken));

        let values = self.values.iter().filter(|(_, payload)| !payload.is_empty());
        let values = Vec::from_iter(values.map(|(topic, payload)| format!("{topic}={payload}")));
        for (side, node) in self.nodes.into_iter().enumerate() {
            // A reader gives up on a disk that is slow to find a backlog.
            self.s.at(node).disk().faults = Default::default();
            let got = self.s.watched();
            let arrivals = numbers(&got);
            for (number, (origin, qos)) in self.sent.iter().enumerate() {
                let count = arrivals.iter().filter(|it| **it == number).count();
                let may_repeat = *origin != side && *qos == 1;
                assert!(count == 1 || count > 1 && may_repeat, "{node} got {number} at QoS {qos} {count} times");
            }
            let crossed = first_arrivals(&got).into_iter().filter(|number| self.sent[*number].0 != side);
            let crossed = Vec::from_iter(crossed);
            assert!(crossed.is_sorted(), "{node} got {crossed:?}");
            // An MQTT 3 remote may resend a value from an interrupted subscription, which then looks like a change.
            let may_be_undone = self.version == Spoken::V311 && node == site;
            let promised = |mut values: Vec<String>| {
                values.retain(|value| !(may_be_undone && value.starts_with("both/0/")));
                values
            };
            assert_eq!(promised(self.s.retained("#")), promised(values.clone()), "at {node}");
        }
    }
}

#[test]
fn random_faults_lose_repeat_reorder_and_echo_nothing_that_is_promised() {
    let seeds = std::env::var("BRIDGE_SEEDS").unwrap_or("0..150".into());
    let (from, to) = seeds.split_once("..").expect("BRIDGE_SEEDS should be like 0..1000");
    let fails = |seed: &u64| {
        let mut run = Run::new(*seed);
        let play = || {
            (0..80).for_each(|_| run.step());
            run.check();
        };
        let has_failed = catch_unwind(AssertUnwindSafe(play)).is_err();
        if has_failed && std::env::var_os("BRIDGE_TRACE").is_some() {
            eprintln!("{}", run.s.trace().text());
        }
        has_failed
    };
    let failed = Vec::from_iter((from.parse().unwrap()..to.parse().unwrap()).filter(fails).take(10));
    assert_eq!(failed, [0; 0], "replay one with BRIDGE_SEEDS=N..N+1");
}
