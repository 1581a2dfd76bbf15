//! The REST sender: one thread and one kept-alive connection for each lane, and one request at a time on each.

mod answer;
mod connection;
mod url;
mod worker;

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use serde::Deserialize;
use spinetail_core::Shipment;
use ureq::http::HeaderName;
pub use url::Url;

use super::{Destination, Template, senders::Depot};
use crate::{error::Error, process, transport::ClientTransport};

/// An HTTP endpoint, and how to call it.
#[derive(Clone, Debug, PartialEq)]
pub struct Rest {
    /// Where requests go.
    pub url: Url,
    /// TLS, if the URL asks for it.
    pub transport: ClientTransport,
    /// With `GET`, the message goes in the query.
    pub method: Method,
    /// With the credentials, if there are any.
    pub headers: Vec<(HeaderName, Template)>,
    /// For one request, from the dial to the end of the answer.
    pub timeout: Duration,
    /// Above 1, each request is a JSON array of up to this many messages.
    pub batch_size: usize,
    /// The number of lanes.
    pub parallel_requests: usize,
}

/// The methods that a forwarder can use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[expect(missing_docs, reason = "HTTP's own names")]
pub enum Method {
    #[default]
    Post,
    Put,
    Get,
}

pub(super) fn start(
    destination: &Arc<Destination>,
    rest: &Rest,
    depot: &Depot,
) -> Result<Vec<mpsc::Sender<Shipment>>, Error> {
    let lane = |_| {
        let ((lane, shipments), worker) = (mpsc::channel(), worker::Worker::new(destination, rest, depot.clone()));
        process::spawn("rest", move || worker.run(shipments))?;
        Ok(lane)
    };
    (0..rest.parallel_requests).map(lane).collect()
}
