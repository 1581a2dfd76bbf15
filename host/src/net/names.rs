//! Threads for host access checks that need DNS, which may take many seconds to answer.

use std::sync::{Arc, Mutex, mpsc};

use super::Arrival;
use crate::{error::Error, lock, process::spawn};

const THREADS: usize = 4;

/// The most that the resolver has open at once: a file and a socket for each thread.
pub(crate) const MAX_OPEN_FILES: usize = 2 * THREADS;

/// The most peers that wait for a check.
const MAX_WAITING: usize = 1024;

#[derive(Debug)]
pub(super) struct NamePool(mpsc::SyncSender<Arrival>);

impl NamePool {
    /// Waiting peers may hold half of the `sockets` at most, so that a silent resolver leaves room for other clients.
    pub(super) fn start(sockets: usize, check: impl Fn(Arrival) + Clone + Send + 'static) -> Result<Self, Error> {
        let (sender, arrivals) = mpsc::sync_channel(MAX_WAITING.min(sockets.div_ceil(2)));
        let arrivals = Arc::new(Mutex::new(arrivals));
        for _ in 0..THREADS {
            let (arrivals, check) = (Arc::clone(&arrivals), check.clone());
            spawn("names", move || std::iter::from_fn(|| lock(&arrivals).recv().ok()).for_each(check))?;
        }
        Ok(Self(sender))
    }

    /// If too many are waiting, the socket is closed and the result is false.
    pub(super) fn submit(&self, arrival: Arrival) -> bool {
        self.0.try_send(arrival).is_ok()
    }
}
