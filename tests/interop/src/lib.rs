//! A Mosquitto broker on loopback, for tests and benchmarks of bridges.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    path::Path,
    process::Command,
};

use spinetail_e2e::{Process, Signal};
use tempfile::TempDir;

/// Where Debian puts it, which is not on every user's `PATH`.
const DEBIAN_PROGRAM: &str = "/usr/sbin/mosquitto";

/// A Mosquitto that keeps its sessions and its address from one start to the next, and drops no message.
#[derive(Debug)]
pub struct Mosquitto {
    // Before `directory`, so that the process ends before that is removed.
    process: Process,
    directory: TempDir,
    address: SocketAddr,
}

/// A loopback address on which nothing listens now.
pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port")
}

impl Mosquitto {
    /// Starts it with one plain listener, and then the lines of `more`.
    pub fn start(more: &str) -> Self {
        let (directory, address) = (TempDir::with_prefix("mosquitto-").expect("a scratch directory"), free_address());
        Self { process: spawn(directory.path(), address, more), directory, address }
    }

    /// Its plain listener.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The process of the latest start.
    pub fn process(&mut self) -> &mut Process {
        &mut self.process
    }

    /// Has it save its sessions and end.
    pub fn stop(&mut self) {
        self.process.signal(Signal::TERM);
        self.process.expect_success();
    }

    /// Starts it again after [`stop`](Self::stop).
    pub fn restart(&mut self, more: &str) {
        self.process = spawn(self.directory.path(), self.address, more);
    }
}

fn spawn(directory: &Path, address: SocketAddr, more: &str) -> Process {
    // `user` counts only when root starts it, which would otherwise give up the right to the directory.
    let text = format!(
        "user root\nlog_dest stderr\npersistence true\npersistence_location {}/\nmax_queued_messages 0\n\
         set_tcp_nodelay true\nallow_anonymous true\nlistener {} {}\n{more}\n",
        directory.display(),
        address.port(),
        address.ip(),
    );
    let file = directory.join("mosquitto.conf");
    fs::write(&file, text).expect("a writable scratch directory");
    run_mosquitto(&file)
}

/// Starts a Mosquitto on a configuration that has it log to standard error, and waits until it runs.
pub fn run_mosquitto(file: &Path) -> Process {
    let mut command = Command::new(if Path::new(DEBIAN_PROGRAM).exists() { DEBIAN_PROGRAM } else { "mosquitto" });
    command.arg("-c").arg(file);
    let process = Process::spawn(command);
    process.log().expect(&["mosquitto version", "running"]);
    process
}
