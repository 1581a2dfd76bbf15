//! A subscriber first sees one publisher's messages in the order they were sent, and skips none that it is owed.

use crate::{
    model::{
        Message, MessageId,
        history::{Delivery, History},
        subscriptions::is_shared,
    },
    trace::{Violation, require},
};

pub(in crate::model) fn check(history: &History, delivery: &Delivery<'_>) -> Result<(), Violation> {
    let Delivery { session, message, .. } = *delivery;
    let (client, publisher) = (session.client, message.publisher);
    if message.will_of.is_some() || is_shared(message.content.topic) || session.received.contains_key(&message.id) {
        return Ok(());
    }
    // The publisher may have missed a refusal, and have sent the message again after later ones were taken.
    let retried = |message: &Message| history.allowances.refusals && message.transmissions > 1;

    if let Some(later) = session.latest.get(&publisher).filter(|id| **id > message.id).map(|id| history.message(*id)) {
        // A resend comes late if the first copy passed this session by.
        let queued = session.subscriptions.granted(message.content.topic, message.routed()).least > Some(0);
        let droppable = history.allowances.lossy_client == Some(client) || history.may_vanish(message);
        let resent = message.last_sent > later.first_sent && (!queued || droppable || retried(message));
        // Dropping a message waits for no sync, so a crash can bring it back.
        let explained = resent || droppable && history.halts_since(later.first_sent) > 0;
        require!(explained, "order: c{client} got {message} after {later}");
    }
    if history.allowances.lossy_client != Some(client) {
        for (_, id) in session.owed.range((publisher, MessageId(0))..(publisher, message.id)) {
            let earlier = history.message(*id);
            let excused = retried(earlier) || history.may_vanish(earlier);
            require!(excused, "loss or order: c{client} got {message} without the acknowledged {earlier}");
        }
    }
    Ok(())
}
