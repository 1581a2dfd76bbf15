//! Receives in the broker's process, at the pace of whoever asks.

use std::fmt;

use super::{Line, placed};
use crate::client::{Error, Fault, Message, QoS, exchange::Exchange};

/// A subscriber in the broker's process.
///
/// What it has not asked for waits in its queue in the broker, under that queue's limits. So a slow one loses no message
/// of QoS 1 or 2, and takes no more memory than any other client. Dropping it disconnects.
pub struct Subscriber {
    line: Line,
    qos: QoS,
}

impl Subscriber {
    pub(super) fn new(line: Line, qos: QoS) -> Self {
        Self { line, qos }
    }

    /// Acknowledges the last message, and waits for the next. Cancelling it loses nothing.
    ///
    /// It fails only when the connection has ended, as it does when the broker stops.
    pub async fn receive(&mut self) -> Result<Message, Error> {
        self.line.until(Exchange::has_message).await.map_err(placed)?;
        self.line.exchange.take_message().ok_or_else(|| placed(Fault::Broken))
    }

    /// Acknowledges the last message now, as every other method does first. Dropping the subscriber does not, so a kept
    /// session delivers a message again if its handling was interrupted.
    pub fn acknowledge(&mut self) {
        self.line.write();
    }

    /// Adds a filter, which may be a shared one such as `$share/workers/jobs/#`.
    pub async fn subscribe(&mut self, filter: &str) -> Result<(), Error> {
        // An earlier call may have been cancelled, and its answer must not be taken for this one's.
        self.settle().await?;
        self.line.exchange.subscribe(filter, self.qos).map_err(placed)?;
        self.settle().await?;
        self.line.exchange.granted.take().unwrap_or(Err(Fault::Broken)).map(drop).map_err(placed)
    }

    /// Removes a filter. Messages that were on their way may still be received.
    pub async fn unsubscribe(&mut self, filter: &str) -> Result<(), Error> {
        self.settle().await?;
        self.line.exchange.unsubscribe(filter).map_err(placed)?;
        self.settle().await
    }

    async fn settle(&mut self) -> Result<(), Error> {
        self.line.until(Exchange::is_settled).await.map_err(placed)
    }
}

impl fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber").finish_non_exhaustive()
    }
}
