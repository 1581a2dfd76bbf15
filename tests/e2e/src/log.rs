//! What a process has written, collected as it comes so that tests can wait for a line.

use std::io::{BufRead, BufReader, Read};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::PATIENCE;

/// The lines of one process's standard output and standard error.
#[derive(Clone, Debug)]
pub struct Log(Arc<(Mutex<State>, Condvar)>);

#[derive(Debug, Default)]
struct State {
    lines: Vec<String>,
    ended: bool,
}

impl Log {
    pub(crate) fn follow(source: impl Read + Send + 'static) -> Self {
        let log = Self(Arc::default());
        let writer = log.clone();
        thread::spawn(move || {
            for line in BufReader::new(source).split(b'\n').map_while(Result::ok) {
                writer.state().lines.push(String::from_utf8_lossy(&line).into_owned());
                writer.0.1.notify_all();
            }
            writer.state().ended = true;
            writer.0.1.notify_all();
        });
        log
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lines so far. They are complete once the process has been waited for.
    pub fn lines(&self) -> Vec<String> {
        self.state().lines.clone()
    }

    /// The lines so far that contain every one of `parts`.
    pub fn matching(&self, parts: &[&str]) -> Vec<String> {
        self.state().lines.iter().filter(|line| has_all(line, parts)).cloned().collect()
    }

    /// Waits for a line that contains every one of `parts`.
    #[track_caller]
    pub fn expect(&self, parts: &[&str]) -> String {
        match self.wait_for(|lines| lines.iter().find(|line| has_all(line, parts)).cloned()) {
            Some(line) => line,
            None => panic!("no log line contains {parts:?}"),
        }
    }

    /// Waits until `find` finds something in the lines so far. `None` if the process ends or patience runs out.
    pub fn wait_for<T>(&self, mut find: impl FnMut(&[String]) -> Option<T>) -> Option<T> {
        let mut found = None;
        drop(self.0.1.wait_timeout_while(self.state(), PATIENCE, |state| {
            found = find(&state.lines);
            found.is_none() && !state.ended
        }));
        found
    }

    /// Waits for the process to close its output, and says whether it did.
    pub(crate) fn wait_for_end(&self) -> bool {
        self.wait_for(|_| None::<()>);
        self.state().ended
    }
}

fn has_all(line: &str, parts: &[&str]) -> bool {
    parts.iter().all(|part| line.contains(part))
}
