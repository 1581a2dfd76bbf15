//! What belongs to the process as a whole: its log, its signals, its limit on open files and its threads.

mod crew;
pub(crate) mod log;
mod log_queue;
pub(crate) mod open_files;
pub(crate) mod resident;
pub(crate) mod service;
pub(crate) mod signals;

use std::thread::{self, JoinHandle};

pub(crate) use self::crew::Crew;
use crate::error::Error;

/// The thread joins this one's [`Crew`].
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    let crew = Crew::current();
    thread::Builder::new().name(name.into()).spawn(move || crew.work(work)).map_err(Error::system("start a thread"))
}

/// Makes a panic on any thread end the process, whatever the build's profile. The others would wait for that thread
/// for ever, where a restart recovers from the journal.
pub(crate) fn abort_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        let backtrace = std::backtrace::Backtrace::capture();
        tracing::error!(%backtrace, "stopping because of a bug: {panic}");
        log::flush();
        std::process::abort();
    }));
}
