//! What one seed tries. Each leaves most features and faults out, so that the rest meet often and run deep.

use std::time::Duration;

use spinetail_core::{LikePattern, Overflow, QueueLimits, QueueRule, SessionTimeout, Settings};
use spinetail_wire::Version;

use crate::{
    DiskFaults, Halt, PipeFaults,
    model::{Allowances, EVERYTHING, FILTERS, GROUPS},
    random::Random,
};

/// No will delay, short expiry, absence or half-open pipe lasts longer.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(4);

/// Harm done to synced bytes, once in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Damage {
    /// Flipped bits in payloads. All promises hold for the other messages.
    Payloads,
    /// A flipped bit, a zeroed sector or a zeroed file, anywhere. So that the damage can only cost messages and
    /// acknowledgements, sessions and subscriptions are fixed beforehand, and there is no QoS 2.
    Anywhere,
}

/// The chances of what clients do, for each of their actions or messages.
#[derive(Clone, Debug, Default)]
pub(super) struct Habits {
    pub(super) qos: Vec<u8>,
    pub(super) largest_payload: usize,
    pub(super) retain: f64,
    pub(super) shared: f64,
    pub(super) expiry: f64,
    pub(super) will: f64,
    pub(super) resubscribe: f64,
    pub(super) leave: f64,
    pub(super) wipe: f64,
    pub(super) stall: f64,
    pub(super) doze: f64,
}

/// One client's lasting traits.
#[derive(Clone, Debug)]
pub(super) struct Profile {
    pub(super) version: Version,
    /// The Session Expiry that it asks for. In MQTT 3, anything but zero asks for a persistent session.
    pub(super) expiry_seconds: u32,
    /// What it subscribes to in each new session.
    pub(super) filters: Vec<(&'static str, u8)>,
    /// It never changes its subscriptions or ends its session, so the model knows exactly what it is owed.
    pub(super) steady: bool,
    /// It stays away for about this many of its actions.
    pub(super) absence: u32,
    pub(super) keep_alive: u16,
    pub(super) receive_maximum: u16,
    /// The most of its own messages that it leaves unacknowledged.
    pub(super) window: usize,
    pub(super) ack_delay: Duration,
    pub(super) shuffles_acks: bool,
}

impl Profile {
    /// Reads the retained values, and does nothing else.
    pub(super) fn auditor() -> Self {
        Self {
            version: Version::V5,
            expiry_seconds: 0,
            filters: vec![(EVERYTHING, 1)],
            steady: true,
            absence: 0,
            keep_alive: 0,
            receive_maximum: u16::MAX,
            window: 1,
            ack_delay: Duration::ZERO,
            shuffles_acks: false,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub(super) settings: Settings,
    pub(super) profiles: Vec<Profile>,
    pub(super) habits: Habits,
    /// How many actions the clients take between them.
    pub(super) actions: usize,
    /// The longest usual time between two actions of a client.
    pub(super) pace: Duration,
    /// Half-way through, all clients leave and the router rests.
    pub(super) pause: bool,
    pub(super) wake_delay: Duration,
    pub(super) pipes: PipeFaults,
    pub(super) disk: DiskFaults,
    pub(super) halts: Vec<Halt>,
    /// The chance of a crash for each client action.
    pub(super) crash: f64,
    /// The chance of a crash just after a rare disk step or a start.
    pub(super) aimed_crash: f64,
    /// The chance, for each client action, that the volume fills or empties.
    pub(super) fill: f64,
    /// The chance of a jump of the wall clock for each client action, and a tenth of that chance at each boot.
    pub(super) clock_jump: f64,
    pub(super) damage: Option<Damage>,
}

impl Plan {
    pub(super) fn new(random: &mut Random) -> Self {
        let damage = random.chance(0.16).then(|| random.pick(&[Damage::Payloads, Damage::Anywhere]));
        let limited = damage.is_none() && random.chance(0.25);
        let habits = habits(random, damage, limited);
        let settings = settings(random, &habits, damage, limited);
        let pace = Duration::from_micros(random.pick(&[200, 2_000, 2_000, 20_000, 200_000]));
        let clients = 0..random.within(2..=6);
        let profiles = clients.map(|index| profile(random, index, pace, &habits, &settings, damage)).collect();
        let failing = if damage.is_none() && settings.store.sync && random.chance(0.3) { 0.6 } else { 0.0 };
        let halts = match settings.store.sync {
            true => random.pick(&[&[Halt::PowerCut][..], &[Halt::PowerCut, Halt::Kill, Halt::Kill, Halt::Stop]]),
            false => &[Halt::Kill, Halt::Kill, Halt::Stop],
        };
        let actions = random.pick(&[30, 60, 120, 300]).min((3 << 20) / habits.largest_payload);
        Self {
            actions,
            pace,
            pause: damage.is_some() || random.chance(if limited { 0.6 } else { 0.2 }),
            wake_delay: Duration::from_micros(random.pick(&[0, 50, 1000])),
            pipes: PipeFaults {
                delay: Duration::from_micros(random.pick(&[10, 200, 200, 5_000])),
                split: random.rate(0.6, &[0.1, 0.6]),
                window: random.pick(&[64, 4096, 1 << 20]).max(habits.largest_payload / 2),
                ..PipeFaults::default()
            },
            disk: DiskFaults {
                latency: Duration::from_micros(random.pick(&[20, 300, 2_000])),
                slow: random.rate(0.4, &[0.003, 0.03]),
                failed_write: random.rate(failing, &[0.005, 0.03]),
                failed_sync: random.rate(failing, &[0.005, 0.03]),
                failed_read: random.rate(failing, &[0.02, 0.1]),
                failed_other: random.rate(failing, &[0.02, 0.1]),
                stalled: &[],
            },
            halts: halts.to_vec(),
            crash: random.rate(0.85, &[0.01, 0.03, 0.1]),
            aimed_crash: random.rate(0.6, &[0.02, 0.1]),
            fill: random.rate(failing / 2.0, &[0.02]),
            clock_jump: random.rate(0.2, &[0.01, 0.05]),
            damage,
            settings,
            profiles,
            habits,
        }
    }

    pub(super) fn allowances(&self) -> Allowances {
        let DiskFaults { failed_write, failed_sync, failed_read, failed_other, .. } = self.disk;
        let failing = failed_write + failed_sync + failed_read + failed_other + self.fill > 0.0;
        let rules = &self.settings.queue_rules;
        Allowances {
            refusals: failing || self.settings.store.max_bytes.is_some() || !rules.is_empty(),
            clock_jumps: self.clock_jump > 0.0,
            damaged_state: self.damage == Some(Damage::Anywhere),
            lossy_client: rules.iter().any(|rule| rule.limits.overflow == Overflow::DropOldest).then_some(1),
        }
    }
}

fn habits(random: &mut Random, damage: Option<Damage>, limited: bool) -> Habits {
    let traffic = Habits {
        qos: random.pick(&[&[0, 1, 2][..], &[0, 1, 1, 2, 2], &[1], &[2], &[1, 2]]).to_vec(),
        largest_payload: random.pick(if limited { &[300, 3000, 8000] } else { &[16, 300, 3000, 3000, 10_000, 80_000] }),
        leave: random.rate(0.9, &[0.02, 0.1, 0.25]),
        stall: random.rate(0.3, &[0.03]),
        doze: random.rate(0.4, &[0.01, 0.05]),
        ..Habits::default()
    };
    if damage == Some(Damage::Anywhere) {
        return Habits { qos: vec![1], ..traffic };
    }
    Habits {
        retain: random.rate(0.5, &[0.05, 0.4]),
        shared: random.rate(0.35, &[0.2, 0.7]),
        expiry: random.rate(0.25, &[0.1, 0.5]),
        will: random.rate(0.5, &[0.3, 1.0]),
        resubscribe: random.rate(0.5, &[0.03, 0.15]),
        wipe: random.rate(0.3, &[0.1, 0.3]),
        ..traffic
    }
}

fn settings(random: &mut Random, habits: &Habits, damage: Option<Damage>, limited: bool) -> Settings {
    let mut settings = Settings {
        session_timeout: match damage.is_none() && random.chance(0.1) {
            true => SessionTimeout::After(Duration::from_secs(random.pick(&[1, 3]))),
            false => SessionTimeout::Never,
        },
        qos0_backlog_bytes: random.pick(&[4 << 10, 64 << 10, 1 << 20]),
        max_in_flight: random.pick(&[1, 4, 1024, 1024]),
        receive_maximum: random.pick(&[2, 16, 1024, 1024]),
        ..Settings::default()
    };
    let listener = &mut settings.listeners[0];
    listener.input_bytes_per_turn = random.pick(&[64, 4096, 128 << 10]).max(habits.largest_payload / 8);
    listener.output_bytes_per_turn = random.pick(&[1, 256, 4096, 128 << 10]);
    listener.input_step_bytes = random.pick(&[16, 64 << 10]);
    listener.output_step_bytes = random.pick(&[16, 64 << 10]);
    listener.linger = Duration::from_secs(1);
    settings.store.sync = damage.is_some() || !random.chance(0.04);
    settings.store.segment_bytes = random.pick(&[16 << 10, 16 << 10, 32 << 10, 64 << 10]);
    settings.store.cache_bytes = random.pick(&[0, 1 << 10, 16 << 10, 1 << 20]);
    if limited {
        let max_bytes = Some(habits.largest_payload as u64 * random.pick(&[2, 6]) + 2000);
        let max_age = Some(Duration::from_millis(random.pick(&[500, 2000])));
        let by_bytes = QueueLimits { max_bytes, ..QueueLimits::default() };
        let limits = random.pick(&[by_bytes, by_bytes, QueueLimits { max_age, ..QueueLimits::default() }]);
        let rule = |name, overflow| {
            vec![QueueRule { name: LikePattern::new(name), limits: QueueLimits { overflow, ..limits } }]
        };
        match random.within(0..=3) {
            0 => settings.queue_rules = rule("%", Overflow::Refuse),
            1 => settings.queue_rules = rule("c1$mqtt", Overflow::DropOldest),
            _ => settings.store.max_bytes = Some(random.pick(&[384 << 10, 512 << 10])),
        }
    }
    settings
}

fn profile(
    random: &mut Random,
    index: usize,
    pace: Duration,
    habits: &Habits,
    settings: &Settings,
    damage: Option<Damage>,
) -> Profile {
    let fixed = damage == Some(Damage::Anywhere);
    let steady = fixed || index == 0 || random.chance(0.2);
    let mut filters: Vec<_> = match index {
        0 => vec![(EVERYTHING, 2)],
        _ => (0..random.within(0..=3)).map(|_| (random.pick(&FILTERS), random.pick(&[0, 1, 1, 2, 2]))).collect(),
    };
    filters.extend(GROUPS.iter().filter(|_| habits.shared > 0.0 && random.chance(0.6)).map(|group| (group.0, group.2)));
    filters.sort_unstable();
    filters.dedup_by_key(|(filter, _)| *filter);
    Profile {
        version: random.pick(&[Version::V31, Version::V311, Version::V5, Version::V5]),
        expiry_seconds: if steady { u32::MAX } else { random.pick(&[0, 0, 1, 3, 1000, u32::MAX, u32::MAX]) },
        filters,
        steady,
        absence: random.pick(if damage.is_some() { &[3, 1000] } else { &[1, 1, 3, 30, 1000] }),
        keep_alive: random.pick(&[0, 0, 0, 3, 60]),
        receive_maximum: random.pick(&[1, 3, 20, u16::MAX]),
        window: random.pick(&[1, 4, 30]).min(settings.receive_maximum.into()),
        ack_delay: pace * random.pick(&[0, 0, 1, 5]),
        shuffles_acks: random.chance(0.3),
    }
}
