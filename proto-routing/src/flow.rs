//! Flow control. Transfers are transactions inside a window, which the receiver opens by confirming them.
//!
//! A receiver that is full never stops reading, or it could not hear the receipt that frees it. It discards transfers
//! and says so, and the sender starts again behind the last one that was confirmed.
//!
//! ```
//! use spinetail_proto_routing::Frame;
//! use spinetail_proto_routing::flow::{Receiver, Sender};
//!
//! let (mut sender, mut receiver, now_ms) = (Sender::new(1), Receiver::default(), 0);
//! sender.sent("first batch", 500, now_ms);
//! assert!(!sender.has_room());
//!
//! // The receiver stores the transfer in its sync 8, and confirms nothing before that has ended.
//! let (mut wire, mut confirmation) = (Vec::new(), Vec::new());
//! receiver.take(8, now_ms);
//! receiver.poll(7, now_ms, &mut wire);
//! assert!(wire.is_empty());
//! receiver.poll(8, now_ms, &mut wire);
//! Frame::Confirm { transfers: 1 }.encode(&mut confirmation);
//! assert_eq!(wire, confirmation);
//!
//! assert_eq!(sender.confirm(1, now_ms)?, ["first batch"]);
//! assert!(sender.has_room());
//! # Ok::<(), spinetail_proto_routing::Error>(())
//! ```

use alloc::{collections::VecDeque, vec::Vec};

use crate::{Error, Frame};

const FIRST_WINDOW_BYTES: usize = 1 << 20;
const MIN_WINDOW_BYTES: usize = 64 << 10;
const MAX_WINDOW_BYTES: usize = 32 << 20;
const MAX_OPEN: usize = 16 << 10;

#[derive(Debug)]
struct Open<T> {
    what: T,
    bytes: usize,
    sent_ms: u64,
}

/// The sending half of a link. `T` is what the caller wants back when a transfer is confirmed or undone.
#[derive(Debug)]
pub struct Sender<T> {
    open: VecDeque<Open<T>>,
    open_bytes: usize,
    confirmed: u64,
    paused: bool,
    /// The receiver's window, in transfers, or 0 to adapt.
    stated: u32,
    window_bytes: usize,
    /// The shortest time to a confirmation: the path with no queue on it.
    quickest_ms: u64,
}

impl<T> Sender<T> {
    /// `window` is the receiver's, or 0 if it stated none.
    pub fn new(window: u32) -> Self {
        let (open, quickest_ms) = (VecDeque::new(), u64::MAX);
        Self {
            open,
            open_bytes: 0,
            confirmed: 0,
            paused: false,
            stated: window,
            window_bytes: FIRST_WINDOW_BYTES,
            quickest_ms,
        }
    }

    /// Whether the receiver is full, and has said so.
    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// Whether another transfer may be sent.
    pub fn has_room(&self) -> bool {
        match self.stated {
            _ if self.paused => false,
            0 => self.open_bytes < self.window_bytes && self.open.len() < MAX_OPEN,
            stated => self.open.len() < stated as usize,
        }
    }

    /// Notes a transfer that has been sent.
    pub fn sent(&mut self, what: T, bytes: usize, now_ms: u64) {
        self.open_bytes += bytes;
        self.open.push_back(Open { what, bytes, sent_ms: now_ms });
    }

    /// Takes a [`Frame::Confirm`], and gives the transfers that it settles.
    ///
    /// A window that is in use grows while confirmations come about as quickly as ever, and shrinks once they take
    /// several times as long, when more in flight would only wait in some buffer.
    pub fn confirm(&mut self, transfers: u64, now_ms: u64) -> Result<Vec<T>, Error> {
        let count = transfers.checked_sub(self.confirmed).filter(|count| *count <= self.open.len() as u64);
        let count = count.ok_or(Error::Protocol("the peer confirmed transfers that are not open"))? as usize;
        let in_use = self.open_bytes >= self.window_bytes / 2;
        self.confirmed = transfers;
        let settle = |Open { what, bytes, sent_ms }| {
            let took_ms = now_ms.saturating_sub(sent_ms);
            self.open_bytes -= bytes;
            self.quickest_ms = self.quickest_ms.min(took_ms);
            if took_ms > self.quickest_ms.saturating_mul(4).saturating_add(250) {
                self.window_bytes = self.window_bytes.saturating_sub(bytes / 2).max(MIN_WINDOW_BYTES);
            } else if in_use && took_ms <= self.quickest_ms.saturating_mul(2).saturating_add(25) {
                self.window_bytes = (self.window_bytes + bytes).min(MAX_WINDOW_BYTES);
            }
            what
        };
        Ok(self.open.drain(..count).map(settle).collect())
    }

    /// Takes a [`Frame::Pause`], or the end of the link, and gives the transfers that must be sent again.
    pub fn pause(&mut self) -> Vec<T> {
        (self.paused, self.open_bytes, self.window_bytes) = (true, 0, MIN_WINDOW_BYTES);
        self.open.drain(..).map(|open| open.what).collect()
    }

    /// Takes a [`Frame::Resume`].
    pub fn resume(&mut self) {
        self.paused = false;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Intake {
    Open,
    /// The pause is sent once all that was taken is confirmed.
    Refusing,
    AwaitPaused,
    Paused,
}

/// The receiving half of a link. `G` is the caller's name for a sync, of which later ones are greater.
#[derive(Debug)]
pub struct Receiver<G> {
    taken: u64,
    /// A count of transfers, and the sync and the time that its confirmation waits for.
    unconfirmed: VecDeque<(u64, G, u64)>,
    intake: Intake,
}

impl<G> Default for Receiver<G> {
    fn default() -> Self {
        Self { taken: 0, unconfirmed: VecDeque::new(), intake: Intake::Open }
    }
}

impl<G: Ord + Copy> Receiver<G> {
    /// Whether transfers are taken. If not, they are discarded.
    pub fn is_open(&self) -> bool {
        self.intake == Intake::Open
    }

    /// Notes a transfer that is to be confirmed after the sync `gate`, and not before `not_before_ms`.
    pub fn take(&mut self, gate: G, not_before_ms: u64) {
        self.taken += 1;
        let crowded = self.unconfirmed.len() >= MAX_OPEN;
        match self.unconfirmed.back_mut() {
            Some(last) if crowded || last.1 >= gate && last.2 >= not_before_ms => {
                *last = (self.taken, last.1.max(gate), last.2)
            }
            _ => self.unconfirmed.push_back((self.taken, gate, not_before_ms)),
        }
    }

    /// Discards this transfer and all later ones, until [`resume`](Self::resume).
    pub fn refuse(&mut self) {
        if self.is_open() {
            self.intake = Intake::Refusing;
        }
    }

    /// Takes a [`Frame::Paused`].
    pub fn paused(&mut self) -> Result<(), Error> {
        let expected = self.intake == Intake::AwaitPaused;
        self.intake = Intake::Paused;
        expected.then_some(()).ok_or(Error::Protocol("the peer answered a pause that was not sent"))
    }

    /// Whether the sender has stopped, and waits for a resume.
    pub fn can_resume(&self) -> bool {
        self.intake == Intake::Paused
    }

    /// Lets the sender go on, if it [can](Self::can_resume).
    pub fn resume(&mut self, out: &mut Vec<u8>) {
        if self.can_resume() {
            self.intake = Intake::Open;
            Frame::Resume.encode(out);
        }
    }

    /// Writes the confirmation and the pause that are due.
    pub fn poll(&mut self, synced: G, now_ms: u64, out: &mut Vec<u8>) {
        let due = self.unconfirmed.iter().take_while(|(_, gate, at_ms)| *gate <= synced && *at_ms <= now_ms).count();
        if let Some((transfers, ..)) = self.unconfirmed.drain(..due).next_back() {
            Frame::Confirm { transfers }.encode(out);
        }
        if self.intake == Intake::Refusing && self.unconfirmed.is_empty() {
            self.intake = Intake::AwaitPaused;
            Frame::Pause.encode(out);
        }
    }

    /// The sync and the time that the next confirmation waits for.
    pub fn waits_for(&self) -> Option<(G, u64)> {
        self.unconfirmed.front().map(|(_, gate, at_ms)| (*gate, *at_ms))
    }
}

/// Holds a link to a number of bytes per second.
#[derive(Debug)]
pub struct Throttle {
    bytes_per_second: u64,
    /// When all that was sent will have been paid for, in microseconds.
    paid_us: u64,
}

impl Throttle {
    /// A link may be this far ahead of its rate.
    const BURST_MS: u64 = 50;

    /// A rate of 0 is no limit.
    pub fn new(bytes_per_second: u64) -> Self {
        Self { bytes_per_second, paid_us: 0 }
    }

    /// How many bytes to send at one go.
    pub fn step_bytes(&self) -> usize {
        if self.bytes_per_second == 0 { usize::MAX } else { (self.bytes_per_second / 10).clamp(256, 1 << 30) as usize }
    }

    /// When more may be sent.
    pub fn free_at_ms(&self) -> u64 {
        (self.paid_us / 1000).saturating_sub(Self::BURST_MS)
    }

    /// Notes what has been sent.
    pub fn spend(&mut self, bytes: usize, now_ms: u64) {
        if let Some(cost_us) = (bytes as u64 * 1_000_000).checked_div(self.bytes_per_second) {
            self.paid_us = self.paid_us.max(now_ms.saturating_mul(1000)).saturating_add(cost_us);
        }
    }
}
