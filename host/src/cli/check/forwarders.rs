//! The forwarders' part of `check`. It shows no more of a URL than its host, since the rest may hold a secret.

use spinetail_core::ForwarderSettings;

use super::{row, yes_or_no};
use crate::{
    config::Config,
    forward::{Destination, Service},
};

pub(super) fn summary(config: &Config) -> impl Iterator<Item = String> {
    config.router.forwarders.iter().zip(&config.destinations).flat_map(forwarder)
}

fn forwarder((settings, destination): (&ForwarderSettings, &Destination)) -> [String; 7] {
    let target = match &destination.service {
        Service::Rest(rest) => format!("REST at {} port {}", rest.url.host, rest.url.port),
        Service::Kafka(kafka) => format!("Kafka at {}", kafka.brokers),
    };
    let domain = settings.domain.map(|domain| format!("{domain:?}").to_uppercase());
    let source = Vec::from_iter(domain.into_iter().chain(settings.filter.as_ref().map(|filter| format!("{filter:?}"))));
    let account = settings.account.as_ref().map_or("the root".into(), |name| format!("{name:?}"));
    let retries = settings.retry.max_redeliveries.map_or("for ever".into(), |most| {
        format!("{most}, then {}", if settings.retry.discard { "discarded" } else { "a dead letter" })
    });
    [
        format!("forwarder {:?}", settings.name),
        row("enabled", yes_or_no(settings.enabled)),
        row("source", if source.is_empty() { "TELEMETRY".into() } else { source.join(" and ") }),
        row("account", account + if settings.forwardable { ", forwardable" } else { "" }),
        row("destination", target),
        row("converter", format!("{:?}", destination.converter).to_lowercase()),
        row("redeliveries", retries),
    ]
}
