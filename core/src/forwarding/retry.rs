//! When a message that has failed is tried again, and when it is given up.

use core::time::Duration;

use super::Outcome;
use crate::RetryPolicy;

/// No destination is left alone for longer on its own say.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// What becomes of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Done,
    Again,
    DeadLetter,
    Discard,
}

impl RetryPolicy {
    /// Counts an outcome against the message's `failures`.
    pub(super) fn judge(&self, outcome: &Outcome, failures: &mut u32) -> Fate {
        match outcome {
            Outcome::Delivered => return Fate::Done,
            Outcome::Rejected(_) => {}
            Outcome::Undeliverable(_) => *failures = u32::MAX,
            Outcome::Outage { .. } if self.discard => {}
            Outcome::Outage { .. } | Outcome::Suspected(_) | Outcome::Blocked(_) | Outcome::NotTried => {
                return Fate::Again;
            }
        }
        *failures = failures.saturating_add(1);
        match self.max_redeliveries {
            Some(most) if *failures > most && self.discard => Fate::Discard,
            Some(most) if *failures > most => Fate::DeadLetter,
            _ => Fate::Again,
        }
    }

    /// The pause after `streak` failures in a row.
    pub(super) fn pause(&self, streak: u32) -> Duration {
        let backoff = self.delay.saturating_mul(1 << streak.saturating_sub(1).min(31)).min(self.max_delay);
        backoff.max(Duration::from_millis(1))
    }
}

/// The pause that the destination asked for, if it did.
pub(super) fn asked_pause(outcome: &Outcome) -> Option<Duration> {
    let Outcome::Outage { retry_after, .. } = outcome else { return None };
    retry_after.map(|asked| asked.min(MAX_RETRY_AFTER))
}
