//! The broker's side of the control socket. It has its own threads, so no command's client can hold up an event loop.

use std::{io, os::unix::net::UnixStream, path::Path, sync::Arc, thread, time::Duration};

use super::{
    Request, Response,
    socket::{self, SocketFile},
    wire,
};
use crate::process::{log::Throttle, spawn};

/// How many commands are served at once. Others wait in the socket's backlog.
const THREADS: usize = 3;

/// The socket, and a connection for each thread.
pub(crate) const MAX_OPEN_FILES: usize = 1 + THREADS;

pub(super) const MAX_REQUEST_BYTES: u64 = 64 << 10;

/// How long a client has to send its request, and then to take the response.
const PATIENCE: Duration = Duration::from_secs(5);

/// The pause when the system has no descriptor or memory for a connection.
const REST: Duration = Duration::from_millis(100);

static FAILED: Throttle = Throttle::new();

/// Serves the socket in `directory`, whose lock the caller must hold, until the process ends.
pub(crate) fn serve(
    directory: &Path,
    execute: impl FnMut(Request) -> Response + Clone + Send + 'static,
) -> io::Result<SocketFile> {
    let (listener, file) = socket::listen(directory)?;
    let listener = Arc::new(listener);
    for _ in 0..THREADS {
        let (listener, mut execute) = (Arc::clone(&listener), execute.clone());
        let thread = spawn("control", move || {
            for connection in listener.incoming() {
                match connection {
                    Ok(socket) => converse(&socket, &mut execute),
                    Err(error) => {
                        FAILED.warn(format_args!("cannot accept on the control socket, and will keep trying: {error}"));
                        thread::sleep(REST);
                    }
                }
            }
        });
        thread.map_err(io::Error::other)?;
    }
    Ok(file)
}

fn converse(socket: &UnixStream, execute: impl FnOnce(Request) -> Response) {
    let response = match wire::receive(socket, MAX_REQUEST_BYTES, PATIENCE) {
        Ok(request) => execute(request),
        Err(error) => Response::Refused(format!(
            "the broker, version {}, cannot read the request: {error}",
            env!("CARGO_PKG_VERSION")
        )),
    };
    if let Err(error) = wire::send(socket, &response, PATIENCE) {
        tracing::debug!("a command's client did not take its response: {error}");
    }
}
