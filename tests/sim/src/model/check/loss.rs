//! Once all has drained, every acknowledged message has reached every session and group that it was owed to. What a
//! limit or damage took has been reported.

use crate::{
    model::{
        Message, Reports, Tick,
        history::{History, Session},
        subscriptions::is_shared,
    },
    trace::{Violation, require},
};

pub(in crate::model) fn check(history: &History, reports: &Reports) -> Result<(), Violation> {
    let mut over_limit = 0;
    let missing = |message: &Message, receiver: std::fmt::Arguments<'_>| {
        require!(history.may_vanish(message), "loss: {receiver} never got the acknowledged {message}");
        let silent = message.damaged && message.content.expiry_seconds.is_none() && !reports.damage;
        require!(!silent, "silent loss: damage took {message} from {receiver}, and nothing was logged");
        Ok(())
    };
    for session in history.live_sessions() {
        for message in session.owed.iter().map(|(_, id)| history.message(*id)) {
            if history.allowances.lossy_client == Some(session.client) && !history.may_vanish(message) {
                over_limit += 1;
            } else {
                missing(message, format_args!("c{}", session.client))?;
            }
        }
    }
    let counted = reports.dropped_at_limit;
    require!(over_limit <= counted, "silent loss: a queue dropped {over_limit} messages, and {counted} were counted");

    for message in history.messages.iter().filter(|message| is_owed_to_group(history, message)) {
        if !history.sessions.iter().any(|session| session.received.contains_key(&message.id)) {
            missing(message, format_args!("its group"))?;
        }
    }
    Ok(())
}

fn is_owed_to_group(history: &History, message: &Message) -> bool {
    let content = message.content;
    if !is_shared(content.topic) || content.qos == 0 || message.accepted.is_none() {
        return false;
    }
    let granted = |session: &Session| session.subscriptions.granted(content.topic, message.first_sent..Tick::MAX);
    // A group ends with its last member, and is only durable while it has a persistent one.
    let lasted = history.live_sessions().any(|session| !session.keeps.is_zero() && granted(session).least.is_some());
    // A delivery becomes the member's own, and ends with its session, at QoS 2 or if a persistent member leaves.
    let may_own = |session: &Session| {
        let left = session.persistent && session.subscriptions.unsubscribed_since(content.topic, message.first_sent);
        granted(session).most.is_some_and(|qos| left || qos.min(content.qos) == 2)
    };
    let mut ended = history.sessions.iter().filter(|session| session.ended > Some(message.first_sent));
    lasted && !ended.any(may_own)
}
