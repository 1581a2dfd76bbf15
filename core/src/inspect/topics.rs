//! The retained values, and one level of the topic tree. Both go by topic from a cursor, so a page costs its own rows.

use alloc::{boxed::Box, format, string::String, vec::Vec};
use core::{
    mem,
    ops::Bound::{self, Excluded, Included},
    time::Duration,
};

use spinetail_proto_mqtt::topic::validate_filter;

use super::{
    Answer, Listing, MAX_PAGE_BYTES, Message, PREVIEW_BYTES, Page, Refusal, TopicLevel,
    listing::{SLICE, Search, Walk, bad_cursor},
    message::show,
};
use crate::{
    broker::{Broker, Parts},
    timer::Timer,
    topics::{self, Value},
};

/// How long topics that are not retained are noted after a look at the tree.
const WATCH: Duration = Duration::from_secs(60);
/// A level with this many deleted values below it counts as having children, to spare a longer look.
const MAX_DELETIONS: usize = 64;

/// A page that is being filled.
#[derive(Debug)]
struct Rows<T> {
    items: Vec<T>,
    bytes: usize,
    search: Search,
    listing: Listing,
}

impl<T> Rows<T> {
    fn new(listing: Listing) -> Self {
        Self { items: Vec::new(), bytes: 0, search: Search::new(&listing), listing }
    }

    fn push(&mut self, item: T, topic: &[u8], properties: usize) {
        self.items.push(item);
        self.bytes += topic.len() + properties;
    }

    fn is_full(&self) -> bool {
        self.items.len() >= self.listing.rows() || self.bytes >= MAX_PAGE_BYTES
    }

    fn page(&mut self, next: Option<String>) -> Page<T> {
        let is_whole = self.listing.after.is_none() && next.is_none();
        Page { total: is_whole.then_some(self.items.len() as u64), items: mem::take(&mut self.items), next }
    }
}

fn show_value(parts: &Parts, value: &Value) -> Message {
    let message = value.message.view();
    show(parts, value.number, &message, message.payload.len(), PREVIEW_BYTES)
}

#[derive(Debug)]
struct Values {
    filter: Option<String>,
    after: Vec<u8>,
    rows: Rows<Message>,
}

pub(super) fn retained(filter: Option<String>, listing: Listing) -> Result<Box<dyn Walk>, Refusal> {
    if let Some(filter) = &filter {
        validate_filter(filter).map_err(|error| Refusal::Invalid(format!("{filter:?} is no topic filter: {error}")))?;
    }
    let after = listing.after.clone().unwrap_or_default().into();
    Ok(Box::new(Values { filter, after, rows: Rows::new(listing) }))
}

impl Walk for Values {
    fn step(&mut self, Broker { parts, .. }: &Broker) -> Option<Answer> {
        let (retained, mut steps) = (&parts.state.retained, 8 * SLICE);
        while steps > 0 {
            let is_wanted = |value: &Value| {
                !value.is_deletion() && self.rows.search.finds(&String::from_utf8_lossy(value.message.topic()))
            };
            let found = match &self.filter {
                Some(filter) => retained.search(filter.as_bytes(), &self.after, &mut steps, is_wanted),
                None => retained.search_all(&self.after, &mut steps, is_wanted),
            };
            self.after = match found {
                topics::Search::Over => return Some(Answer::Retained(self.rows.page(None))),
                topics::Search::Found(_) if self.rows.is_full() => {
                    let next = self.rows.items.last().map(|last| last.topic.clone());
                    return Some(Answer::Retained(self.rows.page(next)));
                }
                topics::Search::Found(value) => {
                    let message = value.message.view();
                    self.rows.push(show_value(parts, value), message.topic, message.properties.len());
                    message.topic.into()
                }
                topics::Search::Unfinished(topic) => topic.into(),
            };
        }
        None
    }
}

#[derive(Debug)]
struct Level {
    /// The parent and its slash.
    prefix: String,
    /// The topic to go on from.
    from: Vec<u8>,
    rows: Rows<TopicLevel>,
}

pub(super) fn level(broker: &mut Broker, parent: Option<String>, listing: Listing) -> Result<Box<dyn Walk>, Refusal> {
    let prefix = parent.map(|parent| parent + "/").unwrap_or_default();
    let from = match &listing.after {
        Some(after) => after.strip_prefix('.').filter(|from| from.starts_with(&prefix)).ok_or_else(bad_cursor)?,
        None => &prefix,
    };
    broker.publisher.recent.get_or_insert_default();
    broker.parts.timers.set(Timer::StopWatching, Some(broker.parts.now() + WATCH));
    Ok(Box::new(Level { from: from.into(), prefix, rows: Rows::new(listing) }))
}

/// The first topic that has a value, or had one that is deleted, and whether it has.
fn first_topic<'a>(broker: &'a Broker, from: Bound<&[u8]>) -> Option<(&'a [u8], bool)> {
    let retained = broker.parts.state.retained.from(from).next().map(|it| (it.message.topic(), !it.is_deletion()));
    let recent = broker.publisher.recent.as_ref().and_then(|recent| recent.first_topic(from)).map(|it| (it, true));
    retained.into_iter().chain(recent).min_by_key(|(topic, has_value)| (*topic, !has_value))
}

fn has_children(broker: &Broker, topic: &[u8]) -> bool {
    let prefix = [topic, b"/"].concat();
    let below = |from| first_topic(broker, from).filter(|(topic, _)| topic.starts_with(&prefix));
    let topics = core::iter::successors(below(Included(&prefix)), |(topic, _)| below(Excluded(topic)));
    topics.enumerate().any(|(deletions, (_, has_value))| has_value || deletions >= MAX_DELETIONS)
}

impl Level {
    fn add(&mut self, broker: &Broker, topic: &[u8]) {
        let name = String::from_utf8_lossy(&topic[self.prefix.len()..]);
        if !self.rows.search.finds(&name) {
            return;
        }
        let parts = &broker.parts;
        let retained = parts.state.retained.get(topic).filter(|value| !value.is_deletion());
        let recent = broker.publisher.recent.as_ref().and_then(|recent| recent.get(topic));
        let value = match recent.filter(|recent| retained.is_none_or(|value| value.number < recent.number)) {
            Some(it) => Some(show(parts, it.number, &it.message.view(), it.payload_bytes, PREVIEW_BYTES)),
            None => retained.map(|value| show_value(parts, value)),
        };
        let level = TopicLevel {
            name: name.into(),
            topic: String::from_utf8_lossy(topic).into(),
            has_children: has_children(broker, topic),
            retained: retained.is_some(),
            value,
        };
        self.rows.push(level, topic, retained.map_or(0, |value| value.message.view().properties.len()));
    }
}

impl Walk for Level {
    fn step(&mut self, broker: &Broker) -> Option<Answer> {
        for _ in 0..SLICE {
            let next = first_topic(broker, Included(&self.from));
            let Some((topic, has_value)) = next.filter(|(topic, _)| topic.starts_with(self.prefix.as_bytes())) else {
                return Some(Answer::Topics(self.rows.page(None)));
            };
            if has_value && self.rows.is_full() {
                return Some(Answer::Topics(self.rows.page(Some(format!(".{}", String::from_utf8_lossy(topic))))));
            }
            let slash = topic[self.prefix.len()..].iter().position(|byte| *byte == b'/');
            let Some(level) = slash.filter(|_| has_value).map(|slash| &topic[..self.prefix.len() + slash]) else {
                has_value.then(|| self.add(broker, topic));
                self.from = [topic, b"\0"].concat();
                continue;
            };
            // A level with a value of its own has been met already, though maybe not just now: `a.b` sorts before `a/b`.
            if first_topic(broker, Included(level)) != Some((level, true)) {
                self.add(broker, level);
            }
            // `0` is the byte after `/`.
            self.from = [level, b"0"].concat();
        }
        None
    }
}
