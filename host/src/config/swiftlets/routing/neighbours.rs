//! A link listener's `<routers>`: a password, a group and the names to speak for, by the neighbour's name.

use serde::Deserialize;
use spinetail_core::{LikePattern, LinkSettings, NeighbourSettings};

use super::links::password;
use crate::config::{ConfigError, de::At, swiftlets::Draft, values::Name};

#[derive(Deserialize)]
#[serde(rename = "router", rename_all = "kebab-case")]
pub(super) struct NeighbourElement {
    name: At<Name>,
    password: Option<At<String>>,
    group: Option<At<Name>>,
    #[serde(default)]
    speaks_for: Vec<Behind>,
}

#[derive(Deserialize)]
#[serde(rename = "router")]
struct Behind {
    name: Name,
}

pub(super) fn read(elements: &[NeighbourElement], draft: &mut Draft) -> Result<Vec<NeighbourSettings>, ConfigError> {
    let read_one = |element: &NeighbourElement| {
        Ok(NeighbourSettings {
            routers: LikePattern::new(&element.name.value.0),
            password: password(element.password.as_ref())?,
            group: element.group.as_ref().map(|name| draft.groups.find(name)).transpose()?,
            speaks_for: element.speaks_for.iter().map(|router| router.name.0.clone()).collect(),
        })
    };
    elements.iter().map(read_one).collect()
}

/// Whether there is no name under which a router is accepted without a password.
pub(super) fn all_need_passwords(link: &LinkSettings) -> bool {
    link.password.is_some() || (!link.neighbours.is_empty() && link.neighbours.iter().all(|it| it.password.is_some()))
}
