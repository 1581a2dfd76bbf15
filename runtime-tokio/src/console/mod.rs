//! The web console, the HTTP API and the Prometheus metrics.
//!
//! It has a thread and a tokio runtime of its own, so no request runs on an event loop. It has no timer and keeps no
//! history: while nobody is connected, it sleeps.

mod api;
mod connections;
mod export;
mod failure;
mod guard;
mod inquirer;
mod metrics;
mod openapi;
mod page;
mod parameters;

use std::{
    io,
    thread::{self, JoinHandle},
};

use spinetail_host::{Console, ConsoleContext};
use tokio::{net::TcpListener, runtime, sync::oneshot};

use self::inquirer::Inquirer;

pub(crate) const CONSOLE: Console = Console { open_files: 4, start };

/// Serves until it is dropped.
struct Server {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

fn start(ConsoleContext { sockets, rules, tokens, operator, .. }: ConsoleContext) -> io::Result<Box<dyn Send>> {
    let runtime = runtime::Builder::new_current_thread().enable_io().enable_time().thread_name("console").build()?;
    let sockets = {
        let _inside = runtime.enter();
        sockets.into_iter().map(TcpListener::from_std).collect::<io::Result<_>>()?
    };
    let (stop, stopped) = oneshot::channel();
    let thread = thread::Builder::new().name("console".into()).spawn(move || {
        let routes = {
            let rules = rules.clone();
            move || guard::surround(api::routes(Inquirer::new(operator)).merge(page::routes()), tokens, rules)
        };
        runtime.spawn(connections::accept(sockets, rules, routes));
        let _ = runtime.block_on(stopped);
        // Waiting for a question that is under way could hold up the broker's stop.
        runtime.shutdown_background();
    })?;
    Ok(Box::new(Server { stop: Some(stop), thread: Some(thread) }))
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop = None;
        // A panic there has been reported already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
