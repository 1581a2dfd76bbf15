//! An [`Exchange`] on a [`Pipe`].

use std::{
    future::poll_fn,
    task::{Poll, Waker},
};

use spinetail_core::Flow;
use spinetail_proto_mqtt::{ReasonCode, client::Hello};

use crate::{
    client::{Fault, exchange::Exchange},
    event_loop::{Door, Pipe},
};

/// The most room that a buffer keeps after a large message.
const KEPT_BYTES: usize = 256 << 10;

pub(super) struct Line {
    pub(super) exchange: Exchange,
    pipe: Pipe,
    input: Vec<u8>,
    /// The broker takes no more for now.
    pub(super) is_paused: bool,
    /// Set when it has ended, with the broker's reason if it gave one.
    end: Option<Option<ReasonCode>>,
}

impl Line {
    pub(super) async fn open(door: Door, hello: &Hello<'_>) -> Result<Self, Fault> {
        let exchange = Exchange::new(hello)?;
        let pipe = door.open().ok_or(Fault::Disconnected(ReasonCode::SERVER_SHUTTING_DOWN))?;
        let mut line = Self { exchange, pipe, input: Vec::new(), is_paused: false, end: None };
        line.until(|exchange| exchange.terms.is_some()).await?;
        Ok(line)
    }

    /// Reads only while it must, so that what a slow client has not taken stays in the broker's queue.
    pub(super) async fn until(&mut self, is_done: impl Fn(&Exchange) -> bool) -> Result<(), Fault> {
        poll_fn(|context| {
            self.write();
            let result = if is_done(&self.exchange) { Ok(()) } else { self.read(context.waker()) };
            // What has arrived counts, whatever happened just after.
            match result {
                _ if is_done(&self.exchange) => Poll::Ready(Ok(())),
                Ok(()) => Poll::Pending,
                Err(fault) => Poll::Ready(Err(fault)),
            }
        })
        .await
    }

    pub(super) fn write(&mut self) {
        if !self.exchange.out.is_empty() {
            self.is_paused = self.pipe.write(&self.exchange.out) != Flow::Open;
            self.exchange.out.clear();
            self.exchange.out.shrink_to(KEPT_BYTES);
        }
    }

    /// Reads once, and writes what that calls for. `waker` is woken when there is more to read.
    pub(super) fn read(&mut self, waker: &Waker) -> Result<(), Fault> {
        self.check()?;
        let flow = self.pipe.read(&mut self.input, waker);
        self.is_paused = flow != Flow::Open;
        let result = self.exchange.handle_bytes(&mut self.input);
        self.input.shrink_to(KEPT_BYTES);
        if result.is_ok() && matches!(flow, Flow::Open | Flow::Paused) {
            self.write();
            return Ok(());
        }
        self.end = Some(match result {
            Err(Fault::Disconnected(reason)) => Some(reason),
            _ => self.pipe.is_orphaned().then_some(ReasonCode::SERVER_SHUTTING_DOWN),
        });
        self.pipe.close();
        result.and_then(|()| self.check())
    }

    /// Fails once the connection has ended.
    pub(super) fn check(&self) -> Result<(), Fault> {
        self.end.map_or(Ok(()), |reason| Err(reason.map_or(Fault::Closed, Fault::Disconnected)))
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        // An acknowledgement that still waits is for a message that may not have been handled.
        self.exchange.out.clear();
        self.exchange.disconnect();
        self.write();
    }
}
