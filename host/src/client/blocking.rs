//! One connection to a broker. Every wait has a deadline, and a connection that has failed stays failed.

use std::{
    fmt, thread,
    time::{Duration, Instant},
};

use spinetail_proto_mqtt::{
    QoS, ReasonCode, Version,
    client::{Dialect, Hello},
    packet::Will,
    property::Properties,
    topic,
};

use super::{
    Error, Fault, Message,
    exchange::{Exchange, MAX_IN_FLIGHT},
    wire::Wire,
};
use crate::config::Connection;

/// [`Client::send`] gathers this much before it writes.
const BATCH_BYTES: usize = 32 << 10;
const LINGER: Duration = Duration::from_secs(1);
/// MQTT 3.1 allows client ids of 23 bytes, and the random part takes 17.
const PREFIX_BYTES_IN_MQTT_31: usize = 6;

/// What a connection outside a pool may choose. The default is what a pool uses.
#[derive(Clone, Debug, Default)]
pub struct Session {
    /// If there is none, the connection's client id with 64 random bits behind it, so that it is nobody else's.
    pub client_id: Option<String>,
    /// How many seconds the broker keeps the session after the connection. If set, an earlier session is resumed. MQTT 3
    /// leaves the time to the broker.
    pub expiry: Option<u32>,
    /// What the broker publishes if the connection is lost.
    pub will: Option<Message>,
}

/// A connection to a broker. It does I/O only inside its methods, so one that is held unused needs
/// [`keep_alive`](Self::keep_alive). Dropping it is [`disconnect`](Self::disconnect) with the result ignored.
pub struct Client {
    place: String,
    /// `None` once the connection has ended.
    wire: Option<Wire>,
    exchange: Exchange,
    input: Vec<u8>,
    timeout: Duration,
    last_write: Instant,
    /// Since when a ping has been out with nothing heard.
    silent_since: Option<Instant>,
    /// What ended the connection while there was still good news to give.
    late_fault: Option<Fault>,
}

impl Client {
    /// Opens a connection that belongs to no pool.
    pub fn connect(connection: &Connection, session: &Session) -> Result<Self, Error> {
        let dialect = match connection.version {
            None | Some(Version::V5) => Dialect::V5,
            Some(Version::V311) => Dialect::V311,
            Some(Version::V31) => Dialect::V31,
        };
        let result = match Self::attempt(connection, session, dialect) {
            Err((_, true)) if connection.version.is_none() => Self::attempt(connection, session, Dialect::V311),
            result => result,
        };
        result.map_err(|(fault, _)| Error { place: connection.address(), fault })
    }

    /// With a fault comes whether the version may be to blame.
    fn attempt(connection: &Connection, session: &Session, dialect: Dialect) -> Result<Self, (Fault, bool)> {
        let mut client = Self::open(connection, session, dialect).map_err(|fault| (fault, false))?;
        let Err(fault) = client.wait(client.timeout, |client| client.exchange.terms.is_some()) else {
            return Ok(client);
        };
        let has_spoken = client.wire.take().is_some_and(|wire| wire.is_open());
        // Some brokers refuse a version that they do not know by just closing, or with any code that comes to hand.
        let may_be_version = match fault {
            Fault::ConnectionRefused(reason) => {
                matches!(reason.0, 0x80..=0x82) || reason == ReasonCode::UNSUPPORTED_PROTOCOL_VERSION
            }
            Fault::Closed | Fault::Io(_) => has_spoken,
            _ => false,
        };
        Err((fault, may_be_version))
    }

    fn open(connection: &Connection, session: &Session, dialect: Dialect) -> Result<Self, Fault> {
        let client_id = session.client_id.clone().map_or_else(|| unique_id(&connection.client_id, dialect), Ok)?;
        let exchange = Exchange::new(&Hello {
            dialect,
            client_id: &client_id,
            clean_start: session.expiry.is_none(),
            keep_alive: connection.keep_alive,
            session_expiry: session.expiry.unwrap_or(0),
            receive_maximum: Some(MAX_IN_FLIGHT),
            max_packet_bytes: None,
            user_name: connection.user.as_deref(),
            password: connection.password.as_ref().map(|password| &password.0[..]),
            will: session.will.as_ref().map(will).transpose()?,
            alias_maximum: 0,
        })?;
        Ok(Self {
            place: connection.address(),
            wire: Some(Wire::open(connection)?),
            exchange,
            input: Vec::new(),
            timeout: connection.delivery_timeout,
            last_write: Instant::now(),
            silent_since: None,
            late_fault: None,
        })
    }

    /// The version that the broker has accepted.
    pub fn version(&self) -> Version {
        self.exchange.version()
    }

    /// Publishes, and waits until the broker has acknowledged it. At QoS 0 that is only until the socket has taken it.
    pub fn publish(&mut self, message: &Message) -> Result<(), Error> {
        self.send(message)?;
        self.flush()
    }

    /// Publishes without waiting, unless the broker has as many unacknowledged messages as it takes. The message may not
    /// leave before [`flush`](Self::flush), which also tells whether it arrived.
    pub fn send(&mut self, message: &Message) -> Result<(), Error> {
        self.call(|client| {
            if !client.exchange.has_room(message.qos) {
                client.wait(client.timeout, |client| client.exchange.has_room(message.qos))?;
            }
            client.exchange.publish(message)?;
            if client.exchange.out.len() >= BATCH_BYTES {
                client.wait(client.timeout, Self::is_written)?;
            }
            Ok(())
        })
    }

    /// Waits until all that was sent is acknowledged. Fails if any of it was refused since the last flush.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.call(|client| {
            client.settle()?;
            client.exchange.refusal.take().map_or(Ok(()), Err)
        })
    }

    /// Subscribes, and gives the QoS that the broker has granted.
    pub fn subscribe(&mut self, filter: &str, qos: QoS) -> Result<QoS, Error> {
        self.call(|client| {
            client.exchange.subscribe(filter, qos)?;
            client.settle()?;
            client.exchange.granted.take().unwrap_or(Err(Fault::Broken))
        })
    }

    /// Ends a subscription. Messages that were on their way may still be received.
    pub fn unsubscribe(&mut self, filter: &str) -> Result<(), Error> {
        self.call(|client| client.exchange.unsubscribe(filter).and_then(|()| client.settle()))
    }

    /// For many small requests to a broker without `TCP_NODELAY`, such as Mosquitto. That holds back each batch of
    /// answers until its first is acknowledged, which TCP would put off for 40 ms.
    pub(crate) fn hurry(&mut self) {
        self.wire.iter_mut().for_each(|wire| wire.is_hurried = true);
    }

    /// Subscribes without waiting for the answer, so a refusal goes unnoticed.
    pub(crate) fn start_subscribing(&mut self, filter: &str, qos: QoS) -> Result<(), Error> {
        self.call(|client| client.make_room().and_then(|()| client.exchange.subscribe(filter, qos)))
    }

    /// Unsubscribes without waiting for the answer.
    pub(crate) fn start_unsubscribing(&mut self, filter: &str) -> Result<(), Error> {
        self.call(|client| client.make_room().and_then(|()| client.exchange.unsubscribe(filter)))
    }

    fn make_room(&mut self) -> Result<(), Fault> {
        let has_room = |client: &Self| client.exchange.has_room_for_request();
        if has_room(self) { Ok(()) } else { self.wait(self.timeout, has_room) }
    }

    /// The next message, or `None` if there is none within `time`. [`Duration::MAX`] waits for ever. The broker gets a
    /// message's acknowledgement only in a later call, so one that a crash interrupts stays in a persistent session.
    pub fn receive(&mut self, time: Duration) -> Result<Option<Message>, Error> {
        let start = Instant::now();
        if self.exchange.has_message() && self.wire.is_some() && self.until_ping().is_zero() {
            // Reading here would let a fast broker fill the inbox of a slow application.
            self.exchange.ping();
            self.late_fault = self.write().err().inspect(|_| self.wire = None);
        }
        while !self.exchange.has_message() {
            self.call(|client| client.idle(time.saturating_sub(start.elapsed())))?;
            if start.elapsed() >= time {
                break;
            }
        }
        Ok(self.exchange.take_message())
    }

    /// Does what is due without waiting: acknowledgements, and a ping if the keepalive calls for one.
    pub fn keep_alive(&mut self) -> Result<(), Error> {
        self.call(|client| client.idle(Duration::ZERO))
    }

    /// Waits for the broker's answer to a ping, which shows that it has read all that was sent before.
    pub fn ping(&mut self) -> Result<(), Error> {
        self.ping_within(self.timeout)
    }

    pub(super) fn ping_within(&mut self, time: Duration) -> Result<(), Error> {
        self.call(|client| {
            client.exchange.ping();
            client.wait(time.min(client.timeout), |client| client.exchange.open_pings == 0)
        })
    }

    /// Flushes, and ends the connection so that the will is not published.
    pub fn disconnect(mut self) -> Result<(), Error> {
        self.close()
    }

    /// Closes the socket as a crash would: the will is published, and nothing more is acknowledged.
    pub fn abort(mut self) {
        self.wire = None;
    }

    /// Whether another user could tell it from a new connection only by its speed.
    pub(super) fn is_reusable(&self) -> bool {
        self.wire.is_some() && !self.exchange.is_receiver && self.exchange.is_settled()
    }

    fn close(&mut self) -> Result<(), Error> {
        let flushed = self.flush();
        if let Some(mut wire) = self.wire.take() {
            self.exchange.disconnect();
            // The broker has all that matters, so a failure now loses nothing.
            let _ = wire.write(&self.exchange.out);
            wire.close(if self.exchange.is_receiver { LINGER } else { Duration::ZERO });
        }
        flushed
    }

    /// Runs the body of a public method, and closes the connection if that fails for good.
    fn call<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Error> {
        let result = if self.wire.is_some() { body(self) } else { Err(self.why_ended()) };
        result.map_err(|fault| {
            if !fault.leaves_connection_open() {
                self.wire = None;
            }
            Error { place: self.place.clone(), fault }
        })
    }

    fn why_ended(&mut self) -> Fault {
        self.late_fault.take().unwrap_or(Fault::Broken)
    }

    fn is_written(&self) -> bool {
        self.exchange.out.is_empty() && self.wire.as_ref().is_some_and(Wire::is_drained)
    }

    fn settle(&mut self) -> Result<(), Fault> {
        self.wait(self.timeout, |client| client.exchange.is_settled() && client.is_written())
    }

    fn wait(&mut self, time: Duration, is_done: impl Fn(&Self) -> bool) -> Result<(), Fault> {
        let (start, mut left) = (Instant::now(), Duration::ZERO);
        loop {
            match self.turn(left) {
                // What was acknowledged has arrived, whatever happened just after.
                Err(fault) if is_done(self) => return self.fail_later(fault),
                result => result?,
            }
            if is_done(self) {
                return Ok(());
            }
            left = time.checked_sub(start.elapsed()).ok_or(Fault::Timeout(time))?;
        }
    }

    /// One turn with nothing to wait for but messages, in which only a ping can be overdue.
    fn idle(&mut self, time: Duration) -> Result<(), Fault> {
        let patience = self.keep_alive_time().map_or(self.timeout, |keep_alive| keep_alive.min(self.timeout));
        let left = |client: &Self| client.silent_since.map(|since| patience.saturating_sub(since.elapsed()));
        match self.turn(time.min(left(self).unwrap_or(patience))) {
            Err(fault) if self.exchange.has_message() => self.fail_later(fault),
            Ok(()) if left(self) == Some(Duration::ZERO) => Err(Fault::Timeout(patience)),
            result => result,
        }
    }

    fn fail_later(&mut self, fault: Fault) -> Result<(), Fault> {
        (self.wire, self.late_fault) = (None, Some(fault));
        Ok(())
    }

    /// Writes, waits at most `time` for the socket, reads once, and writes what that calls for.
    fn turn(&mut self, time: Duration) -> Result<(), Fault> {
        if self.until_ping().is_zero() {
            self.exchange.ping();
            self.silent_since.get_or_insert_with(Instant::now);
        }
        let had_output = !self.is_written();
        let written = self.write();
        // The caller may have been waiting for just that. After a failure, the broker's reason may be there to read.
        let is_news = written.is_err() || had_output && self.is_written();
        let time = if is_news { Duration::ZERO } else { time.min(self.until_ping()) };
        let known = self.input.len();
        let read = self.wire.as_mut().ok_or(Fault::Broken)?.read(time, &mut self.input);
        if self.input.len() > known {
            self.silent_since = None;
            self.exchange.handle_bytes(&mut self.input)?;
        }
        read.and(written).and_then(|()| self.write())
    }

    fn write(&mut self) -> Result<(), Fault> {
        if !self.exchange.out.is_empty() {
            self.last_write = Instant::now();
        }
        let written = self.wire.as_mut().ok_or(Fault::Broken)?.write(&self.exchange.out);
        if written.is_ok() {
            self.exchange.out.clear();
            self.exchange.out.shrink_to(2 * BATCH_BYTES);
        }
        written
    }

    fn keep_alive_time(&self) -> Option<Duration> {
        let seconds = self.exchange.terms?.keep_alive;
        (seconds > 0).then(|| Duration::from_secs(seconds.into()))
    }

    fn until_ping(&self) -> Duration {
        self.keep_alive_time().map_or(Duration::MAX, |time| (time * 3 / 4).saturating_sub(self.last_write.elapsed()))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // A message whose handling has panicked must not be acknowledged.
        if !thread::panicking() {
            let _ = self.close();
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("broker", &self.place).finish_non_exhaustive()
    }
}

fn will(message: &Message) -> Result<Will<'_>, Fault> {
    let Message { topic, payload, qos, retain, .. } = message;
    topic::validate_name(topic.as_bytes()).map_err(|error| Fault::Invalid(format!("the will's topic: {error}")))?;
    Ok(Will { topic: topic.as_bytes(), payload, properties: Properties::EMPTY, qos: *qos, retain: *retain })
}

fn unique_id(prefix: &str, dialect: Dialect) -> Result<String, Fault> {
    let most = if dialect == Dialect::V31 { PREFIX_BYTES_IN_MQTT_31 } else { usize::MAX };
    let prefix = prefix.char_indices().take_while(|(at, c)| at + c.len_utf8() <= most).map(|(_, c)| c);
    let random = getrandom::u64().map_err(|error| Fault::Io(error.into()))?;
    Ok(format!("{}-{random:016x}", String::from_iter(prefix)))
}
