//! Applies a changed configuration to a running broker: all of it or, at any error, none.
//!
//! One thread reads and checks the files, which may take time, and hands a [`Plan`] to the first event loop.

mod changes;
mod plan;

use std::sync::{Arc, mpsc};

use serde::{Deserialize, Serialize};

pub(crate) use self::plan::{Fate, Plan};
use crate::{
    config::Config,
    console,
    error::Error,
    event_loop::{DENIED, Remote, Switched},
    forward::Senders,
    process::{log, spawn},
    scheduler::Scheduler,
};

/// What a reload has done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reloaded {
    /// Each change that has taken effect, in words.
    pub changed: Vec<String>,
    /// The settings that have changed, and keep their old values until a restart.
    pub needs_restart: Vec<String>,
    /// About the new configuration.
    pub warnings: Vec<String>,
}

type Answer = mpsc::Sender<Result<Reloaded, Error>>;

/// Asks for reloads, from any thread. Those asked for during the start wait until it is complete.
#[derive(Clone)]
pub(crate) struct Reloads(mpsc::Sender<Answer>);

/// The other end of [`Reloads`].
pub(crate) struct Requests(mpsc::Receiver<Answer>);

pub(crate) fn channel() -> (Reloads, Requests) {
    let (sender, receiver) = mpsc::channel();
    (Reloads(sender), Requests(receiver))
}

impl Reloads {
    /// The outcome goes to the log, and to whoever waits on the result.
    pub(crate) fn request(&self) -> mpsc::Receiver<Result<Reloaded, Error>> {
        let (answer, outcome) = mpsc::channel();
        // If the start has failed, the result says so by ending.
        let _ = self.0.send(answer);
        outcome
    }
}

pub(crate) struct Reloader<L> {
    /// Reads the files again, and applies the command line to them.
    pub(crate) load: L,
    /// What holds now.
    pub(crate) config: Arc<Config>,
    pub(crate) remote: Remote,
    pub(crate) scheduler: Scheduler,
    pub(crate) console: console::Rules,
}

impl<L: Fn() -> Result<Config, Error> + Send + 'static> Reloader<L> {
    pub(crate) fn start(mut self, requests: Requests) -> Result<(), Error> {
        let serve = move || {
            for answer in requests.0 {
                let result = self.reload().map_err(|error| Error::NotReloaded(error.into()));
                match &result {
                    Ok(reloaded) => reloaded.log(),
                    Err(error) => tracing::error!("{error}"),
                }
                // Nobody waits for the outcome of a signal.
                let _ = answer.send(result);
            }
        };
        spawn("reload", serve).map(drop)
    }

    fn reload(&mut self) -> Result<Reloaded, Error> {
        let mut config = (self.load)()?;
        let has_other_threads = config.threads != self.config.threads;
        config.threads = self.config.threads;
        let has_other_console = config.console_socket() != self.config.console_socket();
        if has_other_console {
            config.console.clone_from(&self.config.console);
        }
        let config = Arc::new(config);

        let senders = Senders::prepare(&config.destinations, &self.remote)?;
        let Switched { need_restart, doubtful } = self.remote.switch(Plan::new(&self.config, &config), senders)?;
        let old = std::mem::replace(&mut self.config, Arc::clone(&config));
        self.scheduler.follow(Arc::clone(&config));
        self.console.follow(&config);
        for (id, peer, listener) in doubtful {
            if !listener.rules(&config).access.check_names(peer.ip()) {
                self.remote.with_router(|router, now| router.disconnect(now, id, DENIED));
            }
        }

        config.notes.iter().filter(|note| !old.notes.contains(note)).for_each(log::note);
        let needs_restart = need_restart.into_iter().chain(has_other_threads.then_some("number-selector-tasks"));
        let needs_restart = needs_restart.chain(has_other_console.then_some("sys$mgmt"));
        Ok(Reloaded {
            changed: changes::list(&old, &config),
            needs_restart: needs_restart.map(String::from).collect(),
            warnings: config.notes.iter().filter(|note| note.warning).map(|note| note.text.clone()).collect(),
        })
    }
}

impl Reloaded {
    fn log(&self) {
        for setting in &self.needs_restart {
            tracing::warn!("{setting} has changed, and needs a restart to take effect");
        }
        let changed = if self.changed.is_empty() { "nothing has changed".into() } else { self.changed.join("; ") };
        tracing::info!("reloaded the configuration: {changed}");
    }
}
