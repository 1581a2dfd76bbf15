//! Who and what is found by topic: subscribers for a message, and retained values for a filter.

mod matches;
mod recent;
mod retained;
mod subscriptions;
mod tally;

pub(crate) use matches::{Audience, Matches};
pub(crate) use recent::Recent;
pub(crate) use retained::{Holder, Retained, Search, Value};
pub(crate) use subscriptions::{Role, Subscriber, Subscriptions};

#[cfg(test)]
mod tests;
