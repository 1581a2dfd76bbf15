//! Link listeners and connectors. A listener that nothing guards stays on loopback, unless its address is stated.

use serde::Deserialize;
use spinetail_core::{ConnectorSettings, LinkSettings, Password};

use super::neighbours::{self, NeighbourElement};
use crate::{
    config::{
        Bind, ConfigError, Connector, Listener, Note, Sources,
        de::At,
        error::quoted,
        swiftlets::{
            Draft,
            sockets::{self, AccessElement, BindAddress, ProxyElement},
            tls::with_tls,
        },
        values::{Host, INTEGER, LONG, Limit, Name, Number, Parsed, Timer, milliseconds},
    },
    transport::{ClientTransport, ServerTransport},
};

/// Of listeners, and of connectors.
const MAX_EACH: usize = 1024;

/// Declares an element with the attributes that both ends of a link have. serde's `flatten` would hide them from the
/// check for unknown names.
macro_rules! link_element {
    ($(#[$meta:meta])* struct $element:ident { $($own:tt)* }) => {
        with_tls! {
            #[derive(Deserialize)]
            #[serde(rename_all = "kebab-case")]
            $(#[$meta])*
            pub(super) struct $element {
                name: At<Name>,
                inbound_transaction_size: Option<Number<1, INTEGER>>,
                inbound_window_size: Option<Number<1, INTEGER>>,
                keepalive_interval: Option<Timer>,
                password: Option<At<String>>,
                router_input_buffer_size: Option<Number<65536, INTEGER>>,
                router_input_extend_size: Option<Number<65536, INTEGER>>,
                router_output_buffer_size: Option<Number<1024, INTEGER>>,
                router_output_extend_size: Option<Number<1024, INTEGER>>,
                use_compression: Option<bool>,
                use_tcp_no_delay: Option<bool>,
                use_xa: Option<bool>,
                $($own)*
            }
        }

        impl $element {
            /// `earlier` is the number of its kind so far.
            fn link(&self, kind: &str, earlier: usize) -> Result<LinkSettings, ConfigError> {
                if earlier == MAX_EACH {
                    return Err(self.name.error(format!("there may be {MAX_EACH} {kind}s at most")));
                }
                let default = LinkSettings::default();
                Ok(LinkSettings {
                    name: self.name.value.0.clone(),
                    password: password(self.password.as_ref())?,
                    keepalive: self.keepalive_interval.map_or(default.keepalive, |timer| timer.0),
                    transaction_size: self.inbound_transaction_size.map(|size| size.0 as u32),
                    window_size: self.inbound_window_size.map(|size| size.0 as u32),
                    compression: self.use_compression.unwrap_or(default.compression),
                    xa: self.use_xa.unwrap_or(default.xa),
                    input_bytes_per_turn: bytes(self.router_input_buffer_size, default.input_bytes_per_turn),
                    input_step_bytes: bytes(self.router_input_extend_size, default.input_step_bytes),
                    output_bytes_per_turn: bytes(self.router_output_buffer_size, default.output_bytes_per_turn),
                    output_step_bytes: bytes(self.router_output_extend_size, default.output_step_bytes),
                    ..default
                })
            }
        }
    };
}

link_element! {
    #[serde(rename = "listener")]
    struct ListenerElement {
        bindaddress: Option<Parsed<BindAddress>>,
        port: At<Number<0, 65535>>,
        #[serde(default)]
        host_access_list: Vec<AccessElement>,
        #[serde(default)]
        proxies: Vec<ProxyElement>,
        #[serde(default)]
        routers: Vec<NeighbourElement>,
    }
}

link_element! {
    #[serde(rename = "connector")]
    struct ConnectorElement {
        enabled: Option<bool>,
        hostname: Parsed<Host>,
        #[serde(default)]
        max_bandwidth: Limit<1, LONG>,
        port: Number<1, 65535>,
        retry_time: Option<Number<1000, LONG>>,
    }
}

fn bytes<const MIN: u64>(size: Option<Number<MIN, INTEGER>>, default: usize) -> usize {
    size.map_or(default, |size| size.0 as usize)
}

/// A secret that failed to arrive must not leave a link open to all.
pub(super) fn password(stated: Option<&At<String>>) -> Result<Option<Password>, ConfigError> {
    let Some(stated) = stated.filter(|stated| !stated.written.trim().is_empty()) else { return Ok(None) };
    match stated.value.trim() {
        "" => Err(stated.error("the variable or file that should hold the password is empty")),
        password => Ok(Some(Password(password.into()))),
    }
}

impl ListenerElement {
    pub(super) fn apply(&self, sources: &dyn Sources, draft: &mut Draft) -> Result<(), ConfigError> {
        let link = self.link("link listener", draft.config.link_listeners.len())?;
        let link = LinkSettings { neighbours: neighbours::read(&self.routers, draft)?, ..link };
        let access = sockets::access_list(&self.host_access_list, draft)?;
        let user = sockets::describe("link listener", &self.name);
        let tls = self.tls().server(&user, sources, &mut draft.config.notes)?;
        let is_guarded =
            neighbours::all_need_passwords(&link) || !access.is_empty() || sockets::needs_certificate(tls.as_ref());
        let bind = sockets::bind(self.bindaddress, is_guarded).unwrap_or_else(|| {
            draft.config.notes.push(Note::info(&format!(
                "link listener {} is on loopback only, because nothing guards it; to open it to other machines, give \
                 it a password or a <host-access-list> with entries, or set bindaddress=\"0.0.0.0\" to admit everybody",
                quoted(&link.name)
            )));
            Bind::Loopback
        });
        let no_delay = self.use_tcp_no_delay.unwrap_or(true);
        let proxies = sockets::proxies(&self.proxies, &self.host_access_list)?;
        let transport = ServerTransport { tls, websocket: None };
        let listener = Listener { bind, port: self.port.value.0 as u16, no_delay, access, proxies, transport };
        if let Some(owner) = draft.ports.owner(&listener) {
            return Err(self.port.error(format!("{owner} already has this port; choose another")));
        }
        draft.ports.add(&listener, user);
        draft.config.link_listeners.push(listener);
        draft.config.router.network.listeners.push(link);
        Ok(())
    }
}

impl ConnectorElement {
    pub(super) fn apply(&self, sources: &dyn Sources, draft: &mut Draft) -> Result<(), ConfigError> {
        let link = self.link("connector", draft.config.connectors.len())?;
        let default = ConnectorSettings::default();
        draft.config.router.network.connectors.push(ConnectorSettings {
            link: LinkSettings { bandwidth: self.max_bandwidth.0, ..link },
            host: self.hostname.0.0.clone(),
            port: self.port.0 as u16,
            enabled: self.enabled.unwrap_or(default.enabled),
            max_retry: self.retry_time.map_or(default.max_retry, |time| milliseconds(time.0)),
        });
        let tls = self.tls().client(&sockets::describe("connector", &self.name), &self.hostname.0.0, sources)?;
        let transport = ClientTransport { tls, websocket: None };
        draft.config.connectors.push(Connector { no_delay: self.use_tcp_no_delay.unwrap_or(true), transport });
        draft.connector_names.push(self.name.written.clone());
        Ok(())
    }
}
