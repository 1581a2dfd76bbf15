//! What each side of TLS shows and trusts. No setting turns a dialling side's verification off.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use rustls::{
    ClientConfig, ServerConfig, crypto::CryptoProvider, pki_types::ServerName, server::WebPkiClientVerifier,
    sign::SingleCertAndKey,
};

use super::{Identity, Roots};
use crate::transport::TransportError;

#[allow(
    deprecated,
    reason = "it lacks post-quantum key exchange, but the provider that has it needs far more to build"
)]
pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(rustls::crypto::ring::default_provider()));

/// Whether a listener asks its clients for certificates, and whose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    /// It does not ask.
    None,
    /// A client may show none, but not one that these do not vouch for.
    Optional(Roots),
    /// A client must show one that these vouch for.
    Required(Roots),
}

/// The TLS of a listener. Two are equal if they show and trust the same certificates.
#[derive(Clone)]
pub struct ServerTls {
    pub(super) config: Arc<ServerConfig>,
    pub(super) use_certificate_name: bool,
    identity: Identity,
    client_auth: ClientAuth,
}

/// The TLS for dialling one server. Two are equal if they show and trust the same certificates.
#[derive(Clone)]
pub struct ClientTls {
    pub(super) config: Arc<ClientConfig>,
    pub(super) use_certificate_name: bool,
    pub(super) server_name: ServerName<'static>,
    identity: Option<Identity>,
    roots: Roots,
}

impl ServerTls {
    /// Shows `identity` to every client, whatever name it asks for.
    pub fn new(identity: Identity, client_auth: ClientAuth) -> Result<Self, TransportError> {
        let verifier = |roots: &Roots| WebPkiClientVerifier::builder_with_provider(roots.0.clone(), PROVIDER.clone());
        let verifier = match &client_auth {
            ClientAuth::None => Ok(WebPkiClientVerifier::no_client_auth()),
            ClientAuth::Optional(roots) => verifier(roots).allow_unauthenticated().build(),
            ClientAuth::Required(roots) => verifier(roots).build(),
        };
        let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .with_client_cert_verifier(verifier.map_err(unusable)?)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity.0.clone())));
        // An MQTT client has one connection at a time.
        config.send_tls13_tickets = 1;
        Ok(Self { config: Arc::new(config), use_certificate_name: false, identity, client_auth })
    }

    /// Whether connections have a [certified name](crate::transport::Transport::take_certified_name).
    pub fn use_certificate_name(self, use_certificate_name: bool) -> Self {
        Self { use_certificate_name, ..self }
    }

    /// For a server that does its own TLS.
    pub fn rustls(&self) -> Arc<ServerConfig> {
        Arc::clone(&self.config)
    }

    /// What it asks of clients.
    pub fn client_auth(&self) -> &ClientAuth {
        &self.client_auth
    }

    pub(in crate::transport) fn honours(&self, old: &Self) -> bool {
        use ClientAuth::{None, Optional, Required};
        let trusts_them = match (&self.client_auth, &old.client_auth) {
            (None, _) | (Optional(_), None) => true,
            (Required(_), None | Optional(_)) => false,
            (Optional(new), Optional(old) | Required(old)) | (Required(new), Required(old)) => new.includes(old),
        };
        trusts_them && self.use_certificate_name == old.use_certificate_name
    }
}

impl ClientTls {
    /// Trusts a server whose certificate `roots` vouch for, and which holds `server_name`: a host name or an address.
    pub fn new(server_name: &str, roots: Roots, identity: Option<Identity>) -> Result<Self, TransportError> {
        let server_name = ServerName::try_from(server_name.to_owned())
            .map_err(|_| unusable("the server's name is no host name or IP address that a certificate can hold"))?;
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .with_root_certificates(roots.0.clone());
        let config = match &identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.0.clone()))),
            None => builder.with_no_client_auth(),
        };
        Ok(Self { config: Arc::new(config), use_certificate_name: false, server_name, identity, roots })
    }

    /// Whether connections have a [certified name](crate::transport::Transport::take_certified_name).
    pub fn use_certificate_name(self, use_certificate_name: bool) -> Self {
        Self { use_certificate_name, ..self }
    }

    /// Offers these application protocols, which some servers need to tell MQTT from HTTPS on one port.
    pub fn alpn(mut self, protocols: &[&str]) -> Self {
        Arc::make_mut(&mut self.config).alpn_protocols = protocols.iter().map(|name| name.as_bytes().into()).collect();
        self
    }

    pub(in crate::transport) fn honours(&self, old: &Self) -> bool {
        (&self.server_name, self.use_certificate_name) == (&old.server_name, old.use_certificate_name)
            && self.roots.includes(&old.roots)
    }
}

fn unusable(problem: impl fmt::Display) -> TransportError {
    TransportError::Tls(problem.to_string())
}

impl PartialEq for ServerTls {
    fn eq(&self, other: &Self) -> bool {
        (&self.identity, &self.client_auth, self.use_certificate_name)
            == (&other.identity, &other.client_auth, other.use_certificate_name)
    }
}

impl PartialEq for ClientTls {
    fn eq(&self, other: &Self) -> bool {
        self.honours(other)
            && (&self.identity, &self.roots, &self.config.alpn_protocols)
                == (&other.identity, &other.roots, &other.config.alpn_protocols)
    }
}

impl Eq for ServerTls {}

impl Eq for ClientTls {}

impl fmt::Debug for ServerTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerTls").field("client_auth", &self.client_auth).finish_non_exhaustive()
    }
}

impl fmt::Debug for ClientTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientTls").field("server_name", &self.server_name).finish_non_exhaustive()
    }
}
