//! Which data directory a command means: `--data-dir`, or else `SPINETAIL_DATA_DIR`, or else a default.

use std::{
    env,
    path::{self, Path, PathBuf},
};

use crate::{control, error::Error};

/// That of the packaged service.
const SYSTEM: &str = "/var/lib/spinetail";

/// For a command that opens the store itself. It never defaults to the service's, where root would leave files that the
/// service cannot read.
pub(super) fn data_directory(given: Option<PathBuf>) -> Result<PathBuf, Error> {
    absolute(stated(given).or_else(users_own))
}

/// For a command to a running broker. A user who runs none means the service, where that is installed.
pub(super) fn running_broker(given: Option<PathBuf>) -> Result<PathBuf, Error> {
    absolute(stated(given).or_else(|| own_or_system(users_own(), Path::new(SYSTEM))))
}

fn stated(given: Option<PathBuf>) -> Option<PathBuf> {
    given.or_else(|| env::var_os("SPINETAIL_DATA_DIR").filter(|path| !path.is_empty()).map(PathBuf::from))
}

fn users_own() -> Option<PathBuf> {
    Some(dirs::data_dir()?.join("spinetail"))
}

fn own_or_system(own: Option<PathBuf>, system: &Path) -> Option<PathBuf> {
    // A broker that crashed leaves its socket, so that a command meant for it does not go to the service.
    let runs_own = own.as_ref().is_some_and(|own| own.join(control::SOCKET_NAME).exists());
    if runs_own || !system.is_dir() { own } else { Some(system.into()) }
}

fn absolute(path: Option<PathBuf>) -> Result<PathBuf, Error> {
    let path = path.ok_or(Error::NoDataDirectory)?;
    Ok(path::absolute(&path).unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_service_is_meant_only_where_it_is_installed_and_the_user_runs_no_broker() {
        let scratch = tempfile::tempdir().unwrap();
        let [own, system] = ["own", "system"].map(|name| scratch.path().join(name));
        let chosen = || own_or_system(Some(own.clone()), &system).unwrap();
        fs::create_dir(&own).unwrap();
        assert_eq!(chosen(), own);
        fs::create_dir(&system).unwrap();
        assert_eq!(chosen(), system);
        fs::write(own.join(control::SOCKET_NAME), "").unwrap();
        assert_eq!(chosen(), own);
    }
}
