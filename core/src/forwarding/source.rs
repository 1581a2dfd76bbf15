//! Which messages a forwarder takes: those of its filter and its domain that belong to its accounts, and no others.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    vec::Vec,
};

use spinetail_proto_mqtt::{QoS, topic::matches};

use crate::{AccountSettings, Domain, ForwarderSettings, access::ACCOUNT_DOMAINS};

/// The topic without its first level, if that is one under which accounts come second.
fn without_domain(topic: &[u8]) -> &[u8] {
    ACCOUNT_DOMAINS.iter().find_map(|domain| topic.strip_prefix(domain.as_bytes())?.strip_prefix(b"/")).unwrap_or(topic)
}

pub(super) fn levels_from_account(topic: &[u8]) -> impl Iterator<Item = &[u8]> {
    without_domain(topic).split(|byte| *byte == b'/')
}

#[derive(Debug)]
pub(crate) struct Source {
    filter: Option<Box<str>>,
    domain: Option<Domain>,
    /// The root has every topic but those of the `accounts`. A tenant has only those.
    is_root: bool,
    accounts: BTreeSet<Box<[u8]>>,
}

impl Source {
    pub(super) fn new(settings: &ForwarderSettings, accounts: &[AccountSettings]) -> Self {
        let by_name: BTreeMap<_, _> = accounts.iter().map(|account| (&*account.name, account)).collect();
        let owner = settings
            .account
            .as_deref()
            .filter(|owner| by_name.get(owner).is_none_or(|account| account.parent.is_some()));
        let is_served = |account: &AccountSettings| {
            let mut ancestors =
                core::iter::successors(account.parent.as_deref(), |name| by_name.get(name)?.parent.as_deref())
                    .take(accounts.len());
            let inherits = owner.is_none_or(|owner| ancestors.any(|ancestor| ancestor == owner));
            owner.map_or(account.parent.is_none(), |owner| account.name == owner)
                || settings.forwardable && account.route_service && inherits
        };
        let listed =
            accounts.iter().filter(|account| is_served(account) == owner.is_some()).map(|account| &*account.name);
        Self {
            filter: settings.filter.as_deref().map(Into::into),
            domain: settings.domain.or(settings.filter.is_none().then_some(Domain::Telemetry)),
            is_root: owner.is_none(),
            accounts: listed.chain(owner).map(|name| name.as_bytes().into()).collect(),
        }
    }

    /// What to subscribe to, which other routers hear of. It may match more than the forwarder [takes](Self::takes).
    pub(super) fn filters(&self) -> BTreeMap<String, QoS> {
        let names: Vec<_> = self.accounts.iter().map(|name| String::from_utf8_lossy(name)).collect();
        let owners = if self.is_root { &["+".into()][..] } else { &names };
        let of_domain = |owner| match self.domain {
            Some(Domain::Log) => format!("$LOG/{owner}/#"),
            Some(Domain::Lifecycle) => format!("$EDC/{owner}/+/MQTT/#"),
            Some(Domain::Telemetry) | None => self.filter.as_deref().map_or_else(|| format!("{owner}/#"), Into::into),
        };
        owners.iter().map(|owner| (of_domain(owner), QoS::AtLeastOnce)).collect()
    }

    /// Whether it takes a message that matches one of its [filters](Self::filters).
    pub(crate) fn takes(&self, topic: &[u8]) -> bool {
        // Within a domain, a filter may leave out the domain's own level.
        let passes =
            |filter: &str| matches(filter.as_bytes(), topic) || matches(filter.as_bytes(), without_domain(topic));
        let is_wanted = match self.domain {
            Some(Domain::Telemetry) => !topic.starts_with(b"$"),
            Some(Domain::Log | Domain::Lifecycle) => self.filter.as_deref().is_none_or(passes),
            None => true,
        };
        is_wanted && self.may_read(topic)
    }

    /// Whether the topic belongs to one of its accounts.
    pub(super) fn may_read(&self, topic: &[u8]) -> bool {
        levels_from_account(topic).next().is_some_and(|account| self.accounts.contains(account)) != self.is_root
    }
}
