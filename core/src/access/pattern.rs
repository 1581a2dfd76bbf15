//! Filters with names filled in. A name is only ever text within one level, whatever characters it has.

use alloc::{string::String, vec::Vec};

/// The values of a grant's placeholders.
#[derive(Clone, Copy, Debug)]
pub(super) struct Names<'a> {
    pub(super) user: Option<&'a str>,
    pub(super) client: Option<&'a str>,
    pub(super) account: Option<&'a str>,
    pub(super) router: Option<&'a str>,
}

impl<'a> Names<'a> {
    /// Splits off the start of a level: a placeholder's value, which may be unknown, or else plain text.
    fn next_part(&self, level: &mut &'a str) -> Option<&'a str> {
        let placeholders = [
            ("${user}", self.user),
            ("${client}", self.client),
            ("${account}", self.account),
            ("${router}", self.router),
        ];
        if let Some((rest, value)) =
            placeholders.iter().find_map(|(name, value)| Some((level.strip_prefix(name)?, *value)))
        {
            *level = rest;
            return value;
        }
        let (text, rest) =
            level.split_at(level.match_indices('$').map(|(at, _)| at).find(|at| *at > 0).unwrap_or(level.len()));
        *level = rest;
        Some(text)
    }

    /// Whether a grant's level, with these names filled in, is the topic's level.
    pub(super) fn spell(&self, mut level: &'a str, mut found: &[u8]) -> bool {
        while !level.is_empty() {
            let Some(rest) = self.next_part(&mut level).and_then(|part| found.strip_prefix(part.as_bytes())) else {
                return false;
            };
            found = rest;
        }
        found.is_empty()
    }

    fn fill(&self, mut level: &'a str) -> Option<String> {
        core::iter::from_fn(|| (!level.is_empty()).then(|| self.next_part(&mut level))).collect()
    }
}

/// Whether a grant's level has a placeholder.
pub(super) fn is_template(level: &str) -> bool {
    ["${user}", "${client}", "${account}", "${router}"].iter().any(|placeholder| level.contains(placeholder))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Level {
    Literal(String),
    One,
    Rest,
}

#[derive(Clone, Debug)]
pub(super) struct Pattern(pub(super) Vec<Level>);

impl Pattern {
    fn new<'a>(filter: &'a str, literal: impl Fn(&'a str) -> Option<String>) -> Option<Self> {
        let level = |level| match level {
            "+" => Some(Level::One),
            "#" => Some(Level::Rest),
            _ => literal(level).map(Level::Literal),
        };
        // Every topic has a first level, so these two are the same.
        if filter == "+/#" { "#" } else { filter }.split('/').map(level).collect::<Option<_>>().map(Self)
    }

    pub(super) fn of_filter(filter: &str) -> Self {
        Self::new(filter, |level| Some(level.into())).unwrap_or(Self(Vec::new()))
    }

    /// `None` if it matches nothing for these names. No name can lead into the topics that start with `$`.
    pub(super) fn of_grant<'a>(filter: &'a str, names: &Names<'a>) -> Option<Self> {
        let starts_with_name = filter.split('/').next().is_some_and(is_template);
        Self::new(filter, |level| names.fill(level)).filter(|pattern| !(starts_with_name && pattern.is_hidden()))
    }

    /// As an MQTT filter, which is right only for names that could be a level of a topic, as a router's is.
    pub(super) fn to_filter(&self) -> String {
        let levels = self.0.iter().map(|level| match level {
            Level::Literal(text) => text,
            Level::One => "+",
            Level::Rest => "#",
        });
        levels.collect::<Vec<_>>().join("/")
    }

    /// Whether a wildcard in the first level does not match it.
    fn is_hidden(&self) -> bool {
        matches!(self.0.first(), Some(Level::Literal(first)) if first.starts_with('$'))
    }

    /// Whether it matches every topic that `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let (mut ours, mut theirs) = (self.0.iter(), other.0.iter());
        while self.is_hidden() == other.is_hidden() {
            match (ours.next(), theirs.next()) {
                (Some(Level::Rest), _) | (None, None) => return true,
                (Some(Level::One), Some(Level::One | Level::Literal(_))) => {}
                (Some(Level::Literal(ours)), Some(Level::Literal(theirs))) if ours == theirs => {}
                _ => break,
            }
        }
        false
    }

    /// Whether both match some topic.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let (mut ours, mut theirs) = (self.0.iter(), other.0.iter());
        while self.is_hidden() == other.is_hidden() {
            match (ours.next(), theirs.next()) {
                (Some(Level::Rest), _) | (_, Some(Level::Rest)) | (None, None) => return true,
                (Some(Level::Literal(ours)), Some(Level::Literal(theirs))) if ours != theirs => break,
                (Some(_), Some(_)) => {}
                _ => break,
            }
        }
        false
    }
}
