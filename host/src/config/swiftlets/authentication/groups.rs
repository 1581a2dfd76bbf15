//! Groups and their grants, whose names are MQTT filters or are in SwiftMQ's form.

use std::collections::BTreeMap;

use serde::Deserialize;
use spinetail_core::{Grant, GroupSettings};
use spinetail_proto_mqtt::topic::validate_filter;

use super::{PUBLIC, unknown};
use crate::config::{
    ConfigError,
    de::{At, Ignored},
    swiftlets::Draft,
    values::Name,
};

const PLACEHOLDERS: [&str; 4] = ["${user}", "${client}", "${account}", "${router}"];

#[derive(Deserialize)]
#[serde(rename = "group", rename_all = "kebab-case")]
pub(super) struct GroupElement {
    name: Name,
    #[serde(default)]
    topic_grants: Vec<GrantElement>,
    #[serde(default)]
    additive: bool,
    _queue_grants: Ignored,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum GrantElement {
    TopicGrant(Allow),
    TopicDeny(Deny),
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Allow {
    name: At<String>,
    publish_grant: Option<bool>,
    subscribe_grant: Option<bool>,
    durable_grant: Option<bool>,
}

#[derive(Deserialize)]
struct Deny {
    name: At<String>,
    publish: Option<bool>,
    subscribe: Option<bool>,
    durable: Option<bool>,
}

impl GrantElement {
    fn grant(&self) -> Result<Grant, ConfigError> {
        let (deny, name, rights) = match self {
            Self::TopicGrant(it) => (false, &it.name, [it.publish_grant, it.subscribe_grant, it.durable_grant]),
            Self::TopicDeny(it) => (true, &it.name, [it.publish, it.subscribe, it.durable]),
        };
        let [publish, subscribe, durable] = rights.map(|right| right.unwrap_or(true));
        Ok(Grant { filter: name.parse(filter)?, deny, publish, subscribe, durable })
    }
}

/// Every group by name, with its first fault. While authentication is off, a fault counts only where a link uses it.
#[derive(Default)]
pub(in crate::config::swiftlets) struct Groups(BTreeMap<String, Result<(), ConfigError>>);

impl Groups {
    pub(super) fn read(elements: &[GroupElement], draft: &mut Draft) -> Self {
        let mut groups = BTreeMap::from([(PUBLIC.to_owned(), Ok(()))]);
        for GroupElement { name: Name(name), topic_grants, additive, .. } in elements {
            let grants = topic_grants.iter().map(GrantElement::grant).collect::<Result<_, _>>();
            let group = |grants| GroupSettings { name: name.clone(), grants, additive: *additive };
            let add = |grants| draft.config.router.access.groups.push(group(grants));
            groups.insert(name.clone(), grants.map(add));
        }
        Self(groups)
    }

    pub(super) fn check_all(&self) -> Result<(), ConfigError> {
        self.0.values().try_for_each(Clone::clone)
    }

    /// The name of the group that an attribute refers to.
    pub(in crate::config::swiftlets) fn find(&self, name: &At<Name>) -> Result<String, ConfigError> {
        let group = self.0.get(&name.value.0).ok_or_else(|| unknown(name, "group", self.0.keys().map(|key| &**key)))?;
        group.clone().map(|()| name.value.0.clone())
    }
}

pub(in crate::config) fn filter(name: &str) -> Result<String, &'static str> {
    let filter = if name.contains(['/', '+', '#']) { name.into() } else { translate(name)? };
    if filter.match_indices("${").any(|(at, _)| !PLACEHOLDERS.iter().any(|known| filter[at..].starts_with(known))) {
        return Err("the placeholders are ${user}, ${client}, ${account} and ${router}");
    }
    if filter.starts_with("$share/") {
        return Err("a shared subscription needs the grant for its filter; leave out $share/ and the share's name");
    }
    validate_filter(&filter).map_err(|_| "not an MQTT filter; + must be a whole level, and # the whole last level")?;
    Ok(filter)
}

/// SwiftMQ compares each level by LIKE, and a subscriber also gets the topics below. Only a last `%` is given that depth
/// here, and `_` is no wildcard, so that a translation never reaches further than the original.
fn translate(name: &str) -> Result<String, &'static str> {
    let translate_level = |level| match level {
        "" => Err("a name in SwiftMQ's form cannot have an empty level; write an MQTT filter such as plant/#"),
        "%" => Ok("+"),
        _ if level.contains(['%', '\\']) => {
            Err("MQTT has no wildcard or escape within a level; make % a whole level, or grant each topic by name")
        }
        _ => Ok(level),
    };
    let levels = name.split('.').map(translate_level).collect::<Result<Vec<_>, _>>()?;
    Ok(levels.join("/") + if name.ends_with('%') { "/#" } else { "" })
}
