//! Asynchronous clients of a broker in the same process. They speak MQTT 5 to the router with no socket between, so
//! every rule for a client holds for them. They need no particular executor, and start no task.
//!
//! Publishing and subscribing are separate connections, so that messages that nobody takes hold up no acknowledgement.

mod line;
mod publisher;
mod subscriber;

use std::time::Duration;

use spinetail_core::Password;
use spinetail_proto_mqtt::client::Hello;

use self::line::Line;
pub use self::{publisher::Publisher, subscriber::Subscriber};
use super::{Error, Fault, QoS, exchange::MAX_IN_FLIGHT};
use crate::event_loop::Door;

/// Who a client in the broker's process is. It becomes a [`Publisher`] or a [`Subscriber`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    door: Door,
    id: String,
    login: Option<(String, Password)>,
    session: Duration,
    qos: QoS,
}

impl ClientBuilder {
    pub(crate) fn new(door: Door) -> Self {
        Self { door, id: String::new(), login: None, session: Duration::ZERO, qos: QoS::AtLeastOnce }
    }

    /// Its client id, which it takes over from any other connection. Without one, the broker makes one up.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Its user name and password, which are checked as anybody's are.
    pub fn login(self, user: impl Into<String>, password: impl Into<Vec<u8>>) -> Self {
        Self { login: Some((user.into(), Password(password.into()))), ..self }
    }

    /// For a subscriber with an [`id`](Self::id): resumes its session, and has the broker queue its messages for this
    /// long after it is dropped, across restarts too. [`Duration::MAX`] is for ever.
    pub fn keep_session(self, time: Duration) -> Self {
        Self { session: time, ..self }
    }

    /// For a subscriber: the highest QoS at which it gets messages. The default is 1.
    pub fn qos(self, qos: QoS) -> Self {
        Self { qos, ..self }
    }

    /// Connects, to publish.
    pub async fn publisher(self) -> Result<Publisher, Error> {
        if !self.session.is_zero() {
            return Err(placed(Fault::Invalid("a publisher has no session to keep; leave out keep_session".into())));
        }
        self.connect().await.map(Publisher::new).map_err(placed)
    }

    /// Connects, and subscribes to `filter`. What is published after this has completed reaches the subscriber.
    pub async fn subscribe(self, filter: &str) -> Result<Subscriber, Error> {
        if !self.session.is_zero() && self.id.is_empty() {
            return Err(placed(Fault::Invalid("a session is found by its client id; give one with id".into())));
        }
        let mut subscriber = Subscriber::new(self.connect().await.map_err(placed)?, self.qos);
        subscriber.subscribe(filter).await?;
        Ok(subscriber)
    }

    async fn connect(&self) -> Result<Line, Fault> {
        let hello = Hello {
            client_id: &self.id,
            clean_start: self.session.is_zero(),
            session_expiry: self.session.as_millis().div_ceil(1000).try_into().unwrap_or(u32::MAX),
            receive_maximum: Some(MAX_IN_FLIGHT),
            user_name: self.login.as_ref().map(|(user, _)| &**user),
            password: self.login.as_ref().map(|(_, password)| &password.0[..]),
            ..Hello::default()
        };
        Line::open(self.door.clone(), &hello).await
    }
}

fn placed(fault: Fault) -> Error {
    Error { place: "the embedded broker".into(), fault }
}
