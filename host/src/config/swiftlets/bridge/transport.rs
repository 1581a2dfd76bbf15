//! A connection's TLS and WebSocket. Any attribute of a layer turns it on, so none is ever passed over.

use super::ConnectionElement;
use crate::{
    config::{ConfigError, Sources, de::At},
    transport::{ClientTls, ClientTransport, Target},
};

impl ConnectionElement {
    pub(super) fn transport(&self, sources: &dyn Sources) -> Result<ClientTransport, ConfigError> {
        let tls = self.client_tls(sources)?;
        let websocket = self.target(tls.is_some())?;
        Ok(ClientTransport { tls, websocket })
    }

    fn client_tls(&self, sources: &dyn Sources) -> Result<Option<ClientTls>, ConfigError> {
        if let Some(stated) = &self.use_certificate_name {
            return Err(stated.error("this is for listeners and links; remove it"));
        }
        let host = &self.hostname.0.0;
        let stated = self.tls().client(&self.describe(), host, sources)?;
        let tls = match (stated, &self.tls) {
            (stated, Some(off @ At { value: false, .. })) if stated.is_some() || self.alpn.is_some() => {
                return Err(off.error("other attributes of this connection are for TLS; remove this, or those"));
            }
            (Some(tls), _) => tls,
            (None, None | Some(At { value: false, .. })) if self.alpn.is_none() => return Ok(None),
            (None, _) => {
                let no_roots = || self.name.error("the system has no trusted certificates for TLS; set trust-store");
                let roots = sources.system_roots().ok_or_else(no_roots)?;
                ClientTls::new(host, roots, None).map_err(|error| self.name.error(error))?
            }
        };
        let Some(alpn) = &self.alpn else { return Ok(Some(tls)) };
        let protocols = Vec::from_iter(alpn.value.split(',').map(str::trim));
        if alpn.value.len() > 1024 || !protocols.iter().all(|protocol| (1..=255).contains(&protocol.len())) {
            return Err(alpn.error("must be a few names of 1 to 255 bytes, with commas between them, such as mqtt"));
        }
        Ok(Some(tls.alpn(&protocols)))
    }

    fn target(&self, has_tls: bool) -> Result<Option<Target>, ConfigError> {
        let path = match (&self.websocket, &self.websocket_path) {
            (Some(off @ At { value: false, .. }), Some(_)) => {
                return Err(off.error("this connection has a websocket-path; remove this, or that"));
            }
            (None | Some(At { value: false, .. }), None) => return Ok(None),
            (_, None) => "/mqtt",
            (_, Some(path)) => path.value.trim(),
        };
        let target = Target::new(&self.hostname.0.0, self.port.0 as u16, has_tls, path);
        // A query may hold a token, so the message quotes the connection and not the path.
        let problem =
            "its websocket-path must begin with /, and be ASCII with no spaces; write others as %20 and so on";
        target.map(Some).ok_or_else(|| self.name.error(problem))
    }
}
