//! `sys$mgmt`: where the console, the HTTP API and the metrics are served. Without a `port`, nowhere.

use serde::Deserialize;

use super::{
    Draft, Swiftlet,
    sockets::{self, AccessElement, BindAddress},
    tls::with_tls,
};
use crate::{
    config::{
        Bind, ConfigError, ConsoleSettings, Listener, Note,
        de::{At, Ignored},
        values::{Number, Parsed},
    },
    transport::ServerTransport,
};

with_tls! {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Management {
        port: Option<At<Number<0, 65535>>>,
        bindaddress: Option<At<Parsed<BindAddress>>>,
        #[serde(default)]
        host_access_list: Vec<AccessElement>,
        _admin_roles_enabled: Ignored,
        _admintool_connect_logging_enabled: Ignored,
        _authentication_enabled: Ignored,
        _crfactory_class: Ignored,
        _flush_interval: Ignored,
        _jmx: Ignored,
        _message_interface: Ignored,
        _password: Ignored,
        _roles: Ignored,
        _usage: Ignored,
    }
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let Some(element) = swiftlet.read::<Management>()? else { return Ok(()) };
    let tls = element.tls().server("the console", swiftlet.context.sources(), &mut draft.config.notes)?;
    let Some(port) = &element.port else {
        if element.bindaddress.is_some() || tls.is_some() || !element.host_access_list.is_empty() {
            let text = "there is no console, because sys$mgmt has no port; add port=\"18830\"";
            draft.config.notes.push(Note::warning(text));
        }
        return Ok(());
    };
    let listener = Listener {
        bind: element.bindaddress.and_then(|address| address.value.0.0).unwrap_or(Bind::Loopback),
        port: port.value.0 as u16,
        access: sockets::address_list(&element.host_access_list, "the console")?,
        transport: ServerTransport { tls, websocket: None },
        ..Listener::default()
    };
    if let Some(owner) = draft.ports.owner(&listener) {
        return Err(port.error(format!("{owner} already has this port; choose another")));
    }
    draft.config.console = Some(ConsoleSettings { listener, is_default: false });
    Ok(())
}
