//! Writes frames.

use alloc::vec::Vec;

use bytes::BufMut;

use super::{Envelope, Frame, Hello, Limits, MAGIC, Position, Reading, Report, Stretch, Update, Version, Wish, kind};

fn text(out: &mut Vec<u8>, text: &str) {
    out.put_u32(text.len() as u32);
    out.extend_from_slice(text.as_bytes());
}

fn name(out: &mut Vec<u8>, name: &str) {
    out.push(name.len() as u8);
    out.extend_from_slice(name.as_bytes());
}

fn names(out: &mut Vec<u8>, path: &str) {
    out.put_u16(path.len() as u16);
    out.extend_from_slice(path.as_bytes());
}

fn optional<T>(out: &mut Vec<u8>, value: Option<T>, put: impl FnOnce(&mut Vec<u8>, T)) {
    out.push(value.is_some().into());
    if let Some(value) = value {
        put(out, value);
    }
}

fn version(out: &mut Vec<u8>, Version { generation, epoch, change }: Version) {
    [generation, epoch, change].into_iter().for_each(|field| out.put_u64(field));
}

fn limits(out: &mut Vec<u8>, limits: Limits) {
    out.put_u32(limits.message_bytes);
    out.put_u32(limits.messages);
}

fn position(out: &mut Vec<u8>, position: Position) {
    out.put_u64(position.epoch);
    out.put_u64(position.number);
}

fn envelope(out: &mut Vec<u8>, envelope: &Envelope<'_>) {
    name(out, envelope.origin);
    name(out, envelope.destination);
    names(out, envelope.trail);
    out.push(envelope.hops);
    out.put_u64(envelope.waited_ms);
    out.extend_from_slice(envelope.cargo);
}

impl Frame<'_> {
    /// Appends the frame, with its length.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&[0; 5]);
        out[start + 4] = self.put_fields(out);
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }

    /// Gives the frame's type.
    fn put_fields(&self, out: &mut Vec<u8>) -> u8 {
        match *self {
            Self::Hello { versions, rest } => {
                out.extend_from_slice(MAGIC);
                out.put_u16(versions.0);
                out.put_u16(versions.1);
                out.extend_from_slice(rest);
                kind::HELLO
            }
            Self::Proof(proof) => {
                out.extend_from_slice(proof);
                kind::PROOF
            }
            Self::Close { fault, cause } => {
                out.push(fault.into());
                text(out, cause);
                kind::CLOSE
            }
            Self::Ping { token, clock } => {
                out.put_u64(token);
                out.put_u64(clock);
                kind::PING
            }
            Self::Pong { token } => {
                out.put_u64(token);
                kind::PONG
            }
            Self::Compressed(bytes) => {
                out.extend_from_slice(bytes);
                kind::COMPRESSED
            }
            Self::Route(route) => {
                name(out, route.router);
                out.push(route.reach as u8);
                names(out, route.path);
                limits(out, route.limits);
                version(out, route.interest);
                kind::ROUTE
            }
            Self::Interest { router, update, more } => {
                name(out, router);
                out.push(more.into());
                version(out, update.version);
                optional(out, update.since, Vec::put_u64);
                out.extend_from_slice(update.changes);
                kind::INTEREST
            }
            Self::Want { router, have } => {
                name(out, router);
                version(out, have);
                kind::WANT
            }
            Self::Outdated { router, held, hops_left } => {
                name(out, router);
                version(out, held);
                out.push(hops_left);
                kind::OUTDATED
            }
            Self::Transfer(ref contents, Stretch { after, last, is_first, round }) => {
                optional(out, after, position);
                position(out, last);
                out.push(is_first.into());
                out.put_u32(round);
                envelope(out, contents);
                kind::TRANSFER
            }
            Self::Datagram(ref contents, epoch) => {
                out.put_u64(epoch);
                envelope(out, contents);
                kind::DATAGRAM
            }
            Self::Confirm { transfers } => {
                out.put_u64(transfers);
                kind::CONFIRM
            }
            Self::Pause => kind::PAUSE,
            Self::Paused => kind::PAUSED,
            Self::Resume => kind::RESUME,
            Self::Receipt(receipt) => {
                name(out, receipt.origin);
                name(out, receipt.destination);
                names(out, receipt.trail);
                optional(out, receipt.applied, position);
                optional(out, receipt.missing, Vec::put_u32);
                kind::RECEIPT
            }
            Self::Survey(survey) => {
                name(out, survey.asker);
                name(out, survey.router);
                out.push(survey.hops_left);
                kind::SURVEY
            }
            Self::Report(report) => {
                name(out, report.asker);
                name(out, report.router);
                out.put_u64(report.taken_ms);
                out.extend_from_slice(report.readings);
                kind::REPORT
            }
        }
    }
}

impl Hello<'_> {
    /// Appends the rest of a [`Frame::Hello`].
    pub fn encode(&self, out: &mut Vec<u8>) {
        name(out, self.name);
        out.put_u64(self.epoch);
        out.extend_from_slice(&self.nonce);
        text(out, self.mechanism);
        out.push(u8::from(self.can_compress) | u8::from(self.wants_compression) << 1 | u8::from(self.wants_xa) << 2);
        out.put_u32(self.keepalive_ms);
        limits(out, self.limits);
        out.put_u32(self.window);
        out.put_u64(self.bandwidth);
        out.push(self.ancestors.len() as u8);
        self.ancestors.iter().for_each(|epoch| out.put_u64(*epoch));
    }
}

impl Update<'_> {
    /// Appends one entry to the `changes` of an update.
    pub fn put_entry(changes: &mut Vec<u8>, number: u64, wish: Wish, entry: &str) {
        changes.put_u64(number);
        changes.push(wish as u8);
        text(changes, entry);
    }
}

impl Report<'_> {
    /// Appends one entry to the `readings` of a report.
    pub fn put_entry(readings: &mut Vec<u8>, neighbour: &str, reading: &Reading) {
        name(readings, neighbour);
        readings.push(reading.condition as u8);
        readings.put_u32(reading.round_trip_ms);
        optional(readings, reading.away_ms, Vec::put_u64);
        for figure in [reading.messages, reading.bytes, reading.backlog_messages, reading.backlog_bytes] {
            readings.put_u64(figure);
        }
    }
}
