//! Makes the publishers' messages, as many as the plan's pace allows.

use std::time::Duration;

use spinetail_proto_mqtt::{property::Property, server::Outgoing};

use super::{
    Extent, Pace, Plan, STAMP_BYTES,
    ledger::Ledger,
    peer::Peer,
    plan::due_at,
    stamp::{PROBE, Stamp},
};
use crate::client::Fault;

const BATCH_BYTES: usize = 128 << 10;
/// Several times the window of deflate, so that a compressor gains nothing from its repeating.
const FILLER_BYTES: usize = 128 << 10;
const EXPIRY_SECONDS: u32 = 3600;

pub(super) struct Source<'a> {
    plan: &'a Plan,
    topics: Vec<String>,
    properties: Vec<u8>,
    /// Random digits, which compress about as well as readings do.
    filler: Vec<u8>,
    filler_used: usize,
}

impl<'a> Source<'a> {
    pub(super) fn new(plan: &'a Plan) -> Result<Self, Fault> {
        let topics = (0..plan.publishers * plan.topics).map(|at| plan.topic(at / plan.topics, at % plan.topics));
        let mut properties = Vec::new();
        let names = Vec::from_iter((0..plan.user_properties).map(|index| format!("key{index}")));
        let users = names.iter().map(|name| Property::User((name, "value")));
        for property in users.chain(names.first().map(|_| Property::ContentType("text/plain"))) {
            property.encode(&mut properties).map_err(|error| Fault::Invalid(format!("--properties: {error}")))?;
        }
        let mut filler = vec![0; FILLER_BYTES + plan.payload_bytes];
        getrandom::fill(&mut filler).map_err(|error| Fault::Io(error.into()))?;
        filler.iter_mut().for_each(|byte| *byte = b'0' + *byte % 10);
        Ok(Self { plan, topics: topics.collect(), properties, filler, filler_used: 0 })
    }

    pub(super) fn topics_of(&self, publisher: usize) -> &[String] {
        &self.topics[publisher * self.plan.topics..][..self.plan.topics]
    }

    pub(super) fn probe(&self, publisher: usize, peer: &mut Peer, out: &mut Vec<u8>) -> Result<(), Fault> {
        let topic = self.topics_of(publisher)[0].as_bytes();
        peer.publish(Outgoing { topic, payload_len: PROBE.len(), ..Outgoing::default() }, out)?;
        out.extend_from_slice(PROBE);
        Ok(())
    }

    /// Adds to the publisher's output, and tells whether the size of a batch has held messages back.
    pub(super) fn publish(
        &mut self,
        publisher: usize,
        now: Duration,
        ledger: &mut Ledger<'_>,
        peer: &mut Peer,
        out: &mut Vec<u8>,
    ) -> Result<bool, Fault> {
        let plan = self.plan;
        for sequence in ledger.sent_by(publisher)..self.allowed(publisher, now, ledger, peer) {
            if !peer.has_room() || out.len() >= BATCH_BYTES {
                return Ok(peer.has_room());
            }
            let header = Outgoing {
                topic: self.topics_of(publisher)[(sequence % plan.topics as u64) as usize].as_bytes(),
                properties: &self.properties,
                expiry: (plan.user_properties > 0).then_some(EXPIRY_SECONDS),
                payload_len: plan.payload_bytes,
                qos: plan.qos,
                retain: plan.is_retained,
                ..Outgoing::default()
            };
            peer.publish(header, out)?;
            let mut rest = plan.payload_bytes;
            if rest >= STAMP_BYTES {
                // A message that is held up keeps the time that it was due, or a stalled broker would hide its delay.
                let time = match plan.pace {
                    Pace::Window(_) => now,
                    Pace::Rate(rate) => due_at(rate, sequence * plan.publishers as u64 + publisher as u64),
                };
                let nanos = time.as_nanos() as u64;
                Stamp { run: ledger.run, publisher: publisher as u32, sequence, nanos }.write(out);
                rest -= STAMP_BYTES;
            }
            out.extend_from_slice(&self.filler[self.filler_used..][..rest]);
            self.filler_used = (self.filler_used + rest) % FILLER_BYTES;
            ledger.count_sent(publisher);
        }
        Ok(false)
    }

    /// How many messages the publisher may have sent by now.
    fn allowed(&self, publisher: usize, now: Duration, ledger: &Ledger<'_>, peer: &Peer) -> u64 {
        let plan = self.plan;
        let Pace::Window(window) = plan.pace else {
            return plan.due(now).saturating_sub(publisher as u64).div_ceil(plan.publishers as u64);
        };
        let passed = match plan.is_late {
            true => ledger.sent_by(publisher) - peer.unacknowledged() as u64,
            false => ledger.passed_of(publisher),
        };
        let most = match plan.extent {
            Extent::Time(end) if now >= end => 0,
            Extent::Time(_) => u64::MAX,
            Extent::Messages(each) => each,
        };
        most.min(passed + u64::from(window))
    }
}
