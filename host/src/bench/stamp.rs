//! The start of every payload with room for it, which lets a subscriber account for a message by itself.

pub(crate) const STAMP_BYTES: usize = 24;
/// The payload that tries a route, and is no part of the count.
pub(super) const PROBE: &[u8] = b"probe";

#[derive(Clone, Copy, Debug)]
pub(super) struct Stamp {
    /// Random, to tell this run's messages from any others on its topics.
    pub(super) run: u32,
    pub(super) publisher: u32,
    /// Counts the publisher's messages from 0.
    pub(super) sequence: u64,
    /// When it was meant to be sent, from the start of the run.
    pub(super) nanos: u64,
}

impl Stamp {
    pub(super) fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.run.to_be_bytes());
        out.extend_from_slice(&self.publisher.to_be_bytes());
        out.extend_from_slice(&self.sequence.to_be_bytes());
        out.extend_from_slice(&self.nanos.to_be_bytes());
    }

    pub(super) fn read(payload: &[u8]) -> Option<Self> {
        let (run, rest) = payload.split_first_chunk()?;
        let (publisher, rest) = rest.split_first_chunk()?;
        let (sequence, rest) = rest.split_first_chunk()?;
        Some(Self {
            run: u32::from_be_bytes(*run),
            publisher: u32::from_be_bytes(*publisher),
            sequence: u64::from_be_bytes(*sequence),
            nanos: u64::from_be_bytes(*rest.first_chunk()?),
        })
    }
}
