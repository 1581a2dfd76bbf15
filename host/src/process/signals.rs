//! SIGTERM and Ctrl-C ask for a clean stop, and a second one ends the process. SIGHUP asks for a reload.

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ},
    iterator::Signals,
    low_level,
};

use super::spawn;
use crate::error::Error;

/// Calls `stop` and `reload` on a thread of its own.
pub(crate) fn watch(stop: impl FnOnce() + Send + 'static, reload: impl Fn() + Send + 'static) -> Result<(), Error> {
    // SIGXFSZ is caught and passed over, so that a write past the file size limit fails as any other write does.
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP, SIGXFSZ]).map_err(Error::system("handle signals"))?;
    let thread = spawn("signals", move || {
        let mut requests = signals.forever().filter(|signal| {
            if *signal == SIGHUP {
                reload();
            }
            matches!(*signal, SIGTERM | SIGINT)
        });
        if let Some(signal) = requests.next() {
            tracing::info!("stopping on {}", low_level::signal_name(signal).unwrap_or("a signal"));
            stop();
        }
        if let Some(signal) = requests.next() {
            low_level::exit(128 + signal);
        }
    });
    thread.map(drop)
}
