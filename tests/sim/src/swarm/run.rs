//! The course of one seed: set up, storm, calm, and a last power cut that must change nothing.

use std::{collections::BTreeSet, time::Duration};

use spinetail_core::{DropReason, Event, Stats};

use super::{
    Coverage,
    client::Client,
    plan::{Damage, LONGEST_WAIT, Plan, Profile},
    resources,
    saboteur::Saboteur,
    stage::{Alarm, Mode, Stage},
};
use crate::{
    Halt, NodeId, Observation, Trace, World,
    model::{Content, GROUPS, MessageId, Model, TOPICS},
    random::Random,
    trace::{Violation, require},
};

/// Nothing that a fault or a client has set going takes this long to show, even one after another.
const QUIET: Duration = LONGEST_WAIT.saturating_mul(3);

/// A storm that gets nowhere, such as on a full volume, ends after this long.
const LONGEST_STORM: Duration = Duration::from_secs(40);

/// Once faults have stopped, everything must drain in this time.
const LONGEST_DRAIN: Duration = Duration::from_secs(600);

/// Far more than any sound run needs.
const MOST_OBSERVATIONS: u64 = 5_000_000;

pub(super) struct Run {
    pub(super) stage: Stage,
    /// One for each node.
    saboteurs: Vec<Saboteur>,
    /// The last one is the auditor.
    clients: Vec<Client>,
    damaged: bool,
    observations: u64,
    random: Random,
}

impl Run {
    pub(super) fn new(seed: u64, trace: Trace) -> Self {
        let mut random = Random::new(seed);
        let plan = Plan::new(&mut random);
        let mut world = World::new(random.any(), trace);
        world.note(format_args!("{plan:?}"));
        let node = world.add_node(plan.settings.clone());
        world[node].wake_delay = plan.wake_delay;
        let profiles = plan.profiles.iter().cloned().chain([Profile::auditor()]).enumerate();
        let clients = profiles.map(|(index, profile)| Client::new(index, node, profile, random.fork())).collect();
        let (model, coverage) = (Model::new(plan.allowances()), Coverage::default());
        let stage = Stage { world, model, plan, coverage, actions: 0, last_traffic: Duration::ZERO, healthy: false };
        let saboteurs = vec![Saboteur::new(0, node, random.fork())];
        Self { stage, saboteurs, clients, damaged: false, observations: 0, random }
    }

    pub(super) fn play(&mut self) -> Result<(), Violation> {
        self.set_up()?;
        let actions = self.stage.plan.actions;
        if self.stage.plan.pause {
            self.storm(actions * 2 / 3)?;
            self.pause()?;
        }
        self.storm(actions)?;
        self.drain()?;
        let retained = self.audit()?;
        self.rest()?;

        self.announce("nothing may change in a last crash");
        let halt = if self.stage.plan.settings.store.sync { Halt::PowerCut } else { Halt::Kill };
        self.restart(halt)?;
        self.set_mode(Mode::Calm)?;
        self.settle(QUIET / 2)?;
        let after = self.audit()?;
        let lasting = |id: &&MessageId| !self.stage.model.may_vanish(**id);
        let same = retained.iter().filter(lasting).eq(after.iter().filter(lasting));
        require!(same, "the retained values were {retained:?} before a crash at rest, and {after:?} after it");
        Ok(())
    }

    fn set_up(&mut self) -> Result<(), Violation> {
        self.set_faults(false);
        self.nodes().into_iter().for_each(|node| self.stage.world.start(node));
        let fixed = self.stage.plan.damage == Some(Damage::Anywhere);
        // The other seeds meet faults from the very first write on.
        if fixed || self.random.chance(0.7) {
            self.set_mode(Mode::Calm)?;
            self.settle(Duration::from_millis(20))?;
        }
        if fixed {
            // A start puts the sessions into a checkpoint, of which there are two copies.
            self.restart(Halt::Stop)?;
            self.settle(QUIET / 4)?;
        }
        Ok(())
    }

    fn storm(&mut self, actions: usize) -> Result<(), Violation> {
        self.announce("storm");
        self.set_faults(true);
        self.set_mode(Mode::Storm)?;
        let end = self.stage.world.now() + LONGEST_STORM;
        while self.stage.actions < actions && self.step(end)? {}
        self.set_faults(false);
        Ok(())
    }

    fn pause(&mut self) -> Result<(), Violation> {
        self.announce("pause");
        self.set_mode(Mode::Away)?;
        self.wait(QUIET + QUIET / 2)?;
        for node in self.nodes() {
            resources::check_idle_memory(&self.stage.plan, &self.stats(node)?)?;
            resources::check_store_limit(&self.stage.plan, &self.stage.world[node].disk)?;
        }
        if let Some(damage) = self.stage.plan.damage {
            self.damaged = true;
            self.saboteurs.iter_mut().for_each(|saboteur| saboteur.damage(&mut self.stage, damage));
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<(), Violation> {
        self.announce("faults have stopped, and everything must drain");
        self.set_mode(Mode::Calm)?;
        self.settle(QUIET)?;

        self.announce("every subscription must work, and every publish be taken");
        self.stage.healthy = true;
        let publishers = self.clients.len() - 1;
        for (turn, topic) in TOPICS.into_iter().chain(GROUPS.map(|group| group.1)).enumerate() {
            let content = Content::plain(topic, self.random.pick(&[0, 1, 2]));
            self.clients[turn % publishers].publish(&mut self.stage, content);
        }
        // Its acknowledgement also shows that the QoS 0 messages before it have been taken in.
        for client in &mut self.clients[..publishers] {
            client.publish(&mut self.stage, Content::plain("nobody", 1));
        }
        self.settle(Duration::from_secs(1))?;
        let mut dropped = 0;
        for node in self.nodes() {
            dropped += self.stats(node)?.counters.dropped(DropReason::QueueLimit);
        }
        self.stage.model.check_drained(dropped)
    }

    fn audit(&mut self) -> Result<BTreeSet<MessageId>, Violation> {
        let auditor = self.clients.len() - 1;
        for mode in [Mode::Calm, Mode::Away] {
            self.clients[auditor].set_mode(&mut self.stage, mode)?;
            self.settle(Duration::from_secs(1))?;
        }
        self.stage.model.check_retained(auditor)
    }

    fn rest(&mut self) -> Result<(), Violation> {
        self.announce("the store must shrink, and then stay untouched");
        self.set_mode(Mode::Away)?;
        self.settle(QUIET)?;
        for node in self.nodes() {
            let (stats, disk) = (self.stats(node)?, &self.stage.world[node].disk);
            resources::check_drained_store(&self.stage.plan, &stats, disk)?;
            let changes = disk.changes();
            self.wait(QUIET)?;
            require!(self.stage.world[node].disk.changes() == changes, "{node} writes while it is idle");
        }
        Ok(())
    }

    fn restart(&mut self, halt: Halt) -> Result<(), Violation> {
        self.nodes().into_iter().for_each(|node| self.stage.world.halt(node, halt));
        self.wait(Duration::from_millis(1))
    }

    fn nodes(&self) -> Vec<NodeId> {
        self.saboteurs.iter().map(|saboteur| saboteur.node).collect()
    }

    fn stats(&self, node: NodeId) -> Result<Stats, Violation> {
        self.stage.world[node].stats().ok_or_else(|| Violation(format!("{node} is not running, with no fault")))
    }

    fn announce(&mut self, phase: &str) {
        self.stage.world.note(format_args!("=== {phase} ==="));
    }

    fn set_faults(&mut self, active: bool) {
        self.saboteurs.iter_mut().for_each(|saboteur| saboteur.set_active(&mut self.stage, active));
    }

    /// Of every client but the auditor.
    fn set_mode(&mut self, mode: Mode) -> Result<(), Violation> {
        self.clients.iter_mut().rev().skip(1).try_for_each(|client| client.set_mode(&mut self.stage, mode))
    }

    fn wait(&mut self, span: Duration) -> Result<(), Violation> {
        let end = self.stage.world.now() + span;
        while self.step(end)? {}
        Ok(())
    }

    /// Runs until no client waits for anything, and none has heard anything for `quiet`.
    fn settle(&mut self, quiet: Duration) -> Result<(), Violation> {
        let end = self.stage.world.now() + LONGEST_DRAIN;
        let mut span = quiet;
        loop {
            self.wait(span)?;
            let (now, waiting) = (self.stage.world.now(), self.clients.iter().position(|client| !client.is_settled()));
            let silence = now - self.stage.last_traffic;
            match waiting {
                None if silence >= quiet => return Ok(()),
                None => span = quiet - silence,
                Some(_) => span = quiet,
            }
            let stuck = waiting.map_or("traffic goes on".into(), |client| format!("c{client} still waits"));
            require!(now < end, "no drain: {stuck}, {LONGEST_DRAIN:?} after the last fault");
        }
    }

    /// Deals with one observation. False once the time is `limit`.
    fn step(&mut self, limit: Duration) -> Result<bool, Violation> {
        let stage = &mut self.stage;
        let observation = stage.world.run_until(limit)?;
        stage.model.set_time(stage.world.now());
        let Some(observation) = observation else { return Ok(false) };
        stage.model.observe(&observation);
        let serving = matches!(observation, Observation::Disk { node, .. } if stage.world[node].is_serving());
        stage.coverage.observe(&observation, serving);
        match observation {
            Observation::Stirred(socket) => self
                .clients
                .iter_mut()
                .find(|client| client.holds(socket))
                .map_or(Ok(()), |client| client.serve(stage))?,
            Observation::Alarm(token) => match Alarm::decode(token) {
                (Alarm::Restart, owner, _) => self.saboteurs[owner].restart(stage),
                (alarm, owner, epoch) => self.clients[owner].handle_alarm(stage, alarm, epoch)?,
            },
            Observation::Logged(
                node,
                ref event @ (Event::Damage { .. } | Event::Lost { .. } | Event::LostRecords { .. }),
            ) => {
                require!(self.damaged, "{node} reports damage, and no synced byte was harmed: {event}");
            }
            _ => {}
        }
        self.saboteurs.iter_mut().for_each(|saboteur| saboteur.observe(stage, &observation));

        self.observations += 1;
        require!(self.observations < MOST_OBSERVATIONS, "the run does not end: something goes round in circles");
        if self.observations.is_multiple_of(128) {
            let mut running = self.saboteurs.iter().filter_map(|saboteur| stage.world[saboteur.node].stats());
            running.try_for_each(|stats| resources::check_busy_memory(&stage.plan, &stats))?;
        }
        Ok(true)
    }
}
