//! The example network starts with its one command and works.

use std::process::Command;

use rustix::process::{Pid, kill_process};
use spinetail_e2e::Process;

use crate::prelude::*;

/// Only the script knows its routers, so it must be asked to stop them even when the test fails.
struct Script(Process);

impl Drop for Script {
    fn drop(&mut self) {
        kill_process(Pid::from_raw(self.0.pid() as i32).unwrap(), Signal::TERM).unwrap();
        // Its output ends when the last router has.
        self.0.wait();
    }
}

#[test]
fn a_value_from_the_examples_site_reaches_its_hub() {
    // The script then finds nothing to build, which could take longer than any wait.
    TOKIO.built();
    let data = tempfile::tempdir().unwrap();
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/network/run.sh"));
    spinetail_e2e::forget_package(command.arg(data.path()).env("SITE", "spinetail-smol").env("RELAY", "spinetail-mio"));
    let script = Script(Process::spawn(command));
    let [mut site, hub] = ["127.0.0.1:18831", "127.0.0.1:18833"].map(|address| {
        script.0.log().expect(&["listening on", address]);
        Client::connect(address.parse().unwrap(), V5, Connect::new("c"))
    });
    site.publish(Publish::new("sensors/tank", "full").qos(1).retain());
    hub.subscribed("sensors/#", 1).expect(["full"]);
}
