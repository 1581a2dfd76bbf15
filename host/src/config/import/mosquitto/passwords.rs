//! A password file: a name, a colon and a hash on each line. No remark shows what follows the colon.

use std::collections::{BTreeMap, BTreeSet};

use super::{section::SPACES, setup::lines};
use crate::{
    config::{
        ConfigError,
        error::quoted,
        import::{Place, Report},
    },
    users::Secret,
};

/// Each user's line and hash. A hash has no character that XML must escape.
pub(super) fn read(
    file: &str,
    text: &str,
    report: &mut Report,
) -> Result<BTreeMap<String, (Place, String)>, ConfigError> {
    let (mut entries, mut seen, mut repeated) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for (place, line) in lines(file, text, report)? {
        let mut fields = line.split(':').map(|field| field.trim_matches(SPACES));
        match (fields.next(), fields.next()) {
            (Some(name), Some(hash)) if !name.is_empty() => {
                repeated.extend(seen.replace(name));
                entries.push((place, name, hash));
            }
            _ => report.skip(&place, "this is not a name, a colon and a hash".into()),
        }
    }
    let mut users = BTreeMap::new();
    for (place, name, hash) in entries {
        let is_tame = hash.chars().all(|c| c.is_ascii_alphanumeric() || "$+/=,".contains(c));
        let problem = match hash.parse::<Secret>() {
            _ if repeated.contains(name) => "it has several lines, and either may count in Mosquitto; keep one",
            Ok(secret) if secret.is_hash() && is_tame => {
                users.insert(name.into(), (place, hash.into()));
                continue;
            }
            Ok(_) => "this is no hash, so Mosquitto refuses it too; set one with mosquitto_passwd",
            Err(problem) => problem,
        };
        report.skip(&place, format!("the password of {}: {problem}", quoted(name)));
    }
    Ok(users)
}
