//! Values that follow from the router's seed, and that a client cannot guess from others that it has seen.

use siphasher::sip::SipHasher24;

/// Maps keyed by clients' strings hash with this, seeded, so that no client can make its keys collide.
pub(crate) type SeededHash = foldhash::fast::FixedState;

#[derive(Debug)]
pub(crate) struct Random {
    hasher: SipHasher24,
    drawn: u64,
}

impl Random {
    pub(crate) fn new(seed: u128) -> Self {
        Self { hasher: SipHasher24::new_with_keys(seed as u64, (seed >> 64) as u64), drawn: 0 }
    }

    pub(crate) fn draw(&mut self) -> u64 {
        self.drawn += 1;
        self.hasher.hash(&self.drawn.to_le_bytes())
    }

    pub(crate) fn draw_wide(&mut self) -> u128 {
        u128::from(self.draw()) << 64 | u128::from(self.draw())
    }

    pub(crate) fn hash(&mut self) -> SeededHash {
        SeededHash::with_seed(self.draw())
    }
}
