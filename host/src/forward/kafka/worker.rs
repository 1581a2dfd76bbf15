//! A Kafka forwarder's two threads: one produces the shipments in order, and one takes librdkafka's reports.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use spinetail_core::{Consignment, Outcome, Shipment};

use super::{Kafka, connect, ledger::Ledger, record};
use crate::{
    error::Error,
    forward::{Destination, convert::Message, senders::Depot},
    process,
};

const POLL: Duration = Duration::from_millis(100);
/// How long a producer that is given up may still get its answers.
const LAST_ANSWERS: Duration = Duration::from_millis(300);

pub(in crate::forward) fn start(
    destination: &Arc<Destination>,
    kafka: &Kafka,
    depot: Depot,
) -> Result<mpsc::Sender<Shipment>, Error> {
    let (lane, shipments) = mpsc::channel();
    let mut worker = Worker { destination: Arc::clone(destination), kafka: kafka.clone(), depot, client: None };
    process::spawn("kafka", move || shipments.into_iter().for_each(|shipment| worker.send(shipment)))?;
    Ok(lane)
}

struct Worker {
    destination: Arc<Destination>,
    kafka: Kafka,
    depot: Depot,
    /// Made for the first shipment, and again after a fatal error.
    client: Option<Client>,
}

impl Worker {
    fn send(&mut self, mut shipment: Shipment) {
        self.client.take_if(|client| client.producer.client().fatal_error().is_some());
        // A shipment that does not lead is behind some that an earlier producer has had.
        if self.client.is_none() && shipment.leads && !self.depot.is_retired() {
            match Client::new(&self.kafka, Ledger::new(&self.destination, &self.kafka, self.depot.clone())) {
                Ok(client) => self.client = Some(client),
                Err(problem) => {
                    shipment.messages[0].outcome =
                        Outcome::Blocked(format!("cannot start a producer: {problem}").into());
                }
            }
        }
        let producer = self.client.as_ref().filter(|_| !self.depot.is_retired()).map(|client| &client.producer);
        let Some((producer, first)) = producer.and_then(|it| Some((it, it.context().open(&shipment)?))) else {
            return self.depot.give_back(shipment);
        };
        let mut produced = 0;
        for consignment in &mut shipment.messages {
            if let Err(outcome) = self.produce(producer, consignment, first.wrapping_add(produced)) {
                consignment.outcome = outcome;
                break;
            }
            produced += 1;
        }
        producer.context().close(shipment, produced);
    }

    fn produce(&self, producer: &BaseProducer<Ledger>, consignment: &Consignment, place: usize) -> Result<(), Outcome> {
        let message = Message::from(consignment);
        let topic = self.kafka.topic.as_kafka_topic(&message).map_err(|problem| Outcome::Rejected(problem.into()))?;
        let key = self.kafka.key.as_ref().map(|key| key.as_text(&message));
        let value = self.destination.converter.convert(&message);
        let mut record = BaseRecord::<str, [u8], _>::with_opaque_to(&topic, place)
            .payload(&value)
            .headers(record::headers(consignment, &message));
        record.key = key.as_deref();
        producer.send(record).map_err(|(error, _)| producer.context().judge(&error, true))
    }
}

/// A producer with the thread that polls it. Dropping it gives back every shipment that it has.
struct Client {
    producer: Arc<BaseProducer<Ledger>>,
    is_dropped: Arc<AtomicBool>,
    poller: Option<JoinHandle<()>>,
}

impl Client {
    fn new(kafka: &Kafka, ledger: Ledger) -> Result<Self, String> {
        let (producer, is_dropped) = (Arc::new(connect::producer(kafka, ledger)?), Arc::new(AtomicBool::new(false)));
        let poll = {
            let (producer, is_dropped) = (Arc::clone(&producer), Arc::clone(&is_dropped));
            move || {
                while !is_dropped.load(Ordering::Relaxed) {
                    producer.poll(POLL);
                    producer.context().show_trouble();
                }
            }
        };
        let poller = process::spawn("kafka-reports", poll).map_err(|error| error.to_string())?;
        Ok(Self { producer, is_dropped, poller: Some(poller) })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let (ledger, started) = (self.producer.context(), Instant::now());
        while !ledger.is_empty() && started.elapsed() < LAST_ANSWERS {
            thread::sleep(Duration::from_millis(5));
        }
        // Nothing of the old producer's may be sent after its successor has begun.
        self.producer.purge(rdkafka::producer::PurgeConfig::default().queue().inflight().non_blocking());
        ledger.abandon();
        self.is_dropped.store(true, Ordering::Relaxed);
        self.poller.take().map(JoinHandle::join);
    }
}
