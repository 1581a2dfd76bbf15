//! Cuts a stream into frames. A frame that lies whole in the input is not copied.

use alloc::vec::Vec;

use crate::Error;

/// Holds the unfinished frame of one stream.
#[derive(Debug, Default)]
pub struct Deframer {
    partial: Vec<u8>,
    /// `partial` is a whole frame, which has been given out.
    given: bool,
    step: usize,
}

/// The length of the frame that starts `bytes`, with its length field, once that field is there.
fn framed_length(bytes: &[u8], limit: usize) -> Result<Option<usize>, Error> {
    match bytes.first_chunk().map(|length| u32::from_be_bytes(*length) as usize) {
        Some(length) if length > limit => Err(Error::TooLarge { length, limit }),
        length => Ok(length.map(|length| length + 4)),
    }
}

impl Deframer {
    /// Its buffer grows by at least `step` bytes at a time, unless a frame needs less.
    pub fn with_step(step: usize) -> Self {
        Self { step, ..Self::default() }
    }

    /// Takes bytes from `input` up to the end of the next frame, and gives that frame without its length field. Gives
    /// `None` once `input` is used up. A frame over `limit` is refused from its length alone.
    pub fn next<'a, 'input: 'a>(
        &'a mut self,
        input: &mut &'input [u8],
        limit: usize,
    ) -> Result<Option<&'a [u8]>, Error> {
        if core::mem::take(&mut self.given) {
            self.partial = Vec::new();
        }
        if self.partial.is_empty()
            && let Some(frame) = framed_length(input, limit)?.and_then(|length| input.split_off(..length))
        {
            return Ok(Some(&frame[4..]));
        }
        loop {
            let length = framed_length(&self.partial, limit)?;
            if length == Some(self.partial.len()) {
                self.given = true;
                return Ok(Some(&self.partial[4..]));
            }
            let missing = length.unwrap_or(4) - self.partial.len();
            let Some(more) = input.split_off(..missing.min(input.len())).filter(|more| !more.is_empty()) else {
                return Ok(None);
            };
            if self.partial.capacity() - self.partial.len() < more.len() {
                self.partial.reserve_exact(more.len().max(self.partial.len()).max(self.step).min(missing));
            }
            self.partial.extend_from_slice(more);
        }
    }

    /// The bytes that it holds.
    pub fn buffered_bytes(&self) -> usize {
        self.partial.len()
    }
}
