//! The link protocol through its public seam, with no socket or clock.

mod announce;
mod examples;
mod flow;
mod frames;
mod handshake;
mod interest;

use proptest::test_runner::{Config, RngSeed};
use spinetail_proto_routing::{Deframer, Frame};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4100), failure_persistence: None, ..Config::default() }
}

fn encoded(frame: &Frame<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame.encode(&mut bytes);
    bytes
}

/// The frames in `bytes`, which must all be whole and well formed.
fn decoded(mut bytes: &[u8]) -> Vec<Frame<'_>> {
    let mut frames = Vec::new();
    while !bytes.is_empty() {
        let start = bytes;
        let length = Deframer::default().next(&mut bytes, 1 << 20).unwrap().expect("a whole frame").len();
        frames.push(Frame::decode(&start[4..4 + length]).unwrap());
    }
    frames
}
