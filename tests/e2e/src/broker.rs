//! A broker process, with ways to end it, start it again and connect to it.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use spinetail_wire::{Connect, Property, Version, Will};

use crate::{Client, Connection, Log, Process, Setup, Signal};

/// A broker that is listening, or was. Its directory lasts as long as this value.
#[derive(Debug)]
pub struct Broker {
    // Before `setup`, so that the process ends before its directory is removed.
    process: Process,
    setup: Setup,
}

impl Broker {
    pub(crate) fn start(setup: Setup) -> Self {
        let broker = Self { process: setup.spawn_run(), setup };
        broker.address();
        broker
    }

    /// How it was started.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The process of the latest start.
    pub fn process(&mut self) -> &mut Process {
        &mut self.process
    }

    /// The id of that process.
    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// The log since the latest start.
    pub fn log(&self) -> &Log {
        self.process.log()
    }

    /// The data directory.
    pub fn data_dir(&self) -> PathBuf {
        self.setup.data_dir()
    }

    /// The files in the data directory, by name.
    pub fn data_files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.data_dir()).expect("a data directory");
        let mut files: Vec<_> = entries.map(|entry| entry.expect("a directory entry").path()).collect();
        files.retain(|path| path.is_file());
        files.sort();
        files
    }

    /// The first listener's address. The port changes with each start.
    #[track_caller]
    pub fn address(&self) -> SocketAddr {
        self.addresses(1)[0]
    }

    /// Waits until `count` listeners are announced in the log.
    #[track_caller]
    pub fn addresses(&self, count: usize) -> Vec<SocketAddr> {
        let found = self.log().wait_for(|lines| {
            let addresses: Vec<_> =
                lines.iter().filter_map(|line| address_after("listening on ", line)).take(count).collect();
            (addresses.len() == count).then_some(addresses)
        });
        found.expect("the broker did not start listening")
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(&mut self) {
        self.process.signal(Signal::KILL);
        self.process.wait();
    }

    /// SIGTERM, which must end it with status 0.
    #[track_caller]
    pub fn stop(&mut self) {
        self.process.signal(Signal::TERM);
        self.process.expect_success();
    }

    /// Starts it on the same directory, after [`kill`](Self::kill) or [`stop`](Self::stop).
    #[track_caller]
    pub fn restart(&mut self) {
        self.process = self.setup.spawn_run();
        self.address();
    }

    /// A crash and a recovery.
    #[track_caller]
    pub fn kill_and_restart(&mut self) {
        self.kill();
        self.restart();
    }

    /// A socket on which nothing has been sent.
    #[track_caller]
    pub fn open(&self, version: Version) -> Connection {
        Connection::open(self.address(), version)
    }

    /// A client that was accepted.
    #[track_caller]
    pub fn connect(&self, version: Version, connect: Connect) -> Client {
        Client::connect(self.address(), version, connect)
    }

    /// The reason code with which a client is refused. The stream must end after it.
    #[track_caller]
    pub fn refusal(&self, version: Version, connect: Connect) -> u8 {
        let mut connection = self.open(version);
        let connack = connection.handshake(connect);
        assert_ne!(connack.reason, 0, "the {version:?} client was accepted");
        connection.expect_end();
        connack.reason
    }

    /// A client with a clean session.
    #[track_caller]
    pub fn client(&self, version: Version, id: &str) -> Client {
        self.connect(version, Connect::new(id))
    }

    /// A client that starts or resumes a persistent session.
    #[track_caller]
    pub fn persistent(&self, version: Version, id: &str) -> Client {
        self.connect(version, Connect::new(id).persistent())
    }

    /// A client whose persistent session must still exist.
    #[track_caller]
    pub fn resume(&self, version: Version, id: &str) -> Client {
        let client = self.persistent(version, id);
        assert!(version == Version::V31 || client.connack().session_present, "the session of {id} is gone");
        client
    }

    /// A client with a clean session and one subscription.
    #[track_caller]
    pub fn subscriber(&self, version: Version, id: &str, filter: &str, qos: u8) -> Client {
        self.client(version, id).subscribed(filter, qos)
    }

    /// Leaves behind a persistent session with one subscription.
    #[track_caller]
    pub fn absent_subscriber(&self, version: Version, id: &str, filter: &str, qos: u8) {
        self.persistent(version, id).subscribed(filter, qos).disconnect();
    }

    /// Returns once the broker's timers that were due within `seconds` have run. A delayed will is the alarm.
    #[track_caller]
    pub fn let_time_pass(&self, seconds: u32) {
        let mut sleeper = self.subscriber(Version::V5, "sleeper", "$alarm", 0);
        let will = Will::new("$alarm", "now").with(Property::WillDelay(seconds));
        self.connect(Version::V5, Connect::new("alarm").expiring(seconds + 1).will(will)).vanish();
        sleeper.receive();
        sleeper.disconnect();
    }
}

pub(crate) fn address_after(words: &str, line: &str) -> Option<SocketAddr> {
    let (_, rest) = line.split_once(words)?;
    rest.split([' ', '"', ',', ';']).next()?.trim_end_matches(':').parse().ok()
}
