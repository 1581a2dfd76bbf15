//! Operators' requests on their way through the router. An asker whose sender is dropped learns that no answer will come.

use std::{collections::BTreeMap, sync::mpsc};

use spinetail_core::{
    Now, Router,
    inspect::{Reply, Request, Ticket},
};

/// A request, and who waits for its answer.
#[derive(Debug)]
pub(crate) struct Inquiry {
    pub(super) request: Request,
    pub(super) asker: mpsc::Sender<Reply>,
}

/// Those that the router has yet to answer.
#[derive(Default)]
pub(super) struct Inquiries(BTreeMap<Ticket, mpsc::Sender<Reply>>);

/// Waking the asker is a system call, so it is put off until the router is unlocked.
pub(super) struct Answered(mpsc::Sender<Reply>, Reply);

impl Inquiries {
    pub(super) fn open(&mut self, router: &mut Router, now: Now, Inquiry { request, asker }: Inquiry) {
        self.0.insert(router.handle_request(now, request), asker);
    }

    pub(super) fn poll(&mut self, router: &mut Router) -> Option<Answered> {
        if self.0.is_empty() {
            return None;
        }
        let (ticket, reply) = router.poll_answer()?;
        Some(Answered(self.0.remove(&ticket)?, reply))
    }
}

impl Answered {
    pub(super) fn deliver(self) {
        // An asker goes away only with its thread.
        let _ = self.0.send(self.1);
    }
}
