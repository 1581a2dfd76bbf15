//! A message that has expired is not sent, unless its delivery had already begun.

use std::time::Duration;

use crate::{
    model::history::{Delivery, History},
    trace::{Violation, require},
};

pub(in crate::model) fn check(history: &History, delivery: &Delivery<'_>) -> Result<(), Violation> {
    let Delivery { session, message, pipe, resent, .. } = *delivery;
    let Some((seconds, accepted)) = message.content.expiry_seconds.zip(message.accepted) else { return Ok(()) };
    // It may have lain in the pipe for a long time, but not from before the pipe was opened.
    let opened = history.connections[&pipe].opened;
    let expired = history.must_have_passed(Duration::from_secs(seconds.into()), accepted, opened);
    require!(resent || !expired, "c{} got {message} after it had expired", session.client);
    Ok(())
}
