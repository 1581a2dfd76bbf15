//! The Spinetail broker on tokio.

mod event_loop;
mod reactor;

use std::process::ExitCode;

use spinetail_host::Runtime;

const RUNTIME: Runtime = Runtime { program: "spinetail", open_files: 4, serve: event_loop::serve, console: None };

/// The whole of the `spinetail` program, which takes over the process: its arguments, signals and log.
#[doc(hidden)]
pub fn main() -> ExitCode {
    spinetail_host::main(RUNTIME)
}
