//! Users' secrets, and the checks of their logins. The core knows users' names and rights, and never a password.

mod checker;
mod judge;
mod secret;

use std::{collections::BTreeMap, fmt, sync::Arc};

pub use self::checker::Checker;
pub(crate) use self::secret::{Secret, hash};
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
}

impl Users {
    /// The users of `old` whose password or hosts are no longer the same, or who are gone.
    pub fn changed_since(&self, old: &Self) -> Vec<String> {
        let changed = old.by_name.iter().filter(|(name, credentials)| self.find(name) != Some(credentials));
        changed.map(|(name, _)| name.clone()).collect()
    }

    fn find(&self, name: &str) -> Option<&Credentials> {
        self.by_name.get(name)
    }
}

impl FromIterator<(String, Credentials)> for Users {
    fn from_iter<I: IntoIterator<Item = (String, Credentials)>>(users: I) -> Self {
        let by_name = BTreeMap::from_iter(users);
        let secrets = by_name.values().filter_map(|credentials| credentials.secret.as_ref());
        let decoy = secrets.filter(|secret| secret.cost() > 0).max_by_key(|secret| secret.cost()).cloned();
        Self { by_name: Arc::new(by_name), decoy }
    }
}

impl fmt::Debug for Users {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.by_name.keys()).finish()
    }
}
