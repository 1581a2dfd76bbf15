//! What every Spinetail runtime shares: configuration, journal files, sockets and the command line.

pub mod access;
mod bench;
mod cli;
pub mod client;
mod clock;
mod compression;
pub mod config;
pub mod console;
mod control;
mod disk;
mod error;
mod event_loop;
pub mod forward;
mod net;
mod process;
mod reload;
pub mod schedule;
mod scheduler;
mod startup;
pub mod transport;
pub mod users;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cli::main;
pub use compression::Deflate;
pub use control::Operator;
pub use disk::Storage;
pub use event_loop::{EventLoop, Interest, Next, Reactor, Readiness, Token, Worker};
pub use net::ListenerAddress;
pub use reload::Reloaded;
pub use startup::{BrokerError, Console, ConsoleContext, Embedded, Runtime, Started, Stopper};

/// A panic ends the broker, so no thread goes on with what a poisoned lock guards.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
