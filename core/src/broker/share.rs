//! Deals a shared subscription's messages to its members in turn.
//!
//! A QoS 1 message is only lent: it stays in the group's queue until it is acknowledged, and goes to another member if
//! this one is lost. A QoS 2 message moves into the member's session, which alone may complete it (MQTT-4.8.2-4).

use alloc::vec::Vec;

use spinetail_proto_mqtt::{QoS, put_subscription_id};

use super::{Outlet, Parts, deliver, outlet::Origin};
use crate::{
    DropReason,
    connection::Connections,
    journal::{Entry, Journal},
    message::{Delivery, Number},
    queue::{Head, Item, QueueKey, Queues},
    report::Report,
    session::{Group, Loan, Sessions},
};

/// What dealing a message needs, apart from the queue in which the message may lie.
struct Dealer<'a> {
    key: QueueKey,
    group: &'a mut Group,
    sessions: &'a mut Sessions,
    connections: &'a mut Connections,
    journal: &'a mut Journal,
    report: &'a mut Report,
    subscription_ids: Vec<u8>,
}

impl<'a> Dealer<'a> {
    fn new(parts: &'a mut Parts, key: QueueKey) -> Option<(Self, &'a mut Queues)> {
        let Parts { state, store, connections, report, .. } = parts;
        let (group, sessions, journal) = (state.groups.get_mut(key)?, &mut state.sessions, &mut store.journal);
        Some((
            Self { key, group, sessions, connections, journal, report, subscription_ids: Vec::new() },
            &mut state.queues,
        ))
    }

    /// Sends a message to the next member with room, and tells whether it is lent. `None` if no member has room.
    fn deal(&mut self, item: &Item<'_>, queues: &Queues) -> Option<bool> {
        loop {
            let member = self.group.next_member()?;
            let qos = item.delivery.qos.min(member.options.qos);
            let outlet = Outlet::new(member.queue, self.sessions, queues, self.connections, self.journal, self.report);
            let taker = outlet.filter(|outlet| outlet.session.window.next_unsent().is_none() && outlet.can_take(qos));
            self.group.end_turn(taker.is_some());
            let Some(mut outlet) = taker else {
                if let Some(session) = self.sessions.get_mut(member.queue) {
                    session.passed_over = true;
                }
                continue;
            };
            self.subscription_ids.clear();
            if let Some(id) = member.id() {
                put_subscription_id(&mut self.subscription_ids, id);
            }
            let retain = item.message.retain && member.options.retain_as_published;
            let delivery = Delivery { qos, retain, tag: &self.subscription_ids };
            return Some(outlet.send(
                &Item { delivery, ..*item },
                Origin::Group { group: queues[self.key].id, durable: item.stored && queues[self.key].durable },
            ));
        }
    }

    fn account(&mut self, number: Number, weight: u32, lent: bool, queues: &mut Queues) {
        queues.lend(self.key, number, weight, self.journal);
        if !lent {
            queues.finish(self.key, number, self.journal);
        }
    }
}

/// Deals a new message, if `key` is a group with nothing older and a member with room.
pub(super) fn offer(parts: &mut Parts, key: QueueKey, item: &Item<'_>) -> bool {
    let Some((mut dealer, queues)) = Dealer::new(parts, key).filter(|(dealer, _)| dealer.group.returned.is_empty())
    else {
        return false;
    };
    let Some(lent) = dealer.deal(item, queues) else { return false };
    if item.stored {
        dealer.account(item.number, item.message.weight(), lent, queues);
    }
    true
}

/// Deals what waits, until no member has room.
pub(super) fn dispatch(parts: &mut Parts, key: QueueKey) {
    let Some((mut dealer, queues)) = Dealer::new(parts, key) else { return };
    while let Some((number, parcel)) = dealer.group.returned.pop_first() {
        let item = parcel.item();
        let Some(lent) = dealer.deal(&item, queues) else {
            dealer.group.returned.insert(number, parcel);
            return;
        };
        if item.stored && !lent {
            queues.finish(key, number, dealer.journal);
        }
    }
    while dealer.group.present > 0
        && dealer.group.next_member().is_some()
        && let Head::Ready(number) = queues.head_without_window(key, dealer.journal)
        && let Some(item) = queues.item(key, number)
        && let Some(lent) = dealer.deal(&item, queues)
    {
        let (stored, weight) = (item.stored, item.message.weight());
        queues.pop(key, number);
        if stored {
            dealer.account(number, weight, lent, queues);
        }
    }
    deliver::trim(parts, key);
}

/// Puts a session that has room again back into the rotation of its groups.
pub(super) fn rejoin(parts: &mut Parts, key: QueueKey) {
    let groups = Outlet::with(parts, key, |outlet, _| {
        let is_ready = outlet.session.passed_over
            && outlet.session.window.next_unsent().is_none()
            && outlet.can_take(QoS::AtLeastOnce);
        outlet.session.passed_over &= !is_ready;
        is_ready.then(|| outlet.session.groups.iter().copied().collect::<Vec<_>>())
    });
    for group_key in groups.flatten().unwrap_or_default() {
        if let Some(group) = parts.state.groups.get_mut(group_key) {
            group.enter_rotation(key);
            dispatch(parts, group_key);
        }
    }
}

/// A member has acknowledged what it was lent.
pub(super) fn settle(parts: &mut Parts, loan: Loan) {
    if let Some(key) = parts.state.queues.find(loan.group).filter(|_| loan.stored) {
        parts.state.queues.finish(key, loan.number, &mut parts.store.journal);
    }
}

/// Counts one more member of a group as connected.
pub(super) fn arrive(parts: &mut Parts, key: QueueKey) {
    if let Some(group) = parts.state.groups.get_mut(key) {
        group.present += 1;
        if group.present == 1 {
            parts.state.subscriptions.touch(&group.name);
        }
        parts.state.queues[key].attached = true;
    }
}

/// Counts one member less, and deals what that one has given back.
pub(super) fn depart(parts: &mut Parts, key: QueueKey) {
    let Some(group) = parts.state.groups.get_mut(key) else { return };
    group.present -= 1;
    if group.present > 0 {
        return parts.store.woken.push(key);
    }
    parts.state.subscriptions.touch(&group.name);
    let queue = &mut parts.state.queues[key];
    queue.attached = false;
    // What is in the journal need not wait in memory for a member to return.
    let all_back = group.returned.len() == queue.backlog.taken.len();
    if queue.load().unstored_messages == 0 && all_back && group.returned.values().all(|parcel| parcel.item().stored) {
        group.returned.clear();
        parts.report.dropped(DropReason::Absent, queue.load().qos0_messages);
        parts.state.queues.rewind(key);
        parts.store.woken.push(key);
    }
}

/// Makes what a leaving member was lent its own, since it must still be sent again to that client (MQTT-3.10.4-3).
/// A clean session could not keep it, so its loans run on.
pub(super) fn hand_over_loans(parts: &mut Parts, session_key: QueueKey, key: QueueKey) {
    let Parts { state, store, .. } = parts;
    let Some(session) = state.sessions.get_mut(session_key).filter(|_| state.queues[session_key].durable) else {
        return;
    };
    let queue = state.queues[session_key].id;
    for (packet_id, parcel) in session.window.loans(state.queues[key].id) {
        store.journal.note(&Entry::Send { queue, packet_id, qos: QoS::AtLeastOnce, carried: parcel.item().into() });
        if let Some(loan) = parcel.loan.take().filter(|loan| loan.stored) {
            state.queues.finish(key, loan.number, &mut store.journal);
        }
    }
}

/// Ends a group that has no member left. If that was not its members' wish, its stored messages are kept.
pub(super) fn close_if_empty(parts: &mut Parts, key: QueueKey, keep_messages: bool) {
    if let Some(group) = parts.state.groups.get(key).filter(|group| group.is_empty()) {
        let unstored = group.returned.values().filter(|parcel| !parcel.item().stored).count();
        parts.report.dropped(DropReason::SessionEnded, unstored as u64);
        let name = keep_messages.then(|| alloc::format!("dead${}", group.name));
        parts.retire_queue(key, name.as_deref());
    }
}
