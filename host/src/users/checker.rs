//! Answers the core's logins: at once where that is cheap, and otherwise on a few threads that yield to the event loops.
//!
//! The core has only a few logins out at a time, which bounds the queue here.

use std::{
    fmt,
    sync::{Arc, Mutex, mpsc},
    thread,
};

use spinetail_core::{Login, LoginVerdict};

use super::{
    Users,
    judge::{Claim, Judge},
};
use crate::{lock, process::spawn};

/// Two at least, so that one slow name look-up does not hold up every login.
const THREADS: (usize, usize) = (2, 4);

/// Checks logins against [`Users`]. Its threads start with the first slow check, and end when it is dropped.
pub struct Checker {
    judge: Arc<Judge>,
    done: Arc<dyn Fn(Login, LoginVerdict) + Send + Sync>,
    queue: Mutex<Option<mpsc::Sender<Login>>>,
}

impl Checker {
    /// `done` is given each verdict that took time, on another thread and with no lock held.
    pub fn new(users: Users, done: impl Fn(Login, LoginVerdict) + Send + Sync + 'static) -> Self {
        Self { judge: Arc::new(Judge::new(users)), done: Arc::new(done), queue: Mutex::default() }
    }

    /// Never blocks, so an event loop may call it. `None` means that the verdict goes to `done`.
    pub fn check(&self, login: Login) -> Option<(Login, LoginVerdict)> {
        if let Some(verdict) = self.judge.at_once(Claim::of(&login)) {
            return Some((login, verdict));
        }
        let mut queue = lock(&self.queue);
        if queue.is_none() {
            *queue = self.start();
        }
        let unsent = match &*queue {
            Some(queue) => queue.send(login).err().map(|error| error.0),
            None => Some(login),
        };
        unsent.map(|login| (login, LoginVerdict::WrongPassword))
    }

    /// Later checks use `users`, and those under way start again if their user has changed.
    pub fn replace(&self, users: Users) {
        self.judge.replace(users);
    }

    /// A verdict that has left through `done` may be overtaken by a [`replace`](Self::replace) on its way to the router.
    /// This gives the verdict that holds now, and never blocks.
    pub fn confirm(&self, login: &Login, verdict: LoginVerdict) -> LoginVerdict {
        if verdict == LoginVerdict::Accepted { self.judge.confirm(Claim::of(login)) } else { verdict }
    }

    fn start(&self) -> Option<mpsc::Sender<Login>> {
        let (sender, logins) = mpsc::channel();
        let logins = Arc::new(Mutex::new(logins));
        let start_one = |_: &usize| {
            let (logins, judge, done) = (Arc::clone(&logins), Arc::clone(&self.judge), Arc::clone(&self.done));
            let work = move || {
                lower_priority();
                for login in std::iter::from_fn(|| lock(&logins).recv().ok()) {
                    let verdict = judge.at_length(Claim::of(&login));
                    done(login, verdict);
                }
            };
            spawn("passwords", work).inspect_err(|error| tracing::error!("logins may be refused: {error}")).is_ok()
        };
        let threads = thread::available_parallelism().map_or(0, usize::from).clamp(THREADS.0, THREADS.1);
        ((0..threads).filter(start_one).count() > 0).then_some(sender)
    }
}

impl fmt::Debug for Checker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checker").finish_non_exhaustive()
    }
}

/// Only on Linux is a priority the thread's own. Elsewhere this would slow the whole process.
fn lower_priority() {
    // It fails only if the priority is lower already.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(None, 10);
}
