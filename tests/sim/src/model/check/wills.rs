//! A will is published if its connection ends without a goodbye and its session is not resumed in time, and only then.

use std::time::Duration;

use crate::{
    model::{
        Message, Tick,
        history::{Connection, History},
    },
    trace::{Violation, require},
};

fn wait(connection: &Connection) -> Duration {
    connection.terms.will_delay.min(connection.terms.keeps)
}

fn said_goodbye(connection: &Connection) -> bool {
    connection.goodbye_end.is_some_and(|end| connection.bytes_read >= end)
}

/// The will of the connection `pipe` has just reached a subscriber.
pub(in crate::model) fn check(history: &History, will: &Message, pipe: usize) -> Result<(), Violation> {
    let connection = &history.connections[&pipe];
    let Some(ended) = connection.accepted.and(connection.ended) else {
        return Err(Violation(format!("{will} was published, and its connection has not ended")));
    };
    let withdrawn = said_goodbye(connection) && connection.ended_well && !history.may_be_undone(ended.tick);
    require!(!withdrawn, "{will} was published after a DISCONNECT had withdrawn it");

    let due = |time| history.may_have_passed(wait(connection), ended, time);
    let session_ended = history.accepted_after(pipe).any(|(later, _)| !later.resumed || later.terms.keeps.is_zero());
    require!(session_ended || due(history.now.time), "{will} was published before its delay had passed");
    if let Some((next, accepted)) = history.accepted_after(pipe).next() {
        let cancelled = next.resumed && !due(accepted.time) && !history.may_be_undone(accepted.tick);
        require!(!cancelled, "{will} was published although its session was resumed in time");
    }
    Ok(())
}

fn is_due(history: &History, pipe: usize) -> bool {
    let connection = &history.connections[&pipe];
    let (Some(accepted), Some(ended)) = (connection.accepted, connection.ended) else { return false };
    // The CONNACK of a clean session does not wait for its will to be synced.
    let promised = !connection.terms.keeps.is_zero() && connection.answered && !connection.resumed_unsynced;
    let stored = promised || !history.may_be_undone(accepted.tick);
    let waited = history.accepted_after(pipe).next().is_none_or(|(next, at)| {
        let in_time = next.resumed && !history.must_have_passed(wait(connection), ended, at);
        !in_time && !history.may_be_undone(at.tick)
    });
    stored && !said_goodbye(connection) && (wait(connection).is_zero() || waited)
}

/// Once all has drained: each will that was due has reached those who were subscribed all along, or was counted as
/// `dropped` for want of room.
pub(in crate::model) fn none_lost(history: &History, dropped: u64) -> Result<(), Violation> {
    let mut excuses = if history.allowances.refusals { dropped } else { 0 };
    let wills = history.messages.iter().filter(|will| will.content.qos > 0 && !history.may_vanish(will));
    for will in wills.filter(|will| will.will_of.is_some_and(|pipe| is_due(history, pipe))) {
        for session in history.live_sessions().filter(|session| history.allowances.lossy_client != Some(session.client))
        {
            let owed = session.subscriptions.granted(will.content.topic, will.first_sent..Tick::MAX).least > Some(0);
            if owed && !session.received.contains_key(&will.id) {
                require!(excuses > 0, "loss: c{} never got {will}", session.client);
                excuses -= 1;
            }
        }
    }
    Ok(())
}
