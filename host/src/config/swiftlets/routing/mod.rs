//! `sys$routing`: the links to other routers, and the rules for routes.

mod links;
mod neighbours;

use std::str::FromStr;

use serde::Deserialize;
use spinetail_core::{FilterKind, HmacSha256, Mechanism, RouteFilter};

use self::links::{ConnectorElement, ListenerElement};
use super::{Draft, Swiftlet};
use crate::config::{
    ConfigError,
    de::{At, Ignored},
    values::{LONG, Name, Number, Parsed, RouterName, milliseconds},
};

/// SwiftMQ's own mechanism. Its name stands for ours, so that a file which spells out the default loads.
const DEFAULT_FACTORY: &str = "com.swiftmq.auth.ChallengeResponseFactoryImpl";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Routing {
    crfactory_class: Option<At<Name>>,
    inbound_flow_control_enabled: Option<bool>,
    reject_disconnect_delay: Option<Number<1000, LONG>>,
    roundrobin_enabled: Option<bool>,
    route_announce_hop_limit: Option<Parsed<HopLimit>>,
    stage_valid_timeout: Option<Number<1000, LONG>>,
    connectors: Vec<ConnectorElement>,
    filters: Vec<Filter>,
    listeners: Vec<ListenerElement>,
    static_routes: Vec<StaticRoute>,
    _usage: Ignored,
}

struct HopLimit(Option<usize>);

impl FromStr for HopLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hops: i32 = text.parse().map_err(|_| "must be a whole number of hops, or -1 for no limit")?;
        Ok(Self(usize::try_from(hops).ok().filter(|&hops| hops > 0)))
    }
}

#[derive(Deserialize)]
#[serde(rename = "static-route")]
struct StaticRoute {
    name: RouterName,
}

#[derive(Deserialize)]
#[serde(rename = "filter")]
struct Filter {
    name: RouterName,
    #[serde(rename = "type", with = "Kind")]
    kind: FilterKind,
    #[serde(default)]
    routers: Vec<Router>,
}

#[derive(Deserialize)]
#[serde(remote = "FilterKind", rename_all = "snake_case")]
enum Kind {
    IncludeByHop,
    ExcludeByHop,
    IncludeByDestination,
    ExcludeByDestination,
}

#[derive(Deserialize)]
#[serde(rename = "router")]
struct Router {
    name: RouterName,
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let routing: Routing = swiftlet.read()?.unwrap_or_default();
    let ours = HmacSha256.name();
    if let Some(class) = &routing.crfactory_class
        && ![ours, DEFAULT_FACTORY].iter().any(|known| known.eq_ignore_ascii_case(&class.value.0))
    {
        return Err(class.error(format!("there is no such mechanism; write {ours:?}, or remove the attribute")));
    }
    let routes = routing.static_routes.into_iter().map(|route| route.name.0);
    let static_routes = routes.filter(|router| draft.is_other_router(router, "static route")).collect();

    let network = &mut draft.config.router.network;
    network.static_routes = static_routes;
    network.max_message_bytes = draft.max_chunk_bytes.and_then(|bytes| bytes.try_into().ok());
    network.inbound_flow_control = routing.inbound_flow_control_enabled.unwrap_or(network.inbound_flow_control);
    network.linger = routing.reject_disconnect_delay.map_or(network.linger, |delay| milliseconds(delay.0));
    network.round_robin = routing.roundrobin_enabled.unwrap_or(network.round_robin);
    network.hop_limit = routing.route_announce_hop_limit.map_or(network.hop_limit, |Parsed(limit)| limit.0);
    network.stage_timeout = routing.stage_valid_timeout.map_or(network.stage_timeout, |time| milliseconds(time.0));
    network.route_filters = Vec::from_iter(routing.filters.into_iter().map(|Filter { name, kind, routers }| {
        RouteFilter { neighbour: name.0, kind, routers: routers.into_iter().map(|router| router.name.0).collect() }
    }));
    routing.listeners.iter().try_for_each(|listener| listener.apply(swiftlet.context.sources(), draft))?;
    routing.connectors.iter().try_for_each(|connector| connector.apply(swiftlet.context.sources(), draft))
}
