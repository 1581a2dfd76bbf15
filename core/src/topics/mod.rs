//! Who and what is found by topic: subscribers for a message, and retained values for a filter.

mod matches;
mod retained;
mod subscriptions;

pub(crate) use matches::Matches;
pub(crate) use retained::Retained;
pub(crate) use subscriptions::{Subscriber, Subscriptions};

#[cfg(test)]
mod tests;
