//! What happens when a timer fires, and which timers a recovered state needs.

use alloc::{format, vec::Vec};
use core::time::Duration;

use spinetail_proto_mqtt::ReasonCode;

use super::{Broker, Cause, close, deliver, lifecycle};
use crate::{
    DropReason, Settings,
    clock::seconds,
    connection::{ConnectionKey, Pause, Phase},
    linking,
    random::Random,
    state::State,
    store::Opening,
    timer::{Timer, Timers},
};

/// Makes a recovered state ready to serve. Clients that were connected count as gone from now, since an idle router
/// writes nothing, and so cannot know when it died.
pub(crate) fn arm_all(state: &mut State, settings: &Settings, opening: &Opening, random: &mut Random) -> Timers {
    let (mut timers, now) = (Timers::default(), opening.stamp.moment.time);
    for key in state.queues.iter().map(|(key, _)| key).collect::<Vec<_>>() {
        state.queues.rewind(key);
        timers.set(Timer::Queue(key), state.queues.first_look(key, now));
        if let Some(session) = state.sessions.get_mut(key) {
            session.absent_since.get_or_insert(now);
            session.gate = opening.gate;
            session.window.interrupt(drop);
            session.window.restart_ids(random.draw() as u16);
            timers.set(Timer::Session(key), session.ends(settings.session_timeout));
        }
    }
    for (queue, will) in &mut state.wills {
        let has_session = state.queues.find(*queue).is_some_and(|key| state.sessions.get(key).is_some());
        let delay = if has_session { seconds(will.delay) } else { Duration::ZERO };
        timers.set(Timer::Will(*queue), Some(*will.due.get_or_insert(now + delay)));
    }
    timers.set(Timer::ExpireRetained, state.retained.next_expiry());
    timers
}

pub(crate) fn fire(broker: &mut Broker, timer: Timer) {
    let parts = &mut broker.parts;
    match timer {
        Timer::Network(timer) => linking::fire(broker, timer),
        Timer::System => crate::system::update(parts),
        Timer::Bridge(index) => crate::bridging::dial(parts, index as usize),
        Timer::Forwarder(index) => _ = parts.forwarders.due.insert(index as usize),
        Timer::Connection(key) => match parts.connections[key].phase {
            Phase::Link => linking::check(broker, key),
            Phase::Bridge(index) => crate::bridging::check(broker, index as usize, key),
            _ => check_connection(broker, key),
        },
        Timer::Payloads => parts.payloads = Default::default(),
        Timer::StopWatching => broker.publisher.recent = None,
        Timer::Session(key) => lifecycle::expire_session(broker, key),
        Timer::Will(queue) => lifecycle::publish_will(broker, queue),
        Timer::Queue(key) => {
            if let Some(queue) = parts.state.queues.get_mut(key) {
                queue.trim_due = true;
                deliver::wake(parts, key);
            }
        }
        // What a failing disk cannot take would pile up in memory, once a second.
        Timer::SaveRetained if parts.store.is_failing() || parts.store.journal.is_backed_up() => {
            parts.timers.set(timer, Some(parts.now() + Duration::from_secs(1)));
        }
        Timer::SaveRetained => save_retained(broker),
        Timer::ExpireRetained => {
            let expired = parts.state.retained.expire(parts.now());
            parts.report.dropped(DropReason::Expired, expired);
            parts.timers.set(timer, parts.state.retained.next_expiry().map(|last| last + Duration::from_millis(1)));
        }
    }
}

/// Journals the retained values that have changed at QoS 0.
pub(crate) fn save_retained(broker: &mut Broker) {
    while broker.parts.state.retained.save(&mut broker.parts.store.journal) {
        broker.end_operation();
    }
}

/// A connection's timer is not moved for every packet. It fires, and is set again if the connection has been heard.
fn check_connection(broker: &mut Broker, key: ConnectionKey) {
    let parts = &mut broker.parts;
    let now = parts.now();
    let connection = &mut parts.connections[key];
    // It is the router that is not listening.
    if connection.pause == Some(Pause::Store) {
        connection.heard = now;
    }
    if connection.next_deadline().is_none_or(|at| now < at) {
        return parts.timers.set(Timer::Connection(key), connection.next_deadline());
    }
    let cause = match connection.phase {
        Phase::Closing | Phase::Aborted => return parts.connections.abort(key),
        Phase::Connecting if connection.pause == Some(Pause::Login) => {
            Cause::fault(ReasonCode::SERVER_BUSY, "it waited too long for its password to be checked")
        }
        Phase::Connecting | Phase::Link | Phase::Bridge(_) => {
            Cause::fault(None, "it sent no CONNECT within the zombi-connection-timeout")
        }
        Phase::Online(_) if connection.deadline.is_some_and(|at| at <= now) => {
            Cause::fault(None, "a publish was refused because the store or a queue is full, and MQTT 3 cannot say so")
        }
        Phase::Online(_) => {
            let text = format!(
                "it was silent for {} ms, the limit from its keepalive or the idle-timeout",
                connection.silence_ms
            );
            Cause::fault(ReasonCode::KEEP_ALIVE_TIMEOUT, text)
        }
    };
    close(broker, key, cause);
}
