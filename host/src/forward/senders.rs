//! The running senders by name: starting, replacing and stopping them, and the way back to the router.

use std::{
    collections::HashMap,
    sync::{
        Arc, Condvar, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::Duration,
};

use spinetail_core::Shipment;

use super::{Destination, Service, kafka, rest};
use crate::{error::Error, event_loop::Remote, lock};

/// How long a stop waits for answers that are on their way. What is still unconfirmed is sent again after the start.
const STOP_GRACE: Duration = Duration::from_millis(500);

/// A sender for each forwarder.
#[derive(Default)]
pub(crate) struct Senders {
    running: Mutex<HashMap<String, Sender>>,
    out: Arc<Out>,
}

/// The number of shipments that senders have.
#[derive(Default)]
struct Out {
    count: Mutex<usize>,
    has_fallen: Condvar,
}

#[derive(Debug)]
struct Sender {
    destination: Arc<Destination>,
    /// One for each lane. Its threads end once these are dropped, and they have given back what they have.
    lanes: Vec<mpsc::Sender<Shipment>>,
    is_retired: Arc<AtomicBool>,
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }
}

/// Senders that get no shipments yet, so that a reload can still fail and change nothing.
#[derive(Debug)]
pub(crate) struct Prepared {
    /// Those that stay as they are, too.
    names: Vec<String>,
    started: Vec<(String, Sender)>,
}

/// A sending thread's way back to the router.
#[derive(Clone)]
pub(super) struct Depot {
    remote: Remote,
    out: Arc<Out>,
    is_retired: Arc<AtomicBool>,
}

impl Depot {
    /// Its sender has been replaced, or the broker is stopping. Nothing more is to be sent.
    pub(super) fn is_retired(&self) -> bool {
        self.is_retired.load(Ordering::Relaxed)
    }

    pub(super) fn give_back(&mut self, shipment: Shipment) {
        self.remote.with_router(|router, now| router.handle_shipment(now, shipment));
        *lock(&self.out.count) -= 1;
        self.out.has_fallen.notify_all();
    }

    /// Makes a failure visible while the shipments stay with the sender.
    #[cfg(feature = "kafka")]
    pub(super) fn note_retry(&mut self, forwarder: &str, cause: &str) {
        self.remote.with_router(|router, now| router.handle_forwarder_retry(now, forwarder, cause));
    }
}

impl Senders {
    /// Starts the senders that `destinations` need. One that is unchanged will stay, with its connections.
    /// One that is disabled is replaced, which takes back what Kafka's client still holds.
    pub(crate) fn prepare(destinations: &[Destination], remote: &Remote) -> Result<Prepared, Error> {
        let senders = remote.senders();
        let is_new = |new: &&Destination| {
            !new.enabled || lock(&senders.running).get(&new.name).is_none_or(|old| *old.destination != **new)
        };
        let started = destinations.iter().filter(is_new).map(|new| Ok((new.name.clone(), senders.start(new, remote)?)));
        let names = destinations.iter().map(|destination| destination.name.clone()).collect();
        Ok(Prepared { names, started: started.collect::<Result<_, Error>>()? })
    }

    /// Puts them in the place of the old ones, which give back what they have.
    pub(crate) fn install(&self, prepared: Prepared) {
        let mut running = lock(&self.running);
        running.retain(|name, _| prepared.names.contains(name));
        running.extend(prepared.started);
    }

    /// Has a forwarder's sender give back all that it holds.
    pub(crate) fn recall(&self, name: &str, remote: &Remote) -> Result<(), Error> {
        if let Some(sender) = lock(&self.running).get_mut(name) {
            *sender = self.start(&sender.destination, remote)?;
        }
        Ok(())
    }

    fn start(&self, destination: &Destination, remote: &Remote) -> Result<Sender, Error> {
        let (destination, is_retired) = (Arc::new(destination.clone()), Arc::default());
        let depot = Depot { remote: remote.clone(), out: Arc::clone(&self.out), is_retired: Arc::clone(&is_retired) };
        let lanes = match &destination.service {
            Service::Rest(rest) => rest::start(&destination, rest, &depot)?,
            Service::Kafka(kafka) => vec![kafka::start(&destination, kafka, depot)?],
        };
        Ok(Sender { destination, lanes, is_retired })
    }

    /// Hands a shipment to its lane's thread, and does not wait. Gives it back if a stop has taken its sender away.
    /// The router must still be locked, or two event loops could swap their shipments.
    pub(crate) fn submit(&self, shipment: Shipment) -> Option<Shipment> {
        match lock(&self.running).get(&*shipment.forwarder).and_then(|it| it.lanes.get(shipment.lane)) {
            Some(lane) => {
                let mut count = lock(&self.out.count);
                lane.send(shipment).map(|()| *count += 1).err().map(|error| error.0)
            }
            None => Some(shipment),
        }
    }

    /// Ends all sending, and waits briefly for the shipments to come back, so that what has been confirmed is not
    /// sent again after the next start. Called before the router is shut down.
    pub(crate) fn stop(&self) {
        self.retire();
        drop(self.out.has_fallen.wait_timeout_while(lock(&self.out.count), STOP_GRACE, |count| *count > 0));
    }

    /// Lets every sender's threads end.
    pub(crate) fn retire(&self) {
        lock(&self.running).clear();
    }
}
