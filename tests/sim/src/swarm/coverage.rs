//! Counts the rare things that runs have reached, so that a test can tell when the seeds have stopped reaching them.

use std::collections::BTreeMap;

use spinetail_core::{DropReason, Event, FileName, Lane};

use crate::{DiskStep, Halt, Observation};

macro_rules! goals {
    (broker: $($broker:ident)+; network: $($network:ident)+; both: $($both:ident)+;) => {
        /// Something that the seeds should reach.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[allow(missing_docs, reason = "the names say it")]
        pub enum Goal { $($broker,)+ $($network,)+ $($both,)+ }

        impl Goal {
            /// The goals of runs with one router.
            pub const BROKER: &[Self] = &[$(Self::$both,)+ $(Self::$broker,)+];
            /// The goals of runs with a network.
            pub const NETWORK: &[Self] = &[$(Self::$both,)+ $(Self::$network,)+];
        }
    };
}

goals! {
    broker:
        Resent RetainedDelivered WillDelivered Resumed HalfOpen Expired SessionTimedOut QueueFull DroppedAtLimit
        SlowSubscriber SegmentReused FileRemoved FailedRead Damage LostToDamage;
    network:
        Promised Relayed Qos0Crossed AddressedDelivered ValuesAgreed NothingUnwanted NeverUpTogether LinkUp DialFailed
        KeepalivesMissed LinkReplaced NameRefused Partition LinksSevered StreamResent GapSkipped Outdated Unroutable
        Wiped RolledBack Retired Forgotten;
    both:
        Acknowledged Delivered SharedDelivered Refused StoreFull Checkpoint Compaction BacklogRead Stop Kill PowerCut
        CrashInRecovery FailedWrite FailedSync TornTail;
}

/// How often each [`Goal`] was reached.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<Goal, u64>);

impl Coverage {
    /// How often `goal` was reached.
    pub fn count(&self, goal: Goal) -> u64 {
        self.0.get(&goal).copied().unwrap_or(0)
    }

    /// Adds the counts of another run.
    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(goal, count)| *self.0.entry(*goal).or_default() += count);
    }

    pub(crate) fn reach(&mut self, goal: Goal) {
        *self.0.entry(goal).or_default() += 1;
    }

    pub(crate) fn observe(&mut self, observation: &Observation, serving: bool) {
        self.reach(match observation {
            Observation::Logged(_, event) => match event {
                Event::Connected { resumed: true, .. } => Goal::Resumed,
                Event::Dropped { reason: DropReason::Expired, .. } => Goal::Expired,
                Event::Dropped { reason: DropReason::QueueLimit, .. } => Goal::DroppedAtLimit,
                Event::Dropped { reason: DropReason::SlowSubscriber, .. } => Goal::SlowSubscriber,
                Event::SessionTimedOut { .. } => Goal::SessionTimedOut,
                Event::QueueFull { .. } => Goal::QueueFull,
                Event::StoreFull { .. } => Goal::StoreFull,
                Event::TornTail { .. } => Goal::TornTail,
                Event::Damage { .. } => Goal::Damage,
                Event::Lost { .. } | Event::LostRecords { .. } => Goal::LostToDamage,
                Event::LinkUp { .. } => Goal::LinkUp,
                Event::LinkDown { cause, .. } if cause.starts_with("five keepalives") => Goal::KeepalivesMissed,
                Event::LinkDown { cause, .. } if cause.starts_with("its router has restarted") => Goal::LinkReplaced,
                Event::LinkDown { cause, .. } if cause.starts_with("a different router") => Goal::NameRefused,
                Event::DialFailed { .. } => Goal::DialFailed,
                Event::Resending { .. } => Goal::StreamResent,
                Event::StreamGap { .. } => Goal::GapSkipped,
                Event::Outdated => Goal::Outdated,
                Event::Unroutable { .. } => Goal::Unroutable,
                _ => return,
            },
            Observation::Disk { step, failed: true, .. } => match step {
                DiskStep::Write { .. } => Goal::FailedWrite,
                DiskStep::Sync(_) => Goal::FailedSync,
                DiskStep::Read { .. } => Goal::FailedRead,
                _ => return,
            },
            Observation::Disk { step, lane, .. } => match step {
                DiskStep::Rename { from: FileName::Segment(_), .. } => Goal::SegmentReused,
                DiskStep::Rename { to: FileName::Checkpoint(_), .. }
                | DiskStep::Write { file: FileName::Checkpoint(_), .. } => Goal::Checkpoint,
                DiskStep::Rename { to: FileName::Pack(_), .. } | DiskStep::Write { file: FileName::Pack(_), .. } => {
                    Goal::Compaction
                }
                DiskStep::Read { .. } if serving && *lane == Lane::Read => Goal::BacklogRead,
                DiskStep::Remove(_) => Goal::FileRemoved,
                _ => return,
            },
            Observation::Halted { stats: None, .. } => Goal::CrashInRecovery,
            Observation::Halted { halt: Halt::Stop, .. } => Goal::Stop,
            Observation::Halted { halt: Halt::Kill, .. } => Goal::Kill,
            Observation::Halted { halt: Halt::PowerCut, .. } => Goal::PowerCut,
            _ => return,
        });
    }
}
