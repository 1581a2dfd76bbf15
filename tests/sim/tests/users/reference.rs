//! The rules of access, written from the manual and sharing nothing with the router.

use spinetail_sim::router::{AccessSettings, Grant, GroupSettings};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Right {
    Publish,
    Read,
    ReadDurably,
}

/// `None` is `+`, and `rest` a last `#`. Text stays text whatever it holds.
struct Filter {
    levels: Vec<Option<String>>,
    rest: bool,
    sees_dollar_topics: bool,
}

impl Filter {
    fn new(written: &str, fill: impl Fn(&str) -> String) -> Self {
        let levels = written.split('/').filter(|level| *level != "#").map(|level| (level != "+").then(|| fill(level)));
        let sees_dollar_topics = written.starts_with('$') && !written.starts_with("${");
        Self { levels: levels.collect(), rest: written.ends_with('#'), sees_dollar_topics }
    }

    fn matches(&self, topic: &str) -> bool {
        let found: Vec<_> = topic.split('/').collect();
        (self.sees_dollar_topics || !topic.starts_with('$'))
            && (found.len() == self.levels.len() || self.rest && found.len() > self.levels.len())
            && self.levels.iter().zip(found).all(|(level, found)| level.as_ref().is_none_or(|level| level == found))
    }

    /// Tries the other's topics, with a level that nobody names in place of each wildcard.
    fn covers(&self, other: &Self) -> bool {
        let start: Vec<_> = other.levels.iter().map(|level| level.as_deref().unwrap_or("?")).collect();
        let topics = (0..if other.rest { 6 } else { 1 }).map(|more| [&start[..], &vec!["?"; more]].concat().join("/"));
        topics.filter(|topic| !topic.is_empty()).all(|topic| self.matches(&topic))
    }
}

pub(crate) fn matches(filter: &str, topic: &str) -> bool {
    Filter::new(filter, str::to_owned).matches(topic)
}

/// The topic under which a message appears.
pub(crate) fn appears_as(topic: &str) -> &str {
    topic.strip_prefix("$router/router/").unwrap_or(topic)
}

pub(crate) fn may_keep_session(access: &AccessSettings, user: &str) -> bool {
    grants(access, user).iter().any(|grant| grant.durable && !grant.deny)
}

pub(crate) fn account(access: &AccessSettings, user: &str) -> Option<String> {
    access.users.iter().find(|it| it.name == user)?.account.clone()
}

fn group<'a>(access: &'a AccessSettings, user: &str) -> Option<&'a GroupSettings> {
    let group = access.users.iter().find(|it| it.name == user).map(|user| &user.group);
    access.groups.iter().find(|it| Some(&it.name) == group)
}

fn grants<'a>(access: &'a AccessSettings, user: &str) -> &'a [Grant] {
    group(access, user).map_or(&[], |group| &group.grants)
}

pub(crate) fn may(access: &AccessSettings, user: &str, client: &str, right: Right, topic: &str) -> bool {
    let account = account(access, user);
    let is_inside = |account| ["", "$EDC/", "$LOG/"].iter().any(|top| matches(&format!("{top}{account}/#"), topic));
    let fill = |level: &str| {
        // No topic has a zero byte, so that stands for having no account.
        let account = account.as_deref().unwrap_or("\0");
        level.replace("${user}", user).replace("${client}", client).replace("${account}", account)
    };
    let filters = grants(access, user).iter().map(|grant| (grant, Filter::new(&grant.filter, fill)));
    let (denies, allows): (Vec<_>, Vec<_>) =
        filters.filter(|(_, filter)| filter.matches(topic)).partition(|(grant, _)| grant.deny);
    let names = |grant: &Grant| match right {
        Right::Publish => grant.publish,
        Right::Read => grant.subscribe,
        Right::ReadDurably if grant.deny => grant.subscribe || grant.durable,
        Right::ReadDurably => grant.subscribe && grant.durable,
    };
    let is_withheld = |wide: &Filter| allows.iter().any(|(grant, narrow)| !names(grant) && wide.covers(narrow));
    let is_additive = group(access, user).is_some_and(|group| group.additive);
    account.as_ref().is_none_or(is_inside)
        && !denies.iter().any(|(grant, _)| names(grant))
        && allows.iter().any(|(grant, filter)| names(grant) && (is_additive || !is_withheld(filter)))
}
