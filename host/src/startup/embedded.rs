//! A broker that is a guest in an application's process, and leaves nothing behind there.

use std::panic::{AssertUnwindSafe, catch_unwind};

use spinetail_core::ListenerSettings;

use super::{Blueprint, Load, Runtime, Stopper};
use crate::{
    Storage,
    client::ClientBuilder,
    config::{Config, ConfigError},
    error::Error,
    net::ListenerAddress,
    process::{Crew, open_files},
};

/// Below this, a store is mostly the room that it holds back for its own upkeep.
const MIN_MEMORY_BYTES: u64 = 1 << 20;

/// The listener of clients in the same process, as logs and listings name it.
const LOCAL_LISTENER: &str = "(in process)";

/// A broker for an application to run, on any [`Runtime`]. The `spinetail` library is built on it.
#[derive(Debug)]
pub struct Embedded<F> {
    /// Its event loop.
    pub runtime: Runtime,
    /// Where it keeps its messages.
    pub storage: Storage,
    /// Gives its configuration, at the start and for each reload.
    pub configure: F,
    /// Whether `configure` reads a file, so that a reload is of any use.
    pub has_config_file: bool,
}

/// An [`Embedded`] broker whose ports are open. Nothing in here keeps it running.
#[derive(Debug)]
#[non_exhaustive]
pub struct Started {
    /// Where it listens, for links first, and then in the order of the configuration.
    pub addresses: Vec<ListenerAddress>,
    /// Stops it.
    pub stopper: Stopper,
    /// Connects to it from this process.
    pub client: ClientBuilder,
}

/// Why an embedded broker did not start, or did not stop cleanly. Its text says what failed, where, and what to do.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BrokerError(Error);

impl BrokerError {
    /// For a thread that ran a broker, and panicked.
    pub fn panicked() -> Self {
        Self(Error::Panicked)
    }
}

impl From<std::io::Error> for BrokerError {
    fn from(error: std::io::Error) -> Self {
        Self(Error::system("start the broker")(error))
    }
}

impl<F: Fn() -> Result<Config, ConfigError> + Send + 'static> Embedded<F> {
    /// Runs the broker on this thread and on threads of its own, and calls `started` once clients can connect. When
    /// this returns, those threads have done all their work, and every descriptor is closed.
    pub fn run(self, started: impl FnOnce(Started)) -> Result<(), BrokerError> {
        let Self { runtime, storage, configure, has_config_file } = self;
        if let Storage::Memory { max_bytes: max_bytes @ ..MIN_MEMORY_BYTES } = storage {
            let problem =
                format!("a store of {max_bytes} bytes in memory is too small; give it {MIN_MEMORY_BYTES} or more");
            return Err(BrokerError(Error::Config(problem)));
        }
        let load = move || configure().map(with_local_listener).map_err(|error| Error::Config(error.to_string()));
        let config = load().map_err(BrokerError)?;
        let mut blueprint = Blueprint::new(runtime, config, storage, has_config_file.then(|| Box::new(load) as Load));
        // A flood of clients must not stop the application either.
        blueprint.spare_files = open_files::limit() / 4;

        let (stopper, on_panic) = (blueprint.stopper(), blueprint.stopper());
        let (crew, muster) = Crew::new(move || on_panic.halt());
        let serve = || {
            let mut broker = blueprint.build()?;
            let (addresses, client) = (std::mem::take(&mut broker.addresses), ClientBuilder::new(broker.door.clone()));
            started(Started { addresses, stopper, client });
            broker.run()
        };
        let result = catch_unwind(AssertUnwindSafe(|| crew.work(serve))).unwrap_or(Err(Error::Panicked));
        drop(crew);
        if muster.wait() { result } else { Err(Error::Panicked) }.map_err(BrokerError)
    }
}

/// It has the first listener's limits on packets. Its clients are trusted not to be too many, or silently gone.
fn with_local_listener(mut config: Config) -> Config {
    let first = config.router.listeners.first().cloned().unwrap_or_default();
    let local = ListenerSettings { name: LOCAL_LISTENER.into(), max_connections: None, idle_timeout: None, ..first };
    config.router.listeners.push(local);
    config
}
