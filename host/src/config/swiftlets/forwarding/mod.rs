//! `sys$forwarding`: routes to Kafka and REST, and the lists of the addresses that they may dial.

mod kafka;
mod rest;

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use spinetail_core::{AccountSettings, Domain, ForwarderSettings, RetryPolicy};
use spinetail_proto_mqtt::topic::{split_shared, validate_filter};

use super::{Draft, Swiftlet, authentication::unknown, sockets::describe, tls::with_tls};
use crate::{
    config::{
        ConfigError, Note,
        de::At,
        values::{INTEGER, Limit, Name, Number, Parsed, milliseconds},
    },
    forward::{Converter, Destination, Guard, ListEntry, Method, Service, Template, Url},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// A user and a password.
type Credentials<'a> = (&'a At<Name>, &'a At<String>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Forwarding {
    black_list: Vec<Address>,
    white_list: Vec<Address>,
    routes: Vec<Route>,
}

#[derive(Deserialize)]
#[serde(rename = "address")]
struct Address {
    name: Parsed<ListEntry>,
}

with_tls! {
    #[derive(Deserialize)]
    #[serde(rename = "route", rename_all = "kebab-case")]
    struct Route {
        name: At<Name>,
        template: At<Kind>,
        enabled: Option<bool>,
        topic_filter: Option<At<Name>>,
        message_domain: Option<MessageDomain>,
        account: Option<At<Name>>,
        forwardable: Option<bool>,
        converter: Option<Converter>,
        maximum_redeliveries: Option<Limit<0, INTEGER>>,
        redelivery_delay: Option<Number<0, INTEGER>>,
        maximum_redelivery_delay: Option<Number<0, INTEGER>>,
        on_exhausted: Option<Exhausted>,
        timeout: Option<At<Number<1, 300_000>>>,
        user: Option<At<Name>>,
        password: Option<At<String>>,

        url: Option<At<Parsed<Url>>>,
        method: Option<At<Method>>,
        bearer_token: Option<At<Name>>,
        batch_size: Option<At<Number<1, 10_000>>>,
        parallel_requests: Option<At<Number<1, 64>>>,
        #[serde(default)]
        headers: Vec<rest::Header>,

        brokers: Option<At<Name>>,
        kafka_topic: Option<At<Parsed<Template>>>,
        record_key: Option<At<String>>,
        compression: Option<At<kafka::Compression>>,
        sasl_mechanism: Option<At<kafka::Mechanism>>,
        #[serde(rename = "tls")]
        wants_tls: Option<At<bool>>,
        #[serde(default)]
        client_options: Vec<kafka::ClientOption>,
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Rest,
    Kafka,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum MessageDomain {
    Telemetry,
    Log,
    Lifecycle,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Exhausted {
    DeadLetter,
    Discard,
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let Forwarding { black_list, white_list, routes } = swiftlet.read()?.unwrap_or_default();
    let [black, white]: [Arc<[_]>; 2] =
        [black_list, white_list].map(|list| list.into_iter().map(|it| it.name.0).collect());
    let (config, sources) = (&mut draft.config, swiftlet.context.sources());
    for route in routes {
        let mut settings = route.settings(&config.router.access.accounts)?;
        let converter = route.converter.unwrap_or(match route.template.value {
            Kind::Rest => Converter::Json,
            Kind::Kafka => Converter::None,
        });
        let service = match route.template.value {
            Kind::Rest => Service::Rest(rest::read(&route, converter, &mut settings, sources)?.into()),
            Kind::Kafka => Service::Kafka(kafka::read(&route, &mut settings, sources)?),
        };
        config.notes.extend(route.foreign_filter(&settings));
        let guard = Guard { white: white.clone(), black: black.clone(), is_for_tenant: settings.account.is_some() };
        config.destinations.push(Destination {
            name: settings.name.clone(),
            enabled: settings.enabled,
            converter,
            guard,
            service,
        });
        config.router.forwarders.push(settings);
    }
    Ok(())
}

impl Route {
    fn settings(&self, accounts: &[AccountSettings]) -> Result<ForwarderSettings, ConfigError> {
        if self.name.value.0.len() > 255 || self.name.value.0.chars().any(|c| c == '$' || c.is_control()) {
            return Err(self.name.error("a route's name must have at most 255 bytes, and no $ or control character"));
        }
        if let Some(filter) = &self.topic_filter {
            validate_filter(&filter.value.0).map_err(|error| filter.error(error))?;
            if split_shared(&filter.value.0).is_some() {
                return Err(filter.error("a route cannot join a shared subscription; write the filter alone"));
            }
        }
        let (default, time) = (RetryPolicy::default(), |stated: Number<0, INTEGER>| milliseconds(stated.0));
        let delay = self.redelivery_delay.map_or(default.delay, time);
        let retry = RetryPolicy {
            max_redeliveries: self.maximum_redeliveries.map_or(default.max_redeliveries, |it| it.0.map(|n| n as u32)),
            delay,
            max_delay: self.maximum_redelivery_delay.map_or(default.max_delay.max(delay), time),
            discard: self.on_exhausted == Some(Exhausted::Discard),
        };
        Ok(ForwarderSettings {
            name: self.name.value.0.clone(),
            enabled: self.enabled.unwrap_or(true),
            filter: self.topic_filter.as_ref().map(|filter| filter.value.0.clone()),
            domain: self.message_domain.map(|domain| match domain {
                MessageDomain::Telemetry => Domain::Telemetry,
                MessageDomain::Log => Domain::Log,
                MessageDomain::Lifecycle => Domain::Lifecycle,
            }),
            account: self.tenant(accounts)?,
            forwardable: self.forwardable.unwrap_or_default(),
            retry,
            ..ForwarderSettings::default()
        })
    }

    /// `None` for the root. In a file with no accounts, any name is a tenant's with no descendants.
    fn tenant(&self, accounts: &[AccountSettings]) -> Result<Option<String>, ConfigError> {
        let Some(stated) = &self.account else { return Ok(None) };
        let name = &stated.value.0;
        if accounts.is_empty() {
            name.parse::<super::accounts::AccountName>().map_err(|problem| stated.error(problem))?;
            return Ok(Some(name.clone()).filter(|name| name != super::accounts::ROOT));
        }
        let find = |name: &str| accounts.iter().find(|account| account.name == name);
        let account = find(name).ok_or_else(|| unknown(stated, "account", accounts.iter().map(|it| &*it.name)))?;
        match account.parent.as_deref().and_then(find) {
            None => Ok(None),
            Some(parent) if parent.parent.is_none() => Ok(Some(name.clone())),
            Some(_) => Err(stated.error(
                "only the root and the accounts right below it define routes; give that ancestor a forwardable route, \
                 and this account route-service=\"true\"",
            )),
        }
    }

    /// A tenant's topics start with its name, which a filter can easily forget.
    fn foreign_filter(&self, settings: &ForwarderSettings) -> Option<Note> {
        let (account, first) = (settings.account.as_ref()?, settings.filter.as_ref()?.split('/').next()?);
        let can_match = settings.forwardable || first == account || first.starts_with(['+', '#', '$']);
        let text = format!("{} takes nothing: its topic-filter must start with its account or +", self.describe());
        (!can_match).then(|| Note::warning(&text))
    }

    fn describe(&self) -> String {
        describe("route", &self.name)
    }

    fn timeout(&self) -> Duration {
        self.timeout.as_ref().map_or(DEFAULT_TIMEOUT, |stated| milliseconds(stated.value.0))
    }

    fn credentials(&self) -> Result<Option<Credentials<'_>>, ConfigError> {
        match (&self.user, &self.password) {
            (Some(user), None) => Err(user.error("set password too")),
            (None, Some(password)) => Err(ConfigError::at(password.line, "a password needs a user; set user too")),
            (user, password) => Ok(user.as_ref().zip(password.as_ref())),
        }
    }

    /// Fails at the first of these attributes and lists that is stated, which belong to the `other` template.
    fn refuse<const N: usize>(&self, other: &str, lines: [(&str, Option<usize>); N]) -> Result<(), ConfigError> {
        let problem = |(name, line): (&str, Option<usize>)| {
            Some(ConfigError::at(line?, format!("{name} is for a route with template=\"{other}\"; remove it")))
        };
        lines.into_iter().find_map(problem).map_or(Ok(()), Err)
    }

    fn required<'a, T>(&self, attribute: &'a Option<At<T>>, name: &str) -> Result<&'a At<T>, ConfigError> {
        attribute.as_ref().ok_or_else(|| self.template.error(format!("such a route needs the attribute {name:?}")))
    }
}

fn line<T>(attribute: &Option<At<T>>) -> Option<usize> {
    attribute.as_ref().map(|stated| stated.line)
}
