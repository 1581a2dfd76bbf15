//! One lane's thread: it sends each shipment's messages in order, and stops at the first that fails.

use std::{
    borrow::Cow,
    io::{ErrorKind, Read},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    time::{Duration, Instant},
};

use percent_encoding::percent_encode;
use spinetail_core::{Consignment, Outcome, Shipment};
use spinetail_proto_mqtt::property::Property;
use ureq::{
    Agent, Error,
    http::{self, HeaderValue, Request, header::CONTENT_TYPE},
};

use super::{
    Method, Rest, answer,
    connection::{Dialer, NoResolver},
};
use crate::forward::{Converter, Destination, Template, convert::Message, senders::Depot, template::IN_URL};

/// A shipment goes back after this long even if it is not finished, so that what has been confirmed is recorded, and
/// a forwarder that is disabled soon stops.
const MAX_RUN: Duration = Duration::from_millis(250);
/// An answer's body is read so that the connection can be used again. A longer one costs the connection.
const MAX_BODY_BYTES: u64 = 64 << 10;
/// The client could not send a much longer one, and that would look like an outage.
const MAX_HEADER_BYTES: usize = 64 << 10;

static TOPIC: LazyLock<Template> = LazyLock::new(|| "${topic}".parse().expect("it is a placeholder"));

pub(super) struct Worker {
    agent: Agent,
    rest: Rest,
    converter: Converter,
    dials: Arc<AtomicU64>,
    depot: Depot,
}

/// What the messages of one request must have in common.
#[derive(PartialEq)]
struct Address<'a> {
    url: Cow<'a, str>,
    headers: Vec<Cow<'a, str>>,
}

impl Worker {
    pub(super) fn new(destination: &Destination, rest: &Rest, depot: Depot) -> Self {
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(rest.timeout))
            .max_idle_age(Duration::from_secs(60))
            .user_agent(concat!("spinetail/", env!("CARGO_PKG_VERSION")))
            .build();
        let dials = Arc::default();
        let dialer = Dialer {
            url: rest.url.clone(),
            transport: rest.transport.clone(),
            guard: destination.guard.clone(),
            dials: Arc::clone(&dials),
        };
        let agent = Agent::with_parts(config, dialer, NoResolver);
        Self { agent, rest: rest.clone(), converter: destination.converter, dials, depot }
    }

    pub(super) fn run(mut self, shipments: mpsc::Receiver<Shipment>) {
        for mut shipment in shipments {
            self.send_run(&mut shipment.messages);
            self.depot.give_back(shipment);
        }
    }

    fn send_run(&self, mut unsent: &mut [Consignment]) {
        let (started, mut suspects) = (Instant::now(), 0_usize);
        while !unsent.is_empty() && !self.depot.is_retired() && (suspects > 0 || started.elapsed() < MAX_RUN) {
            let most = if suspects > 0 { 1 } else { self.rest.batch_size };
            let (count, outcome) = self.send(&unsent[..most.min(unsent.len())]);
            match outcome {
                Outcome::Delivered => {
                    let (sent, rest) = unsent.split_at_mut(count);
                    sent.iter_mut().for_each(|consignment| consignment.outcome = Outcome::Delivered);
                    (unsent, suspects) = (rest, suspects.saturating_sub(count));
                }
                // Sending them singly shows which one is at fault.
                Outcome::Rejected(_) if count > 1 => suspects = count,
                failure => return unsent[0].outcome = failure,
            }
        }
    }

    /// Sends the first of `messages`, with those behind it that have the same address. Tells how many that were.
    fn send(&self, messages: &[Consignment]) -> (usize, Outcome) {
        let first = Message::from(&messages[0]);
        let address = match self.address(&first) {
            Ok(address) => address,
            Err(problem) => return (1, Outcome::Rejected(problem.into())),
        };
        let (mut count, mut body) = (1, self.converter.convert(&first));
        if self.rest.batch_size > 1 {
            let array = body.to_mut();
            array.insert(0, b'[');
            let others = messages[1..].iter().map(Message::from);
            for message in others.take_while(|message| self.address(message).as_ref() == Ok(&address)) {
                array.push(b',');
                array.extend_from_slice(&self.converter.convert(&message));
                count += 1;
            }
            array.push(b']');
        }
        match self.head(&address, &messages[0], &first, &body) {
            Ok(head) if head.headers().values().any(|value| value.len() > MAX_HEADER_BYTES) => {
                (count, Outcome::Rejected("its topic is too long for a header".into()))
            }
            Ok(head) => (count, self.call(head, &body)),
            Err(error) => (count, Outcome::Rejected(format!("it makes no valid request: {error}").into())),
        }
    }

    fn address(&self, message: &Message<'_>) -> Result<Address<'_>, &'static str> {
        let headers = self.rest.headers.iter().map(|(_, value)| value.as_header(message)).collect();
        Ok(Address { url: self.rest.url.whole.as_url(message)?, headers })
    }

    fn head(
        &self,
        Address { url, headers }: &Address<'_>,
        consignment: &Consignment,
        message: &Message<'_>,
        body: &[u8],
    ) -> Result<Request<()>, http::Error> {
        let mut head = match self.rest.method {
            Method::Post => Request::post(&**url),
            Method::Put => Request::put(&**url),
            Method::Get => {
                let separator = if url.contains('?') { '&' } else { '?' };
                Request::get(format!("{url}{separator}payload={}", percent_encode(body, IN_URL)))
            }
        };
        for ((name, _), value) in self.rest.headers.iter().zip(headers) {
            head = head.header(name, &**value);
        }
        if self.rest.batch_size == 1 {
            head = head.header("spinetail-id", &*message.id).header("spinetail-topic", &*TOPIC.as_header(message));
        }
        let mut head = head.body(())?;
        if self.rest.method != Method::Get {
            head.headers_mut().entry(CONTENT_TYPE).or_insert_with(|| self.content_type(consignment));
        }
        Ok(head)
    }

    fn content_type(&self, consignment: &Consignment) -> HeaderValue {
        let stated = |property| match property {
            Property::ContentType(text) if text.len() <= 255 && text.is_ascii() => HeaderValue::from_str(text).ok(),
            _ => None,
        };
        match self.converter {
            Converter::Json => HeaderValue::from_static("application/json"),
            Converter::None => (consignment.properties().iter().find_map(stated))
                .unwrap_or(HeaderValue::from_static("application/octet-stream")),
        }
    }

    fn call(&self, head: Request<()>, body: &[u8]) -> Outcome {
        let attempt = |head: Request<()>| match self.rest.method {
            Method::Get => self.agent.run(head),
            Method::Post | Method::Put => self.agent.run(head.map(|()| body)),
        };
        let dials = self.dials.load(Ordering::Relaxed);
        let result = match attempt(head.clone()) {
            // The server may have closed a kept-alive connection just as the request left.
            Err(Error::Io(_)) if self.dials.load(Ordering::Relaxed) == dials => attempt(head),
            result => result,
        };
        match result {
            Ok(mut response) => {
                let mut text = Vec::new();
                // The status has said what became of the message, whether or not the body arrives.
                let _ = response.body_mut().as_reader().take(MAX_BODY_BYTES).read_to_end(&mut text);
                answer::judge(response.status(), response.headers(), &text)
            }
            Err(error) => self.failure(error),
        }
    }

    /// Names the host and no more of the URL, which may hold a secret.
    fn failure(&self, error: Error) -> Outcome {
        let problem = match error {
            Error::Other(blocked) => return Outcome::Blocked(blocked.to_string().into()),
            Error::Timeout(_) => format!("timed out after {} ms", self.rest.timeout.as_millis()),
            Error::Io(error) if error.kind() == ErrorKind::UnexpectedEof => "it closed without answering".into(),
            Error::Io(error) => error.to_string(),
            error => error.to_string(),
        };
        let cause = format!("no answer from {} port {}: {problem}", self.rest.url.host, self.rest.url.port);
        Outcome::Outage { cause: cause.into(), retry_after: None }
    }
}
