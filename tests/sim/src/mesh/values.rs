//! Retained values: all routers end with the same one, and it is the last that was written.

use std::{collections::BTreeMap, time::Duration};

use super::{
    ledger::{Ledger, Message},
    plan::Subject,
};
use crate::trace::{Violation, require};

/// How many retained topics there are.
pub(super) const TOPICS: usize = 2;
/// Writes on two routers that are closer than this may win in either order.
const TIE: Duration = Duration::from_millis(20);

/// The message that each router gives a new subscriber, by topic.
pub(super) type Held = BTreeMap<usize, BTreeMap<String, usize>>;

/// Tells how many topics could be judged. Only its writer passes a value on, so one whose writer has lost it cannot be.
pub(super) fn check(
    ledger: &Ledger,
    held: &Held,
    is_lost: impl Fn(&Message) -> bool,
    clocks_agree: bool,
) -> Result<usize, Violation> {
    let mut judged = 0;
    for topic in (0..TOPICS).map(|leaf| Subject::Retained.topic(leaf)) {
        let writes = || ledger.messages.iter().filter(|message| message.publish.topic == topic && !message.is_refused);
        if writes().any(&is_lost) {
            continue;
        }
        let values: BTreeMap<_, _> = held.iter().map(|(router, values)| (router, values.get(&topic))).collect();
        let value = values.values().next().copied().flatten();
        require!(values.values().all(|other| *other == value), "retained: routers differ on {topic}: {values:?}");

        let sure = || writes().filter(|write| write.acknowledged.is_some());
        let may_be_last = |write: &Message| {
            let is_after = |later: &Message| match later.origin == write.origin {
                true => later.sent > write.sent,
                false => write.acknowledged.is_some_and(|at| later.sent > at + TIE),
            };
            !clocks_agree || !sure().any(is_after)
        };
        let is_right = match value {
            Some(index) => may_be_last(&ledger.messages[*index]),
            None => sure().count() == 0 || writes().any(|write| write.publish.payload.is_empty() && may_be_last(write)),
        };
        require!(is_right, "retained: {topic} ends as message {value:?}, which was not the last");
        judged += usize::from(writes().count() > 0);
    }
    Ok(judged)
}
