//! The library as an application uses it. What it leaves in a process is tested in `guest.rs`.

mod clients;
mod configuration;
mod failures;
mod logins;

use std::{net::SocketAddr, time::Duration};

use spinetail::{Broker, Builder, ClientError, Fault, ReasonCode, Subscriber};
use spinetail_host::{
    client::{Client, Session},
    config::Connection,
};

const ANY_PORT: ([u8; 4], u16) = ([127, 0, 0, 1], 0);
const PATIENCE: Duration = Duration::from_secs(60);

fn in_memory() -> Builder {
    Broker::in_memory(64 << 20)
}

/// The payload of the next message.
async fn next(subscriber: &mut Subscriber) -> String {
    let message = tokio::time::timeout(PATIENCE, subscriber.receive()).await.expect("a message").unwrap();
    String::from_utf8(message.payload).unwrap()
}

/// The broker's reason for a failure.
#[track_caller]
fn reason<T: std::fmt::Debug>(result: Result<T, ClientError>) -> ReasonCode {
    match result.unwrap_err().fault {
        Fault::ConnectionRefused(reason)
        | Fault::Disconnected(reason)
        | Fault::PublishRefused { reason, .. }
        | Fault::SubscribeRefused { reason, .. } => reason,
        other => panic!("{other}"),
    }
}

fn over_tcp(address: SocketAddr) -> Result<Client, ClientError> {
    let connection = Connection { host: address.ip().to_string(), port: address.port(), ..Connection::default() };
    Client::connect(&connection, &Session::default())
}
