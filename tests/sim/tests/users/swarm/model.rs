//! What each session is owed, and what it may be sent.

use std::collections::{BTreeMap, BTreeSet};

use spinetail_sim::{router::AccessSettings, wire::Will};

use crate::{
    reference::{self, Right, appears_as, matches},
    rig::Client,
};

/// What is counted, in order.
pub(super) const SITUATIONS: [&str; 11] = [
    "deliveries",
    "expelled users",
    "filtered deliveries",
    "refused publishes",
    "refused subscriptions",
    "refused takeovers",
    "retained deliveries",
    "shared deliveries",
    "suppressed wills",
    "wills",
    "withdrawn while waiting",
];

/// A session's account and client id.
pub(super) type Key = (Option<String>, &'static str);

pub(super) struct Online {
    pub(super) client: usize,
    pub(super) will: Option<Will>,
}

#[derive(Default)]
struct Session {
    user: &'static str,
    is_durable: bool,
    online: Option<Online>,
    filters: BTreeSet<String>,
    /// Every shared filter that it has joined, and whether it is surely still a member.
    shared: BTreeMap<String, bool>,
    /// Payloads.
    owed: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Model {
    access: AccessSettings,
    sessions: BTreeMap<Key, Session>,
    /// The topic of each payload that was published with a grant.
    published: BTreeMap<String, String>,
    /// The payload of each topic, where it is certain.
    retained: BTreeMap<String, String>,
    /// Payloads that one of some sessions must get in this step, if all of those are listening.
    owed_at_once: Vec<(String, Vec<Key>)>,
    pub(super) counts: BTreeMap<&'static str, usize>,
}

impl Model {
    pub(super) fn new(access: AccessSettings) -> Self {
        Self { access, ..Self::default() }
    }

    pub(super) fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub(super) fn online(&self) -> impl Iterator<Item = (&Key, &Online)> {
        self.sessions.iter().filter_map(|(key, session)| Some((key, session.online.as_ref()?)))
    }

    pub(super) fn owner_of(&self, id: &str) -> Option<&'static str> {
        self.sessions.iter().find(|(key, _)| key.1 == id).map(|(_, session)| session.user)
    }

    pub(super) fn may_read(&self, key: &Key, topic: &str) -> bool {
        let session = &self.sessions[key];
        let right = if session.is_durable { Right::ReadDurably } else { Right::Read };
        reference::may(&self.access, session.user, key.1, right, topic)
    }

    fn may_publish(&self, user: &str, id: &str, topic: &str) -> bool {
        reference::may(&self.access, user, id, Right::Publish, appears_as(topic))
    }

    fn keys(&self) -> Vec<Key> {
        self.sessions.keys().cloned().collect()
    }

    fn session(&mut self, key: &Key) -> &mut Session {
        self.sessions.get_mut(key).unwrap()
    }

    /// Tells whether the client is to be accepted.
    pub(super) fn connect(&mut self, user: &'static str, id: &'static str, resumes: bool, online: Online) -> bool {
        let key = (reference::account(&self.access, user), id);
        if self.sessions.get(&key).is_some_and(|session| session.user != user) {
            self.count("refused takeovers");
            return false;
        }
        let has_bad_will = online.will.as_ref().is_some_and(|will| !self.may_publish(user, id, &will.topic));
        if has_bad_will || self.access.users.iter().all(|it| it.name != user) {
            return false;
        }
        self.leave(&key);
        let old = self.sessions.remove(&key).filter(|_| resumes).unwrap_or_default();
        let is_durable = resumes && reference::may_keep_session(&self.access, user);
        self.sessions.insert(key.clone(), Session { user, is_durable, online: Some(online), ..old });
        self.withdraw(&key);
        true
    }

    pub(super) fn leave(&mut self, key: &Key) {
        let Some(Session { user, is_durable, online, .. }) = self.sessions.get_mut(key) else { return };
        let (user, will) = (*user, online.take().and_then(|online| online.will));
        if !*is_durable {
            self.sessions.remove(key);
        }
        let Some(will) = will else { return };
        if !self.may_publish(user, key.1, &will.topic) {
            return self.count("suppressed wills");
        }
        self.count("wills");
        self.distribute(appears_as(&will.topic), &String::from_utf8_lossy(&will.payload), will.retain);
        // The wills of one crash come in no order.
        self.retained.retain(|topic, _| !will.retain || topic != appears_as(&will.topic));
        self.owed_at_once.clear();
    }

    pub(super) fn subscribe(&mut self, key: &Key, filter: String, is_shared: bool) {
        if is_shared {
            self.session(key).shared.insert(filter, true);
            return;
        }
        let values = self.retained.iter().filter(|(topic, _)| matches(&filter, topic) && self.may_read(key, topic));
        // A value can be replaced before a lazy client comes to it, so it is owed only for now.
        for (_, payload) in Vec::from_iter(values.map(|(topic, payload)| (topic.clone(), payload.clone()))) {
            self.owed_at_once.push((payload, vec![key.clone()]));
            self.count("retained deliveries");
        }
        self.session(key).filters.insert(filter);
    }

    /// Tells whether it is to be accepted.
    pub(super) fn publish(&mut self, key: &Key, topic: &str, payload: &str, retain: bool) -> bool {
        let is_allowed = self.may_publish(self.sessions[key].user, key.1, topic);
        if is_allowed {
            self.distribute(appears_as(topic), payload, retain)
        } else {
            self.count("refused publishes")
        }
        is_allowed
    }

    fn distribute(&mut self, topic: &str, payload: &str, retain: bool) {
        self.published.insert(payload.into(), topic.into());
        self.retained.extend(retain.then(|| (topic.into(), payload.into())));
        let mut groups = BTreeMap::<_, (bool, Vec<Key>)>::new();
        for key in self.keys() {
            for (filter, is_sure) in self.sessions[&key].shared.iter().filter(|(filter, _)| matches(filter, topic)) {
                let group = groups.entry((key.0.clone(), filter.clone())).or_default();
                group.0 |= is_sure;
                group.1.push(key.clone());
            }
            match (self.sessions[&key].filters.iter().any(|it| matches(it, topic)), self.may_read(&key, topic)) {
                (true, true) => _ = self.session(&key).owed.insert(payload.into()),
                (true, false) => self.count("filtered deliveries"),
                (false, _) => {}
            }
        }
        for (_, members) in groups.into_values().filter(|(is_sure, _)| *is_sure) {
            self.owed_at_once.push((payload.into(), members));
            self.count("shared deliveries");
        }
    }

    /// Forgets what the session may no longer read.
    fn withdraw(&mut self, key: &Key) {
        self.session(key).shared.values_mut().for_each(|is_sure| *is_sure = false);
        for payload in self.sessions[key].owed.clone() {
            if !self.may_read(key, &self.published[&payload]) {
                self.session(key).owed.remove(&payload);
                self.count("withdrawn while waiting");
            }
        }
    }

    /// Gives the clients that must be closed.
    pub(super) fn reload(&mut self, access: AccessSettings) -> Vec<usize> {
        self.access = access;
        let mut expelled = Vec::new();
        for key in self.keys() {
            self.withdraw(&key);
            let user = self.sessions[&key].user;
            let stays = self.access.users.iter().any(|it| it.name == user && it.account == key.0);
            if let Some(online) = self.session(&key).online.as_mut().filter(|_| !stays) {
                online.will = None;
                expelled.push(online.client);
                self.leave(&key);
                self.count("expelled users");
            }
        }
        expelled
    }

    pub(super) fn crash(&mut self, access: AccessSettings) {
        self.access = access;
        self.keys().iter().for_each(|key| self.leave(key));
        self.keys().iter().for_each(|key| self.withdraw(key));
    }

    pub(super) fn check(&mut self, clients: &mut [Client]) {
        let online = BTreeMap::from_iter(self.online().map(|(key, online)| (key.clone(), online.client)));
        for (key, &client) in &online {
            assert!(!clients[client].is_closed, "{key:?} has lost client {client}");
            for message in std::mem::take(&mut clients[client].messages) {
                let (payload, session) = (message.text(), &self.sessions[key]);
                assert_eq!(self.published.get(&payload), Some(&message.topic), "{message:?} had no grant");
                assert!(self.may_read(key, &message.topic), "{key:?} may not read {message:?} under {:?}", self.access);
                let mut filters = session.filters.iter().chain(session.shared.keys());
                assert!(filters.any(|filter| matches(filter, &message.topic)), "{key:?} did not ask for {message:?}");
                self.session(key).owed.remove(&payload);
                self.owed_at_once.retain(|(owed, members)| *owed != payload || !members.contains(key));
                self.count("deliveries");
            }
            let owed = &self.sessions[key].owed;
            assert!(clients[client].is_lazy || owed.is_empty(), "{key:?} lacks {owed:?} under {:?}", self.access);
        }
        for (payload, members) in self.owed_at_once.drain(..) {
            let is_eager = |key| online.get(key).is_some_and(|client| !clients[*client].is_lazy);
            assert!(!members.iter().all(is_eager), "none of {members:?} got {payload}");
        }
        let stray = clients.iter().position(|client| !client.messages.is_empty());
        assert_eq!(stray, None, "a client that is not in a session was sent a message");
    }
}
