//! An operator's requests, about queues and clients that exist.

use spinetail_core::inspect::{Command, Listing, Query, Request, Sort};

use super::Rig;
use crate::script::{CLIENTS, pick};

impl Rig {
    pub(super) fn operate(&mut self, request: u8, one: u8, other: u8, text: &str) {
        let queues = self.router.inspect().queues();
        let name = |index: u8| queues.get(usize::from(index % 8)).map_or(text, |queue| &queue.name).to_owned();
        let (queue, client_id) = (name(one), pick(&CLIENTS, one).to_owned());
        let given = (!text.is_empty()).then(|| text.to_owned());
        let sort = pick(&[None, Some(Sort::Name), Some(Sort::Age), Some(Sort::Rate)], other);
        let after = given.clone().filter(|_| one >= 128);
        let listing = Listing { sort, after, limit: other.into(), ..Listing::default() };
        let request: Request = match request % 16 {
            0..3 => Command::Purge { queue }.into(),
            3 => Command::Replay { queue, into: None }.into(),
            4 => Command::Replay { queue, into: Some(name(other)) }.into(),
            5 => Command::Disconnect { client_id }.into(),
            6 => Command::DeleteSession { client_id }.into(),
            7 | 8 => Query::Browse { queue, from: other.into(), limit: one.into(), payload_bytes: Some(3) }.into(),
            9 => Query::Status.into(),
            10 => Query::Sessions(listing).into(),
            11 => Query::Subscriptions { client_id: None, listing }.into(),
            12 => Query::Queues(listing).into(),
            13 => Query::Retained { filter: given, listing }.into(),
            14 => Query::Topics { parent: given.filter(|_| other >= 128), listing }.into(),
            _ => Query::Explain { topic: text.into(), user: given, client_id: None }.into(),
        };
        self.router.handle_request(self.now, request);
        while self.router.poll_answer().is_some() {}
    }
}
