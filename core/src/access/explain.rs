//! Says in words what decides a user's right to a topic.

use alloc::{format, string::String};

use super::{Access, Right, Rights, addressed_topic};

impl Access {
    /// Whether the user has the right, and why. `None` if there is no such user.
    pub(crate) fn explain(&self, user: &str, client_id: &str, right: Right, topic: &[u8]) -> Option<(bool, String)> {
        if !self.enabled {
            return Some((true, "authentication is off, so every client may".into()));
        }
        let (name, user) = (user, self.find_user(user)?);
        let rights = self.of_user(Some(user), name, client_id);
        let allowed = if right == Right::Publish { rights.allow_publish(topic) } else { rights.allow(right, topic) };
        let group = self.groups_by_name.iter().find(|(_, group)| Some(**group) == self.users[user as usize].group);
        let reason = group.and_then(|(group, _)| rights.reason(group, right, topic));
        Some((allowed, reason.unwrap_or_else(|| "the user is in no group".into())))
    }
}

impl Rights<'_> {
    fn reason(&self, group: &str, right: Right, topic: &[u8]) -> Option<String> {
        let grants = self.grants?;
        let inner =
            addressed_topic(topic).filter(|_| right == Right::Publish && !grants.deny(right, topic, &self.names));
        let topic = inner.unwrap_or(topic);
        Some(match self.account() {
            Some(account) if !self.is_in_account(topic) => format!("the topic is outside the account {account:?}"),
            _ => format!("in group {group:?}, {}", grants.reason(right, topic, &self.names)),
        })
    }
}
