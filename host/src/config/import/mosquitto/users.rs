//! The one set of users that all listeners share here, where Mosquitto may have one for each.
//!
//! It has the first password file and the first ACL file, and admits clients without a name only if every listener does.
//! So it allows no more than a listener that has those files or none. A listener with other files is left out.

use std::collections::BTreeMap;

use super::{
    acl::Acl,
    groups::Groups,
    listeners::{self, Door, Listener},
    passwords,
    section::{Line, exact_attribute},
};
use crate::{
    config::{
        ConfigError, Sources,
        error::quoted,
        import::{Place, Report},
    },
    users::ANONYMOUS,
};

/// The files of all listeners that are kept.
#[derive(Clone, Copy, Default)]
struct Files<'a> {
    passwords: Option<&'a Line>,
    acl: Option<&'a Line>,
}

/// Gives `sys$authentication`, or nothing where every client may do everything.
pub(super) fn swiftlet(
    listeners: &mut Vec<Listener<'_>>,
    sources: &dyn Sources,
    report: &mut Report,
) -> Result<String, ConfigError> {
    let files = keep_those_that_agree(listeners, report)?;
    if files.passwords.or(files.acl).is_none() {
        return Ok(String::new());
    }
    let doors = || listeners.iter().map(|listener| &listener.door);
    let by_password = || doors().filter(|door| door.certificate_name.is_none());
    let allows_anonymous = by_password().next().is_some() && by_password().all(|door| door.allows_anonymous);
    listeners.iter().for_each(|listener| note_what_is_narrower(listener, files, allows_anonymous, report));

    let mut users = BTreeMap::new();
    if let Some(line) = files.passwords {
        let entries = passwords::read(&line.value, &line.read(sources, report)?, report)?;
        users.extend(entries.into_iter().map(|(name, (place, hash))| (name, (place, Some(hash)))));
    }
    let acl = match files.acl {
        Some(line) => Acl::read(&line.value, &line.read(sources, report)?, report)?,
        None => Acl::open(),
    };
    let has_certificates = doors().any(|door| door.certificate_name.is_some());
    for (name, section) in &acl.users {
        if has_certificates {
            users.entry(name.clone()).or_insert((section.place.clone(), None));
        }
    }
    users.retain(|name, (place, _)| is_usable(name, place, report));
    acl.report_unused(|name| name.map_or(allows_anonymous, |name| users.contains_key(name)), report);

    let mut groups = Groups::new(&acl, doors().any(|door| door.name_as_client_id.is_some()));
    let mut xml = String::new();
    let named = users.iter().map(|(name, (_, hash))| (Some(name.as_str()), hash.as_deref()));
    for (name, hash) in named.chain(allows_anonymous.then_some((None, None))) {
        let password = hash.map_or(String::new(), |hash| format!(" password=\"{hash}\""));
        let group = groups.of(name)?;
        let name = exact_attribute("name", name.unwrap_or(ANONYMOUS)).unwrap_or_default();
        xml += &format!("      <user{name}{group}{password}/>\n");
    }
    let groups = groups.finish(report);
    Ok(format!(
        "  <swiftlet name=\"sys$authentication\" authentication-enabled=\"true\">\n    <groups>\n{groups}    </groups>\n    \
         <users>\n{xml}    </users>\n  </swiftlet>\n"
    ))
}

fn keep_those_that_agree<'a>(listeners: &mut Vec<Listener<'a>>, report: &mut Report) -> Result<Files<'a>, ConfigError> {
    let mut files = Files::default();
    for listener in std::mem::take(listeners) {
        let Door { password_file, acl_file, .. } = listener.door;
        let pairs = [password_file.zip(files.passwords), acl_file.zip(files.acl)];
        if let Some((own, first)) = pairs.into_iter().flatten().find(|(own, first)| own.value != first.value) {
            let reason = format!("all listeners share one such file here, and that of {} came first", first.place);
            listeners::leave_out(listener.section, own.stop(reason), report)?;
        } else {
            files = Files { passwords: files.passwords.or(password_file), acl: files.acl.or(acl_file) };
            listeners.push(listener);
        }
    }
    Ok(files)
}

fn note_what_is_narrower(listener: &Listener<'_>, files: Files<'_>, allows_anonymous: bool, report: &mut Report) {
    let (door, name) = (&listener.door, &listener.name);
    let mut note = |line: Option<&Line>, text: &str| {
        line.inspect(|line| report.note(&line.place, format!("listener {name} {text}")));
    };
    note(door.certificate_name, "admits only the users in the XML; add a <user> for any other certificate's name");
    note(door.name_as_client_id, "lets a client keep its own id, and %c in the ACL file has become the user's name");
    if door.acl_file.is_none() {
        note(files.acl, "is now bound by this file too, since all listeners share their users");
    }
    if door.certificate_name.is_none() && door.allows_anonymous && !allows_anonymous {
        note(files.passwords.or(files.acl), "now refuses clients without a name, since another listener does");
    } else if door.certificate_name.is_none() && door.password_file.is_none() {
        note(files.passwords.or(files.acl), "now refuses a client that gives a name without that user's password");
    }
}

fn is_usable(name: &str, place: &Place, report: &mut Report) -> bool {
    let reserved = (name == ANONYMOUS).then_some("stands for clients without a name here");
    let problem = reserved.or(exact_attribute("name", name).err());
    problem.inspect(|problem| report.skip(place, format!("the name {} {problem}", quoted(name)))).is_none()
}
