//! A load generator for any MQTT broker: one thread, non-blocking sockets, and no allocation for a plain message.
//!
//! A [`Plan`] says what to send, and a [`Run`] goes through its phases. The `fleet` drives one `peer` for each
//! connection, on its `socket`, and the `source` gives the publishers their messages. A payload starts with a `stamp`,
//! from which the `ledger` learns of latency, loss and order.

mod fleet;
mod ledger;
mod peer;
mod plan;
mod run;
mod socket;
mod source;
mod stamp;

pub(crate) use self::{
    fleet::Brokers,
    ledger::Tally,
    plan::{Extent, Pace, Phase, Plan, Shape},
    run::Run,
    stamp::STAMP_BYTES,
};
