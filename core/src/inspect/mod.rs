//! The one set of queries and commands behind the command line, the HTTP API and the metrics.
//!
//! A [`Request`] goes to [`Router::handle_request`](crate::Router::handle_request), and its [`Answer`] comes from
//! [`Router::poll_answer`](crate::Router::poll_answer): at once, or after some turns if it needs the disk or a long walk.

mod answer;
mod browse;
mod clients;
mod commands;
mod desk;
mod explain;
mod inspector;
mod listing;
mod message;
pub(crate) mod queues;
mod reader;
mod replay;
mod request;
mod topics;

use alloc::{format, string::String};

pub use answer::*;
pub(crate) use desk::{Desk, advance, note_commit, request, stop};
pub use inspector::Inspector;
pub use request::{Command, Listing, MAX_PAGE, MAX_PAGE_BYTES, Query, Refusal, Request, Sort};

/// Pairs a request with its answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub(crate) u64);

/// What a request comes to.
pub type Reply = Result<Answer, Refusal>;

/// A host and a port as one text.
pub(crate) fn address(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
