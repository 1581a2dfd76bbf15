//! A route with `template="kafka"`.

use std::time::Duration;

use serde::Deserialize;
use spinetail_core::ForwarderSettings;

use super::{Route, line};
use crate::{
    config::{ConfigError, Sources, de::At, error::nearest, swiftlets::tls, values::Name},
    forward::{
        Kafka, ListEntry,
        convert::Message,
        kafka::{ALLOWED_OPTIONS, NOT_BUILT, Options},
    },
};

/// Enough to keep librdkafka's batches full while earlier ones await their answers.
const SHIPMENT_MESSAGES: usize = 4096;
const SHIPMENTS_OUT: usize = 16;
/// librdkafka takes no shorter time for setting up a connection.
const MIN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(rename = "option")]
pub(super) struct ClientOption {
    pub(super) name: At<Name>,
    value: Name,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Compression {
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Mechanism {
    #[serde(rename = "PLAIN")]
    Plain,
    #[serde(rename = "SCRAM-SHA-256")]
    Scram256,
    #[serde(rename = "SCRAM-SHA-512")]
    Scram512,
}

pub(super) fn read(
    route: &Route,
    settings: &mut ForwarderSettings,
    sources: &dyn Sources,
) -> Result<Kafka, ConfigError> {
    if cfg!(not(feature = "kafka")) {
        return Err(route.template.error(NOT_BUILT));
    }
    let for_rest = [
        ("url", line(&route.url)),
        ("method", line(&route.method)),
        ("bearer-token", line(&route.bearer_token)),
        ("batch-size", line(&route.batch_size)),
        ("parallel-requests", line(&route.parallel_requests)),
        ("headers", route.headers.first().map(|header| header.name.line)),
    ];
    route.refuse("rest", for_rest)?;
    let topic = route.required(&route.kafka_topic, "kafka-topic")?;
    topic.value.0.as_kafka_topic(&Message::EXAMPLE).map_err(|problem| topic.error(problem))?;
    if topic.value.0.is_ambiguous() {
        return Err(topic.error("put a dot between placeholders, or two accounts could share a name"));
    }
    let key = match &route.record_key {
        Some(stated) if stated.value.trim() == "none" => None,
        Some(stated) => Some(stated.parse(str::parse)?),
        None => "${topic}".parse().ok(),
    };
    if let Some(stated) = route.timeout.as_ref().filter(|_| route.timeout() < MIN_TIMEOUT) {
        return Err(stated.error("must be 1000 or more for Kafka"));
    }
    (settings.shipment_messages, settings.shipments_per_lane) = (SHIPMENT_MESSAGES, SHIPMENTS_OUT);
    Ok(Kafka {
        brokers: brokers(route.required(&route.brokers, "brokers")?)?,
        topic: topic.value.0.clone(),
        key,
        timeout: route.timeout(),
        options: options(route, settings.retry.discard, sources)?,
    })
}

fn brokers(stated: &At<Name>) -> Result<String, ConfigError> {
    let is_host = |host: &str| !host.contains('/') && host.parse::<ListEntry>().is_ok();
    let is_valid = |broker: &&str| match broker.rsplit_once(':').filter(|_| !broker.ends_with(']')) {
        Some((host, port)) => {
            is_host(host)
                && port.parse::<u16>().is_ok_and(|port| port > 0)
                && host.contains(':') == host.starts_with('[')
        }
        None => is_host(broker),
    };
    let brokers = Vec::from_iter(stated.value.0.split(',').map(str::trim));
    if !brokers.iter().all(is_valid) {
        return Err(stated.error("must be host:port, with commas between several, and an IPv6 address in brackets"));
    }
    Ok(brokers.join(","))
}

fn options(route: &Route, gives_up: bool, sources: &dyn Sources) -> Result<Options, ConfigError> {
    let mut options = Options::new(route.timeout(), gives_up);
    let mut own = security(route, sources)?;
    let compression = route.compression.as_ref().filter(|it| !matches!(it.value, Compression::None));
    own.extend(compression.map(|it| ("compression.type", format!("{:?}", it.value).to_lowercase())));
    for (name, value) in own {
        options.set(name, &value).map_err(|problem| route.name.error(format!("for {name}, {problem}")))?;
    }
    for ClientOption { name, value } in &route.client_options {
        let Some(allowed) = ALLOWED_OPTIONS.iter().find(|allowed| **allowed == name.value.0) else {
            let hint = nearest(&name.written, ALLOWED_OPTIONS.iter().copied());
            return Err(name.error(format!("this is not among the client options that a route may set; {hint}")));
        };
        options.set(allowed, &value.0).map_err(|problem| name.error(problem))?;
    }
    Ok(options)
}

/// The files are read and checked as for any other TLS client. librdkafka gets their contents as PEM.
fn security(route: &Route, sources: &dyn Sources) -> Result<Vec<(&'static str, String)>, ConfigError> {
    let attributes = route.tls();
    if let Some(stated) = attributes.server_name {
        return Err(stated.error("each Kafka broker's certificate must hold that broker's own name; remove this"));
    }
    let has_files = attributes.client(&route.describe(), "kafka", sources)?.is_some();
    if let Some(stated) = route.wants_tls.as_ref().filter(|stated| has_files && !stated.value) {
        return Err(stated.error("the route has TLS attributes; remove either them or this"));
    }
    let has_tls = has_files || route.wants_tls.as_ref().is_some_and(|stated| stated.value);
    let mut options = Vec::new();
    if let Some(file) = attributes.trust_store {
        options.push(("ssl.ca.pem", tls::read(file, attributes.trust_store_password, sources)?.certificates_as_pem()));
    } else if has_tls {
        options.push(("ssl.ca.location", "probe".into()));
    }
    if let Some(chain) = attributes.certificate.or(attributes.key_store) {
        let read = |file| tls::read(file, attributes.key_store_password, sources);
        options.push(("ssl.certificate.pem", read(chain)?.certificates_as_pem()));
        options.push(("ssl.key.pem", read(attributes.private_key.unwrap_or(chain))?.keys_as_pem()));
    }
    let credentials = route.credentials()?;
    if let Some((user, password)) = credentials {
        let mechanism = match route.sasl_mechanism.as_ref().map_or(Mechanism::Plain, |stated| stated.value) {
            Mechanism::Plain => "PLAIN",
            Mechanism::Scram256 => "SCRAM-SHA-256",
            Mechanism::Scram512 => "SCRAM-SHA-512",
        };
        options.push(("sasl.mechanism", mechanism.into()));
        options.extend([("sasl.username", user.value.0.clone()), ("sasl.password", password.value.clone())]);
    } else if let Some(stated) = &route.sasl_mechanism {
        return Err(stated.error("set user and password too"));
    }
    let protocol = [if credentials.is_some() { "sasl_" } else { "" }, if has_tls { "ssl" } else { "plaintext" }];
    options.push(("security.protocol", protocol.concat()));
    Ok(options)
}
