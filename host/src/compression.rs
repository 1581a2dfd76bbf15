//! Link compression on flate2: one raw deflate stream in each direction, flushed after each piece.

use flate2::{Compress, Decompress, FlushCompress, FlushDecompress, Status};
use spinetail_core::{Compression, Compressor};
use spinetail_proto_routing::{Error, compression::MAX_PIECE_BYTES};

/// The router waits while it deflates, so this is the fastest level that stores what it cannot shrink. Level 1 has only
/// fixed codes, and makes encrypted or compressed payloads larger.
const LEVEL: u32 = 2;

/// Room for the headers of a piece's blocks, and for its flush.
const OVERHEAD_BYTES: usize = 64;

/// The [`Compressor`] of every runtime.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deflate;

impl Compressor for Deflate {
    fn open(&self) -> Box<dyn Compression> {
        let outgoing = Compress::new(flate2::Compression::new(LEVEL), false);
        Box::new(Streams { outgoing, incoming: Decompress::new(false) })
    }
}

#[derive(Debug)]
struct Streams {
    outgoing: Compress,
    incoming: Decompress,
}

impl Compression for Streams {
    fn deflate(&mut self, mut plain: &[u8], out: &mut Vec<u8>) {
        loop {
            out.reserve(plain.len() + OVERHEAD_BYTES);
            let before = self.outgoing.total_in();
            self.outgoing.compress_vec(plain, out, FlushCompress::Sync).expect("any bytes can be deflated");
            plain = &plain[(self.outgoing.total_in() - before) as usize..];
            // Only room left over shows that the flush is complete.
            if plain.is_empty() && out.len() < out.capacity() {
                return;
            }
        }
    }

    fn inflate(&mut self, piece: &[u8], out: &mut Vec<u8>) -> Result<(), Error> {
        // One call goes on until the piece or the room runs out, and the extra byte tells which it was.
        out.reserve_exact(MAX_PIECE_BYTES + 1);
        let before = self.incoming.total_in();
        let status = self.incoming.decompress_vec(piece, out, FlushDecompress::Sync);
        let whole = self.incoming.total_in() - before == piece.len() as u64;
        match status {
            Ok(Status::Ok | Status::BufError) if whole && out.len() <= MAX_PIECE_BYTES => Ok(()),
            // The stream lasts as long as its link, so its end is an error too.
            _ => Err(Error::Compression),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(length: usize) -> Vec<u8> {
        let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        std::iter::successors(Some(1), next).map(|state| (state >> 56) as u8).take(length).collect()
    }

    fn deflated(sender: &mut dyn Compression, plain: &[u8]) -> Vec<u8> {
        let mut piece = Vec::new();
        sender.deflate(plain, &mut piece);
        piece
    }

    fn inflated(receiver: &mut dyn Compression, piece: &[u8]) -> Result<Vec<u8>, Error> {
        let mut plain = Vec::new();
        receiver.inflate(piece, &mut plain).map(|()| plain)
    }

    #[test]
    fn each_piece_inflates_whole_without_the_next() {
        let (mut sender, mut receiver) = (Deflate.open(), Deflate.open());
        for length in [1, 0, 0, 2, 300, MAX_PIECE_BYTES, 7, MAX_PIECE_BYTES - 1] {
            for plain in [noise(length), vec![b'a'; length]] {
                let piece = deflated(&mut *sender, &plain);
                assert!(piece.len() <= length + OVERHEAD_BYTES, "{length} bytes grew to {}", piece.len());
                assert_eq!(inflated(&mut *receiver, &piece), Ok(plain));
            }
        }
    }

    #[test]
    fn a_piece_gains_from_those_before_it() {
        let (mut sender, plain) = (Deflate.open(), noise(1000));
        assert!(deflated(&mut *sender, &plain).len() >= 1000);
        assert!(deflated(&mut *sender, &plain).len() < 50);
    }

    #[test]
    fn a_piece_that_inflates_past_the_bound_is_refused_at_the_bound() {
        for length in [MAX_PIECE_BYTES + 1, 4 << 20] {
            let (piece, mut out) = (deflated(&mut *Deflate.open(), &vec![0; length]), Vec::new());
            assert_eq!(Deflate.open().inflate(&piece, &mut out), Err(Error::Compression));
            assert_eq!(out.len(), MAX_PIECE_BYTES + 1);
        }
    }

    #[test]
    fn a_reserved_block_type_and_a_final_block_are_refused() {
        for piece in [&[0x06, 0x00], &[0x03, 0x00]] {
            assert_eq!(inflated(&mut *Deflate.open(), piece), Err(Error::Compression));
        }
    }
}
