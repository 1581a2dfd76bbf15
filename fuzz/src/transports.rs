//! The layers under MQTT read a stream alike however it is split, and what one end sends is what the other hears.

use std::sync::LazyLock;

use spinetail_host::transport::proxy::HeaderReader;
use spinetail_host::transport::{
    ClientAuth, ClientTls, ClientTransport, Identity, Origins, Roots, ServerTls, ServerTransport, Store, Target,
    Transport,
};

const KEYS: &[u8] = include_bytes!("../../tests/e2e/tests/transports/stores/keys.pem");

static TLS: LazyLock<(ServerTls, ClientTls)> = LazyLock::new(|| {
    let store = Store::read(KEYS, "").expect("a store");
    let (identity, roots) = (Identity::new(&store, &store).expect("a pair"), Roots::new(&store).expect("a root"));
    let client = ClientTls::new("127.0.0.1", roots, None).expect("a client");
    (ServerTls::new(identity, ClientAuth::None).expect("a server"), client)
});

/// The first byte chooses the layers and the size of the pieces, and the rest is the stream.
pub fn check(input: &[u8]) {
    let Some((choice, bytes)) = input.split_first() else { return };
    let (has_tls, has_websocket, piece) = (choice & 1 != 0, choice & 2 != 0, usize::from(choice >> 2) + 1);
    let whole = bytes.len().max(1);
    assert_eq!(proxy_header(bytes, piece), proxy_header(bytes, whole));
    let _ = Store::read(bytes, "changeit");

    let (mut server, mut client) = ends(has_tls, has_websocket);
    hear(&mut server, bytes, piece);
    hear(&mut client, bytes, piece);

    let ((mut server, mut client), (mut other_server, mut other_client)) = (opened(), opened());
    assert_eq!(hear(&mut server, bytes, piece), hear(&mut other_server, bytes, whole));
    assert_eq!(hear(&mut client, bytes, piece), hear(&mut other_client, bytes, whole));

    let (mut server, mut client) = ends(has_tls, has_websocket);
    [&mut server, &mut client].into_iter().for_each(|end| end.send(bytes).expect("an open end"));
    assert_eq!(converse(&mut server, &mut client, piece), (bytes.to_vec(), bytes.to_vec()));
    client.close();
    converse(&mut server, &mut client, piece);
    assert_eq!(server.has_ended(), has_tls || has_websocket);
}

/// The client that a header names and the header's length, or `Err` if it is refused.
fn proxy_header(bytes: &[u8], piece: usize) -> Option<Result<(Option<std::net::SocketAddr>, usize), ()>> {
    let mut reader = HeaderReader::default();
    bytes.chunks(piece).enumerate().find_map(|(index, part)| {
        let header = reader.read(part).transpose()?;
        Some(header.map(|header| (header.client, index * piece + header.taken)).map_err(drop))
    })
}

fn ends(has_tls: bool, has_websocket: bool) -> (Transport, Transport) {
    let target = Target { host: "localhost".into(), path: "/".into() };
    let server =
        ServerTransport { tls: has_tls.then(|| TLS.0.clone()), websocket: has_websocket.then_some(Origins::Local) };
    let client = ClientTransport { tls: has_tls.then(|| TLS.1.clone()), websocket: has_websocket.then_some(target) };
    (server.accept().expect("a server"), client.connect().expect("a client"))
}

/// Both ends of a WebSocket, after the upgrade.
fn opened() -> (Transport, Transport) {
    let (mut server, mut client) = ends(false, true);
    converse(&mut server, &mut client, usize::MAX);
    (server, client)
}

/// Runs until both are silent, and gives what each has heard.
fn converse(server: &mut Transport, client: &mut Transport, piece: usize) -> (Vec<u8>, Vec<u8>) {
    let mut heard = (Vec::new(), Vec::new());
    while !(server.outgoing().is_empty() && client.outgoing().is_empty()) {
        heard.0.extend(hear(server, &client.take_outgoing(), piece).0);
        heard.1.extend(hear(client, &server.take_outgoing(), piece).0);
    }
    heard
}

/// The application's bytes, and the first fault.
fn hear(end: &mut Transport, bytes: &[u8], piece: usize) -> (Vec<u8>, Option<String>) {
    let mut plain = Vec::new();
    let fault = bytes.to_vec().chunks_mut(piece).find_map(|part| end.receive(part, &mut plain).err());
    let fault = fault.map(|fault| fault.to_string());
    assert!(fault.as_ref().is_none_or(|text| !text.contains(char::is_control)), "{fault:?} is not one line");
    (plain, fault)
}
