//! `sys$authentication`: users, their groups and their limits.
//!
//! While it is off, users are not read, so their secrets need not be at hand. Groups are, because links use them.

mod groups;
mod users;

use serde::Deserialize;

pub(super) use self::groups::Groups;
pub(in crate::config) use self::groups::filter as grant_filter;
use self::{
    groups::GroupElement,
    users::{LimitGroup, UserElement},
};
use super::{Draft, Swiftlet};
use crate::config::{
    ConfigError, Note,
    de::{At, Ignored},
    error::nearest,
    values::Name,
};

/// The group, and the resource limit group, of a user that names none. Each exists even if it is not written.
pub(in crate::config) const PUBLIC: &str = "public";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct On {
    #[serde(rename = "authentication-enabled")]
    _enabled: bool,
    groups: Vec<GroupElement>,
    resource_limit_groups: Vec<LimitGroup>,
    users: Vec<UserElement>,
    _password_check_only: Ignored,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Off {
    #[serde(rename = "authentication-enabled")]
    _enabled: bool,
    groups: Vec<GroupElement>,
    _password_check_only: Ignored,
    _resource_limit_groups: Ignored,
    _users: Ignored,
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    if !is_enabled(&swiftlet)? {
        let off: Off = swiftlet.read()?.unwrap_or_default();
        draft.groups = Groups::read(&off.groups, draft);
        let mut lists = swiftlet.element.iter().flat_map(|element| &element.children);
        if lists.any(|list| list.tag == "users" && !list.children.is_empty()) {
            draft.config.notes.push(Note::warning(
                "users are defined, but authentication is off, so every client may do everything; set \
                 authentication-enabled=\"true\" in sys$authentication",
            ));
        }
        return Ok(());
    }
    let on: On = swiftlet.read()?.unwrap_or_default();
    draft.config.router.access.enabled = true;
    draft.groups = Groups::read(&on.groups, draft);
    draft.groups.check_all()?;
    users::apply(&on.users, &on.resource_limit_groups, draft)
}

/// A value that is neither true nor false is reported when the swiftlet is read.
fn is_enabled(swiftlet: &Swiftlet<'_>) -> Result<bool, ConfigError> {
    let mut attributes = swiftlet.element.iter().flat_map(|element| &element.attributes);
    let switch = attributes.find(|attribute| attribute.name == "authentication-enabled");
    let value = switch.map(|switch| swiftlet.context.value(switch)).transpose()?;
    Ok(value.is_some_and(|value| value.trim().eq_ignore_ascii_case("true")))
}

/// The error for an attribute that names a `kind` of thing that is not among the `known`.
pub(super) fn unknown<'a>(name: &At<Name>, kind: &str, known: impl IntoIterator<Item = &'a str>) -> ConfigError {
    name.error(format!("there is no such {kind}; {}", nearest(&name.written, known)))
}
