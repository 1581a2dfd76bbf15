//! What librdkafka has of the shipments, and what it says about them and about the cluster.

use std::{
    collections::{BTreeMap, VecDeque},
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use rdkafka::{
    ClientContext,
    config::RDKafkaLogLevel,
    error::{KafkaError, RDKafkaErrorCode as Code},
    producer::{DeliveryResult, ProducerContext},
};
use spinetail_core::{Outcome, Shipment};

use super::Kafka;
use crate::{
    forward::{Destination, Guard, senders::Depot},
    lock,
};

/// A failure is shown once nothing has been confirmed for this long, and again at this interval.
const SHOW_AFTER: Duration = Duration::from_secs(1);

/// A producer's context. Each record's opaque value is its place among all records of the producer.
pub(super) struct Ledger {
    forwarder: String,
    guard: Guard,
    timeout: Duration,
    has_fixed_topic: bool,
    depot: Depot,
    books: Mutex<Books>,
    /// The brokers whose last dial was blocked, and why. Apart from `books`, since librdkafka dials under its locks.
    blocked: Mutex<BTreeMap<(String, u16), Arc<str>>>,
}

struct Books {
    /// In the order in which they came, which is the order in which they go back.
    open: VecDeque<Entry>,
    /// The place of the next record.
    next: usize,
    /// The client's last complaint since a record was confirmed.
    complaint: Option<String>,
    /// When a record was last confirmed, or the first began to wait.
    progressed: Instant,
    shown: Instant,
    /// A record has failed, and later ones must not overtake it.
    has_failed: bool,
}

struct Entry {
    first: usize,
    outcomes: Vec<Outcome>,
    /// It has one record, and no other was out.
    is_alone: bool,
    answered: usize,
    /// The shipment and its number of records, once they have all been produced.
    closed: Option<(Shipment, usize)>,
}

impl Ledger {
    pub(super) fn new(destination: &Destination, kafka: &Kafka, depot: Depot) -> Self {
        let now = Instant::now();
        let books =
            Books { open: VecDeque::new(), next: 0, complaint: None, progressed: now, shown: now, has_failed: false };
        Self {
            forwarder: destination.name.clone(),
            guard: destination.guard.clone(),
            timeout: kafka.timeout,
            has_fixed_topic: kafka.topic.is_fixed(),
            depot,
            books: Mutex::new(books),
            blocked: Mutex::default(),
        }
    }

    /// Gives the place of the shipment's first record, or nothing if it would overtake a message that has failed.
    pub(super) fn open(&self, shipment: &Shipment) -> Option<usize> {
        let mut books = lock(&self.books);
        books.has_failed &= !shipment.leads;
        if books.has_failed {
            return None;
        }
        if books.open.is_empty() {
            books.progressed = Instant::now();
        }
        let (first, count) = (books.next, shipment.messages.len());
        let (outcomes, is_alone) = (vec![Outcome::NotTried; count], shipment.leads && count == 1);
        books.open.push_back(Entry { first, outcomes, is_alone, answered: 0, closed: None });
        books.next = first.wrapping_add(count);
        Some(first)
    }

    /// Takes the shipment that was opened last, of which the first `produced` messages are with librdkafka.
    pub(super) fn close(&self, shipment: Shipment, produced: usize) {
        let mut books = lock(&self.books);
        books.has_failed |= produced < shipment.messages.len();
        books.open.back_mut().expect("an entry stays until it is closed").closed = Some((shipment, produced));
        self.give_back_finished(books);
    }

    fn give_back_finished(&self, mut books: std::sync::MutexGuard<'_, Books>) {
        let is_finished = |entry: &Entry| entry.closed.as_ref().is_some_and(|(_, count)| *count == entry.answered);
        while books.open.front().is_some_and(is_finished) {
            books.open.pop_front().into_iter().for_each(|entry| self.give_back(entry));
        }
    }

    fn give_back(&self, Entry { outcomes, closed, .. }: Entry) {
        let Some((mut shipment, produced)) = closed else { return };
        for (consignment, outcome) in shipment.messages.iter_mut().zip(outcomes).take(produced) {
            consignment.outcome = outcome;
        }
        self.depot.clone().give_back(shipment);
    }

    /// Gives back every shipment as it stands, when the producer is given up.
    pub(super) fn abandon(&self) {
        lock(&self.books).open.drain(..).for_each(|entry| self.give_back(entry));
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.books).open.is_empty()
    }

    /// librdkafka tries again without giving anything back, so this tells the router why messages wait.
    pub(super) fn show_trouble(&self) {
        let mut books = lock(&self.books);
        let waited = books.progressed.elapsed();
        if books.open.is_empty() || waited < SHOW_AFTER || books.shown.elapsed() < SHOW_AFTER {
            return;
        }
        let silence = || format!("Kafka has confirmed nothing for over {} ms", self.timeout.as_millis());
        let cause = (self.blocked().map(|cause| cause.to_string()))
            .or_else(|| books.complaint.clone())
            .or_else(|| (waited > self.timeout).then(silence));
        if let Some(cause) = cause {
            books.shown = Instant::now();
            self.depot.clone().note_retry(&self.forwarder, &cause);
        }
    }

    pub(super) fn may_dial(&self, host: &str, address: SocketAddr) -> bool {
        let verdict = self.guard.check_now(host, address.ip());
        let broker = (host.into(), address.port());
        match &verdict {
            Ok(()) => lock(&self.blocked).remove(&broker),
            Err(blocked) => lock(&self.blocked).insert(broker, blocked.to_string().into()),
        };
        verdict.is_ok()
    }

    fn blocked(&self) -> Option<Arc<str>> {
        lock(&self.blocked).values().next().cloned()
    }

    /// What an error means for a record. `is_alone` if it cannot have been caused by another in the same batch.
    pub(super) fn judge(&self, error: &KafkaError, is_alone: bool) -> Outcome {
        let cause = || format!("Kafka: {error}").into();
        match error.rdkafka_error_code() {
            Some(Code::PurgeQueue | Code::PurgeInflight) => Outcome::NotTried,
            Some(
                Code::MessageSizeTooLarge
                | Code::MessageBatchTooLarge
                | Code::InvalidMessageSize
                | Code::InvalidMessage
                | Code::InvalidRecord
                | Code::InvalidTimestamp
                | Code::PolicyViolation,
            ) => {
                if is_alone {
                    Outcome::Rejected(cause())
                } else {
                    Outcome::Suspected(cause())
                }
            }
            // Where messages choose their Kafka topic, one that names a bad one must not hold up all the others.
            Some(
                Code::UnknownTopic
                | Code::UnknownTopicOrPartition
                | Code::InvalidTopic
                | Code::TopicAuthorizationFailed,
            ) if !self.has_fixed_topic => Outcome::Undeliverable(cause()),
            _ => self.blocked().map_or_else(|| Outcome::Outage { cause: cause(), retry_after: None }, Outcome::Blocked),
        }
    }
}

impl ClientContext for Ledger {
    /// Whatever matters comes as an error too, or as a record's outcome.
    fn log(&self, _: RDKafkaLogLevel, facility: &str, text: &str) {
        tracing::debug!("route {:?}: librdkafka: {facility} {text:?}", self.forwarder);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let mut books = lock(&self.books);
        // That all brokers are down only sums up the errors before it.
        if error.rdkafka_error_code() != Some(Code::AllBrokersDown) || books.complaint.is_none() {
            // Without its timings, a cause that repeats is logged once.
            let reason = reason.split(" (after ").next().unwrap_or(reason);
            books.complaint = Some(format!("Kafka: {reason}"));
        }
    }
}

impl ProducerContext for Ledger {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, place: usize) {
        let mut guard = lock(&self.books);
        let books = &mut *guard;
        let holds = |entry: &&mut Entry| place.wrapping_sub(entry.first) < entry.outcomes.len();
        let Some(entry) = books.open.iter_mut().find(holds) else { return };
        entry.outcomes[place.wrapping_sub(entry.first)] = match result {
            Ok(_) => {
                (books.progressed, books.complaint) = (Instant::now(), None);
                Outcome::Delivered
            }
            Err((error, _)) => {
                books.has_failed = true;
                self.judge(error, entry.is_alone)
            }
        };
        entry.answered += 1;
        self.give_back_finished(guard);
    }
}
