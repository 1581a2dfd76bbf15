//! Carries out an operator's commands, and tells the log of each.

use alloc::format;

use spinetail_proto_mqtt::ReasonCode;

use super::{Answer, Command, Done, QueueKind, Refusal, clients, desk::Begun, queues, replay::Replay};
use crate::{
    DropReason, Event, bridging,
    broker::{Broker, Cause, close, end_session},
    forwarding,
    journal::Entry,
    linking,
    queue::{Exit, QueueKey},
};

pub(super) fn carry_out(broker: &mut Broker, command: Command) -> Result<Begun, Refusal> {
    let parts = &mut broker.parts;
    let turned =
        |enabled, what: &str, name: &str| format!("turned {what} {name:?} {}", if enabled { "on" } else { "off" });
    let (action, discarded) = match command {
        Command::Replay { queue, into } => return Replay::begin(parts, queue, into.as_deref()).map(Begun::Replaying),
        Command::Purge { queue } => {
            let messages = queues::find(&parts.state, &queue)?.into_iter().map(|key| purge(broker, key)).sum();
            (format!("purged {messages} messages from queue {queue:?}"), Some(messages))
        }
        Command::Disconnect { client_id } => {
            if !disconnect(broker, clients::find(&broker.parts.state, &client_id)?, "an operator disconnected it") {
                return Err(Refusal::Conflict(format!("client {client_id:?} is not connected")));
            }
            (format!("disconnected client {client_id:?}"), None)
        }
        Command::DeleteSession { client_id } => {
            let messages = delete_session(broker, clients::find(&broker.parts.state, &client_id)?);
            (format!("deleted the session of client {client_id:?}, with {messages} messages"), Some(messages))
        }
        Command::SetConnector { name, enabled } => {
            let index =
                index_of("connector", &name, parts.settings.network.connectors.iter().map(|it| &*it.link.name))?;
            linking::set_connector(broker, index, enabled);
            (turned(enabled, "connector", &name), None)
        }
        Command::SetBridge { name, enabled } => {
            let index = index_of("bridge", &name, parts.settings.bridges.iter().map(|it| &*it.name))?;
            bridging::set_quiesced(parts, index, !enabled);
            (turned(enabled, "bridge", &name), None)
        }
        Command::SetForwarder { name, enabled } => {
            let index = index_of("forwarder", &name, parts.settings.forwarders.iter().map(|it| &*it.name))?;
            parts.forwarders.set_enabled(index, enabled);
            (turned(enabled, "forwarder", &name), None)
        }
        Command::Forget { router } => {
            let messages = linking::forget(parts, &router)?;
            (format!("made this router forget router {router:?}, and {messages} messages for it"), Some(messages))
        }
    };
    broker.parts.report.event(Event::Operated { action });
    broker.end_operation();
    Ok(match discarded {
        Some(messages) => Begun::Stored(Done { messages, running: false }),
        None => Begun::Answered(Answer::Done(Done::default())),
    })
}

fn index_of<'a>(what: &str, name: &str, mut names: impl Iterator<Item = &'a str>) -> Result<usize, Refusal> {
    names.position(|it| it == name).ok_or_else(|| Refusal::NotFound(format!("there is no {what} {name:?}")))
}

/// Tells whether the session had a connection.
fn disconnect(broker: &mut Broker, key: QueueKey, text: &'static str) -> bool {
    let connection = broker.parts.state.sessions.get(key).and_then(|session| session.connection);
    connection.map(|it| close(broker, it, Cause::routine(Some(ReasonCode::ADMINISTRATIVE_ACTION), text))).is_some()
}

fn delete_session(broker: &mut Broker, key: QueueKey) -> u64 {
    let id = broker.parts.state.queues[key].id;
    let mut messages = purge(broker, key);
    disconnect(broker, key, "an operator deleted its session");
    if broker.parts.state.queues.find(id).is_some() {
        // It may have been sent its own will.
        messages += purge(broker, key);
        // The operator has not asked to lose what a shared subscription holds, so that becomes dead letters.
        end_session(broker, key, true);
    }
    messages
}

/// Discards what a queue holds, and gives the number of messages. Those that have been sent may still arrive.
fn purge(broker: &mut Broker, key: QueueKey) -> u64 {
    let state = &broker.parts.state;
    let queue = &state.queues[key];
    let (id, peer, exit) = (queue.id, queue.peer, queue.exit);
    let mut messages = queue.messages();
    if queues::kind(state, key) == QueueKind::Bridge {
        bridging::abandon(broker, key);
    }
    let parts = &mut broker.parts;
    if let Some(peer) = peer {
        messages = linking::purge(parts, peer);
    } else {
        messages += parts.state.queues[key].load().qos0_messages;
        if let Some(group) = parts.state.groups.get_mut(key) {
            messages += core::mem::take(&mut group.returned).values().filter(|it| !it.item().stored).count() as u64;
        }
        parts.change(key, &Entry::Purge { queue: id, cursor: parts.store.journal.stamp().next_number });
        parts.state.queues.start_afresh(key);
        if let Some(Exit::Forwarder(index)) = exit {
            messages += forwarding::abandon(parts, index as usize);
        }
        parts.store.woken.push(key);
    }
    parts.report.dropped(DropReason::Purged, messages);
    messages
}
