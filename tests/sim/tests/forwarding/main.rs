//! Forwarders in simulated time. The test plays the host: it takes shipments, and says what became of each message.

mod accounts;
mod retries;

use std::time::Duration;

use spinetail_sim::{
    Scenario,
    router::{
        Consignment, ForwarderSettings, Now, Outcome, Router, Settings, Shipment,
        inspect::{Command, LinkState},
    },
    wire::{Connect, Publish, Version},
};

const MS: Duration = Duration::from_millis(1);

fn start(forwarders: impl IntoIterator<Item = ForwarderSettings>) -> Scenario {
    Scenario::new(Settings { forwarders: forwarders.into_iter().collect(), ..Settings::default() })
}

fn outage() -> Outcome {
    Outcome::Outage { cause: "down".into(), retry_after: None }
}

fn text(message: &Consignment) -> String {
    String::from_utf8_lossy(message.payload()).into()
}

/// A message that was tried.
#[derive(Debug)]
struct Try {
    at: Duration,
    forwarder: String,
    id: String,
    payload: String,
    outcome: Outcome,
}

fn delivered(tries: &[Try]) -> Vec<&str> {
    tries.iter().filter(|it| it.outcome == Outcome::Delivered).map(|it| &*it.payload).collect()
}

trait Host {
    fn router<T>(&mut self, work: impl FnOnce(&mut Router, Now) -> T) -> T;
    fn publish_acknowledged(&mut self, messages: impl IntoIterator<Item = Publish>);
    fn queued(&self, queue: &str) -> u64;

    fn shipments(&mut self) -> Vec<Shipment> {
        self.router(|router, _| std::iter::from_fn(|| router.poll_shipment()).collect())
    }

    fn give_back(&mut self, shipment: Shipment) {
        self.router(|router, now| router.handle_shipment(now, shipment));
    }

    /// Sends as a REST worker does for so many milliseconds, looking for work once in each.
    fn send_for(&mut self, milliseconds: u64, answer: impl FnMut(&Consignment) -> Outcome) -> Vec<Try>;
}

impl Host for Scenario {
    fn router<T>(&mut self, work: impl FnOnce(&mut Router, Now) -> T) -> T {
        let node = self.chosen();
        self.world().operate(node, work).expect("the router should be running")
    }

    fn publish_acknowledged(&mut self, messages: impl IntoIterator<Item = Publish>) {
        let client = self.connect(Version::V5, Connect::new("publisher"));
        for message in messages {
            let expected = (message.qos > 0).then_some(0);
            assert_eq!(self.publish(client, message), expected);
        }
        self.disconnect(client);
    }

    fn queued(&self, queue: &str) -> u64 {
        self.queues().iter().filter(|it| it.name == queue).map(|it| it.messages).sum()
    }

    fn send_for(&mut self, milliseconds: u64, mut answer: impl FnMut(&Consignment) -> Outcome) -> Vec<Try> {
        let mut tries = Vec::new();
        for _ in 0..milliseconds {
            for mut shipment in self.shipments() {
                for message in &mut shipment.messages {
                    message.outcome = answer(message);
                    let (forwarder, outcome) = (shipment.forwarder.to_string(), message.outcome.clone());
                    tries.push(Try { at: self.now(), forwarder, id: message.id(), payload: text(message), outcome });
                    if message.outcome != Outcome::Delivered {
                        break;
                    }
                }
                self.give_back(shipment);
            }
            self.advance(MS);
        }
        tries
    }
}
