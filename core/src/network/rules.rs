//! Announce filters: topics that are kept from another router.
//!
//! A router's filters travel with its interest, so that the other router does not even queue what is kept from it.

use alloc::{
    boxed::Box,
    format,
    string::{String, ToString},
    vec::Vec,
};

use spinetail_proto_mqtt::topic;

use crate::{AnnounceFilter, LikePattern};

/// The filter as an entry of an interest: its order, `include` or `exclude`, the routers and the topics, each after a
/// zero byte, which no topic filter can hold.
pub(crate) fn encode_rule(order: usize, filter: &AnnounceFilter) -> String {
    let head = [
        format!("\0{order:05}"),
        if filter.include { "include" } else { "exclude" }.into(),
        filter.routers.to_string(),
    ];
    [&head[..], &filter.topics].concat().join("\0")
}

const BOUND: &str = "\0bound\0";

/// The entry that the router `author` adds to a neighbour's interest: only these filters can reach that neighbour.
pub(crate) fn encode_bound(author: &str, filters: impl Iterator<Item = String>) -> String {
    filters.fold(format!("{BOUND}{author}"), |entry, filter| entry + "\0" + &filter)
}

pub(crate) fn is_bound(entry: &str) -> bool {
    entry.starts_with(BOUND)
}

pub(crate) fn is_bound_by(entry: &str, author: &str) -> bool {
    entry.strip_prefix(BOUND).is_some_and(|rest| rest.split('\0').next() == Some(author))
}

#[derive(Debug, PartialEq)]
enum Pattern {
    Filter(Box<str>),
    FirstLevel(LikePattern),
}

/// What one router's filters say about one other router.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Rules {
    include: bool,
    patterns: Vec<Pattern>,
}

impl Rules {
    /// The first of the encoded `rules` that matches `router`.
    pub(crate) fn for_router<'a>(router: &str, mut rules: impl Iterator<Item = &'a str>) -> Self {
        let pattern = |text: &str| {
            if text.contains(['/', '+', '#']) {
                Pattern::Filter(text.into())
            } else {
                Pattern::FirstLevel(LikePattern::new(text))
            }
        };
        let parse = |rule: &str| {
            let mut fields = rule.split('\0').skip(2);
            let include = fields.next()? == "include";
            LikePattern::new(fields.next()?)
                .matches(router)
                .then(|| Self { include, patterns: fields.map(pattern).collect() })
        };
        rules.find_map(parse).unwrap_or_default()
    }

    /// The bound among the `rules`, unless it is by `router`, which knows the grants as they are now.
    pub(crate) fn bound<'a>(router: &str, mut rules: impl Iterator<Item = &'a str>) -> Self {
        let filters = |rule: &str| rule.split('\0').skip(3).map(|filter| Pattern::Filter(filter.into())).collect();
        let bound = rules.find(|rule| is_bound(rule) && !is_bound_by(rule, router));
        bound.map(|rule| Self { include: true, patterns: filters(rule) }).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn allow(&self, name: &[u8]) -> bool {
        let first_level =
            || name.split(|byte| *byte == b'/').next().and_then(|level| str::from_utf8(level).ok()).unwrap_or_default();
        let matches = |pattern: &Pattern| match pattern {
            Pattern::Filter(filter) => topic::matches(filter.as_bytes(), name),
            Pattern::FirstLevel(like) => like.matches(first_level()),
        };
        self.patterns.iter().any(matches) == self.include
    }
}
