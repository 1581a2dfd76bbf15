//! Log lines on their way to a stream that may be slow, full or closed. Whoever logs never waits for it.

use std::{
    io::{self, Write},
    mem,
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

use crate::lock;

const CAPACITY_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct LogQueue {
    state: Mutex<State>,
    filled: Condvar,
    drained: Condvar,
}

#[derive(Debug)]
struct State {
    waiting: Vec<u8>,
    /// Lines have been queued that are neither written nor given up.
    busy: bool,
    dropped_lines: usize,
}

impl LogQueue {
    pub(super) const fn new() -> Self {
        let state = State { waiting: Vec::new(), busy: false, dropped_lines: 0 };
        Self { state: Mutex::new(state), filled: Condvar::new(), drained: Condvar::new() }
    }

    /// Waits for lines and writes them. If the stream takes them, `report` is told of any that were dropped before.
    pub(super) fn write_batch(&self, stream: &mut impl Write, report: impl FnOnce(usize)) {
        let filled = self.filled.wait_while(lock(&self.state), |state| state.waiting.is_empty());
        let batch = mem::take(&mut filled.unwrap_or_else(PoisonError::into_inner).waiting);
        if stream.write_all(&batch).is_ok() {
            let dropped = mem::take(&mut lock(&self.state).dropped_lines);
            if dropped > 0 {
                report(dropped);
            }
        } else {
            lock(&self.state).dropped_lines += batch.iter().filter(|byte| **byte == b'\n').count();
        }
        let mut state = lock(&self.state);
        state.busy = !state.waiting.is_empty();
        self.drained.notify_all();
    }

    /// Waits until all is written, or for `patience`.
    pub(super) fn drain(&self, patience: Duration) {
        drop(self.drained.wait_timeout_while(lock(&self.state), patience, |state| state.busy));
    }
}

/// Each write is one line, and is queued or dropped whole.
impl Write for &LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut state = lock(&self.state);
        if state.waiting.len() >= CAPACITY_BYTES {
            state.dropped_lines += 1;
        } else {
            state.waiting.extend_from_slice(line);
            if !mem::replace(&mut state.busy, true) {
                self.filled.notify_one();
            }
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_past_the_capacity_are_dropped_and_counted() {
        let queue = LogQueue::new();
        (0..1030).for_each(|_| (&queue).write_all(&[b'x'; 1024]).unwrap());
        let (mut stream, mut dropped) = (Vec::new(), 0);
        queue.write_batch(&mut stream, |lines| dropped = lines);
        assert_eq!((stream.len(), dropped), (CAPACITY_BYTES, 6));
    }

    #[test]
    fn lines_that_the_stream_refused_are_reported_once_it_works() {
        let queue = LogQueue::new();
        (&queue).write_all(b"lost\n").unwrap();
        queue.write_batch(&mut &mut [0_u8; 0][..], |_| panic!("a report would only fail in its turn"));
        (&queue).write_all(b"kept\n").unwrap();
        let (mut stream, mut dropped) = (Vec::new(), 0);
        queue.write_batch(&mut stream, |lines| dropped = lines);
        assert_eq!((&stream[..], dropped), (&b"kept\n"[..], 1));
    }
}
