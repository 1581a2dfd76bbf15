//! SwiftMQ's time expressions: the times of day at which a window opens. Times are seconds after midnight.

use std::{fmt, str::FromStr, time::Duration};

const DAY: u32 = 24 * 3600;
/// Bounds how far back a window that is still open can have begun.
const LONGEST: Duration = Duration::from_secs(366 * DAY as u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expression {
    At(Vec<u32>),
    /// From `start` up to and including `stop`, which may be on the other side of midnight.
    Every {
        start: u32,
        stop: u32,
        delay: u32,
        repeat: Option<u32>,
    },
}

impl Expression {
    /// In order. One that falls after midnight belongs to the day on which it falls, as it does in SwiftMQ.
    fn starts(&self) -> Vec<u32> {
        let mut starts = match *self {
            Self::At(ref times) => times.clone(),
            Self::Every { start, stop, delay, repeat } => {
                let all = (start..=next_after(start, stop)).step_by(delay as usize);
                all.take(repeat.map_or(usize::MAX, |count| count as usize)).map(|time| time % DAY).collect()
            }
        };
        starts.sort_unstable();
        starts
    }

    /// One day's windows, each from its first time to `runtime` after its second, which may be on the next day.
    /// Those that touch are joined here, by the clock, so that an hour which the clock repeats leaves no hole.
    pub(super) fn stretches(&self, runtime: Option<Duration>) -> Vec<(u32, u32)> {
        let mut stretches: Vec<(u32, u32)> = Vec::new();
        for start in self.starts() {
            let end = match (runtime, self) {
                (Some(_), _) => start,
                (None, Self::At(_)) => DAY,
                (None, Self::Every { stop, .. }) => next_after(start, *stop),
            };
            match stretches.last_mut() {
                Some((_, last)) if u64::from(start.saturating_sub(*last)) <= runtime.unwrap_or_default().as_secs() => {
                    *last = end;
                }
                _ => stretches.push((start, end)),
            }
        }
        stretches
    }

    /// Whether its windows would have no length without a runtime.
    pub(crate) fn needs_runtime(&self) -> bool {
        matches!(self, Self::Every { start, stop, .. } if start == stop)
    }
}

/// The first time from `earliest` on at which the clock shows `time`.
fn next_after(earliest: u32, time: u32) -> u32 {
    if time < earliest { time + DAY } else { time }
}

impl FromStr for Expression {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let words: Vec<_> = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|it| !it.is_empty()).collect();
        let (start, stop, delay, repeat) = match words[..] {
            ["at", _, ..] => return words[1..].iter().copied().map(parse_time).collect::<Result<_, _>>().map(Self::At),
            ["start", start, "stop", stop, "delay", delay] => (start, stop, delay, None),
            ["start", start, "stop", stop, "delay", delay, "repeat", count] => (start, stop, delay, Some(count)),
            _ => return Err("must be like \"at 06:00, 18:30\" or \"start 08:00 stop 18:00 delay 2h [repeat 3]\""),
        };
        let parse_count = |count: &str| count.parse().ok().filter(|&count| count > 0).ok_or("repeat must be 1 or more");
        let delay = parse_length(delay).map_err(|_| "the delay must be like 90s, 15m or 2h, from 1s to 8784h")?;
        Ok(Self::Every {
            start: parse_time(start)?,
            stop: parse_time(stop)?,
            delay: delay.as_secs() as u32,
            repeat: repeat.map(parse_count).transpose()?,
        })
    }
}

fn parse_time(text: &str) -> Result<u32, &'static str> {
    let time = ["%H:%M", "%H:%M:%S"].iter().find_map(|format| jiff::civil::Time::strptime(format, text).ok());
    let time = time.ok_or("a time must be HH:mm or HH:mm:ss, from 00:00 to 23:59:59")?;
    Ok(time.duration_since(jiff::civil::Time::midnight()).as_secs() as u32)
}

/// Reads a length of time such as `15m`.
pub(crate) fn parse_length(text: &str) -> Result<Duration, &'static str> {
    let seconds = [(['s', 'S'], 1), (['m', 'M'], 60), (['h', 'H'], 3600)]
        .into_iter()
        .find_map(|(unit, seconds)| text.strip_suffix(unit)?.trim_end().parse::<u64>().ok()?.checked_mul(seconds));
    seconds
        .map(Duration::from_secs)
        .filter(|length| !length.is_zero() && *length <= LONGEST)
        .ok_or("must be a whole number with a unit, such as 90s, 15m or 2h, from 1s to 8784h")
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clock = |time: &u32| format!("{:02}:{:02}:{:02}", time / 3600, time / 60 % 60, time % 60);
        match self {
            Self::At(times) => write!(f, "at {}", Vec::from_iter(times.iter().map(clock)).join(", ")),
            Self::Every { start, stop, delay, repeat } => {
                write!(f, "start {} stop {} delay {delay}s", clock(start), clock(stop))?;
                repeat.map_or(Ok(()), |count| write!(f, " repeat {count}"))
            }
        }
    }
}
