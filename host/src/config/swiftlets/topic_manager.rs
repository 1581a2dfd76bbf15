//! `sys$topicmanager`: topics that always wait for a router, and topics that are kept from one.

use std::str::FromStr;

use serde::Deserialize;
use spinetail_core::{AnnounceFilter, LikePattern, StaticSubscription};
use spinetail_proto_mqtt::topic::validate_filter;

use super::{Draft, Swiftlet};
use crate::config::{
    ConfigError,
    de::Ignored,
    values::{Name, Parsed, Polarity, RouterName},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct TopicManager {
    announce_filters: Vec<RouterFilter>,
    static_remote_router_subscriptions: Vec<RouterSubscription>,
    _direct_subscriber_selection: Ignored,
    _flowcontrol_enabled: Ignored,
    _slow_subscriber_conditions: Ignored,
    _topics: Ignored,
    _usage: Ignored,
}

#[derive(Deserialize)]
#[serde(rename = "router-name-filter", rename_all = "kebab-case")]
struct RouterFilter {
    #[expect(dead_code, reason = "it only tells the filters apart")]
    name: Option<Name>,
    routername: Name,
    #[serde(default)]
    filter_type: Polarity,
    #[serde(default)]
    topic_filters: Vec<TopicFilter>,
}

#[derive(Deserialize)]
#[serde(rename = "topic-name-filter")]
struct TopicFilter {
    name: Parsed<Topics>,
}

#[derive(Deserialize)]
#[serde(rename = "static-remote-router-subscription", rename_all = "kebab-case")]
struct RouterSubscription {
    name: RouterName,
    #[serde(default)]
    static_topic_subscriptions: Vec<TopicSubscription>,
}

#[derive(Deserialize)]
#[serde(rename = "static-topic-subscription", rename_all = "kebab-case")]
struct TopicSubscription {
    name: Parsed<Subscription>,
    _keep_on_unsubscribe: Ignored,
}

/// SwiftMQ's names for topics have none of these.
fn is_mqtt(text: &str) -> bool {
    text.contains(['/', '+', '#'])
}

/// An MQTT filter, or a name in SwiftMQ's style.
struct Topics(String);

impl FromStr for Topics {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let Name(text) = text.parse()?;
        if text.starts_with("$share/") {
            return Err("a shared subscription cannot stand here; write its filter without $share/GROUP/");
        }
        match validate_filter(&text) {
            Ok(()) => Ok(Self(text)),
            Err(_) => Err("is no MQTT filter; + and # must each be a whole level, and # the last, as in plant/+/#"),
        }
    }
}

/// An MQTT filter, also where a root topic was written.
struct Subscription(String);

impl FromStr for Subscription {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let Topics(text) = text.parse()?;
        if is_mqtt(&text) {
            return Ok(Self(text));
        }
        if text.split('.').any(|level| level != "%" && level.contains('%')) {
            return Err("% must be a whole level, as in plant.%.alarms, since MQTT cannot match part of one");
        }
        (text.replace('.', "/").replace('%', "+") + "/#").parse().map(|Topics(filter)| Self(filter))
    }
}

pub(super) fn apply(swiftlet: Swiftlet<'_>, draft: &mut Draft) -> Result<(), ConfigError> {
    let Some(manager) = swiftlet.read::<TopicManager>()? else { return Ok(()) };
    for RouterSubscription { name, static_topic_subscriptions: topics } in manager.static_remote_router_subscriptions {
        if draft.is_other_router(&name.0, "static subscription") {
            let filters = topics.into_iter().map(|topic| topic.name.0.0).collect();
            draft.config.router.network.static_subscriptions.push(StaticSubscription { router: name.0, filters });
        }
    }
    let filters = manager.announce_filters.into_iter().map(|filter| AnnounceFilter {
        routers: LikePattern::new(&filter.routername.0),
        include: filter.filter_type == Polarity::Include,
        topics: filter.topic_filters.into_iter().map(|topic| topic.name.0.0).collect(),
    });
    draft.config.router.network.announce_filters = filters.collect();
    Ok(())
}
