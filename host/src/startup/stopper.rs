//! Stopping a broker from another thread.

use std::sync::Weak;

use crate::event_loop::{Mailbox, Message};

/// Stops a broker, from any thread. It keeps nothing of the broker alive, and does nothing once that has stopped.
#[derive(Clone, Debug)]
pub struct Stopper(pub(super) Weak<[Mailbox]>);

impl Stopper {
    /// Asks for a clean stop, and does not wait for it.
    pub fn stop(&self) {
        self.0.upgrade().into_iter().for_each(|mailboxes| mailboxes[0].post(Message::Stop));
    }

    /// Ends every event loop at once, as a crash would. All that was acknowledged is on disk.
    pub(crate) fn halt(&self) {
        self.0.upgrade().iter().flat_map(|mailboxes| mailboxes.iter()).for_each(|mailbox| mailbox.post(Message::Halt));
    }
}
