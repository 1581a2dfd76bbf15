//! Reads frames. Names and paths are checked here, and nothing may follow a frame's last field.

use nom::{
    IResult, Parser,
    bytes::complete::{tag, take},
    combinator::{all_consuming, cond, rest, verify},
    multi::length_data,
    number::complete::{be_u8, be_u16, be_u32, be_u64},
};

use super::{
    Condition, Envelope, Frame, Hello, Limits, MAGIC, Position, Reach, Reading, Receipt, Report, Route, Stretch,
    Survey, Update, Version, Wish, kind,
};
use crate::{Error, path};

pub(super) type Parsed<'a, T> = IResult<&'a [u8], T, ()>;

pub(super) fn fail<'a, T>() -> Parsed<'a, T> {
    Err(nom::Err::Error(()))
}

fn flag(input: &[u8]) -> Parsed<'_, bool> {
    verify(be_u8, |byte| *byte < 2).map(|byte| byte == 1).parse(input)
}

fn optional<'a, T>(value: fn(&'a [u8]) -> Parsed<'a, T>) -> impl Fn(&'a [u8]) -> Parsed<'a, Option<T>> {
    move |input| flag.flat_map(|present| cond(present, value)).parse(input)
}

fn text(input: &[u8]) -> Parsed<'_, &str> {
    length_data(be_u32).map_res(str::from_utf8).parse(input)
}

fn name(input: &[u8]) -> Parsed<'_, &str> {
    length_data(be_u8).map_opt(|bytes| str::from_utf8(bytes).ok().filter(|name| path::is_name(name))).parse(input)
}

fn names(input: &[u8]) -> Parsed<'_, &str> {
    length_data(be_u16).map_opt(|bytes| str::from_utf8(bytes).ok().filter(|names| path::is_path(names))).parse(input)
}

fn version(input: &[u8]) -> Parsed<'_, Version> {
    (be_u64, be_u64, be_u64).map(|(generation, epoch, change)| Version { generation, epoch, change }).parse(input)
}

fn limits(input: &[u8]) -> Parsed<'_, Limits> {
    let messages = verify(be_u32, |messages| *messages > 0);
    (be_u32, messages)
        .map(|(message_bytes, messages)| Limits { message_bytes, messages }.min(Limits::default()))
        .parse(input)
}

fn position(input: &[u8]) -> Parsed<'_, Position> {
    (be_u64, be_u64).map(|(epoch, number)| Position { epoch, number }).parse(input)
}

fn envelope(input: &[u8]) -> Parsed<'_, Envelope<'_>> {
    let (input, (origin, destination, trail, hops, waited_ms, cargo)) =
        (name, name, names, be_u8, be_u64, rest).parse(input)?;
    Ok((input, Envelope { origin, destination, trail, hops, waited_ms, cargo }))
}

fn route(input: &[u8]) -> Parsed<'_, Route<'_>> {
    let reach = be_u8.map_opt(|byte| [Reach::Gone, Reach::Away, Reach::Live].get(usize::from(byte)).copied());
    let (input, (router, reach, path, limits, interest)) = (name, reach, names, limits, version).parse(input)?;
    if path::names(path).next_back().is_some_and(|last| last != router) {
        return fail();
    }
    Ok((input, Route { router, reach, path, limits, interest }))
}

fn change(input: &[u8]) -> Parsed<'_, (u64, Wish, &str)> {
    let wishes = [Wish::Withdrawn, Wish::Filter, Wish::AbsentGroup, Wish::PresentGroup, Wish::Rule];
    (be_u64, be_u8.map_opt(|byte| wishes.get(usize::from(byte)).copied()), text).parse(input)
}

fn update(input: &[u8]) -> Parsed<'_, Update<'_>> {
    let (input, (version, since, changes)) = (version, optional(be_u64), rest).parse(input)?;
    let mut unchecked = changes;
    while !unchecked.is_empty() {
        (unchecked, _) = verify(change, |(number, ..)| *number <= version.change).parse(unchecked)?;
    }
    Ok((input, Update { version, since, changes }))
}

fn reading(input: &[u8]) -> Parsed<'_, (&str, Reading)> {
    let conditions = [Condition::Down, Condition::Up, Condition::Paused];
    let condition = be_u8.map_opt(|byte| conditions.get(usize::from(byte)).copied());
    let (input, (neighbour, condition, round_trip_ms, away_ms, messages, bytes, backlog_messages, backlog_bytes)) =
        (name, condition, be_u32, optional(be_u64), be_u64, be_u64, be_u64, be_u64).parse(input)?;
    let reading = Reading { condition, round_trip_ms, away_ms, messages, bytes, backlog_messages, backlog_bytes };
    Ok((input, (neighbour, reading)))
}

fn report(input: &[u8]) -> Parsed<'_, Report<'_>> {
    let readings = verify(rest, |readings: &[u8]| readings.len() <= Report::MAX_BYTES);
    let (input, (asker, router, taken_ms, readings)) = (name, name, be_u64, readings).parse(input)?;
    let mut unchecked = readings;
    while !unchecked.is_empty() {
        (unchecked, _) = reading(unchecked)?;
    }
    Ok((input, Report { asker, router, taken_ms, readings }))
}

fn fields(kind: u8, input: &[u8]) -> Parsed<'_, Frame<'_>> {
    match kind {
        kind::HELLO => {
            (tag(MAGIC), (be_u16, be_u16), rest).map(|(_, versions, rest)| Frame::Hello { versions, rest }).parse(input)
        }
        kind::PROOF => rest.map(Frame::Proof).parse(input),
        kind::CLOSE => (flag, text).map(|(fault, cause)| Frame::Close { fault, cause }).parse(input),
        kind::PING => (be_u64, be_u64).map(|(token, clock)| Frame::Ping { token, clock }).parse(input),
        kind::PONG => be_u64.map(|token| Frame::Pong { token }).parse(input),
        kind::COMPRESSED => rest.map(Frame::Compressed).parse(input),
        kind::ROUTE => route.map(Frame::Route).parse(input),
        kind::INTEREST => {
            (name, flag, update).map(|(router, more, update)| Frame::Interest { router, update, more }).parse(input)
        }
        kind::WANT => (name, version).map(|(router, have)| Frame::Want { router, have }).parse(input),
        kind::OUTDATED => (name, version, be_u8)
            .map(|(router, held, hops_left)| Frame::Outdated { router, held, hops_left })
            .parse(input),
        kind::TRANSFER => {
            let (input, (after, last, is_first, round, envelope)) =
                (optional(position), position, flag, be_u32, envelope).parse(input)?;
            Ok((input, Frame::Transfer(envelope, Stretch { after, last, is_first, round })))
        }
        kind::DATAGRAM => (be_u64, envelope).map(|(epoch, envelope)| Frame::Datagram(envelope, epoch)).parse(input),
        kind::CONFIRM => be_u64.map(|transfers| Frame::Confirm { transfers }).parse(input),
        kind::PAUSE => Ok((input, Frame::Pause)),
        kind::PAUSED => Ok((input, Frame::Paused)),
        kind::RESUME => Ok((input, Frame::Resume)),
        kind::RECEIPT => {
            let (input, (origin, destination, trail, applied, missing)) =
                (name, name, names, optional(position), optional(be_u32)).parse(input)?;
            Ok((input, Frame::Receipt(Receipt { origin, destination, trail, applied, missing })))
        }
        kind::SURVEY => (name, name, be_u8)
            .map(|(asker, router, hops_left)| Frame::Survey(Survey { asker, router, hops_left }))
            .parse(input),
        kind::REPORT => report.map(Frame::Report).parse(input),
        _ => fail(),
    }
}

impl<'a> Frame<'a> {
    /// Reads a frame as the [`Deframer`](super::Deframer) gives it. An envelope's messages are checked as they are read.
    pub fn decode(body: &'a [u8]) -> Result<Self, Error> {
        let (&kind, input) = body.split_first().ok_or(Error::Malformed { kind: 0 })?;
        all_consuming(|input| fields(kind, input))
            .parse(input)
            .map(|(_, frame)| frame)
            .map_err(|_| Error::Malformed { kind })
    }
}

impl<'a> Hello<'a> {
    /// Reads the rest of a [`Frame::Hello`]. Later versions may add flags and trailing fields, which are passed over.
    pub fn decode(input: &'a [u8]) -> Result<Self, Error> {
        Self::parse(input).map(|(_, hello)| hello).map_err(|_| Error::Malformed { kind: kind::HELLO })
    }

    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        let nonce = take(32usize).map_res(<[u8; 32]>::try_from);
        let (mut input, (name, epoch, nonce, mechanism, flags, keepalive_ms, limits, window, bandwidth, count)) =
            (name, be_u64, nonce, text, be_u8, be_u32, limits, be_u32, be_u64, be_u8).parse(input)?;
        let mut ancestors = heapless::Vec::new();
        for _ in 0..count {
            (input, _) = be_u64.map_res(|epoch| ancestors.push(epoch)).parse(input)?;
        }
        let [can_compress, wants_compression, wants_xa] = [1, 2, 4].map(|bit| flags & bit != 0);
        Ok((
            input,
            Self {
                name,
                epoch,
                ancestors,
                nonce,
                mechanism,
                can_compress,
                wants_compression,
                wants_xa,
                keepalive_ms,
                limits,
                window,
                bandwidth,
            },
        ))
    }
}

impl<'a> Update<'a> {
    /// Each entry: the number of its latest change, its state and its text.
    pub fn entries(&self) -> impl Iterator<Item = (u64, Wish, &'a str)> + use<'a> {
        each(self.changes, change)
    }
}

impl<'a> Report<'a> {
    /// Each neighbour's name, with its reading.
    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Reading)> + use<'a> {
        each(self.readings, reading)
    }
}

fn each<'a, T>(mut input: &'a [u8], item: fn(&'a [u8]) -> Parsed<'a, T>) -> impl Iterator<Item = T> {
    core::iter::from_fn(move || {
        let (rest, found) = item(input).ok()?;
        input = rest;
        Some(found)
    })
}
