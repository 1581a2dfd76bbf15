//! Who may publish and receive what. What is not granted is denied.

mod explain;
mod grants;
mod pattern;
#[cfg(test)]
mod tests;

use alloc::{boxed::Box, collections::BTreeMap, format, string::String, sync::Arc, vec::Vec};

use grants::Grants;
pub(crate) use grants::Right;
use pattern::{Level, Names, Pattern};

use crate::{AccessSettings, UserSettings, network::ADDRESS_PREFIX, random::SeededHash, session::Session};

/// The first levels under which an account's name comes second.
pub(crate) const ACCOUNT_DOMAINS: [&str; 2] = ["$EDC", "$LOG"];

#[derive(Debug)]
pub(crate) struct User {
    name: Arc<str>,
    group: Option<usize>,
    pub(crate) account: Option<Box<str>>,
    pub(crate) max_connections: Option<usize>,
    pub(crate) connections: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Access {
    pub(crate) enabled: bool,
    pub(crate) users: Vec<User>,
    users_by_name: BTreeMap<Arc<str>, u32>,
    /// The one entry in `users` for all that are not listed, so that their number costs no memory. It has no name.
    others: Option<u32>,
    groups: Vec<Grants>,
    groups_by_name: BTreeMap<String, usize>,
}

/// The user that a session belongs to.
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    pub(crate) name: Arc<str>,
    /// Its index in [`Access::users`], unless it has been removed.
    pub(crate) user: Option<u32>,
}

/// Client ids are per account, so a session's own has its account and a zero byte before it.
pub(crate) fn scoped_client_id(account: &str, client_id: &str) -> String {
    format!("{account}\0{client_id}")
}

/// A session's client id as an operator sees it: `<account>/<client id>` in an account.
pub(crate) fn shown_client_id(scoped: &str) -> String {
    scoped.replace('\0', "/")
}

/// The `<topic>` of `$router/<name>/<topic>`.
fn addressed_topic(topic: &[u8]) -> Option<&[u8]> {
    Some(topic.strip_prefix(ADDRESS_PREFIX.as_bytes())?.splitn(2, |byte| *byte == b'/').nth(1).unwrap_or_default())
}

impl Access {
    pub(crate) fn new(settings: &AccessSettings, hash: &SeededHash) -> Self {
        let groups_by_name: BTreeMap<_, _> =
            settings.groups.iter().enumerate().map(|(index, group)| (group.name.clone(), index)).collect();
        let others = settings.group_of_others.clone().map(|group| UserSettings { group, ..UserSettings::default() });
        let users: Vec<_> = (settings.users.iter().chain(&others))
            .map(|user| User {
                name: user.name.as_str().into(),
                group: groups_by_name.get(&user.group).copied(),
                account: user.account.as_deref().map(Into::into),
                max_connections: user.max_connections,
                connections: 0,
            })
            .collect();
        Self {
            enabled: settings.enabled,
            users_by_name: users
                .iter()
                .take(settings.users.len())
                .enumerate()
                .map(|(index, user)| (Arc::clone(&user.name), index as u32))
                .collect(),
            others: others.map(|_| settings.users.len() as u32),
            users,
            groups: settings.groups.iter().map(|group| Grants::new(group, hash.clone())).collect(),
            groups_by_name,
        }
    }

    pub(crate) fn find_user(&self, name: &str) -> Option<u32> {
        self.users_by_name.get(name).copied().or(self.others.filter(|_| !name.is_empty()))
    }

    pub(crate) fn owner(&self, name: &str) -> Owner {
        let listed = self.users_by_name.get_key_value(name);
        Owner { name: listed.map_or_else(|| name.into(), |(name, _)| Arc::clone(name)), user: self.find_user(name) }
    }

    /// The rights of a user's client, or none at all.
    #[inline]
    pub(crate) fn of_user<'a>(&'a self, user: Option<u32>, name: &'a str, scoped_client_id: &'a str) -> Rights<'a> {
        let user = user.map(|user| &self.users[user as usize]);
        let (account, client) = (user.and_then(|user| user.account.as_deref()), scoped_client_id.rsplit('\0').next());
        let names = Names { user: Some(name), client, account, router: None };
        Rights { grants: user.and_then(|user| self.groups.get(user.group?)), names }
    }

    /// `None` where nothing is restricted. A session from before authentication was turned on goes on queueing, and
    /// its messages are checked when a user takes it over.
    #[inline]
    pub(crate) fn of_session<'a>(&'a self, session: &'a Session) -> Option<Rights<'a>> {
        session
            .owner
            .as_ref()
            .filter(|_| self.enabled)
            .map(|owner| self.of_user(owner.user, &owner.name, &session.client_id))
    }

    #[inline]
    pub(crate) fn may_receive(&self, session: &Session, topic: &[u8]) -> bool {
        self.of_session(session).is_none_or(|rights| rights.allow(session.right_to_receive(), topic))
    }

    /// The rights of a neighbouring router that is held to a group.
    pub(crate) fn of_router<'a>(&'a self, group: &str, router: &'a str) -> Rights<'a> {
        let grants = self.groups_by_name.get(group).map(|group| &self.groups[*group]);
        Rights { grants, names: Names { user: None, client: None, account: None, router: Some(router) } }
    }
}

/// What one client or neighbour may do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rights<'a> {
    grants: Option<&'a Grants>,
    names: Names<'a>,
}

impl Rights<'_> {
    pub(crate) fn account(&self) -> Option<&str> {
        self.names.account
    }

    fn is_in_account(&self, topic: &[u8]) -> bool {
        let mut levels = topic.split(|byte| *byte == b'/');
        let first = levels.next().unwrap_or_default();
        let owner =
            if ACCOUNT_DOMAINS.iter().any(|domain| domain.as_bytes() == first) { levels.next() } else { Some(first) };
        self.names.account.is_none_or(|account| owner == Some(account.as_bytes()))
    }

    pub(crate) fn allow(&self, right: Right, topic: &[u8]) -> bool {
        self.is_in_account(topic) && self.grants.is_some_and(|grants| grants.allow(right, topic, &self.names))
    }

    /// A message to `$router/<name>/<topic>` needs the right to `<topic>`, as which it appears.
    pub(crate) fn allow_publish(&self, topic: &[u8]) -> bool {
        match addressed_topic(topic) {
            Some(inner) => {
                self.allow(Right::Publish, inner)
                    && !self.grants.is_some_and(|grants| grants.deny(Right::Publish, topic, &self.names))
            }
            None => self.allow(Right::Publish, topic),
        }
    }

    /// The filters to which an account is confined.
    fn confines(&self) -> Option<impl Iterator<Item = Pattern>> {
        let account = self.names.account?;
        let confine = move |domain: Option<&str>| {
            Pattern(
                domain
                    .into_iter()
                    .chain([account])
                    .map(|level| Level::Literal(level.into()))
                    .chain([Level::Rest])
                    .collect(),
            )
        };
        Some([None].into_iter().chain(ACCOUNT_DOMAINS.map(Some)).map(confine))
    }

    /// Whether some topic under `filter` may be allowed. Each message is then checked by its topic.
    pub(crate) fn allow_some(&self, right: Right, filter: &str) -> bool {
        let filter = Pattern::of_filter(filter);
        self.confines().is_none_or(|mut confines| confines.any(|confine| confine.overlaps(&filter)))
            && self.grants.is_some_and(|grants| grants.allow_some(right, &filter, &self.names))
    }

    /// Whether every topic under `filter` is allowed, as a member of a shared subscription needs.
    pub(crate) fn allow_all(&self, right: Right, filter: &str) -> bool {
        let filter = Pattern::of_filter(filter);
        self.confines().is_none_or(|mut confines| confines.any(|confine| confine.covers(&filter)))
            && self.grants.is_some_and(|grants| grants.allow_all(right, &filter, &self.names))
    }

    /// Filters outside which nothing is allowed.
    pub(crate) fn granted_filters(&self, right: Right) -> impl Iterator<Item = String> {
        self.grants.into_iter().flat_map(move |grants| grants.granted_filters(right, &self.names))
    }

    pub(crate) fn allow_session(&self) -> bool {
        self.grants.is_some_and(Grants::has_durable)
    }
}
