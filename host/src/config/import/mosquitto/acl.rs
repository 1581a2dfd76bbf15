//! An ACL file, as Mosquitto reads it. A line that it would refuse is an error, since that may have been a denial.

use std::collections::BTreeMap;

use spinetail_proto_mqtt::topic::validate_filter;

use super::{section::SPACES, setup::lines};
use crate::config::{
    ConfigError,
    error::quoted,
    import::{Place, Report},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
    ReadWrite,
    Deny,
}

pub(super) struct Rule {
    /// `None` for one that stands for having no ACL file.
    pub(super) place: Option<Place>,
    pub(super) access: Access,
    pub(super) filter: String,
}

pub(super) struct UserRules {
    /// The first `user` line.
    pub(super) place: Place,
    pub(super) rules: Vec<Rule>,
}

#[derive(Default)]
pub(super) struct Acl {
    /// The `topic` lines before the first `user`, which are only for clients without a name.
    pub(super) anonymous: Vec<Rule>,
    pub(super) users: BTreeMap<String, UserRules>,
    /// For everybody, wherever they stand.
    pub(super) patterns: Vec<Rule>,
    /// Whether it stands for having no file.
    pub(super) is_open: bool,
}

impl Acl {
    /// As near as grants come to having no ACL file: a topic with a leading `$` needs a grant that names it.
    pub(super) fn open() -> Self {
        let rule = |filter: &str| Rule { place: None, access: Access::ReadWrite, filter: filter.into() };
        Self { patterns: vec![rule("#"), rule("$SYS/#")], is_open: true, ..Self::default() }
    }

    pub(super) fn read(file: &str, text: &str, report: &mut Report) -> Result<Self, ConfigError> {
        let (mut acl, mut user) = (Self::default(), None);
        for (place, line) in lines(file, text, report)? {
            match first_word(line) {
                ("user", Some(name)) => {
                    acl.users.entry(name.into()).or_insert(UserRules { place, rules: Vec::new() });
                    user = Some(name);
                }
                ("topic", Some(rest)) => {
                    let own = user.and_then(|name| acl.users.get_mut(name)).map(|user| &mut user.rules);
                    own.unwrap_or(&mut acl.anonymous).push(rule(place, rest)?);
                }
                ("pattern", Some(rest)) => acl.patterns.push(rule(place, rest)?),
                _ => return Err(place.error("a line must be user, topic or pattern, then a space and a value")),
            }
        }
        Ok(acl)
    }

    /// The `topic` lines of a user, or of clients without a name.
    pub(super) fn own(&self, user: Option<&str>) -> &[Rule] {
        user.map_or(&self.anonymous, |name| self.users.get(name).map_or(&[], |user| &user.rules))
    }

    /// Names the lines of those who cannot log in.
    pub(super) fn report_unused(&self, is_admitted: impl Fn(Option<&str>) -> bool, report: &mut Report) {
        if !is_admitted(None) {
            let reason = "it is for clients without a name, which are refused";
            self.anonymous.iter().flat_map(|rule| &rule.place).for_each(|place| report.skip(place, reason.into()));
        }
        for (name, user) in self.users.iter().filter(|(name, _)| !is_admitted(Some(name))) {
            for place in [&user.place].into_iter().chain(user.rules.iter().flat_map(|rule| &rule.place)) {
                report.skip(place, format!("no password of user {} is carried over", quoted(name)));
            }
        }
    }
}

/// Only a space ends a word. A tab is part of it.
fn first_word(text: &str) -> (&str, Option<&str>) {
    text.split_once(' ').map_or((text, None), |(word, rest)| (word, Some(rest.trim_matches(SPACES))))
}

fn rule(place: Place, text: &str) -> Result<Rule, ConfigError> {
    let (access, filter) = match first_word(text) {
        (filter, None) | ("readwrite", Some(filter)) => (Access::ReadWrite, filter),
        ("read", Some(filter)) => (Access::Read, filter),
        ("write", Some(filter)) => (Access::Write, filter),
        ("deny", Some(filter)) => (Access::Deny, filter),
        (word, _) => return Err(place.error(format!("{} is not read, write, readwrite or deny", quoted(word)))),
    };
    let wrong = |error| place.error(format!("{} is no topic filter: {error}", quoted(filter)));
    // With a level before it, `$share/#` passes as it does in Mosquitto.
    validate_filter(&format!("/{filter}")).map_err(wrong)?;
    Ok(Rule { place: Some(place), access, filter: filter.into() })
}
