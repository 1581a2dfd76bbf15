//! `reload`.

use super::Broker;
use crate::{
    control::{ControlError, Request, Response},
    error::Error,
};

pub(super) fn reload(broker: &Broker) -> Result<(), Error> {
    let Response::Reloaded(reloaded) = broker.ask(&Request::Reload)? else {
        return Err(ControlError::Unexpected.into());
    };
    broker.print(&reloaded, || {
        let warnings = reloaded.warnings.iter().map(|text| format!("warning: {text}"));
        let kept = reloaded.needs_restart.iter().map(|setting| format!("needs a restart: {setting}"));
        let last = if reloaded.changed.is_empty() { "reloaded, and nothing has changed" } else { "reloaded" };
        warnings.chain(reloaded.changed.clone()).chain(kept).chain([last.into()]).collect::<Vec<_>>().join("\n")
    })
}
