//! The first part of a run: clients publish while faults strike.

use std::{collections::BTreeMap, time::Duration};

use super::{
    client::Role,
    plan::{Fault, Subject},
    run::Run,
};
use crate::{Backup, Goal, Halt, START_OF_RUN, Violation};

/// By then even the longest keepalive has closed a silent link.
const KEEPALIVES_MISSED: Duration = Duration::from_secs(160);

/// The end of a fault.
#[derive(Clone, Copy, Debug)]
enum Repair {
    Start(usize),
    Mend(usize, usize),
    Enable(usize, usize),
    Wake(usize),
}

/// A router's directory, when it was copied, and whether its subscriber's filters are in it.
#[derive(Clone, Default)]
struct Saved(Backup, Duration, bool);

struct Storm<'a> {
    run: &'a mut Run,
    /// Each with the step at which it is due.
    repairs: Vec<(usize, Repair)>,
    copies: BTreeMap<usize, Saved>,
    step: usize,
    /// Starting one of these ends the other.
    shifts: Option<[usize; 2]>,
}

/// Every fault that can be repaired has been when this returns.
pub(super) fn rage(run: &mut Run) -> Result<(), Violation> {
    let mut storm = Storm { shifts: run.plan.shifts, run, repairs: Vec::new(), copies: BTreeMap::new(), step: 0 };
    for router in storm.run.routers() {
        storm.run.start(router);
        match storm.run.random.chance(0.85) {
            true => storm.run.set_presence(router, Role::Subscriber, true),
            false => storm.later(Repair::Wake(router)),
        }
    }
    let warm_up = storm.run.random.pick(&[0, 3, 6, 6]);
    storm.run.advance(Duration::from_secs(warm_up))?;
    if let Some([first, _]) = storm.run.plan.shifts {
        storm.repair(Repair::Start(first))?;
    }
    let retires_at = storm.run.random.within(0..=storm.run.plan.steps - 1);
    while storm.step < storm.run.plan.steps {
        if let Some(router) = storm.run.plan.retiring.filter(|_| storm.step == retires_at) {
            storm.retire(router)?;
        }
        storm.take_step()?;
    }
    for router in storm.shifts.take().into_iter().flatten() {
        storm.later(Repair::Start(router));
    }
    std::mem::take(&mut storm.repairs).into_iter().try_for_each(|(_, repair)| storm.repair(repair))
}

impl Storm<'_> {
    fn take_step(&mut self) -> Result<(), Violation> {
        self.step += 1;
        let due: Vec<_> = self.repairs.extract_if(.., |(step, _)| *step <= self.step).collect();
        due.into_iter().try_for_each(|(_, repair)| self.repair(repair))?;
        if let Some(pair) = self.shifts.filter(|_| self.run.random.chance(0.15)) {
            let router = self.run.random.pick(&pair);
            self.repair(Repair::Start(router))?;
        }

        let Run { plan, random, .. } = &mut *self.run;
        let router = random.within(0..=plan.topology.routers - 1);
        if !plan.faults.is_empty() && random.chance(plan.fault_rate) {
            let fault = random.pick(&plan.faults);
            self.strike(router, fault)?;
        } else {
            for _ in 0..random.pick(&[1, 1, 2, 5]) {
                let Run { plan, random, .. } = &mut *self.run;
                let (subject, qos): (Subject, _) = (random.pick(&plan.subjects), random.pick(plan.qos));
                let addressee = random.within(0..=plan.topology.routers - 1);
                self.run.publish(router, subject, qos, addressee);
            }
        }
        // Surveys must cross any fault, and disturb no stream.
        if self.step.is_multiple_of(3) {
            self.run.world.operate(self.run.sites[router].node, |router, now| router.map(now));
        }
        let Run { plan, random, .. } = &mut *self.run;
        let longest = if random.chance(0.05) { Duration::from_secs(10) } else { plan.pace / random.pick(&[1, 1, 20]) };
        let pause = random.up_to(longest);
        self.run.advance(pause)
    }

    fn later(&mut self, repair: Repair) {
        let longest = self.run.random.pick(&[2, 8, self.run.plan.steps]);
        self.repairs.push((self.step + self.run.random.within(1..=longest), repair));
    }

    fn repair(&mut self, repair: Repair) -> Result<(), Violation> {
        let run = &mut *self.run;
        run.world.note(format_args!("repair: {repair:?}"));
        match repair {
            Repair::Start(router) if run.gone == Some(router) => {}
            Repair::Start(router) => {
                if let Some([first, second]) = self.shifts.filter(|pair| pair.contains(&router)) {
                    self.crash(first + second - router)?;
                }
                self.run.start(router);
            }
            Repair::Mend(from, to) => run.world.line(run.sites[from].node, run.sites[to].node).is_cut = false,
            Repair::Enable(router, connector) => self.set_connector(router, connector, true),
            Repair::Wake(router) => run.set_presence(router, Role::Subscriber, true),
        }
        Ok(())
    }

    fn set_connector(&mut self, router: usize, connector: usize, enabled: bool) {
        self.run
            .world
            .operate(self.run.sites[router].node, |router, now| router.set_connector(now, connector, enabled));
    }

    fn strike(&mut self, router: usize, fault: Fault) -> Result<(), Violation> {
        let Run { plan, random, world, sites, ledger, gone, .. } = &mut *self.run;
        let ((from, to), node) = (random.pick(&plan.topology.links), sites[router].node);
        if *gone == Some(router) {
            return Ok(());
        }
        world.note(format_args!("fault: {fault:?}, at {node} or between router{from} and router{to}"));
        match fault {
            Fault::Crash => {
                if random.chance(0.25) {
                    return self.run.halt(router, Halt::Stop);
                }
                self.crash(router)?;
                self.later(Repair::Start(router));
            }
            Fault::AimedCrash => {
                sites[router].doom =
                    Some((random.within(0..=8), random.pick(&[Halt::PowerCut, Halt::PowerCut, Halt::Kill])));
            }
            Fault::Partition | Fault::Sever => {
                ledger.coverage.reach(if fault == Fault::Sever { Goal::LinksSevered } else { Goal::Partition });
                if fault == Fault::Partition {
                    world.line(sites[from].node, sites[to].node).is_cut = true;
                    self.later(Repair::Mend(from, to));
                }
                self.sever(from, &[to]);
            }
            Fault::Closure => {
                let connector = random.within(0..=plan.settings[from].network.connectors.len() - 1);
                self.set_connector(from, connector, false);
                self.later(Repair::Enable(from, connector));
            }
            Fault::Doze => {
                self.run.set_presence(router, Role::Subscriber, false);
                self.later(Repair::Wake(router));
            }
            Fault::Visit => {
                let is_there = sites[router].clients[Role::Visitor as usize].should_be_there;
                self.run.set_presence(router, Role::Visitor, !is_there);
            }
            Fault::Wipe => {
                ledger.coverage.reach(Goal::Wiped);
                self.restore(router, &Saved::default())?;
            }
            Fault::Rollback => match self.copies.get(&router).filter(|_| random.chance(0.8)).cloned() {
                Some(copy) => {
                    ledger.coverage.reach(Goal::RolledBack);
                    self.restore(router, &copy)?;
                }
                None => {
                    _ = self
                        .copies
                        .insert(router, Saved(world[node].disk.copy(), world.now(), sites[router].is_subscribed))
                }
            },
            Fault::ClockJump => {
                let day = Duration::from_secs(86_400);
                world.set_wall_clock(node, random.pick(&[Duration::ZERO, START_OF_RUN - day, START_OF_RUN + day]));
            }
        }
        Ok(())
    }

    /// Ends a router's process, and leaves it down. Its neighbours may not notice a power cut for a long time.
    fn crash(&mut self, router: usize) -> Result<(), Violation> {
        self.run.sites[router].should_be_up = false;
        let halt = self.run.random.pick(&[Halt::PowerCut, Halt::PowerCut, Halt::Kill]);
        if halt == Halt::PowerCut {
            self.sever(router, &Vec::from_iter(self.run.plan.topology.neighbours(router, None)));
        }
        self.run.halt(router, halt)
    }

    /// Resets links at once, or soon, or leaves it to the keepalives to find them dead.
    fn sever(&mut self, router: usize, neighbours: &[usize]) {
        let Run { random, world, sites, half_open_until, .. } = &mut *self.run;
        let silence = Duration::from_secs(random.pick(&[0, 0, 0, 2, 2, 1000]));
        *half_open_until = (world.now() + silence.min(KEEPALIVES_MISSED)).max(*half_open_until);
        neighbours.iter().for_each(|other| world.sever_links(sites[router].node, sites[*other].node, silence));
    }

    fn restore(&mut self, router: usize, Saved(backup, copied, is_subscribed): &Saved) -> Result<(), Violation> {
        self.crash(router)?;
        let arrivals = self.run.arrivals(router);
        let Run { world, sites, ledger, .. } = &mut *self.run;
        let site = &mut sites[router];
        world.note(format_args!("{} goes back to its directory of {copied:?}", site.node));
        world[site.node].disk.restore(backup);
        site.is_subscribed = *is_subscribed;
        site.clients[Role::Subscriber as usize].unreleased.clear();
        ledger.end_life(router, *copied);
        ledger.excuse(router, arrivals);
        self.later(Repair::Start(router));
        Ok(())
    }

    fn retire(&mut self, router: usize) -> Result<(), Violation> {
        self.run.world.note(format_args!("fault: router{router} goes for good"));
        self.crash(router)?;
        self.run.gone = Some(router);
        self.run.ledger.end_life(router, Duration::ZERO);
        self.run.ledger.coverage.reach(Goal::Retired);
        Ok(())
    }
}
