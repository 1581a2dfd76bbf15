//! Turns connectors on and off as their schedules say.

use std::{collections::BTreeMap, sync::Arc, thread, time::Duration};

use jiff::{Timestamp, Zoned};

use crate::{config::Config, error::Error, event_loop::Remote, process::spawn};

/// The wall clock may be set, and a sleep does not notice.
const MAX_SLEEP: Duration = Duration::from_secs(2);

/// Applies the schedules before it returns, so that no connector dials outside its window, and then keeps to them.
pub(crate) fn start(config: Arc<Config>, remote: Remote) -> Result<(), Error> {
    if config.schedules.is_empty() {
        return Ok(());
    }
    let mut scheduler = Scheduler { config, remote, applied: BTreeMap::new(), next_change: None };
    let mut pause = scheduler.apply();
    let thread = spawn("scheduler", move || {
        loop {
            thread::sleep(pause);
            pause = scheduler.apply();
        }
    });
    thread.map(drop)
}

struct Scheduler {
    config: Arc<Config>,
    remote: Remote,
    /// For each connector with a schedule, whether its window was open at the last look.
    applied: BTreeMap<usize, bool>,
    /// Kept between looks, since finding it may search years. If it is wrong, a change is one sleep late.
    next_change: Option<Timestamp>,
}

impl Scheduler {
    /// Gives the time until the next look.
    fn apply(&mut self) -> Duration {
        let wall = Zoned::now();
        let mut outdated = self.next_change.is_some_and(|next| next <= wall.timestamp());
        for window in self.config.schedules.windows(&wall) {
            let (connector, open) = (window.connector, window.open);
            if self.applied.insert(connector, open) != Some(open)
                && self.remote.with_router(|router, now| router.set_connector(now, connector, open)).is_some()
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
