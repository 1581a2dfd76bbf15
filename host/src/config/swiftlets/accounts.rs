//! `sys$accounts`: a tree of tenants with one root.

use std::{
    collections::{BTreeMap, BTreeSet},
    str::FromStr,
};

use serde::Deserialize;
use spinetail_core::AccountSettings;

use super::{Draft, Swiftlet, authentication::unknown};
use crate::config::{
    ConfigError,
    de::At,
    values::{Name, Parsed},
};

/// The root where several accounts have no parent. It need not be written.
pub(super) const ROOT: &str = "root";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Accounts {
    accounts: Vec<Account>,
}

#[derive(Deserialize)]
#[serde(rename = "account", rename_all = "kebab-case")]
struct Account {
    name: Parsed<AccountName>,
    parent: Option<At<Name>>,
    route_service: Option<bool>,
}

/// One level of a topic, which is no wildcard and none of the broker's own.
pub(super) struct AccountName(String);

impl FromStr for AccountName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if spinetail_core::is_router_name(text) && !text.starts_with('$') {
            return Ok(Self(text.into()));
        }
        Err("an account's name must have 1 to 255 bytes, no /, +, # or control character, and no $ at its start")
    }
}

impl Account {
    fn name(&self) -> &str {
        &self.name.0.0
    }
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let Accounts { accounts } = swiftlet.read()?.unwrap_or_default();
    let mut parents = BTreeMap::from_iter(accounts.iter().map(|account| (account.name(), account.parent.as_ref())));
    let tops = Vec::from_iter(accounts.iter().filter(|account| account.parent.is_none()).map(Account::name));
    let names_root = parents.values().flatten().any(|parent| parent.value.0 == ROOT) && !parents.contains_key(ROOT);
    let root = if tops.len() == 1 && !names_root { tops[0] } else { ROOT };

    let settings = &mut draft.config.router.access.accounts;
    if !accounts.is_empty() && !parents.contains_key(root) {
        parents.insert(root, None);
        settings.push(AccountSettings { name: root.into(), ..AccountSettings::default() });
    }
    check_tree(&parents)?;
    if let Some(Some(parent)) = parents.get(root) {
        return Err(parent.error("where several accounts have no parent, \"root\" is above them all; remove this"));
    }
    settings.extend(accounts.iter().map(|account| AccountSettings {
        name: account.name().into(),
        parent: (account.name() != root).then(|| account.parent.as_ref().map_or(root, |it| &it.value.0).into()),
        route_service: account.route_service.unwrap_or_default(),
    }));
    Ok(())
}

/// Follows each account upwards, but no further than one that has been followed before.
fn check_tree(parents: &BTreeMap<&str, Option<&At<Name>>>) -> Result<(), ConfigError> {
    let mut sound = BTreeSet::new();
    for &start in parents.keys() {
        let (mut name, mut path) = (start, BTreeSet::from([start]));
        while let Some(parent) = parents[name].filter(|_| !sound.contains(name)) {
            name = &parent.value.0;
            if !parents.contains_key(name) {
                return Err(unknown(parent, "account", parents.keys().copied()));
            }
            if !path.insert(name) {
                return Err(parent.error("this makes the account its own ancestor; choose another parent"));
            }
        }
        sound.extend(path);
    }
    Ok(())
}
