//! Turns connectors on and off as their schedules say.

use std::{
    collections::BTreeMap,
    sync::{Arc, mpsc},
    time::Duration,
};

use jiff::{Timestamp, Zoned};

use crate::{config::Config, error::Error, event_loop::Remote, process::spawn};

/// The wall clock may be set, and a sleep does not notice.
const MAX_SLEEP: Duration = Duration::from_secs(2);

/// The way to the thread that keeps to the schedules.
pub(crate) struct Scheduler(mpsc::Sender<Arc<Config>>);

impl Scheduler {
    /// Applies the schedules before it returns, so that no connector dials outside its window.
    pub(crate) fn start(config: Arc<Config>, remote: Remote) -> Result<Self, Error> {
        let (sender, configs) = mpsc::channel();
        let mut keeper = Keeper { config, remote, applied: BTreeMap::new(), next_change: None };
        let mut pause = keeper.apply();
        let keep = move || {
            loop {
                match configs.recv_timeout(pause) {
                    Ok(config) => keeper = Keeper { config, applied: BTreeMap::new(), next_change: None, ..keeper },
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    Err(mpsc::RecvTimeoutError::Disconnected) => return,
                }
                pause = keeper.apply();
            }
        };
        spawn("scheduler", keep).map(|_| Self(sender))
    }

    /// Keeps to the schedules of `config`, which the router must have been given.
    pub(crate) fn follow(&self, config: Arc<Config>) {
        self.0.send(config).expect("the scheduler's thread runs until this is dropped");
    }
}

struct Keeper {
    config: Arc<Config>,
    remote: Remote,
    /// For each connector with a schedule, whether its window was open at the last look.
    applied: BTreeMap<usize, bool>,
    /// Kept between looks, since finding it may search years. If it is wrong, a change is one sleep late.
    next_change: Option<Timestamp>,
}

impl Keeper {
    /// Gives the time until the next look.
    fn apply(&mut self) -> Duration {
        if self.config.schedules.is_empty() {
            return Duration::MAX;
        }
        let wall = Zoned::now();
        let mut outdated = self.next_change.is_some_and(|next| next <= wall.timestamp());
        for window in self.config.schedules.windows(&wall) {
            let (connector, open) = (window.connector, window.open);
            if self.applied.insert(connector, open) != Some(open)
                && self.remote.set_connector(&self.config, connector, open)
            {
                outdated = true;
                let name = &self.config.router.network.connectors[connector].link.name;
                tracing::info!("the schedule turns connector {name:?} {}", if open { "on" } else { "off" });
            }
        }
        if outdated {
            self.next_change = self.config.schedules.next_change(&wall);
        }
        self.next_change.map_or(MAX_SLEEP, |next| next.duration_since(wall.timestamp()).unsigned_abs().min(MAX_SLEEP))
    }
}
