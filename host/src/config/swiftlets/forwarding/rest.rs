//! A route with `template="rest"`.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use spinetail_core::ForwarderSettings;
use ureq::http::{HeaderName, HeaderValue, header::AUTHORIZATION};

use super::{Route, line};
use crate::{
    config::{
        ConfigError, Sources,
        de::At,
        values::{Name, Parsed},
    },
    forward::{Converter, Method, Rest, Template, Url, convert::Message},
    transport::{ClientTls, ClientTransport},
};

/// So many messages go to a lane's thread at a time, unless one batch has more.
const RUN_MESSAGES: usize = 256;
/// These frame the request, or are the router's own.
const OWN_HEADERS: [&str; 7] =
    ["connection", "content-length", "expect", "spinetail-id", "spinetail-topic", "transfer-encoding", "upgrade"];

#[derive(Deserialize)]
#[serde(rename = "header")]
pub(super) struct Header {
    pub(super) name: At<Name>,
    value: String,
}

pub(super) fn read(
    route: &Route,
    converter: Converter,
    settings: &mut ForwarderSettings,
    sources: &dyn Sources,
) -> Result<Rest, ConfigError> {
    let for_kafka = [
        ("brokers", line(&route.brokers)),
        ("kafka-topic", line(&route.kafka_topic)),
        ("record-key", line(&route.record_key)),
        ("compression", line(&route.compression)),
        ("sasl-mechanism", line(&route.sasl_mechanism)),
        ("tls", line(&route.wants_tls)),
        ("client-options", route.client_options.first().map(|option| option.name.line)),
    ];
    route.refuse("kafka", for_kafka)?;
    let url = route.required(&route.url, "url")?;
    let method = route.method.as_ref().map_or(Method::default(), |stated| stated.value);
    let batches = route.batch_size.as_ref().filter(|stated| stated.value.0 > 1);
    if let Some(stated) = batches.filter(|_| converter != Converter::Json || method == Method::Get) {
        return Err(stated.error("a batch is a JSON array, so it needs converter=\"json\", and POST or PUT"));
    }
    let batch_size = batches.map_or(1, |stated| stated.value.0 as usize);
    settings.lanes = route.parallel_requests.as_ref().map_or(1, |stated| stated.value.0 as usize);
    settings.shipment_messages = RUN_MESSAGES.next_multiple_of(batch_size);
    Ok(Rest {
        transport: ClientTransport { tls: tls(route, url, sources)?, websocket: None },
        url: url.value.0.clone(),
        method,
        headers: headers(route)?,
        timeout: route.timeout(),
        batch_size,
        parallel_requests: settings.lanes,
    })
}

fn tls(route: &Route, stated: &At<Parsed<Url>>, sources: &dyn Sources) -> Result<Option<ClientTls>, ConfigError> {
    let (url, error) = (&stated.value.0, |problem: &str| stated.error(problem));
    match route.tls().client(&route.describe(), &url.host, sources)? {
        Some(_) if !url.is_secure => Err(error("the route has TLS attributes, so this must start with https://")),
        None if url.is_secure => {
            let roots =
                sources.system_roots().ok_or_else(|| error("the system trusts no certificates; set trust-store"))?;
            ClientTls::new(&url.host, roots, None).map(Some).map_err(|problem| stated.error(problem))
        }
        tls => Ok(tls),
    }
}

/// No complaint repeats a value, which may be a secret.
fn headers(route: &Route) -> Result<Vec<(HeaderName, Template)>, ConfigError> {
    let is_valid = |value: &str| value.is_ascii() && HeaderValue::from_str(value).is_ok();
    let authorization = match (route.credentials()?, &route.bearer_token) {
        (Some((user, _)), Some(_)) => return Err(user.error("set either this or bearer-token")),
        (Some((user, _)), None) if user.value.0.contains(':') => return Err(user.error("must have no colon")),
        (Some((user, password)), None) => {
            Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", user.value.0, password.value))))
        }
        (None, Some(token)) if !is_valid(&token.value.0) => {
            return Err(ConfigError::at(token.line, "bearer-token must be one line of printable ASCII"));
        }
        (None, token) => token.as_ref().map(|token| format!("Bearer {}", token.value.0)),
    };
    let mut headers = Vec::from_iter(authorization.map(|value| (AUTHORIZATION, Template::literal(value))));
    for Header { name: stated, value } in &route.headers {
        let name: HeaderName = stated.value.0.parse().map_err(|_| stated.error("is no valid name for a header"))?;
        if OWN_HEADERS.contains(&name.as_str()) || headers.iter().any(|(other, _)| *other == name) {
            return Err(stated.error("the route sends this header already; remove it"));
        }
        let value: Template = value.parse().map_err(|problem| stated.error(format!("in its value, {problem}")))?;
        if !is_valid(&value.as_header(&Message::EXAMPLE)) {
            return Err(stated.error("its value must be one line of printable ASCII"));
        }
        headers.push((name, value));
    }
    Ok(headers)
}
