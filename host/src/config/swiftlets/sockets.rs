//! What MQTT listeners, link listeners and connectors share: addresses, access lists, ports and the kind of socket.

use std::str::FromStr;

use serde::Deserialize;

use super::Draft;
use crate::{
    access::{Entry, HostAccess, parse_address},
    config::{
        Bind, ConfigError, Listener,
        de::At,
        error::quoted,
        values::{Name, Parsed},
    },
    transport::{ClientAuth, ServerTls},
};

#[derive(Deserialize)]
#[serde(rename = "host-access-entry")]
pub(super) struct AccessElement {
    name: At<Parsed<Entry>>,
}

#[derive(Deserialize)]
#[serde(rename = "proxy")]
pub(super) struct ProxyElement {
    name: At<Parsed<Entry>>,
}

/// Empty means not set, as it does to SwiftMQ.
#[derive(Clone, Copy)]
pub(super) struct BindAddress(pub(super) Option<Bind>);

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

pub(super) fn access_list<'a>(
    elements: impl IntoIterator<Item = &'a AccessElement> + Clone,
    draft: &Draft,
) -> Result<HostAccess, ConfigError> {
    let entries = || elements.clone().into_iter().map(|entry| &entry.name);
    if let Some(entry) = entries().find(|entry| entry.value.0.needs_names() && !draft.config.resolve_host_names) {
        return Err(entry.error(
            "a host name needs DNS, but sys$net has dns-resolve-enabled=\"false\"; turn it on, or use an address",
        ));
    }
    Ok(entries().map(|entry| entry.value.0.clone()).collect())
}

/// An access list for `owner`, which asks no DNS.
pub(super) fn address_list(elements: &[AccessElement], owner: &str) -> Result<HostAccess, ConfigError> {
    addresses(elements.iter().map(|entry| &entry.name), owner)
}

fn addresses<'a>(entries: impl Iterator<Item = &'a At<Parsed<Entry>>>, owner: &str) -> Result<HostAccess, ConfigError> {
    let address = |entry: &At<Parsed<Entry>>| match entry.value.0.needs_names() {
        true => Err(entry.error(format!("{owner} takes no host names; write an address or a CIDR range"))),
        false => Ok(entry.value.0.clone()),
    };
    entries.map(address).collect()
}

/// Where a listener binds. `None` if nothing guards it and no address is stated, so that it must stay on loopback.
pub(super) fn bind(stated: Option<Parsed<BindAddress>>, is_guarded: bool) -> Option<Bind> {
    stated.and_then(|Parsed(address)| address.0).or(is_guarded.then_some(Bind::All))
}

/// How a message names a listener or connector.
pub(super) fn describe(kind: &str, name: &At<Name>) -> String {
    format!("{kind} {} on line {}", quoted(&name.written), name.line)
}

/// The listeners so far, of every kind, and how to name each.
#[derive(Default)]
pub(super) struct Ports(Vec<(Listener, String)>);

impl Ports {
    pub(super) fn owner(&self, listener: &Listener) -> Option<&str> {
        self.0.iter().find(|(other, _)| other.collides_with(listener)).map(|(_, owner)| owner.as_str())
    }

    pub(super) fn add(&mut self, listener: &Listener, owner: String) {
        self.0.push((listener.clone(), owner));
    }
}

/// The load balancers of a listener whose access list has the `entries`.
pub(super) fn proxies(elements: &[ProxyElement], entries: &[AccessElement]) -> Result<HostAccess, ConfigError> {
    let owner = "a listener with <proxies>";
    let balancers = addresses(elements.iter().map(|proxy| &proxy.name), owner)?;
    if !elements.is_empty() {
        address_list(entries, owner)?;
    }
    Ok(balancers)
}

/// Whether only the holders of certain certificates get through.
pub(super) fn needs_certificate(tls: Option<&ServerTls>) -> bool {
    tls.is_some_and(|tls| matches!(tls.client_auth(), ClientAuth::Required(_)))
}
