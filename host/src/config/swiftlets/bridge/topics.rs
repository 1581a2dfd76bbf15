//! The topics that cross a bridge. Each must be a valid filter on both sides.

use std::collections::HashMap;

use serde::Deserialize;
use spinetail_core::{BridgeTopic, Direction};
use spinetail_proto_mqtt::{QoS, topic};

use crate::config::{
    ConfigError,
    de::At,
    values::{Name, Number},
};

#[derive(Deserialize)]
#[serde(rename = "topic", rename_all = "kebab-case")]
pub(super) struct TopicElement {
    name: At<Name>,
    #[serde(default)]
    direction: Way,
    qos: Option<Number<0, 2>>,
    local_prefix: Option<At<String>>,
    remote_prefix: Option<At<String>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Way {
    #[default]
    Out,
    In,
    Both,
}

pub(super) fn read(elements: &[TopicElement]) -> Result<Vec<BridgeTopic>, ConfigError> {
    let (mut topics, mut seen) = (Vec::new(), HashMap::new());
    for element in elements {
        let topic = element.topic()?;
        let key = (element.direction, [&topic.filter, &topic.local_prefix, &topic.remote_prefix].map(String::clone));
        if let Some(first) = seen.insert(key, element.name.line) {
            return Err(element
                .name
                .error(format!("line {first} has this with the same direction and prefixes; remove one")));
        }
        topics.push(topic);
    }
    Ok(topics)
}

impl TopicElement {
    fn topic(&self) -> Result<BridgeTopic, ConfigError> {
        let filter = &self.name.value.0;
        check_filter(filter).map_err(|problem| self.name.error(problem))?;
        Ok(BridgeTopic {
            filter: filter.clone(),
            direction: match self.direction {
                Way::Out => Direction::Out,
                Way::In => Direction::In,
                Way::Both => Direction::Both,
            },
            qos: self.qos.and_then(|qos| QoS::from_bits(qos.0 as u8)).unwrap_or(QoS::AtLeastOnce),
            local_prefix: prefix(self.local_prefix.as_ref(), filter)?,
            remote_prefix: prefix(self.remote_prefix.as_ref(), filter)?,
        })
    }
}

fn check_filter(filter: &str) -> Result<(), String> {
    topic::validate_filter(filter).map_err(|error| format!("this is no topic filter: {error}"))?;
    match topic::split_shared(filter) {
        Some(_) => Err("a bridge cannot join a shared subscription; leave out $share/ and the group".into()),
        None => Ok(()),
    }
}

fn prefix(stated: Option<&At<String>>, filter: &str) -> Result<String, ConfigError> {
    let Some(stated) = stated else { return Ok(String::new()) };
    stated.parse(|prefix| {
        if prefix.contains(['+', '#']) {
            return Err("a prefix must have no + or #; put wildcards in the topic's name".into());
        }
        if filter.starts_with(['+', '#']) && !prefix.is_empty() && !prefix.ends_with('/') {
            return Err("a prefix before a wildcard must end with /".into());
        }
        check_filter(&format!("{prefix}{filter}")).map(|()| prefix.to_owned())
    })
}
