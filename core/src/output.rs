//! Bytes on their way to one socket. Small packets are copied together, and large payloads are shared.

use alloc::{collections::VecDeque, vec::Vec};

use bytes::Bytes;

use crate::sparse::Sparse;

/// What [`Router::poll_transmit`](crate::Router::poll_transmit) hands out: write its [`chunks`](Self::chunks), and
/// [`advance`](Self::advance) by as much as the socket took.
#[derive(Debug, Default)]
pub struct Output {
    /// Everything but the shared payloads.
    pub(crate) copied: Vec<u8>,
    /// How much of `copied` has been written.
    start: usize,
    /// Each payload with the offset in `copied` at which it belongs.
    shared: Sparse<VecDeque<(usize, Bytes)>>,
    shared_len: usize,
}

impl Output {
    /// The bytes still to write.
    #[inline]
    pub fn len(&self) -> usize {
        self.copied.len() - self.start + self.shared_len
    }

    /// Whether all has been written.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes still to write, in order. No chunk is empty.
    pub fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        let mut from = self.start;
        let tail = self.shared.back().map_or(from, |(at, _)| *at);
        let pairs = self.shared.iter().flat_map(move |(at, payload)| {
            let before = &self.copied[core::mem::replace(&mut from, *at)..*at];
            [before, &payload[..]]
        });
        pairs.chain([&self.copied[tail..]]).filter(|chunk| !chunk.is_empty())
    }

    /// Forgets the first `written` bytes, which must be at most [`len`](Self::len).
    pub fn advance(&mut self, mut written: usize) {
        while let Some((at, payload)) = self.shared.if_used().and_then(VecDeque::front_mut) {
            let before = written.min(*at - self.start);
            self.start += before;
            let within = (written - before).min(payload.len());
            bytes::Buf::advance(payload, within);
            self.shared_len -= within;
            written -= before + within;
            if !payload.is_empty() {
                return;
            }
            self.shared.pop_front();
        }
        self.start += written;
        if self.start >= self.copied.len() {
            self.copied.clear();
            self.start = 0;
        }
    }

    pub(crate) fn memory(&self, shared: &mut impl FnMut(&[u8]) -> usize) -> usize {
        self.copied.len() + self.shared.iter().map(|(_, payload)| shared(payload)).sum::<usize>()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.copied.capacity() + self.shared.capacity() * size_of::<(usize, Bytes)>()
    }

    pub(crate) fn into_buffer(mut self) -> Vec<u8> {
        self.copied.clear();
        self.copied
    }

    /// Appends a payload, which must not be empty, without copying it.
    pub(crate) fn share(&mut self, payload: Bytes) {
        self.shared_len += payload.len();
        self.shared.push_back((self.copied.len(), payload));
    }

    /// Moves the first `length` bytes, which must end with a whole packet, to the end of `other`.
    pub(crate) fn move_to(&mut self, other: &mut Self, mut length: usize) {
        while let Some((at, _)) = self.shared.front().filter(|(at, _)| at - self.start < length) {
            other.copied.extend_from_slice(&self.copied[self.start..*at]);
            length -= at - self.start;
            self.start = *at;
            if let Some((_, payload)) = self.shared.pop_front() {
                length -= payload.len();
                self.shared_len -= payload.len();
                other.share(payload);
            }
        }
        other.copied.extend_from_slice(&self.copied[self.start..self.start + length]);
        self.start += length;
        // An output that is never quite empty must not grow for ever.
        if self.start >= self.copied.len() - self.start {
            self.copied.drain(..self.start);
            self.shared.if_used().into_iter().flatten().for_each(|(at, _)| *at -= self.start);
            self.start = 0;
        }
    }
}
