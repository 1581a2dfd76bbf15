//! The only source of chance. Each part forks its own generator from the seed, so a seed is a whole run.

use std::{ops::RangeInclusive, time::Duration};

/// A seeded generator that gives the same values on every platform.
#[derive(Clone, Debug)]
pub(crate) struct Random(fastrand::Rng);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(crate) fn fork(&mut self) -> Self {
        Self::new(self.any())
    }

    pub(crate) fn any(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.0.f64() < probability
    }

    pub(crate) fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        self.0.u64(*range.start() as u64..=*range.end() as u64) as usize
    }

    /// One of `choices`, which must not be empty.
    pub(crate) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..=choices.len() - 1)].clone()
    }

    /// Zero for a feature that this seed leaves out, and otherwise one of `rates`.
    pub(crate) fn rate(&mut self, included: f64, rates: &[f64]) -> f64 {
        if self.chance(included) { self.pick(rates) } else { 0.0 }
    }

    pub(crate) fn up_to(&mut self, most: Duration) -> Duration {
        Duration::from_micros(self.0.u64(0..=most.as_micros() as u64))
    }

    pub(crate) fn fill(&mut self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.any().to_le_bytes()[..chunk.len()]);
        }
    }
}
