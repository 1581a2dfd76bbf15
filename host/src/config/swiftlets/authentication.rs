//! `sys$authentication`. It is read only to make sure that it is off: a file that asks for passwords must not start a
//! broker that takes anybody.

use serde::Deserialize;

use super::{Draft, Swiftlet};
use crate::config::{
    ConfigError,
    de::{At, Ignored},
};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Authentication {
    authentication_enabled: Option<At<bool>>,
    _password_check_only: Ignored,
    _groups: Ignored,
    _resource_limit_groups: Ignored,
    _users: Ignored,
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, _: &mut Draft) -> Result<(), ConfigError> {
    let Some(authentication) = swiftlet.read::<Authentication>()? else { return Ok(()) };
    if let Some(enabled) = authentication.authentication_enabled.filter(|enabled| enabled.value) {
        return Err(enabled.error(
            "this release cannot check passwords; turn it off, and guard the listeners with a <host-access-list>",
        ));
    }
    swiftlet.context.ignore(swiftlet.name);
    Ok(())
}
