//! MQTT listeners. One that nothing guards stays on loopback, unless its address is stated.

use std::str::FromStr;

use serde::Deserialize;
use spinetail_core::ListenerSettings;

use super::templates::{Declarations, Template};
use crate::{
    access::{Entry, HostAccess, parse_address},
    config::{
        Bind, ConfigError, Listener, Note,
        de::At,
        error::quoted,
        listener::{loopback_note, no_listener_note},
        swiftlets::Draft,
        values::{INTEGER, Limit, Name, Number, Parsed},
    },
};

const MAX_LISTENERS: usize = 1024;
/// A CONNECT of MQTT 3.1.1 with an empty client id.
const SMALLEST_CONNECT_BYTES: u32 = 14;

#[derive(Deserialize)]
#[serde(rename = "listener", rename_all = "kebab-case")]
pub(super) struct ListenerElement {
    name: At<Name>,
    bindaddress: Option<Parsed<BindAddress>>,
    port: Option<At<Number<0, 65535>>>,
    #[serde(default)]
    max_connections: Limit<0, INTEGER>,
    connection_template: Option<At<Name>>,
    #[serde(default)]
    host_access_list: Vec<AccessElement>,
}

#[derive(Deserialize)]
#[serde(rename = "host-access-entry")]
struct AccessElement {
    name: At<Parsed<Entry>>,
}

/// Empty means not set, as it does to SwiftMQ.
#[derive(Clone, Copy)]
struct BindAddress(Option<Bind>);

impl FromStr for BindAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match parse_address(text) {
            Some(address) => Ok(Self(Some(Bind::Address(address)))),
            None if text.eq_ignore_ascii_case("localhost") => Ok(Self(Some(Bind::Loopback))),
            None if text.is_empty() => Ok(Self(None)),
            None => Err("must be localhost or an IP address without a port, such as 192.168.1.5, 0.0.0.0 or ::"),
        }
    }
}

/// The listener of a file that has no `sys$mqtt`.
pub(super) fn apply_default(draft: &mut Draft) {
    let settings = ListenerSettings::default();
    draft.config.notes.push(loopback_note(&settings.name));
    draft.config.router.listeners.clear();
    add_settings(settings, draft);
}

pub(super) fn apply(
    elements: &[ListenerElement],
    declarations: &Declarations,
    draft: &mut Draft,
) -> Result<(), ConfigError> {
    if let Some(extra) = elements.get(MAX_LISTENERS) {
        return Err(extra.name.error(format!("there may be {MAX_LISTENERS} listeners at most")));
    }
    draft.config.listeners.clear();
    draft.config.router.listeners.clear();
    if elements.is_empty() {
        draft.config.notes.push(no_listener_note());
    }
    for element in elements {
        let template = declarations.find(element.connection_template.as_ref())?;
        template.map(|template| template.check_is_plain(&element.name)).transpose()?;
        let listener = element.socket(template, draft)?;
        if let Some((_, other)) = draft.config.listeners.iter().zip(elements).find(|(l, _)| l.collides_with(&listener))
        {
            return Err(element.port_taken_by(other, listener.port));
        }
        draft.config.listeners.push(listener);
        let settings = ListenerSettings {
            name: element.name.value.0.clone(),
            max_connections: element.max_connections.0.map(|count| count as usize),
            ..template.map(Template::settings).unwrap_or_default()
        };
        add_settings(settings, draft);
    }
    Ok(())
}

fn add_settings(mut settings: ListenerSettings, draft: &mut Draft) {
    if let Some(chunk) = draft.max_chunk_bytes.and_then(|bytes| u32::try_from(bytes).ok()) {
        settings.max_packet_bytes = settings.max_packet_bytes.min(chunk);
    }
    // 0 is often written for "no limit", which it does not mean to SwiftMQ either.
    let mut warn = |cause| {
        let text = format!("listener {} refuses every client, because {cause}", quoted(&settings.name));
        draft.config.notes.push(Note::warning(&text));
    };
    if settings.max_packet_bytes < SMALLEST_CONNECT_BYTES {
        warn("no CONNECT fits its max-message-size or max-chunk-size; both are in bytes, and 0 does not mean no limit");
    }
    if settings.max_connections == Some(0) {
        warn("its max-connections is 0; write -1 for no limit");
    }
    draft.config.router.listeners.push(settings);
}

impl ListenerElement {
    fn socket(&self, template: Option<&Template>, draft: &mut Draft) -> Result<Listener, ConfigError> {
        let entries = || self.host_access_list.iter().map(|entry| &entry.name);
        if let Some(entry) = entries().find(|entry| entry.value.0.needs_names() && !draft.config.resolve_host_names) {
            return Err(entry.error(
                "a host name needs DNS, but sys$net has dns-resolve-enabled=\"false\"; turn it on, or use an address",
            ));
        }
        let access: HostAccess = entries().map(|entry| entry.value.0.clone()).collect();
        let bind = match self.bindaddress.and_then(|Parsed(address)| address.0) {
            Some(stated) => stated,
            None if !access.is_empty() => Bind::All,
            None => {
                draft.config.notes.push(loopback_note(&self.name.value.0));
                Bind::Loopback
            }
        };
        let default = Listener::default();
        Ok(Listener {
            bind,
            port: self.port.as_ref().map_or(default.port, |port| port.value.0 as u16),
            no_delay: template.and_then(|template| template.use_tcp_no_delay).unwrap_or(default.no_delay),
            access,
        })
    }

    fn port_taken_by(&self, other: &Self, port: u16) -> ConfigError {
        let owner = format!("listener {} on line {}", quoted(&other.name.written), other.name.line);
        match &self.port {
            Some(stated) => stated.error(format!("{owner} already has this port; choose another")),
            None => self.name.error(format!("{owner} already has the default port, {port}; set another port")),
        }
    }
}
