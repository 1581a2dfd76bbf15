//! The commands for a running broker, as an operator and a script use them.

mod actions;
mod explain;
mod export;
mod listings;
mod shell;
mod status;
mod text;

/// What most of these tests need.
mod prelude {
    pub(crate) use serde_json::{Value, json};
    pub(crate) use spinetail_e2e::network::{Plan, TOKIO, chain, pair};
    pub(crate) use spinetail_e2e::prelude::*;
    pub(crate) use spinetail_e2e::store::eventually;

    pub(crate) use crate::shell::{Shell, assert_has, cells, column};

    /// Publishes at QoS 1.
    #[track_caller]
    pub(crate) fn publish(broker: &Broker, topic: &str, payloads: impl IntoIterator<Item: Into<Vec<u8>>>) {
        let mut publisher = broker.client(V5, "p");
        publisher.publish_all(payloads.into_iter().map(|payload| Publish::new(topic, payload).qos(1)));
        publisher.disconnect();
    }
}
