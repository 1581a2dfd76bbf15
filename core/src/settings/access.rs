//! What an operator can choose about who may do what, and how much of it.

use alloc::{string::String, vec::Vec};

/// Users, their grants and their accounts. Passwords stay with the host, which is asked with a [`Login`](crate::Login).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AccessSettings {
    /// Whether clients must log in. If not, every client may do everything, and only links use `groups`.
    pub enabled: bool,
    /// A client with no user name is the user `anonymous`, and is refused if there is none.
    pub users: Vec<UserSettings>,
    /// The group of every user that is not listed. With one, the host is asked about any name, and its word is enough.
    pub group_of_others: Option<String>,
    /// The grants of users and of neighbouring routers.
    pub groups: Vec<GroupSettings>,
    /// The tenants.
    pub accounts: Vec<AccountSettings>,
}

/// One user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserSettings {
    /// The name in a CONNECT, or from a client certificate.
    pub name: String,
    /// Its grants. A group that does not exist has none.
    pub group: String,
    /// Confines it to `<account>/#`, `$EDC/<account>/#` and `$LOG/<account>/#`, and gives it that account's client ids
    /// and shared subscriptions.
    pub account: Option<String>,
    /// The most connections that it may have at once.
    pub max_connections: Option<usize>,
}

/// A named list of grants. What they do not grant is denied.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupSettings {
    /// Its name.
    pub name: String,
    /// Their order does not matter.
    pub grants: Vec<Grant>,
    /// Whether its grants only add up, so that none takes a right from a wider one.
    pub additive: bool,
}

/// Rights on the topics under one filter.
///
/// A right that a grant leaves out is also taken from any wider grant, for the topics of the narrower one, unless the
/// group is [additive](GroupSettings::additive).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    /// An MQTT filter. A level may hold `${user}`, `${client}`, `${account}` and `${router}`, whose values are always
    /// part of that one level.
    pub filter: String,
    /// Denies the rights that are set, whatever any other grant says.
    pub deny: bool,
    /// To publish, and to leave a will.
    pub publish: bool,
    /// To subscribe and to be sent messages.
    pub subscribe: bool,
    /// To do so with a session that outlives its connection.
    pub durable: bool,
}

/// A tenant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AccountSettings {
    /// Its name, which is the first level of its topics.
    pub name: String,
    /// `None` for the root.
    pub parent: Option<String>,
    /// Whether its ancestors' forwardable routes run for it.
    pub route_service: bool,
}

/// Limits on what clients may make the router hold. Each refusal names the limit's attribute in the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceLimits {
    /// `max-sessions`: sessions, clean and persistent.
    pub sessions: usize,
    /// `max-subscriptions`: subscriptions of one session.
    pub subscriptions: usize,
    /// `max-topic-length`: bytes in a topic or a filter.
    pub topic_bytes: usize,
    /// `max-topic-levels`: levels in a topic or a filter.
    pub topic_levels: usize,
    /// `max-retained-size`: bytes of all retained values.
    pub retained_bytes: u64,
    /// `max-pending-connections`: sockets that have not finished their handshake. The oldest makes way for a new one.
    pub handshakes: usize,
    /// `max-publish-rate`: messages per second from one connection, which may send one second's worth at once.
    pub publish_rate: Option<u32>,
    /// `max-buffer-memory`: bytes in all connections' buffers and QoS 0 backlogs. The largest holders are disconnected.
    pub buffer_bytes: usize,
}

impl Default for ResourceLimits {
    fn default() -> Self {
        Self {
            sessions: 2_000_000,
            subscriptions: 2_000_000,
            topic_bytes: 65_535,
            topic_levels: 1024,
            retained_bytes: 2 << 30,
            handshakes: 20_000,
            publish_rate: None,
            buffer_bytes: 1 << 30,
        }
    }
}
