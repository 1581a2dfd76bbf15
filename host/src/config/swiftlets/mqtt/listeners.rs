//! MQTT listeners. One that nothing guards stays on loopback, unless its address is stated.

use serde::Deserialize;
use spinetail_core::ListenerSettings;

use super::templates::{Declarations, Template};
use crate::config::{
    Bind, ConfigError, Listener, Note, Sources,
    de::At,
    error::quoted,
    listener::{loopback_note, no_listener_note},
    swiftlets::{
        Draft,
        sockets::{self, AccessElement, BindAddress, ProxyElement},
        tls::with_tls,
    },
    values::{INTEGER, Limit, Name, Number, Parsed},
};
use crate::transport::{ClientAuth, Origins, ServerTransport};

const MAX_LISTENERS: usize = 1024;
/// A CONNECT of MQTT 3.1.1 with an empty client id.
const SMALLEST_CONNECT_BYTES: u32 = 14;

with_tls! {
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
        #[serde(default)]
        proxies: Vec<ProxyElement>,
        websocket: Option<bool>,
        allowed_origins: Option<At<Parsed<Origins>>>,
    }
}

/// The listener of a file that has no `sys$mqtt`.
pub(super) fn apply_default(draft: &mut Draft) {
    let settings = ListenerSettings::default();
    if draft.logins_guard {
        draft.config.listeners.iter_mut().for_each(|listener| listener.bind = Bind::All);
    } else {
        draft.config.notes.push(loopback_note(&settings.name));
    }
    draft.config.listeners.iter().for_each(|listener| draft.ports.add(listener, "the default MQTT listener".into()));
    draft.config.router.listeners.clear();
    add_settings(settings, draft);
}

pub(super) fn apply(
    elements: &[ListenerElement],
    declarations: &Declarations,
    sources: &dyn Sources,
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
        let listener = element.socket(template, sources, draft)?;
        if let Some(owner) = draft.ports.owner(&listener) {
            return Err(element.port_taken_by(owner, listener.port));
        }
        draft.ports.add(&listener, sockets::describe("listener", &element.name));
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
    fn socket(
        &self,
        template: Option<&Template>,
        sources: &dyn Sources,
        draft: &mut Draft,
    ) -> Result<Listener, ConfigError> {
        let access = sockets::access_list(&self.host_access_list, draft)?;
        let transport = self.transport(template, sources, draft)?;
        let is_guarded = draft.logins_guard || !access.is_empty() || sockets::needs_certificate(transport.tls.as_ref());
        let bind = sockets::bind(self.bindaddress, is_guarded).unwrap_or_else(|| {
            draft.config.notes.push(loopback_note(&self.name.value.0));
            Bind::Loopback
        });
        let default = Listener::default();
        Ok(Listener {
            bind,
            port: self.port.as_ref().map_or(default.port, |port| port.value.0 as u16),
            no_delay: template.and_then(|template| template.use_tcp_no_delay).unwrap_or(default.no_delay),
            access,
            proxies: sockets::proxies(&self.proxies, &self.host_access_list)?,
            transport,
        })
    }

    fn transport(
        &self,
        template: Option<&Template>,
        sources: &dyn Sources,
        draft: &mut Draft,
    ) -> Result<ServerTransport, ConfigError> {
        let attributes = template.map_or(self.tls(), |template| self.tls().or(template.tls()));
        let tls = attributes.server(&sockets::describe("listener", &self.name), sources, &mut draft.config.notes)?;
        if !self.websocket.or(template.and_then(|template| template.websocket)).unwrap_or(false) {
            return match &self.allowed_origins {
                Some(stated) => Err(stated.error("this is only for WebSocket; set websocket=\"true\", or remove it")),
                None => Ok(ServerTransport { tls, websocket: None }),
            };
        }
        // A page of any site is harmless only if it needs a password, which a browser does not supply by itself.
        let needs_password = draft.logins_guard
            && draft.config.router.access.users.iter().all(|user| user.name != "anonymous")
            && tls.as_ref().is_none_or(|tls| *tls.client_auth() == ClientAuth::None);
        let stated = self.allowed_origins.as_ref().or(template.and_then(|template| template.allowed_origins.as_ref()));
        let default = if needs_password { Origins::Any } else { Origins::Local };
        Ok(ServerTransport { tls, websocket: Some(stated.map_or(default, |stated| stated.value.0.clone())) })
    }

    fn port_taken_by(&self, owner: &str, port: u16) -> ConfigError {
        match &self.port {
            Some(stated) => stated.error(format!("{owner} already has this port; choose another")),
            None => self.name.error(format!("{owner} already has the default port, {port}; set another port")),
        }
    }
}
