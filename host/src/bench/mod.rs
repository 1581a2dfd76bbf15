//! A load generator for any MQTT broker: one thread, non-blocking sockets, and no allocation for a plain message.
//!
//! A [`Plan`] says what to send. The [`Fleet`] drives one `peer` for each connection, on its `socket`. Every payload
//! starts with a `stamp`, from which the `ledger` learns of latency, loss and order.

mod fleet;
mod ledger;
mod peer;
mod plan;
mod socket;
mod stamp;

pub(crate) use self::{
    fleet::Fleet,
    ledger::Tally,
    plan::{Pace, Plan, Shape},
    stamp::STAMP_BYTES,
};
