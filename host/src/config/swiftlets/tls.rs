//! The attributes for TLS, which MQTT listeners, their templates and both ends of a link share.

use std::str::FromStr;

use serde::Deserialize;

use crate::{
    config::{
        ConfigError, Note, Sources,
        de::At,
        error::{nearest, quoted},
        values::{Name, Parsed},
    },
    transport::{ClientAuth, ClientTls, Identity, Roots, ServerTls, Store, StoreError},
};

const PLAIN_FACTORY: &str = "com.swiftmq.net.PlainSocketFactory";
const TLS_FACTORY: &str = "com.swiftmq.net.JSSESocketFactory";

/// Declares the attributes once, and from them [`TlsAttributes`] and `with_tls!`, which adds them to an element.
/// serde's `flatten` would hide them from the check for unknown names.
macro_rules! attributes {
    ($d:tt $($field:ident: $kind:ty,)*) => {
        #[derive(Clone, Copy)]
        pub(super) struct TlsAttributes<'a> {
            $(pub(super) $field: Option<&'a At<$kind>>,)*
        }

        impl TlsAttributes<'_> {
            fn or_each(self, other: Self) -> Self {
                Self { $($field: self.$field.or(other.$field),)* }
            }
        }

        macro_rules! with_tls {
            ($d(#[$d meta:meta])* $d visibility:vis struct $d element:ident { $d($d own:tt)* }) => {
                $d(#[$d meta])*
                $d visibility struct $d element {
                    $d($d own)*
                    $($field: Option<crate::config::de::At<$kind>>,)*
                }

                impl $d element {
                    $d visibility fn tls(&self) -> crate::config::swiftlets::tls::TlsAttributes<'_> {
                        crate::config::swiftlets::tls::TlsAttributes { $($field: self.$field.as_ref(),)* }
                    }
                }
            };
        }
        pub(super) use with_tls;
    };
}

attributes! { $
    socketfactory_class: crate::config::values::Name,
    certificate: crate::config::values::Name,
    private_key: crate::config::values::Name,
    key_store: crate::config::values::Name,
    key_store_password: String,
    key_store_type: crate::config::values::Parsed<crate::config::swiftlets::tls::StoreType>,
    trust_store: crate::config::values::Name,
    trust_store_password: String,
    trust_store_type: crate::config::values::Parsed<crate::config::swiftlets::tls::StoreType>,
    client_auth: crate::config::swiftlets::tls::Asking,
    use_certificate_name: bool,
    server_name: crate::config::values::Name,
}

/// Only checked for its spelling. As in Java, a file is read as what it is.
pub(super) struct StoreType;

impl FromStr for StoreType {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_known = ["PEM", "PKCS12", "PKCS#12", "JKS"].iter().any(|known| known.eq_ignore_ascii_case(text));
        is_known.then_some(Self).ok_or("must be PEM, PKCS12 or JKS")
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Asking {
    None,
    Optional,
    Required,
}

impl TlsAttributes<'_> {
    /// Takes what is not stated from a template. A certificate, key and key store come from one place together.
    pub(super) fn or(self, mut template: Self) -> Self {
        if self.certificate.or(self.key_store).is_some() {
            (template.certificate, template.private_key, template.key_store) = (None, None, None);
        }
        self.or_each(template)
    }

    /// For a listener. `user` is how messages name it.
    pub(super) fn server(
        self,
        user: &str,
        sources: &dyn Sources,
        notes: &mut Vec<Note>,
    ) -> Result<Option<ServerTls>, ConfigError> {
        if let Some(name) = self.server_name {
            return Err(name.error("this is for a connector, which checks it against the certificate; remove it"));
        }
        let lacks_certificate = format!(
            "{user} uses this, but has no certificate; set certificate and private-key, or key-store and \
             key-store-password (the javax.net.ssl properties have no effect here)"
        );
        let Some(reason) = self.reason_for_tls(user, &lacks_certificate)? else { return Ok(None) };
        let identity = self.identity(sources)?.ok_or_else(|| reason.clone())?;
        let roots = self.roots(sources)?;
        let client_auth = match (self.client_auth.filter(|asking| asking.value != Asking::None), roots) {
            (Some(asking), None) => {
                return Err(asking.error("set trust-store to the issuers of the clients' certificates"));
            }
            (Some(At { value: Asking::Optional, .. }), Some(roots)) => ClientAuth::Optional(roots),
            (Some(_), Some(roots)) => ClientAuth::Required(roots),
            (None, roots) => {
                if let Some(stated) = self.naming() {
                    return Err(stated.error("no client is asked for a certificate; set client-auth=\"required\""));
                }
                if roots.is_some() && self.client_auth.is_none() {
                    let text =
                        format!("{user} has a trust-store, but asks no client for a certificate; set client-auth");
                    notes.push(Note::warning(&text));
                }
                ClientAuth::None
            }
        };
        let tls = ServerTls::new(identity, client_auth).map_err(|error| like(&reason, user, error))?;
        Ok(Some(tls.use_certificate_name(self.naming().is_some())))
    }

    /// For a connector that dials `host`.
    pub(super) fn client(
        self,
        user: &str,
        host: &str,
        sources: &dyn Sources,
    ) -> Result<Option<ClientTls>, ConfigError> {
        if let Some(asking) = self.client_auth {
            return Err(asking.error("this is for a listener, and a connector always checks its peer; remove it"));
        }
        let lacks_roots = format!("{user} uses this, but the system has no trusted certificates; set trust-store");
        let Some(reason) = self.reason_for_tls(user, &lacks_roots)? else { return Ok(None) };
        let identity = self.identity(sources)?;
        let roots = self.roots(sources)?.or_else(|| sources.system_roots()).ok_or_else(|| reason.clone())?;
        let name = self.server_name.map_or(host, |name| &name.value.0);
        let tls = ClientTls::new(name, roots, identity).map_err(|error| like(&reason, user, error))?;
        Ok(Some(tls.use_certificate_name(self.naming().is_some())))
    }

    fn naming(&self) -> Option<&At<bool>> {
        self.use_certificate_name.filter(|stated| stated.value)
    }

    /// If any attribute asks for TLS, `problem` as an error at that attribute. Plain TCP in its place would expose
    /// what the operator meant to protect.
    fn reason_for_tls(self, user: &str, problem: &str) -> Result<Option<ConfigError>, ConfigError> {
        let is = |class: &At<Name>, known: &str| class.value.0.eq_ignore_ascii_case(known);
        let class = self.socketfactory_class.filter(|class| !is(class, PLAIN_FACTORY));
        if let Some(class) = class.filter(|class| !is(class, TLS_FACTORY)) {
            let hint = nearest(&class.written, [PLAIN_FACTORY, TLS_FACTORY]);
            return Err(class.error(format!("{user} uses this, but there is no such socket factory; {hint}")));
        }
        let names = [class, self.certificate, self.private_key, self.key_store, self.trust_store, self.server_name];
        let store_type = |stated: &At<Parsed<StoreType>>| stated.error(problem);
        Ok((names.into_iter().flatten().next().map(|stated| stated.error(problem)))
            .or(self.key_store_password.or(self.trust_store_password).map(|stated| stated.error(problem)))
            .or(self.key_store_type.or(self.trust_store_type).map(store_type))
            .or(self.client_auth.filter(|asking| asking.value != Asking::None).map(|stated| stated.error(problem)))
            .or(self.naming().map(|stated| stated.error(problem))))
    }

    fn identity(self, sources: &dyn Sources) -> Result<Option<Identity>, ConfigError> {
        let (chain, key) = match (self.certificate, self.private_key, self.key_store) {
            (None, None, None) => return Ok(None),
            (Some(chain), key, None) => (chain, key),
            (None, None, Some(store)) => (store, None),
            (None, Some(key), None) => return Err(key.error("set certificate too")),
            (.., Some(store)) => return Err(store.error("set either this, or certificate and private-key")),
        };
        let certificates = read(chain, self.key_store_password, sources)?;
        let key_store = key.map(|key| read(key, self.key_store_password, sources)).transpose()?;
        let identity = Identity::new(&certificates, key_store.as_ref().unwrap_or(&certificates));
        identity.map(Some).map_err(|error| match (key, &error) {
            (None, StoreError::NoKey) if self.certificate.is_some() => chain.error("set private-key too"),
            (None, _) | (_, StoreError::NoCertificate) => chain.error(error),
            (Some(key), StoreError::NoKey | StoreError::SeveralKeys(_)) => key.error(error),
            (Some(key), _) => key.error(format!("with certificate {}, {error}", quoted(&chain.written))),
        })
    }

    fn roots(self, sources: &dyn Sources) -> Result<Option<Roots>, ConfigError> {
        let roots =
            |file| Roots::new(&read(file, self.trust_store_password, sources)?).map_err(|error| file.error(error));
        self.trust_store.map(roots).transpose()
    }
}

pub(super) fn read(
    file: &At<Name>,
    password: Option<&At<String>>,
    sources: &dyn Sources,
) -> Result<Store, ConfigError> {
    let bytes = sources.bytes(&file.value.0).map_err(|problem| file.error(problem))?;
    Store::read(&bytes, password.map_or("", |password| &password.value)).map_err(|error| file.error(error))
}

/// Another problem on the line of `error`.
fn like(error: &ConfigError, user: &str, problem: impl std::fmt::Display) -> ConfigError {
    ConfigError { line: error.line, ..ConfigError::new(format!("in {user}, {problem}")) }
}
