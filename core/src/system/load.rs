//! Moving averages of how fast a total grows, per minute, as Mosquitto's `load` topics give them.

use core::time::Duration;

/// Each average's name, and the minutes over which an old rate fades to 1/e.
pub(super) const SPANS: [(&str, f64); 3] = [("1min", 1.0), ("5min", 5.0), ("15min", 15.0)];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    total: u64,
    pub(super) averages: [f64; SPANS.len()],
}

impl Load {
    /// Takes the total as it is `elapsed` after the last one. Its growth counts as even over that time.
    pub(super) fn advance(&mut self, total: u64, elapsed: Duration) {
        if elapsed.is_zero() {
            return;
        }
        let minutes = elapsed.as_secs_f64() / 60.0;
        let rate = total.saturating_sub(core::mem::replace(&mut self.total, total)) as f64 / minutes;
        for (average, (_, span)) in self.averages.iter_mut().zip(SPANS) {
            *average = rate + (*average - rate) * fading(minutes / span);
        }
    }
}

/// e to the power of `-x`, which `core` does not have, as (1 + x/n) to the power of `-n`.
fn fading(x: f64) -> f64 {
    const DOUBLINGS: u32 = 16;
    (0..DOUBLINGS).fold(1.0 / (1.0 + x / f64::from(1 << DOUBLINGS)), |power, _| power * power)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_rate_gives_the_same_averages_however_often_it_is_looked_at() {
        let (mut often, mut once) = (Load::default(), Load::default());
        (1..=300).for_each(|second| often.advance(second * 10, Duration::from_secs(1)));
        once.advance(3000, Duration::from_secs(300));
        let expected = SPANS.map(|(_, span)| 600.0 * (1.0 - (-5.0 / span).exp()));
        for (average, expected) in [often, once].into_iter().flat_map(|load| load.averages.into_iter().zip(expected)) {
            assert!((average - expected).abs() < 0.01, "{average} is not {expected}");
        }
    }
}
