//! Byte pipes, which do not know who is at their ends.
//!
//! Fault model: as with TCP, bytes arrive intact and in order, or the pipe breaks. They are split anywhere and delayed.
//! A pipe holds a bounded number of bytes each way, so a reader that stalls blocks the writer. A pipe can be reset, or
//! severed: then nothing more crosses it, and each end learns of that only much later. A break loses any suffix of
//! what was on its way.

use std::{collections::VecDeque, time::Duration};

use super::agenda::{Agenda, Due};
use crate::random::Random;

/// A pipe with a rate delivers no more than this at one go.
const BURST_BYTES: usize = 16 << 10;

/// One end of a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Socket(usize);

impl Socket {
    /// The other end.
    pub fn peer(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The number of the pipe. Pipes are numbered from zero as they are made.
    pub fn pipe(self) -> usize {
        self.0 / 2
    }

    pub(crate) fn index(self) -> usize {
        self.0
    }
}

/// How a pipe treats its bytes.
#[derive(Clone, Copy, Debug)]
pub struct PipeFaults {
    /// The time that every byte takes to cross.
    pub latency: Duration,
    /// How fast bytes leave, each way. `None` is at once.
    pub bytes_per_second: Option<u64>,
    /// The longest further delay of any bytes.
    pub delay: Duration,
    /// The chance that a write is cut in two, which is taken again for the rest.
    pub split: f64,
    /// The most bytes that are written and not yet read, each way.
    pub window: usize,
}

impl Default for PipeFaults {
    fn default() -> Self {
        Self { latency: Duration::ZERO, bytes_per_second: None, delay: Duration::ZERO, split: 0.0, window: 1 << 20 }
    }
}

/// How the bytes towards a socket end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The peer has closed its sending side.
    Finished,
    /// The pipe is broken.
    Reset,
}

/// The bytes towards one socket.
#[derive(Debug)]
struct Stream {
    faults: PipeFaults,
    bytes: VecDeque<u8>,
    /// When each piece of `bytes` arrives, and its length.
    pieces: VecDeque<(Duration, usize)>,
    ending: Option<(Duration, Ending)>,
    /// Whatever is written from now on is lost.
    broken: bool,
    writer_waits: bool,
    /// When all that has been written will have left.
    busy_until: Duration,
}

#[derive(Debug)]
pub(crate) struct Network {
    streams: Vec<Stream>,
    random: Random,
}

impl Network {
    pub(crate) fn new(random: Random) -> Self {
        Self { streams: Vec::new(), random }
    }

    pub(crate) fn open(&mut self, faults: PipeFaults) -> Socket {
        let (bytes, pieces) = (VecDeque::new, VecDeque::new);
        let stream = || Stream {
            faults,
            bytes: bytes(),
            pieces: pieces(),
            ending: None,
            broken: false,
            writer_waits: false,
            busy_until: Duration::ZERO,
        };
        self.streams.extend([stream(), stream()]);
        Socket(self.streams.len() - 2)
    }

    /// Takes what fits. If that is not all, the socket is woken when there is room.
    pub(crate) fn write(&mut self, agenda: &mut Agenda, socket: Socket, bytes: &[u8]) -> usize {
        let stream = &mut self.streams[socket.peer().0];
        let taken = bytes.len().min(stream.faults.window - stream.bytes.len());
        stream.writer_waits |= taken < bytes.len();
        stream.bytes.extend(&bytes[..taken]);
        let mut rest = if stream.broken { 0 } else { taken };
        while rest > 0 {
            let mut length = match self.random.chance(stream.faults.split) {
                // Short pieces cut through headers, where a parser has the most states.
                true if self.random.chance(0.5) => self.random.within(1..=rest.min(4)),
                true => self.random.within(1..=rest),
                false => rest,
            };
            stream.busy_until = stream.busy_until.max(agenda.now);
            if let Some(rate) = stream.faults.bytes_per_second {
                length = length.min(BURST_BYTES);
                stream.busy_until += Duration::from_nanos(length as u64 * 1_000_000_000 / rate);
            }
            rest -= length;
            let time = stream.busy_until + stream.faults.latency + self.random.up_to(stream.faults.delay);
            match stream.pieces.back_mut() {
                Some((last, joined)) if *last >= time && *last > agenda.now => *joined += length,
                _ => {
                    stream.pieces.push_back((time, length));
                    agenda.plan(time, Due::Socket(socket.peer()));
                }
            }
        }
        taken
    }

    /// Appends up to `most` of the bytes that have arrived, and tells if they were the last.
    pub(crate) fn read(
        &mut self,
        agenda: &mut Agenda,
        socket: Socket,
        most: usize,
        to: &mut Vec<u8>,
    ) -> Option<Ending> {
        let stream = &mut self.streams[socket.0];
        let mut taken = 0;
        while let Some((_, length)) = stream.pieces.front_mut().filter(|(time, _)| *time <= agenda.now && taken < most)
        {
            let part = (*length).min(most - taken);
            taken += part;
            *length -= part;
            if *length == 0 {
                stream.pieces.pop_front();
            }
        }
        let (front, back) = stream.bytes.as_slices();
        let from_front = taken.min(front.len());
        to.extend_from_slice(&front[..from_front]);
        to.extend_from_slice(&back[..taken - from_front]);
        stream.bytes.drain(..taken);
        if taken > 0 && std::mem::take(&mut stream.writer_waits) {
            agenda.plan(agenda.now, Due::Socket(socket.peer()));
        }
        stream.ending.filter(|(time, _)| stream.pieces.is_empty() && *time <= agenda.now).map(|(_, ending)| ending)
    }

    /// Whether a read would give bytes or an ending.
    pub(crate) fn is_readable(&self, agenda: &Agenda, socket: Socket) -> bool {
        let stream = &self.streams[socket.0];
        let next = stream.pieces.front().map(|(time, _)| *time).or(stream.ending.map(|(time, _)| time));
        next.is_some_and(|time| time <= agenda.now)
    }

    /// Whether a write would fail.
    pub(crate) fn is_reset(&self, agenda: &Agenda, socket: Socket) -> bool {
        matches!(self.streams[socket.0].ending, Some((time, Ending::Reset)) if time <= agenda.now)
    }

    /// Closes the sending side.
    pub(crate) fn finish(&mut self, agenda: &mut Agenda, socket: Socket) {
        let stream = &self.streams[socket.peer().0];
        if !stream.broken && stream.ending.is_none() {
            self.end(agenda, socket.peer(), Ending::Finished, Duration::ZERO);
        }
    }

    /// Closes the socket. What it has written still arrives, and then the peer's writes fail.
    pub(crate) fn close(&mut self, agenda: &mut Agenda, socket: Socket) {
        if !self.streams[socket.peer().0].broken {
            self.end(agenda, socket.peer(), Ending::Reset, Duration::ZERO);
        }
    }

    /// Breaks the pipe. Each end is reset within `silence`.
    pub(crate) fn sever(&mut self, agenda: &mut Agenda, socket: Socket, silence: Duration) {
        for end in [socket, socket.peer()] {
            let stream = &mut self.streams[end.0];
            if !std::mem::replace(&mut stream.broken, true) {
                stream.pieces.truncate(self.random.within(0..=stream.pieces.len()));
                let after = self.random.up_to(silence);
                self.end(agenda, end, Ending::Reset, after);
            }
        }
    }

    /// Loses all that `socket` has written and its peer has not read.
    pub(crate) fn recall(&mut self, socket: Socket) {
        self.streams[socket.peer().0].pieces.clear();
    }

    fn end(&mut self, agenda: &mut Agenda, towards: Socket, ending: Ending, after: Duration) {
        let stream = &mut self.streams[towards.0];
        let last = stream.pieces.back().map_or(agenda.now, |(time, _)| *time);
        let time = last.max(agenda.now + stream.faults.latency + self.random.up_to(stream.faults.delay)) + after;
        stream.ending = Some((time, ending));
        agenda.plan(time, Due::Socket(towards));
    }
}
