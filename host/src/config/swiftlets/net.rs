//! `sys$net`: what holds for the sockets of every listener.

use std::num::NonZeroUsize;

use serde::Deserialize;

use super::{Draft, Swiftlet};
use crate::config::{
    ConfigError,
    de::Ignored,
    values::{LONG, Limit, Number, Timer},
};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Net {
    collect_interval: Option<Timer>,
    dns_resolve_enabled: Option<bool>,
    #[serde(default)]
    max_chunk_size: Limit<0, LONG>,
    number_selector_tasks: Option<Number<1, 1024>>,
    reuse_serversockets: Option<bool>,
    zombi_connection_timeout: Option<Timer>,
    _multicast: Ignored,
    _usage: Ignored,
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let Some(net) = swiftlet.read::<Net>()? else { return Ok(()) };
    draft.max_chunk_bytes = net.max_chunk_size.0;
    let config = &mut draft.config;
    config.threads = net.number_selector_tasks.and_then(|count| NonZeroUsize::new(count.0 as usize));
    config.reuse_address = net.reuse_serversockets.unwrap_or(config.reuse_address);
    config.resolve_host_names = net.dns_resolve_enabled.unwrap_or(config.resolve_host_names);
    let router = &mut config.router;
    router.connect_timeout = net.zombi_connection_timeout.map_or(router.connect_timeout, |timer| timer.0);
    router.collect_interval = net.collect_interval.map_or(router.collect_interval, |timer| timer.0);
    Ok(())
}
