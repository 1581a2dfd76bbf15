//! Forwarding to REST, against an HTTP server of the test's own. Kafka's tests are with the interoperability tests.

mod failures;
mod operation;
mod requests;

/// What most of these tests need.
mod prelude {
    pub(crate) use std::sync::Arc;
    pub(crate) use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

    pub(crate) use spinetail_e2e::forwarding::*;
    pub(crate) use spinetail_e2e::network::{MIO, SMOL, TOKIO};
    pub(crate) use spinetail_e2e::prelude::*;

    pub(crate) fn texts(range: std::ops::Range<usize>) -> Vec<String> {
        numbered(range).collect()
    }

    pub(crate) fn publish(broker: &Broker, topic: &str, payloads: impl IntoIterator<Item: Into<Vec<u8>>>) {
        broker.client(V5, "p").publish_all(payloads.into_iter().map(|payload| Publish::new(topic, payload).qos(1)));
    }

    /// An endpoint that answers as `sick` says until the flag is set.
    pub(crate) fn until_cured(
        sick: impl Fn(&Request) -> Answer + Send + Sync + 'static,
    ) -> (Endpoint, Arc<AtomicBool>) {
        let is_cured = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_cured);
        (Endpoint::new(move |request| if flag.load(SeqCst) { Answer::Status(200) } else { sick(request) }), is_cured)
    }
}
