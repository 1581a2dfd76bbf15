//! The broker's side of the control socket. It has its own threads, so no command's client can hold up an event loop.

use std::{
    io::{self, ErrorKind, PipeReader, PipeWriter},
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    sync::Arc,
    thread,
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::retry_on_intr,
};

use super::{
    Request, Response,
    socket::{self, SocketFile},
    wire,
};
use crate::process::{log::Throttle, spawn};

/// How many commands are served at once. Others wait in the socket's backlog.
const THREADS: usize = 3;

/// The socket, the pipe that ends the threads, and a connection for each thread.
pub(crate) const MAX_OPEN_FILES: usize = 3 + THREADS;

/// Room for a few names of 64 KiB, in which JSON may take six bytes for one.
pub(super) const MAX_REQUEST_BYTES: u64 = 2 << 20;

/// How long a client has to send its request, and then to take the response.
const PATIENCE: Duration = Duration::from_secs(5);

/// The pause when the system has no descriptor or memory for a connection.
const REST: Duration = Duration::from_millis(100);

static FAILED: Throttle = Throttle::new();

/// Dropping it removes the socket, and lets the threads end.
#[derive(Debug)]
pub(crate) struct Server {
    _file: SocketFile,
    _running: PipeWriter,
}

/// Serves the socket in `directory`, whose lock the caller must hold.
pub(crate) fn serve(
    directory: &Path,
    execute: impl FnMut(Request) -> Response + Clone + Send + 'static,
) -> io::Result<Server> {
    let (listener, file) = socket::listen(directory)?;
    listener.set_nonblocking(true)?;
    let (ended, running) = io::pipe()?;
    let (listener, ended) = (Arc::new(listener), Arc::new(ended));
    for _ in 0..THREADS {
        let (listener, ended, mut execute) = (Arc::clone(&listener), Arc::clone(&ended), execute.clone());
        let thread = spawn("control", move || {
            while let Some(connection) = accept(&listener, &ended).transpose() {
                match connection {
                    Ok(socket) => converse(&socket, &mut execute),
                    // Another thread was quicker.
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    Err(error) => {
                        FAILED.warn(format_args!("cannot accept on the control socket, and will keep trying: {error}"));
                        thread::sleep(REST);
                    }
                }
            }
        });
        thread.map_err(io::Error::other)?;
    }
    Ok(Server { _file: file, _running: running })
}

/// Waits for a connection, or gives none once the other end of the pipe is closed.
fn accept(listener: &UnixListener, ended: &PipeReader) -> io::Result<Option<UnixStream>> {
    let mut watched = [PollFd::new(ended, PollFlags::IN), PollFd::new(listener, PollFlags::IN)];
    retry_on_intr(|| poll(&mut watched, None))?;
    if !watched[0].revents().is_empty() {
        return Ok(None);
    }
    let (socket, _) = listener.accept()?;
    // On some systems it takes after the listener.
    socket.set_nonblocking(false)?;
    Ok(Some(socket))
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
