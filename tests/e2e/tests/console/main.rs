//! The console's HTTP API, its metrics and its tokens. The page is tested in a browser, in `tests/console`.

mod access;
mod api;
mod http;
mod metrics;
mod starting;

use spinetail_e2e::{Binary, Broker, Config, Runtime};

use crate::http::Console;

const TOKIO: Binary = Binary { runtime: Runtime::Tokio, threads: None };

fn with_console(config: Config) -> Config {
    config.swiftlet("sys$mgmt", r#"port="0""#, "")
}

/// A broker, and its console with the admin token.
fn start(config: Config) -> (Broker, Console) {
    let broker = TOKIO.start_with(with_console(config));
    let console = Console::of(&broker, &[]);
    (broker, console)
}
