//! Compression of a link's whole stream of frames, so that each message gains from those before it.
//!
//! The format is raw deflate with a sync flush after each piece. The library that does it comes from the host.

use alloc::{boxed::Box, vec::Vec};
use core::fmt;

use crate::{Error, Frame};

/// No [`Frame::Compressed`] inflates to more than this.
pub const MAX_PIECE_BYTES: usize = 64 << 10;

/// Makes the state for one link.
pub trait Compressor: fmt::Debug + Send + Sync {
    /// Both directions of a new link.
    fn open(&self) -> Box<dyn Compression>;
}

/// All make the same format.
impl PartialEq for dyn Compressor {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Both directions of one link's compression.
pub trait Compression: fmt::Debug + Send {
    /// Appends the deflated form of `plain`, flushed so that all of it can be inflated.
    fn deflate(&mut self, plain: &[u8], out: &mut Vec<u8>);

    /// Appends the inflated form of `piece` to the empty `out`. It fails with [`Error::Compression`] if `piece` is
    /// corrupt or would give more than [`MAX_PIECE_BYTES`].
    fn inflate(&mut self, piece: &[u8], out: &mut Vec<u8>) -> Result<(), Error>;
}

/// Appends the frames in `plain` as compressed frames.
pub fn pack(compression: &mut dyn Compression, plain: &[u8], out: &mut Vec<u8>) {
    let mut deflated = Vec::new();
    for piece in plain.chunks(MAX_PIECE_BYTES) {
        deflated.clear();
        compression.deflate(piece, &mut deflated);
        Frame::Compressed(&deflated).encode(out);
    }
}
