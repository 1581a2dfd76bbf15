//! Turns the set-up of a Mosquitto 2 into `routerconfig.xml`, which never lets a client do more than the original did.
//! `docs/from-mosquitto.md` is the reference for its users.
//!
//! `setup` sorts the lines into sections. `listeners`, `users`, `bridges` and `limits` each take the lines that they
//! can carry over, and the rest are named with their reason from `options`.

mod acl;
mod bridges;
mod groups;
mod limits;
mod listeners;
mod options;
mod passwords;
mod section;
mod setup;
mod tls_files;
mod users;

use self::{limits::Limits, setup::Setup};
use super::Report;
use crate::config::{ConfigError, Sources, tree::MAX_BYTES};

pub(super) fn convert(
    name: &str,
    text: &str,
    sources: &dyn Sources,
    report: &mut Report,
) -> Result<String, ConfigError> {
    let setup = Setup::read(name, text, sources, report)?;
    let mut listeners = listeners::read(&setup, report)?;
    let authentication = users::swiftlet(&mut listeners, sources, report)?;
    listeners.iter().try_for_each(|listener| listener.note_files(sources, report))?;
    let bridges = bridges::swiftlet(&setup.bridges, sources, report)?;
    let Limits { attributes, declarations, queue_manager } = limits::read(&setup.broker, report)?;
    setup.sections().for_each(|section| section.report_unused(report));
    if listeners.is_empty() {
        report.note_at_end(name, "the XML has no listener, so no client can connect".into());
    }

    let listeners = String::from_iter(listeners.into_iter().map(|listener| listener.xml));
    let mqtt = format!(
        "  <swiftlet name=\"sys$mqtt\"{attributes}>\n{declarations}    <listeners>\n{listeners}    </listeners>\n  \
         </swiftlet>\n"
    );
    let xml = format!("<router>\n{mqtt}{authentication}{queue_manager}{bridges}</router>");
    if xml.len() < MAX_BYTES { Ok(xml) } else { Err(too_large()) }
}

fn too_large() -> ConfigError {
    let most = MAX_BYTES >> 20;
    ConfigError::new(format!("the XML would exceed its limit of {most} MiB; put patterns in place of users' own rules"))
}
