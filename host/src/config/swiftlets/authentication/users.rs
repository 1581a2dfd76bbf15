//! Users, and whether their passwords are good enough to open a listener to the network.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use spinetail_core::UserSettings;

use super::{PUBLIC, unknown};
use crate::{
    config::{
        ConfigError, Note,
        de::{At, Ignored},
        error::quoted,
        swiftlets::{
            Draft,
            sockets::{self, AccessElement},
        },
        values::{INTEGER, Limit, Name},
    },
    users::{ANONYMOUS, Credentials, Secret},
};

/// The user and password that every SwiftMQ is shipped with.
const STOCK_LOGIN: (&str, &str) = ("admin", "secret");

#[derive(Deserialize)]
#[serde(rename = "user", rename_all = "kebab-case")]
pub(super) struct UserElement {
    name: At<Name>,
    password: Option<At<String>>,
    group: Option<At<Name>>,
    account: Option<At<Name>>,
    resource_limit_group: Option<At<Name>>,
    #[serde(default)]
    host_access_list: Vec<HostElement>,
}

/// SwiftMQ gives a user's entries the tag of their list, and a listener's a tag of their own.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum HostElement {
    HostAccessEntry(AccessElement),
    HostAccessList(AccessElement),
}

#[derive(Deserialize)]
#[serde(rename = "resource-limit-group", rename_all = "kebab-case")]
pub(super) struct LimitGroup {
    name: Name,
    #[serde(default)]
    max_connections: Limit<0, INTEGER>,
    _max_consumers: Ignored,
    _max_producers: Ignored,
    _max_sessions: Ignored,
    _max_tempqueues: Ignored,
}

pub(super) fn apply(elements: &[UserElement], limits: &[LimitGroup], draft: &mut Draft) -> Result<(), ConfigError> {
    let limits = limits.iter().map(|group| (&*group.name.0, group.max_connections.0.map(|count| count as usize)));
    let limits = BTreeMap::from_iter([(PUBLIC, None)].into_iter().chain(limits));
    let accounts = BTreeSet::from_iter(draft.config.router.access.accounts.iter().map(|it| it.name.clone()));
    let mut users = Vec::new();
    for element in elements {
        let settings = element.settings(&limits, &accounts, draft)?;
        users.push((settings.name.clone(), element.credentials(draft)?));
        draft.config.router.access.users.push(settings);
    }
    draft.config.users = users.into_iter().collect();

    let has_stock_login = elements.iter().any(|user| Some(STOCK_LOGIN) == user.password().map(|it| (user.name(), it)));
    let has_user = elements.iter().any(|user| user.password() != Some("") || user.name() == ANONYMOUS);
    draft.logins_guard = has_user && !has_stock_login;
    if has_stock_login {
        draft.config.notes.push(Note::warning(
            "user \"admin\" has the password that SwiftMQ is shipped with, so authentication opens no listener to the \
             network; change the password, or remove the user",
        ));
    }
    if !has_user {
        let text = "authentication is on, but no user can log in; add <users><user name=\"…\" password=\"…\"/></users>";
        draft.config.notes.push(Note::warning(text));
    }
    Ok(())
}

impl UserElement {
    fn name(&self) -> &str {
        &self.name.value.0
    }

    fn password(&self) -> Option<&str> {
        self.password.as_ref().map(|password| password.value.trim())
    }

    fn settings(
        &self,
        limits: &BTreeMap<&str, Option<usize>>,
        accounts: &BTreeSet<String>,
        draft: &Draft,
    ) -> Result<UserSettings, ConfigError> {
        let account = |name: &At<Name>| {
            let known = accounts.iter().map(String::as_str);
            accounts.get(&name.value.0).cloned().ok_or_else(|| unknown(name, "account in sys$accounts", known))
        };
        let limit = |name: &At<Name>| {
            let known = limits.keys().copied();
            limits.get(&*name.value.0).copied().ok_or_else(|| unknown(name, "resource limit group", known))
        };
        Ok(UserSettings {
            name: self.name().into(),
            group: self.group.as_ref().map_or(Ok(PUBLIC.into()), |name| draft.groups.find(name))?,
            account: self.account.as_ref().map(account).transpose()?,
            max_connections: self.resource_limit_group.as_ref().map_or(Ok(limits[PUBLIC]), limit)?,
        })
    }

    fn credentials(&self, draft: &mut Draft) -> Result<Credentials, ConfigError> {
        let entries = self.host_access_list.iter();
        let entries = entries.map(|(HostElement::HostAccessEntry(entry) | HostElement::HostAccessList(entry))| entry);
        Ok(Credentials { hosts: sockets::access_list(entries, draft)?, secret: self.secret(draft)? })
    }

    fn secret(&self, draft: &mut Draft) -> Result<Option<Secret>, ConfigError> {
        let Some(stated) = &self.password else { return Ok(None) };
        match (self.name() == ANONYMOUS, stated.value.trim().is_empty()) {
            (true, true) => Ok(None),
            (true, false) => Err(stated.error("the user anonymous is for clients that give no password; remove it")),
            (false, true) => {
                let name = quoted(&self.name.written);
                let text = format!("user {name} has an empty password, so it can log in only with a certificate");
                draft.config.notes.push(Note::warning(&text));
                Ok(None)
            }
            (false, false) => stated.parse(str::parse).map(Some),
        }
    }
}
