//! The socket's file: where it is, who may open it, and how long it lasts.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{
            fs::PermissionsExt,
            net::{UnixListener, UnixStream},
        },
    },
    path::{Path, PathBuf},
    time::Duration,
};

use socket2::{Domain, SockAddr, Socket, Type};

pub(crate) const NAME: &str = "control.sock";
const BACKLOG: i32 = 128;

/// Removes the file when dropped, so that a stopped broker's directory holds only plain files.
#[derive(Debug)]
pub(crate) struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        // If it stays, the next start replaces it.
        let _ = fs::remove_file(&self.0);
    }
}

/// The caller must hold the directory's lock. A socket that is there already was then left by a crash, or by a copy.
pub(super) fn listen(directory: &Path) -> io::Result<(UnixListener, SocketFile)> {
    let file = SocketFile(directory.join(NAME));
    match fs::remove_file(&file.0) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    with_address(directory, |address| socket.bind(address))?;
    // Nobody can connect before `listen`, so there is no moment at which the umask decides who may.
    fs::set_permissions(&file.0, Permissions::from_mode(0o600))?;
    socket.listen(BACKLOG)?;
    Ok((OwnedFd::from(socket).into(), file))
}

pub(super) fn connect(directory: &Path, patience: Duration) -> io::Result<UnixStream> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    // This also ends the wait for room in the backlog of a broker that is frozen.
    socket.set_write_timeout(Some(patience))?;
    with_address(directory, |address| socket.connect(address))?;
    Ok(OwnedFd::from(socket).into())
}

/// An address holds about 100 bytes of path. Past that, Linux has a short name for any directory that is open.
fn with_address(directory: &Path, call: impl FnOnce(&SockAddr) -> io::Result<()>) -> io::Result<()> {
    match SockAddr::unix(directory.join(NAME)) {
        Err(_) if cfg!(target_os = "linux") => {
            let open = File::open(directory)?;
            call(&SockAddr::unix(format!("/proc/self/fd/{}/{NAME}", open.as_raw_fd()))?)
        }
        address => call(&address?),
    }
}
