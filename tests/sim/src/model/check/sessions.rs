//! A persistent session is there until it expires or its client ends it, and not afterwards.

use std::time::Duration;

use crate::{
    model::history::History,
    trace::{Violation, require},
};

/// Whether the session of the answered connection `pipe` may be gone by now.
pub(in crate::model) fn may_be_gone(history: &History, pipe: usize) -> bool {
    let connection = &history.connections[&pipe];
    let keeps = connection.terms.keeps;
    // Its expiry then counts from an earlier absence.
    let forgotten = connection.resumed_unsynced && connection.accepted.is_some_and(|at| history.may_be_undone(at.tick));
    forgotten && keeps != Duration::MAX
        || connection.ended.is_some_and(|ended| history.may_have_passed(keeps, ended, history.now.time))
}

/// `pipe` has its CONNACK, and `previous` was its client's last connection to get one.
pub(in crate::model) fn check(history: &History, previous: Option<usize>, pipe: usize) -> Result<(), Violation> {
    let connection = &history.connections[&pipe];
    let (client, resumed) = (connection.client, connection.resumed);
    require!(!(resumed && connection.terms.clean_start), "c{client} asked for a new session and got its old one");
    let Some(previous) = previous.filter(|_| !connection.terms.clean_start) else { return Ok(()) };
    require!(resumed || may_be_gone(history, previous), "loss: the session of c{client} is gone before its time");

    let before = &history.connections[&previous];
    // An attempt that got no answer may have made or prolonged a session.
    if resumed && history.accepted_after(previous).count() == 1 {
        let keeps = before.terms.keeps;
        let expired = before.ended.is_some_and(|ended| history.must_have_passed(keeps, ended, connection.opened));
        require!(!keeps.is_zero() && !expired, "c{client} resumed a session that should have ended");
    }
    Ok(())
}
