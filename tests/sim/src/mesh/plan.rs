//! What a seed decides before its network starts. Each seed leaves most features and faults out.

use std::{sync::Arc, time::Duration};

use spinetail_core::{ConnectorSettings, LinkSettings, Password, SessionTimeout, Settings};

use super::topology::Topology;
use crate::{Deflate, DiskFaults, PipeFaults, random::Random};

/// The kinds of message. Each has topics and a filter of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Common,
    Rare,
    Retained,
    Shared,
    Addressed,
}

impl Subject {
    pub(super) fn filter(self) -> &'static str {
        match self {
            Self::Common => "common/#",
            Self::Rare => "rare/+",
            Self::Retained => "retained/#",
            Self::Shared => "$share/workers/shared/#",
            Self::Addressed => "addressed/#",
        }
    }

    pub(super) fn topic(self, leaf: usize) -> String {
        format!("{}/{leaf}", format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Crash,
    /// A crash a few disk steps from now.
    AimedCrash,
    /// A line is cut for a while.
    Partition,
    /// A line's links are reset, or left half-open.
    Sever,
    /// A connector is off for a while, as under a schedule.
    Closure,
    /// A subscriber is away for a while.
    Doze,
    /// A clean session comes or goes, and changes its router's interest.
    Visit,
    Wipe,
    /// A directory is copied, or put back to its copy.
    Rollback,
    ClockJump,
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) topology: Topology,
    pub(super) settings: Vec<Settings>,
    /// What each router's persistent subscriber wants.
    pub(super) wants: Vec<Vec<Subject>>,
    /// For each of the topology's links.
    pub(super) pipes: Vec<PipeFaults>,
    pub(super) disk: DiskFaults,
    pub(super) subjects: Vec<Subject>,
    pub(super) qos: &'static [u8],
    pub(super) largest_payload: usize,
    pub(super) steps: usize,
    /// The longest usual time between two steps.
    pub(super) pace: Duration,
    pub(super) faults: Vec<Fault>,
    /// The chance that a step is a fault.
    pub(super) fault_rate: f64,
    /// A router that goes for good at some step. The others stay connected.
    pub(super) retiring: Option<usize>,
    /// Two routers that are not neighbours, and are never up together.
    pub(super) shifts: Option<[usize; 2]>,
    pub(super) small_stores: bool,
}

pub(super) fn name(router: usize) -> String {
    format!("router{router}")
}

impl Plan {
    pub(super) fn new(random: &mut Random) -> Self {
        let topology = Topology::new(random);
        let routers = topology.routers;
        let any = |random: &mut Random| random.within(0..=routers - 1);
        let retiring = Some(any(random)).filter(|router| routers > 2 && topology.diameter(Some(*router)).is_some());
        let retiring = retiring.filter(|_| random.chance(0.25));
        let first = any(random);
        let far = topology.distances(first, retiring).iter().rposition(|hops| *hops > Some(1));
        let shifts = far.filter(|_| Some(first) != retiring && random.chance(0.3)).map(|second| [first, second]);

        let small_stores = routers <= 5 && random.chance(0.06);
        let largest_payload = if small_stores { 12_000 } else { random.pick(&[16, 16, 16, 300, 300, 3000]) };
        let mut subjects = vec![Subject::Common, Subject::Common];
        let others = [Subject::Rare, Subject::Retained, Subject::Shared, Subject::Addressed];
        subjects.extend(others.into_iter().filter(|_| random.chance(0.3)));
        let wants = |_| {
            let eager = random.pick(&[0.0, 0.5, 0.9, 0.9]);
            subjects[1..].iter().copied().filter(|_| random.chance(eager)).collect()
        };
        let wants = (0..routers).map(wants).collect();

        use Fault::*;
        let usual = [Crash, AimedCrash, Partition, Sever, Doze].map(|fault| (fault, 0.55));
        let rare = [Closure, Visit, Wipe, Rollback, Rollback, ClockJump].map(|fault| (fault, 0.18));
        let faults = usual.iter().chain(&rare).filter(|(_, chance)| random.chance(*chance)).map(|(fault, _)| *fault);
        let mut faults: Vec<_> = faults.collect();
        faults.extend(small_stores.then_some(Doze));
        let failing = if random.chance(0.1) { 0.7 } else { 0.0 };
        Self {
            settings: settings(random, &topology, retiring, small_stores, largest_payload),
            pipes: topology.links.iter().map(|_| pipes(random, largest_payload)).collect(),
            disk: DiskFaults {
                latency: Duration::from_micros(random.pick(&[20, 300, 2_000, 10_000])),
                slow: random.rate(0.2, &[0.003, 0.02]),
                failed_write: random.rate(failing, &[0.01]),
                failed_sync: random.rate(failing, &[0.01]),
                failed_read: random.rate(failing, &[0.05]),
                ..DiskFaults::default()
            },
            qos: random.pick(&[&[0, 1, 2][..], &[0, 1, 2, 2], &[1, 2], &[2]]),
            steps: if small_stores { 80 } else { random.pick(&[10, 20, 30, 60]) },
            pace: Duration::from_millis(random.pick(&[2, 30, 300, 300, 2000])),
            fault_rate: random.pick(&[0.1, 0.25, 0.5]),
            topology,
            wants,
            subjects,
            largest_payload,
            faults,
            retiring,
            shifts,
            small_stores,
        }
    }

    pub(super) fn has_failing_disks(&self) -> bool {
        self.disk.failed_write + self.disk.failed_sync + self.disk.failed_read > 0.0
    }
}

fn pipes(random: &mut Random, largest_payload: usize) -> PipeFaults {
    PipeFaults {
        latency: Duration::from_millis(random.pick(&[0, 1, 20, 300])),
        bytes_per_second: random.chance(0.1).then_some(20 * largest_payload as u64 + 5000),
        delay: Duration::from_micros(random.pick(&[0, 200, 20_000])),
        split: random.rate(0.15, &[0.3]),
        window: random.pick(&[1024, 1 << 20, 1 << 20]).max(2 * largest_payload),
    }
}

fn settings(
    random: &mut Random,
    topology: &Topology,
    retiring: Option<usize>,
    small_stores: bool,
    largest_payload: usize,
) -> Vec<Settings> {
    let diameter = topology.diameter(None).max(topology.diameter(retiring));
    let hop_limit = random.pick(&[None, diameter, diameter.map(|hops| hops + 1)]);
    let (round_robin, compression) = (random.rate(0.4, &[0.5, 1.0]), random.rate(0.08, &[0.5]));
    let router = |router| {
        let name = name(router);
        let mut settings =
            Settings { name, session_timeout: SessionTimeout::Never, collect_interval: None, ..Settings::default() };
        settings.store.segment_bytes = random.pick(&[32 << 10, 64 << 10]);
        settings.store.cache_bytes = random.pick(&[0, 4 << 10, 1 << 20, 1 << 20]);
        settings.store.max_bytes = (small_stores && random.chance(0.6)).then_some(512 << 10);
        let network = &mut settings.network;
        (network.hop_limit, network.round_robin) = (hop_limit, random.chance(round_robin));
        network.inbound_flow_control = random.chance(0.3);
        network.compressor = random.chance(0.9).then(|| Arc::new(Deflate) as _);
        settings
    };
    let mut all: Vec<_> = (0..topology.routers).map(router).collect();
    for &(from, to) in &topology.links {
        let password = random.chance(0.1).then(|| Password(random.any().to_le_bytes().into()));
        let xa = random.pick(&[0.0, 0.5, 1.0]);
        let mut link = |other| LinkSettings {
            name: name(other),
            password: password.clone(),
            keepalive: Some(Duration::from_secs(random.pick(&[4, 10, 30, 30]))),
            transaction_size: random.pick(&[None, None, Some(1), Some(3)]),
            window_size: random.pick(&[None, None, Some(1), Some(4)]),
            compression: random.chance(compression),
            xa: random.chance(xa),
            bandwidth: random.chance(0.05).then_some(10 * largest_payload as u64 + 2000),
            input_bytes_per_turn: random.pick(&[256, 128 << 10, 128 << 10]).max(largest_payload / 2),
            input_step_bytes: random.pick(&[16, 4096]),
            output_bytes_per_turn: random.pick(&[1, 4096, 128 << 10]),
            output_step_bytes: random.pick(&[16, 4096]),
            ..LinkSettings::default()
        };
        let (listener, link, port) = (link(from), link(to), all[to].network.listeners.len() as u16);
        let max_retry = Duration::from_secs(random.pick(&[1, 4, 8]));
        all[to].network.listeners.push(listener);
        all[from].network.connectors.push(ConnectorSettings { link, host: name(to), port, enabled: true, max_retry });
    }
    all
}
