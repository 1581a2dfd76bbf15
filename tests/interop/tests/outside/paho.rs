//! Python's paho-mqtt. The exchanges are in `paho/exchange.py`.

use std::path::Path;
use std::process::Command;

use spinetail_e2e::{Binary, Process, on_every_binary};

fn works_at_each_version_and_qos(binary: Binary) {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    for version in ["3.1", "3.1.1", "5"] {
        let broker = binary.start();
        let mut python = Command::new(package.join("../../target/venv/bin/python"));
        python.arg(package.join("paho/exchange.py")).args([&broker.address().port().to_string(), version]);
        Process::spawn(python).expect_success();
    }
}

on_every_binary!(works_at_each_version_and_qos);
