//! Users' secrets, and the checks of their logins. The core knows users' names and rights, and never a password.

mod authenticator;
mod checker;
mod judge;
mod secret;

use std::{collections::BTreeMap, fmt, sync::Arc};

use self::authenticator::Authenticator;
pub(crate) use self::secret::{Secret, hash};
pub use self::{authenticator::Login, checker::Checker};
use crate::access::HostAccess;

/// The user of clients that give no name.
pub(crate) const ANONYMOUS: &str = "anonymous";

/// What one user must show.
#[derive(Clone, PartialEq)]
pub(crate) struct Credentials {
    /// Without one, only a certificate will do.
    pub(crate) secret: Option<Secret>,
    pub(crate) hosts: HostAccess,
}

/// Every user's password and hosts. A clone is cheap, and debug output has only the names.
#[derive(Clone, Default, PartialEq)]
pub struct Users {
    by_name: Arc<BTreeMap<String, Credentials>>,
    /// The dearest hash to check. A refusal with no hash of its own checks this, so its time tells nothing.
    decoy: Option<Secret>,
    authenticator: Option<Authenticator>,
}

impl Users {
    /// The users of `old` whose password or hosts are no longer the same, or who are gone.
    pub fn changed_since(&self, old: &Self) -> Vec<String> {
        let changed = old.by_name.iter().filter(|(name, credentials)| self.find(name) != Some(credentials));
        changed.map(|(name, _)| name.clone()).collect()
    }

    /// Tells whether the name was free. If not, nothing changes.
    pub(crate) fn add(&mut self, name: String, credentials: Credentials) -> bool {
        if self.find(&name).is_some() {
            return false;
        }
        let hashes = self.decoy.iter().chain(credentials.secret.iter().filter(|secret| secret.is_hash()));
        self.decoy = hashes.max_by_key(|secret| secret.cost()).cloned();
        Arc::make_mut(&mut self.by_name).insert(name, credentials);
        true
    }

    pub(crate) fn set_authenticator(&mut self, decide: Arc<dyn Fn(&Login<'_>) -> bool + Send + Sync>) {
        self.authenticator = Some(Authenticator(decide));
    }

    /// The application's authenticator, if it is the one to decide for this user.
    fn authenticator_of(&self, name: &str) -> Option<&Authenticator> {
        self.authenticator.as_ref().filter(|_| self.find(name).is_none_or(|credentials| credentials.secret.is_none()))
    }

    fn find(&self, name: &str) -> Option<&Credentials> {
        self.by_name.get(name)
    }
}

impl FromIterator<(String, Credentials)> for Users {
    fn from_iter<I: IntoIterator<Item = (String, Credentials)>>(users: I) -> Self {
        let mut all = Self::default();
        users.into_iter().for_each(|(name, credentials)| _ = all.add(name, credentials));
        all
    }
}

impl fmt::Debug for Users {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.by_name.keys()).finish()
    }
}
