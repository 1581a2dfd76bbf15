//! QoS 2 is never delivered twice. Other messages repeat only where a resend or a new connection explains it.

use crate::{
    model::{
        history::{Delivery, History, Session},
        subscriptions::is_shared,
    },
    trace::{Violation, require},
};

pub(in crate::model) fn check(history: &History, delivery: &Delivery<'_>) -> Result<(), Violation> {
    let Delivery { session, message, pipe, qos, .. } = *delivery;
    if message.damaged || history.allowances.damaged_state {
        return Ok(());
    }
    let copies = |session: &Session| session.received.get(&message.id).copied().unwrap_or_default();
    let earlier = copies(session);
    let taken_in = match (message.will_of, message.content.qos) {
        (Some(_), _) => 1 + history.halts_since(message.first_sent) as u32,
        (None, 1) => message.transmissions,
        (None, _) => 1,
    };
    let fresh = match qos {
        0 => earlier.by_qos[0] < taken_in,
        1 => earlier.last_pipe != pipe || earlier.on_last_pipe < taken_in,
        _ if is_shared(message.content.topic) => history.sessions.iter().all(|member| copies(member).by_qos[2] == 0),
        _ => earlier.by_qos[2] == 0,
    };
    require!(fresh, "duplicate: c{} got {message} at QoS {qos}, and it had been delivered before", session.client);
    Ok(())
}
