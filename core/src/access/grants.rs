//! One group's grants, in a tree, so that a check costs the same with ten grants or ten thousand.

use alloc::{format, string::String, vec::Vec};

use super::pattern::{Names, Pattern, is_template};
use crate::{
    Grant, GroupSettings,
    random::SeededHash,
    topics::{Role, Subscriber, Subscriptions},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Right {
    Publish,
    Subscribe,
    /// To subscribe with a session that outlives its connection.
    SubscribeDurably,
}

/// What one grant says about one right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Says {
    Yes,
    /// It takes the right from the grants that cover it.
    No,
    Never,
    Nothing,
}

#[derive(Debug)]
struct Entry {
    grant: Grant,
    is_additive: bool,
    /// Unset where it depends on names.
    pattern: Option<Pattern>,
}

impl Entry {
    fn says(&self, right: Right) -> Says {
        let Grant { deny, publish, subscribe, durable, .. } = self.grant;
        let is_named = match right {
            Right::Publish => publish,
            Right::Subscribe => subscribe,
            Right::SubscribeDurably if deny => subscribe || durable,
            Right::SubscribeDurably => subscribe && durable,
        };
        match (deny, is_named) {
            (false, true) => Says::Yes,
            (false, false) if self.is_additive => Says::Nothing,
            (false, false) => Says::No,
            (true, true) => Says::Never,
            (true, false) => Says::Nothing,
        }
    }

    /// Asks `test` about its filter with the names filled in.
    fn test(&self, names: &Names<'_>, test: impl FnOnce(&Pattern) -> bool) -> bool {
        match &self.pattern {
            Some(pattern) => test(pattern),
            None => Pattern::of_grant(&self.grant.filter, names).is_some_and(|pattern| test(&pattern)),
        }
    }

    fn covers(&self, other: &Self, names: &Names<'_>) -> bool {
        self.test(names, |ours| other.test(names, |theirs| ours.covers(theirs)))
    }
}

#[derive(Debug)]
pub(super) struct Grants {
    entries: Vec<Entry>,
    /// A level with a placeholder is a `+` here, and is compared afterwards.
    tree: Subscriptions<u32>,
}

impl Grants {
    pub(super) fn new(GroupSettings { grants, additive, .. }: &GroupSettings, hash: SeededHash) -> Self {
        let mut tree = Subscriptions::new(hash, false);
        let entry = |(index, grant): (usize, &Grant)| {
            let levels: Vec<_> =
                grant.filter.split('/').map(|level| if is_template(level) { "+" } else { level }).collect();
            tree.insert(&levels.join("/"), Subscriber::for_all(index as u32, Role::Group));
            Entry {
                grant: grant.clone(),
                is_additive: *additive,
                pattern: (!is_template(&grant.filter)).then(|| Pattern::of_filter(&grant.filter)),
            }
        };
        Self { entries: grants.iter().enumerate().map(entry).collect(), tree }
    }

    pub(super) fn has_durable(&self) -> bool {
        self.entries.iter().any(|entry| entry.grant.durable && !entry.grant.deny)
    }

    fn each_match<'a>(&'a self, topic: &[u8], names: &Names<'_>, mut found: impl FnMut(&'a Entry)) {
        let is_spelt = |entry: &&Entry| {
            let mut levels = entry.grant.filter.split('/').zip(topic.split(|byte| *byte == b'/'));
            entry.pattern.is_some()
                || levels.all(|(level, found)| matches!(level, "+" | "#") || names.spell(level, found))
        };
        self.tree.find(topic, &mut Vec::new(), |candidates| {
            candidates
                .iter()
                .map(|candidate| &self.entries[candidate.queue as usize])
                .filter(is_spelt)
                .for_each(&mut found);
        });
    }

    pub(super) fn deny(&self, right: Right, topic: &[u8], names: &Names<'_>) -> bool {
        let mut denied = false;
        self.each_match(topic, names, |entry| denied |= entry.says(right) == Says::Never);
        denied
    }

    pub(super) fn allow(&self, right: Right, topic: &[u8], names: &Names<'_>) -> bool {
        let mut said = [false; 4];
        self.each_match(topic, names, |entry| said[entry.says(right) as usize] = true);
        let [yes, no, never, _] = said;
        if !yes || never || !no {
            return yes && !never;
        }
        let mut found = Vec::new();
        self.each_match(topic, names, |entry| found.push(entry));
        holds(&found, &found, right, names)
    }

    /// Names the grant that decides what [`Self::allow`] says.
    pub(super) fn reason(&self, right: Right, topic: &[u8], names: &Names<'_>) -> String {
        let mut found = Vec::new();
        self.each_match(topic, names, |entry| found.push(entry));
        let saying = |says| found.iter().filter(move |entry| entry.says(right) == says);
        let filter = |entry: &Entry| format!("{:?}", entry.grant.filter);
        let narrower = |wide: &Entry| saying(Says::No).find(|narrow| wide.covers(narrow, names));
        if let Some(denial) = saying(Says::Never).next() {
            format!("the grant {} denies it", filter(denial))
        } else if let Some(grant) = saying(Says::Yes).find(|grant| narrower(grant).is_none()) {
            format!("the grant {} allows it", filter(grant))
        } else if let Some((wide, narrow)) = saying(Says::Yes).find_map(|wide| Some((wide, narrower(wide)?))) {
            format!("the grant {} leaves it out, which takes it from {}", filter(narrow), filter(wide))
        } else if let Some(grant) = found.iter().find(|entry| !entry.grant.deny) {
            format!("the grant {} leaves it out", filter(grant))
        } else {
            "no grant matches the topic".into()
        }
    }

    pub(super) fn granted_filters(&self, right: Right, names: &Names<'_>) -> impl Iterator<Item = String> {
        let granting = self.entries.iter().filter(move |entry| entry.says(right) == Says::Yes);
        granting.filter_map(|entry| Pattern::of_grant(&entry.grant.filter, names)).map(|pattern| pattern.to_filter())
    }

    fn those(&self, names: &Names<'_>, test: impl Fn(&Pattern) -> bool) -> Vec<&Entry> {
        self.entries.iter().filter(|entry| entry.test(names, &test)).collect()
    }

    pub(super) fn allow_some(&self, right: Right, filter: &Pattern, names: &Names<'_>) -> bool {
        holds(
            &self.those(names, |grant| grant.overlaps(filter)),
            &self.those(names, |grant| grant.covers(filter)),
            right,
            names,
        )
    }

    pub(super) fn allow_all(&self, right: Right, filter: &Pattern, names: &Names<'_>) -> bool {
        holds(
            &self.those(names, |grant| grant.covers(filter)),
            &self.those(names, |grant| grant.overlaps(filter)),
            right,
            names,
        )
    }
}

/// Whether one of `granting` gives the right, and none of `opposing` takes it away.
fn holds(granting: &[&Entry], opposing: &[&Entry], right: Right, names: &Names<'_>) -> bool {
    let takes_from = |grant: &Entry, other: &Entry| match other.says(right) {
        Says::Never => true,
        Says::No => grant.covers(other, names),
        Says::Yes | Says::Nothing => false,
    };
    granting
        .iter()
        .any(|grant| grant.says(right) == Says::Yes && !opposing.iter().any(|other| takes_from(grant, other)))
}
