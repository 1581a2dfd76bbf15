//! Crashes one machine, fills its volume, sets its clock and damages its files, as the plan says.

use std::{ops::Range, time::Duration};

use spinetail_core::FileName;

use super::{
    plan::{Damage, LONGEST_WAIT},
    stage::{Alarm, Stage},
};
use crate::{DiskFaults, DiskStep, Halt, NodeId, Observation, SECTOR_BYTES, START_OF_RUN, random::Random};

/// A record reaches no further than this from its payload.
const RECORD_MARGIN: usize = 160;

pub(super) struct Saboteur {
    pub(super) node: NodeId,
    index: usize,
    active: bool,
    /// A crash comes after this many more observations, so it falls where much is happening.
    fuse: Option<usize>,
    seen_actions: usize,
    random: Random,
}

impl Saboteur {
    pub(super) fn new(index: usize, node: NodeId, random: Random) -> Self {
        Self { node, index, active: false, fuse: None, seen_actions: 0, random }
    }

    pub(super) fn set_active(&mut self, stage: &mut Stage, active: bool) {
        (self.active, self.fuse) = (active, None);
        let disk = &mut stage.world[self.node].disk;
        let sound = DiskFaults { latency: stage.plan.disk.latency, ..DiskFaults::default() };
        (disk.faults, disk.filler_bytes) = (if active { stage.plan.disk } else { sound }, 0);
    }

    pub(super) fn observe(&mut self, stage: &mut Stage, observation: &Observation) {
        match *observation {
            Observation::Halted { node, .. } | Observation::FailedToStart(node, _) if node == self.node => {
                let downtime = if self.random.chance(0.15) { LONGEST_WAIT } else { stage.plan.pace };
                stage.set_alarm(self.random.up_to(downtime), Alarm::Restart, self.index, 0);
            }
            Observation::Disk { node, step, failed, .. } if node == self.node => {
                let routine = matches!(step, DiskStep::Write { .. } | DiskStep::Sync(FileName::Segment(_)));
                let weight = if failed {
                    4.0
                } else if routine || step == DiskStep::Measure {
                    0.02
                } else {
                    0.2
                };
                self.light_fuse(stage.plan.aimed_crash * weight);
            }
            Observation::Started(node) if node == self.node => self.light_fuse(stage.plan.aimed_crash * 2.0),
            _ => {}
        }
        if !self.active {
            return;
        }
        if std::mem::replace(&mut self.seen_actions, stage.actions) != stage.actions {
            self.light_fuse(stage.plan.crash);
            if self.random.chance(stage.plan.clock_jump) {
                self.jump_clock(stage);
            }
            if self.random.chance(stage.plan.fill) {
                self.fill_or_empty(stage);
            }
        }
        self.fuse = match self.fuse {
            Some(0) => {
                stage.world.halt(self.node, self.random.pick(&stage.plan.halts));
                None
            }
            fuse => fuse.map(|left| left - 1),
        };
    }

    fn light_fuse(&mut self, chance: f64) {
        if self.active && self.fuse.is_none() && self.random.chance(chance) {
            let longest = self.random.pick(&[3, 20, 100]);
            self.fuse = Some(self.random.within(0..=longest));
        }
    }

    pub(super) fn restart(&mut self, stage: &mut Stage) {
        if self.active && self.random.chance(stage.plan.clock_jump * 10.0) {
            self.jump_clock(stage);
        }
        stage.world.start(self.node);
    }

    fn jump_clock(&mut self, stage: &mut Stage) {
        let (wall, by) = (stage.world.wall_clock(self.node), self.random.pick(&[2, 3600, 400 * 86_400]));
        let by = Duration::from_secs(by);
        let readings = [Duration::ZERO, wall + by, wall.saturating_sub(by), START_OF_RUN + stage.world.now()];
        stage.world.set_wall_clock(self.node, self.random.pick(&readings));
    }

    fn fill_or_empty(&mut self, stage: &mut Stage) {
        let disk = &mut stage.world[self.node].disk;
        let room = self.random.within(0..=100_000) as u64;
        let filler = if disk.filler_bytes > 0 { 0 } else { disk.volume_bytes - disk.used_bytes() - room };
        disk.filler_bytes = filler;
        stage.world.note(format_args!("{} now shares its volume with {filler} other bytes", self.node));
    }

    /// Harms the files of a router that has been idle, so that the harm cannot pass for a torn tail.
    pub(super) fn damage(&mut self, stage: &mut Stage, damage: Damage) {
        let disk = &stage.world[self.node].disk;
        // A checkpoint can stand damage to one of its two copies.
        let spare_mirrors = self.random.chance(0.5);
        let files = disk.files().filter(|(name, bytes)| match name {
            FileName::Format => false,
            FileName::Mirror(_) => !spare_mirrors,
            FileName::Checkpoint(_) => spare_mirrors,
            _ => !bytes.is_empty(),
        });
        let files: Vec<_> = files.map(|(name, bytes)| (name, bytes.len(), stage.model.payloads_in(bytes))).collect();
        let payloads = files.iter().flat_map(|(name, _, found)| found.iter().map(move |found| (*name, found.clone())));
        let payloads: Vec<_> = payloads.collect();
        if damage == Damage::Payloads && !payloads.is_empty() {
            for _ in 0..self.random.within(1..=4) {
                let (name, (message, place)) = self.random.pick(&payloads);
                stage.model.damage(message);
                let at = self.random.within(place.start..=place.end - 1);
                self.harm(stage, name, at..at + 1);
            }
        } else if damage == Damage::Anywhere && !files.is_empty() {
            let (name, length, found) = self.random.pick(&files);
            let near_payload = found.get(self.random.within(0..=found.len())).map(|(_, place)| place.start);
            let at = match near_payload {
                Some(start) => start.saturating_sub(self.random.within(0..=80)),
                None => self.random.within(0..=length - 1) >> self.random.pick(&[0, 8]),
            };
            let sector = at / SECTOR_BYTES * SECTOR_BYTES;
            let range = self.random.pick(&[at..at + 1, sector..length.min(sector + SECTOR_BYTES), 0..length]);
            // One flipped bit is in one record, but which of two neighbours cannot be told from outside.
            for (message, place) in found {
                if range.start < place.end + RECORD_MARGIN && place.start < range.end + RECORD_MARGIN {
                    stage.model.damage(message);
                }
            }
            self.harm(stage, name, range);
        }
        if self.random.chance(0.7) {
            stage.world.halt(self.node, Halt::PowerCut);
        }
    }

    /// Flips a bit of a single byte, or zeroes a longer range.
    fn harm(&mut self, stage: &mut Stage, name: FileName, range: Range<usize>) {
        stage.world.note(format_args!("{} has bytes {range:?} of {name} damaged", self.node));
        stage.world[self.node].disk.edit(name, |bytes| match &mut bytes[range] {
            [byte] => *byte ^= 1 << self.random.within(0..=7),
            many => many.fill(0),
        });
    }
}
