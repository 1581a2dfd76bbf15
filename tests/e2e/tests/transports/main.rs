//! TLS, WebSocket and the PROXY protocol, and the reload of a running broker.

mod links;
mod proxy;
mod reload;
mod tls;
mod websocket;

use std::fs;
use std::net::SocketAddr;

use spinetail_e2e::prelude::*;
use spinetail_e2e::transports::Authority;
use spinetail_e2e::{Process, Setup};

const CERTIFICATE: &str = r#"certificate="server.crt" private-key="server.key""#;

/// An MQTT listener on a free port of loopback.
fn listener(name: &str, attributes: &str, children: &str) -> String {
    format!(r#"<listener name="{name}" bindaddress="127.0.0.1" port="0" {attributes}>{children}</listener>"#)
}

fn router(name: &str, listeners: &str, swiftlets: &str) -> String {
    format!(
        r#"<router name="{name}"><swiftlet name="sys$mqtt"><listeners>{listeners}</listeners></swiftlet>{swiftlets}</router>"#
    )
}

/// A router with one listener.
fn single(attributes: &str, children: &str) -> String {
    router("one", &listener("main", attributes, children), "")
}

fn access_list(entry: &str) -> String {
    format!(r#"<host-access-list><host-access-entry name="{entry}"/></host-access-list>"#)
}

/// With `ca.pem`, and the pair of [`CERTIFICATE`] for the common name `name`.
fn with_certificates(binary: Binary, authority: &Authority, name: &str) -> Setup {
    let setup = binary.setup().file("ca.pem", authority.pem());
    authority.issue(name).write(setup.dir(), "server");
    setup
}

fn rewrite(broker: &Broker, xml: &str) {
    fs::write(broker.setup().dir().join("routerconfig.xml"), xml).unwrap();
}

fn spawn_reload(broker: &Broker) -> Process {
    broker.setup().spawn(&["reload", "--data-dir", "data"])
}

/// Gives what the command has printed.
#[track_caller]
fn reload(broker: &Broker, xml: &str) -> Vec<String> {
    rewrite(broker, xml);
    let mut command = spawn_reload(broker);
    command.expect_success();
    command.log().lines()
}

#[track_caller]
fn link_address(broker: &Broker) -> SocketAddr {
    let line = broker.log().expect(&["listening for links on "]);
    line.split(' ').find_map(|word| word.parse().ok()).unwrap()
}

/// Bytes in which a lost, repeated or moved part shows.
fn pattern(length: usize) -> Vec<u8> {
    (0..length as u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect()
}
