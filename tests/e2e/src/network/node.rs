//! A running router of a network, and what an operator can ask it.

use std::fs;
use std::net::SocketAddr;
use std::ops::{Deref, Range};
use std::path::PathBuf;

use serde_json::Value;
use spinetail_wire::{Publish, Version};

use super::Proxy;
use super::proxy::Target;
use crate::broker::address_after;
use crate::store::eventually;
use crate::{Broker, Process, numbered};

/// A [`Broker`] whose proxies follow it from one start to the next.
#[derive(Debug)]
pub struct Node {
    name: String,
    broker: Broker,
    target: Target,
}

impl Deref for Node {
    type Target = Broker;

    fn deref(&self) -> &Broker {
        &self.broker
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.target.set(None);
    }
}

impl Node {
    pub(super) fn new(name: String, broker: Broker) -> Self {
        let node = Self { name, broker, target: Target::default() };
        node.target.set(Some(node.link_address()));
        node
    }

    /// The router's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it listens for links. The port changes with each start.
    #[track_caller]
    pub fn link_address(&self) -> SocketAddr {
        let line = self.log().expect(&["listening for links on "]);
        address_after("listening for links on ", &line).expect("an address")
    }

    /// A new way to its listener.
    pub fn proxy(&self) -> Proxy {
        Proxy::new(self.target.clone())
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(&mut self) {
        // Another test may be given the port.
        self.target.set(None);
        self.broker.kill();
    }

    /// SIGTERM, which must end it with status 0.
    #[track_caller]
    pub fn stop(&mut self) {
        self.target.set(None);
        self.broker.stop();
    }

    /// Starts it again on the same directory.
    #[track_caller]
    pub fn restart(&mut self) {
        self.broker.restart();
        self.target.set(Some(self.link_address()));
    }

    /// A crash and a recovery.
    #[track_caller]
    pub fn kill_and_restart(&mut self) {
        self.kill();
        self.restart();
    }

    /// Stops it, copies its files and starts it again.
    pub fn back_up(&mut self) -> Vec<(PathBuf, Vec<u8>)> {
        self.stop();
        let files = self.data_files().into_iter().map(|file| (file.clone(), fs::read(file).expect("a file"))).collect();
        self.restart();
        files
    }

    /// Kills it, and starts it on a directory that has only these files.
    pub fn restore(&mut self, files: &[(PathBuf, Vec<u8>)]) {
        self.kill();
        self.data_files().iter().try_for_each(fs::remove_file).expect("a writable directory");
        files.iter().try_for_each(|(file, bytes)| fs::write(file, bytes)).expect("a writable directory");
        self.restart();
    }

    /// Publishes these numbers as text.
    #[track_caller]
    pub fn publish_numbered(&self, topic: &str, qos: u8, numbers: Range<usize>) {
        self.client(Version::V5, "p").publish_all(numbered(numbers).map(|text| Publish::new(topic, text).qos(qos)));
    }

    /// Publishes one message.
    #[track_caller]
    pub fn publish(&self, message: Publish) {
        self.client(Version::V5, "p").publish(message);
    }

    /// Starts a command on its data directory.
    pub fn command(&self, args: &[&str]) -> Process {
        self.setup().spawn(&[args, &["--data-dir", "data"]].concat())
    }

    /// The rows of a command's JSON.
    #[track_caller]
    pub fn rows(&self, command: &str) -> Vec<Value> {
        let mut process = self.command(&[command, "--json"]);
        process.expect_success();
        serde_json::from_str(&process.log().lines().concat()).expect("a JSON array")
    }

    /// Waits until these are its live routes, each given as its path.
    #[track_caller]
    pub fn await_routes(&self, paths: &[&str]) {
        let path = |route: &Value| {
            let names: Vec<_> = route["path"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            assert_eq!((route["destination"].as_str(), &route["hops"]), (names.last().copied(), &names.len().into()));
            names.join("/")
        };
        eventually(|| match Vec::from_iter(self.rows("routes").iter().map(path)) {
            found if found == paths => Ok(()),
            found => Err(format!("{} has the routes {found:?}, not {paths:?}", self.name)),
        });
    }

    /// Waits until it has a live route to `router`, and holds this many of its filters.
    #[track_caller]
    pub fn await_interest(&self, router: &str, filters: usize) {
        let fits = |route: &Value| route["destination"] == router && route["interest"] == filters;
        eventually(|| match self.rows("routes") {
            routes if routes.iter().any(fits) => Ok(()),
            routes => Err(format!("{} does not hold {filters} filters of {router}: {routes:?}", self.name)),
        });
    }

    /// The messages in a queue. One that does not exist has none.
    #[track_caller]
    pub fn queued(&self, queue: &str) -> u64 {
        let row = self.rows("queues").into_iter().find(|row| row["name"] == queue);
        row.map_or(0, |row| row["messages"].as_u64().expect("a count"))
    }

    /// Waits until a queue has this many messages.
    #[track_caller]
    pub fn await_queued(&self, queue: &str, messages: u64) {
        eventually(|| match self.queued(queue) {
            found if found == messages => Ok(()),
            found => Err(format!("{queue} on {} has {found} messages, not {messages}", self.name)),
        });
    }
}
