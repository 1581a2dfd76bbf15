//! What an application adds to a [`Config`] in code, where one change has to be made in two places.

use std::{path::Path, sync::Arc};

use spinetail_core::{Grant, GroupSettings, UserSettings};

use super::{
    Config, ConfigError,
    error::quoted,
    sources::Machine,
    swiftlets::{PUBLIC, grant_filter},
};
use crate::users::{ANONYMOUS, Credentials, Login};

impl Config {
    /// Reads the text of a file. `${env:…}` comes from this process, and other files from its working directory.
    pub fn from_xml(text: &str) -> Result<Self, ConfigError> {
        Self::parse(text, &Machine { folder: Path::new(""), roots: Default::default() })
    }

    /// Turns authentication on, and adds a user of the group `public`. The password may be plain or a hash.
    pub fn add_user(&mut self, name: &str, password: &str) -> Result<(), ConfigError> {
        let refuse = |why: &str| ConfigError::new(format!("cannot add user {}: {why}", quoted(name)));
        let access = &mut self.router.access;
        if name.is_empty() || password.is_empty() || name == ANONYMOUS {
            return Err(refuse("give it a password, and a name other than anonymous"));
        }
        let secret = password.parse().map_err(refuse)?;
        if !self.users.add(name.into(), Credentials { secret: Some(secret), hosts: Default::default() }) {
            return Err(refuse("there is one of that name already"));
        }
        access.users.push(UserSettings { name: name.into(), group: PUBLIC.into(), ..UserSettings::default() });
        access.enabled = true;
        Ok(())
    }

    /// Turns authentication on, and has `authenticator` decide every login but those of users with a password. A user
    /// that is not listed is in the group `public`.
    pub fn set_authenticator(&mut self, authenticator: Arc<dyn Fn(&Login<'_>) -> bool + Send + Sync>) {
        self.users.set_authenticator(authenticator);
        self.router.access.enabled = true;
        self.router.access.group_of_others = Some(PUBLIC.into());
    }

    /// Gives the group `public` every right under `filter`, which is written as the name of a `<topic-grant>`.
    pub fn add_grant(&mut self, filter: &str) -> Result<(), ConfigError> {
        let refuse = |why| ConfigError::new(format!("cannot grant {}: {why}", quoted(filter)));
        let filter = grant_filter(filter).map_err(refuse)?;
        let grant = Grant { filter, deny: false, publish: true, subscribe: true, durable: true };
        let groups = &mut self.router.access.groups;
        match groups.iter_mut().find(|group| group.name == PUBLIC) {
            Some(group) => group.grants.push(grant),
            None => groups.push(GroupSettings { name: PUBLIC.into(), grants: vec![grant], ..GroupSettings::default() }),
        }
        Ok(())
    }
}
