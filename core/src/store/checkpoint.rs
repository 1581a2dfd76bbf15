//! A checkpoint: the durable state between two batches, written as the entries that would build it again.
//!
//! It holds positions and not messages, so its size, and the time that a start takes, follow the live state and not the
//! backlog. It is written twice, since nothing else could make up for damage to it.

use alloc::{vec, vec::Vec};

use spinetail_proto_mqtt::QoS;

use crate::{
    DiskOp, FileId, FileName,
    codec::Field,
    journal::{Carried, Entry, FileIds, RecordBuffer, Stamp, replace_file},
    queue::{Queue, QueueKey},
    session::{Awaiting, Cargo, Replay, Session},
    state::State,
};

/// Entries share records of about this size.
const RECORD_BYTES: usize = 2048;

#[derive(Debug)]
pub(super) struct Checkpoint {
    pub(super) id: FileId,
    /// Of one copy.
    pub(super) bytes: u64,
    /// What the copies are called until they are synced.
    pub(super) spares: [FileId; 2],
}

impl Checkpoint {
    /// Takes a checkpoint, and gives the steps that store it. The journal must have no open batch.
    pub(super) fn take(state: &State, stamp: Stamp, ids: &mut FileIds) -> (Self, Vec<DiskOp>) {
        let id = ids.next();
        let bytes = encode(state, stamp, id);
        let checkpoint =
            Self { id, bytes: bytes.len() as u64, spares: [ids.numbered(id.number), ids.numbered(id.number)] };
        let mut ops = vec![];
        ops.extend(replace_file(checkpoint.spares[0], FileName::Checkpoint(id), bytes.clone()));
        ops.extend(replace_file(checkpoint.spares[1], FileName::Mirror(id), bytes));
        ops.push(DiskOp::SyncDirectory);
        (checkpoint, ops)
    }

    pub(super) fn files(&self) -> [(FileName, u64); 2] {
        [(FileName::Checkpoint(self.id), self.bytes), (FileName::Mirror(self.id), self.bytes)]
    }
}

struct Writer {
    records: RecordBuffer,
    entries: Vec<u8>,
}

impl Writer {
    fn put(&mut self, entry: &Entry<'_>) {
        entry.put(&mut self.entries);
        if self.entries.len() >= RECORD_BYTES {
            self.end_record();
        }
    }

    fn end_record(&mut self) {
        if !self.entries.is_empty() {
            self.records.push_with(|out| out.append(&mut self.entries));
        }
    }
}

fn encode(state: &State, stamp: Stamp, id: FileId) -> Vec<u8> {
    let mut out = Writer { records: RecordBuffer::new(id.salt, 0, Vec::new()), entries: Vec::new() };
    out.records.push(&Entry::Manifest {
        stamp,
        files: state.queues.segments.all.iter().map(|segment| segment.file).collect(),
    });
    let durable = || state.queues.iter().filter(|(_, queue)| queue.durable);

    state.network.entries(&state.queues, |entry| out.put(entry));
    // Groups come before the sessions that join them.
    for (key, queue) in durable() {
        if let Some(group) = state.groups.get(key) {
            out.put(&Entry::Group { queue: queue.id, name: &group.name });
        }
    }
    for (queue, name) in &state.dead_letters {
        out.put(&Entry::DeadLetter { queue: *queue, name });
    }
    for (key, queue) in durable() {
        let backlog = &queue.backlog;
        let (taken, mut spans) =
            (backlog.taken.iter().copied().collect(), Vec::from_iter(backlog.spans.iter().cloned()));
        if let Some((first, oldest)) = spans.first_mut().zip(state.queues.oldest_stored(key)) {
            first.since = oldest;
        }
        out.put(&Entry::Backlog {
            queue: queue.id,
            cursor: backlog.cursor,
            expires: backlog.totals.expires,
            taken,
            spans,
        });
        if let Some(session) = state.sessions.get(key) {
            put_session(&mut out, state, key, queue, session);
        }
    }
    out.put(&Entry::Timeline { points: state.queues.stored_timeline() });
    for (queue, will) in &state.wills {
        let author = will.author.as_ref().map(|(user, client)| (&**user, &**client));
        out.put(&Entry::Will { queue: *queue, author, delay: will.delay, message: will.message.view() });
        if let Some(due) = will.due {
            out.put(&Entry::WillDue { queue: *queue, due });
        }
    }
    state.retained.entries().for_each(|entry| out.put(&entry));
    out.end_record();
    out.records.push(&Entry::End);
    out.records.bytes
}

fn put_session(out: &mut Writer, state: &State, key: QueueKey, queue: &Queue, session: &Session) {
    let queue = queue.id;
    out.put(&session.entry(queue));
    for (filter, subscriber) in state.subscriptions.of(key) {
        out.put(&Entry::Subscribe { queue, filter: &filter, options: subscriber.options, id: subscriber.id() });
    }
    for group in session.groups.iter().filter_map(|group| state.groups.get(*group)) {
        if let Some(member) = group.member(key) {
            out.put(&Entry::Subscribe { queue, filter: &group.name, options: member.options, id: member.id() });
        }
    }
    if let Some(stored) = state.bridged.get(&key) {
        stored
            .subscribed
            .iter()
            .for_each(|(filter, qos)| out.put(&Entry::Subscribed { queue, filter, qos: Some(*qos) }));
        stored.missed.iter().for_each(|topic| out.put(&Entry::Missed { queue, topic, is_missed: true }));
    }
    for packet_id in session.held.iter() {
        out.put(&Entry::Hold { queue, packet_id });
    }
    // A loan is still its group's message.
    for flight in session.window.flights().filter(|flight| flight.cargo.loan().is_none()) {
        let carried = match &flight.cargo {
            Cargo::Nothing => Carried::Nothing,
            // The backlog already has it as taken, with its weight.
            Cargo::Queued(number) => Carried::Queued { number: *number, weight: 0 },
            Cargo::Parcel(parcel) => parcel.item().into(),
        };
        let qos = if flight.awaiting == Awaiting::Ack { QoS::AtLeastOnce } else { QoS::ExactlyOnce };
        out.put(&Entry::Send { queue, packet_id: flight.packet_id, qos, carried });
        if flight.awaiting == Awaiting::Comp {
            out.put(&Entry::Received { queue, packet_id: flight.packet_id });
        }
    }
    for Replay { at, filter, qos, id, after } in session.replays.iter().filter(|replay| replay.qos > QoS::AtMostOnce) {
        out.put(&Entry::Replay { queue, at: *at, filter, qos: *qos, id: *id, after });
    }
}
