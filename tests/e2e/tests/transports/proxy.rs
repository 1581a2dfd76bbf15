//! The PROXY protocol. The addresses in its headers are only words: all sockets are on loopback.

use std::io::Write;
use std::net::TcpStream;

use spinetail_e2e::prelude::*;
use spinetail_e2e::transports::{Authority, Peer, socket};

use crate::{CERTIFICATE, access_list, reload, single, with_certificates};

fn behind(balancers: &str, clients: &str) -> String {
    format!(r#"<proxies><proxy name="{balancers}"/></proxies>{}"#, access_list(clients))
}

fn v1(client: [u8; 4]) -> Vec<u8> {
    format!("PROXY TCP4 {} 127.0.0.1 4711 1883\r\n", std::net::Ipv4Addr::from(client)).into()
}

/// With a value that means nothing after the addresses.
fn v2(client: [u8; 4]) -> Vec<u8> {
    [&b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x10"[..], &client, &[127, 0, 0, 1, 0x12, 0x67, 7, 91, 4, 0, 1, 0]].concat()
}

fn after(header: &[u8], broker: &Broker) -> TcpStream {
    let mut socket = socket(broker.address());
    socket.write_all(header).unwrap();
    socket
}

fn the_access_list_judges_the_client_that_the_header_names(binary: Binary) {
    let broker = binary.setup().config(single("", &behind("127.0.0.0/8", "192.0.2.0/24"))).start();
    let admits = |header: &[u8]| Peer::try_connect(after(header, &broker), Connect::new("c")).is_ok();
    for header in [v1, v2] {
        assert!(!admits(&header([198, 51, 100, 1])));
        let mut socket = socket(broker.address());
        header([192, 0, 2, 1]).into_iter().for_each(|byte| socket.write_all(&[byte]).unwrap());
        Peer::connect(socket, "split").ping();
        let mut joined =
            Peer::new(after(&[header([192, 0, 2, 1]), Connect::new("joined").encode(V311)].concat(), &broker));
        assert!(matches!(joined.packet(), ServerPacket::ConnAck(connack) if connack.reason == 0));
    }
    broker.log().expect(&["198.51.100.1:4711", "access list"]);
    assert!(!admits(b"") && !admits(b"PROXY UNKNOWN\r\n") && !admits(b"PROXY TCP4 192.0.2.1\r\n"));
}

fn a_header_from_anybody_else_is_not_believed(binary: Binary) {
    let broker = binary.setup().config(single("", &behind("192.0.2.9", "127.0.0.1"))).start();
    broker.client(V5, "direct").ping();
    assert!(Peer::try_connect(after(&v1([127, 0, 0, 1]), &broker), Connect::new("c")).is_err());
}

fn tls_follows_the_header_and_a_reload_judges_the_real_addresses(binary: Binary) {
    let (authority, xml) = (Authority::new("ca"), |clients| single(CERTIFICATE, &behind("127.0.0.1", clients)));
    let broker = with_certificates(binary, &authority, "broker").config(xml("192.0.2.0/24")).start();
    let [mut kept, mut denied] = [1, 2]
        .map(|last| Peer::connect(authority.connect(after(&v2([192, 0, 2, last]), &broker), None), &last.to_string()));
    reload(&broker, &xml("192.0.2.1"));
    denied.expect_end();
    kept.ping();
}

on_every_binary!(
    the_access_list_judges_the_client_that_the_header_names,
    a_header_from_anybody_else_is_not_believed,
    tls_follows_the_header_and_a_reload_judges_the_real_addresses,
);
also_with_threads!(tls_follows_the_header_and_a_reload_judges_the_real_addresses);
