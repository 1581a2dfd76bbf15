//! What the clients and the saboteur of one run share.

use std::time::Duration;

use super::{Coverage, plan::Plan};
use crate::{World, model::Model};

/// What a client is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// It acts at random.
    Storm,
    /// It stays connected, acknowledges at once, and finishes what it has begun.
    Calm,
    /// It stays away.
    Away,
}

/// What an alarm is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Alarm {
    Connect,
    Act,
    Acknowledge,
    Ping,
    Read,
    /// For the saboteur.
    Restart,
}

impl Alarm {
    const ALL: [Self; 6] = [Self::Connect, Self::Act, Self::Acknowledge, Self::Ping, Self::Read, Self::Restart];

    /// What the alarm is for, whose it is, and the epoch in which it was set.
    pub(super) fn decode(token: u64) -> (Self, usize, u32) {
        (Self::ALL[token as usize & 0xff], token as usize >> 8 & 0xffff, (token >> 32) as u32)
    }
}

pub(super) struct Stage {
    pub(super) world: World,
    pub(super) model: Model,
    pub(super) plan: Plan,
    pub(super) coverage: Coverage,
    /// How many actions clients have taken in the storm.
    pub(super) actions: usize,
    /// When a client last got anything but a PINGRESP, or lost a connection.
    pub(super) last_traffic: Duration,
    /// Faults are long past, so no publish may be refused and no connection closed.
    pub(super) healthy: bool,
}

impl Stage {
    pub(super) fn set_alarm(&mut self, after: Duration, alarm: Alarm, owner: usize, epoch: u32) {
        self.world.set_alarm(after, alarm as u64 | (owner as u64) << 8 | u64::from(epoch) << 32);
    }
}
