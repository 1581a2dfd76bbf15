//! Figures and short lists as people read them.

use indicatif::HumanBytes;
use spinetail_core::inspect::Figure;

/// How many names of a list one cell has.
const NAMES_SHOWN: usize = 3;

pub(in crate::cli) fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

/// A length of time, in its two largest units.
pub(in crate::cli) fn span(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match seconds {
        0 => format!("{milliseconds}ms"),
        1..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m{:02}s", seconds % 60),
        3600..86_400 => format!("{hours}h{:02}m", minutes % 60),
        _ => format!("{days}d{:02}h", hours % 24),
    }
}

/// A total, with its rate while it grows.
pub(in crate::cli) fn figure(Figure { total, rate }: Figure) -> String {
    let decimals = usize::from(rate < 10.0);
    if rate > 0.0 { format!("{total} ({rate:.decimals$}/s)") } else { total.to_string() }
}

pub(in crate::cli) fn abridge(names: &[String]) -> String {
    match names.len() {
        0 => "-".into(),
        1..=NAMES_SHOWN => names.join(", "),
        all => format!("{} and {} more", names[..NAMES_SHOWN].join(", "), all - NAMES_SHOWN),
    }
}

/// The routers on the way to one.
pub(in crate::cli) fn path(routers: &[String]) -> String {
    if routers.is_empty() { "-".into() } else { routers.join(" > ") }
}

/// `noun` must make its plural with an s.
pub(in crate::cli) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(in crate::cli) fn or_dash(cell: Option<impl Into<String>>) -> String {
    cell.map_or_else(|| "-".into(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_changes_its_units_at_each_boundary() {
        let spans = [999, 1000, 59_999, 60_000, 3_599_999, 3_600_000, 86_399_999, 90_000_000].map(span);
        assert_eq!(spans, ["999ms", "1s", "59s", "1m00s", "59m59s", "1h00m", "23h59m", "1d01h"]);
    }

    #[test]
    fn only_a_low_rate_has_a_decimal() {
        let figures = [0.0, 0.26, 1234.56].map(|rate| figure(Figure { total: 7, rate }));
        assert_eq!(figures, ["7", "7 (0.3/s)", "7 (1235/s)"]);
    }
}
