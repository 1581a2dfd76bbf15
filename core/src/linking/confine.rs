//! Holds a neighbour to what its listener allows for its name, so that one stolen site does not open the fleet.

use alloc::{string::String, vec::Vec};

use spinetail_proto_mqtt::topic::split_shared;
use spinetail_proto_routing::{Cargo, Envelope, Update, Wish};

use super::Links;
use crate::{
    LikePattern, NeighbourSettings,
    access::{Access, Right, Rights},
    connection::ConnectionKey,
};

/// What a neighbour may do.
#[derive(Clone, Debug)]
pub(crate) struct Confinement {
    router: String,
    group: Option<String>,
    speaks_for: Vec<LikePattern>,
}

impl Confinement {
    pub(super) fn new(settings: &NeighbourSettings, router: &str) -> Self {
        let literal = router.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
        let speaks_for = settings
            .speaks_for
            .iter()
            .map(|pattern| LikePattern::new(&pattern.replace("${router}", &literal)))
            .collect();
        Self { router: router.into(), group: settings.group.clone(), speaks_for }
    }

    /// `None` if its topics are not restricted.
    pub(crate) fn rights<'a>(&'a self, access: &'a Access) -> Option<Rights<'a>> {
        self.group.as_ref().map(|group| access.of_router(group, &self.router))
    }
}

impl Links {
    fn confinement(&self, link: ConnectionKey) -> Option<&Confinement> {
        self.open.get(&link)?.joined()?.confinement.as_ref()
    }

    /// Whether the link's neighbour may announce, and send in the name of, this router.
    pub(super) fn speaks_for(&self, link: ConnectionKey, router: &str) -> bool {
        self.confinement(link)
            .is_none_or(|it| it.router == router || it.speaks_for.iter().any(|pattern| pattern.matches(router)))
    }

    pub(super) fn rights<'a>(&'a self, link: ConnectionKey, access: &'a Access) -> Option<Rights<'a>> {
        self.confinement(link)?.rights(access)
    }
}

/// The envelope's cargo without the messages that `right` does not cover, and those messages, if there are any.
pub(super) fn sift<'a>(
    rights: Option<Rights<'_>>,
    right: Right,
    envelope: &Envelope<'a>,
) -> Option<(Vec<u8>, Vec<Cargo<'a>>)> {
    let rights = rights?;
    envelope.messages().flatten().find(|cargo| !rights.allow(right, cargo.topic))?;
    let (mut allowed, mut denied) = (Vec::new(), Vec::new());
    for cargo in envelope.messages().flatten() {
        if rights.allow(right, cargo.topic) { cargo.encode(&mut allowed) } else { denied.push(cargo) }
    }
    Some((allowed, denied))
}

/// The update's changes, with the shared subscriptions withdrawn whose messages the neighbour could take from others
/// and not receive. A plain filter takes nothing from anyone, and its messages are checked as they leave.
pub(super) fn without_forbidden_groups(rights: &Rights<'_>, update: &Update<'_>) -> Vec<u8> {
    let mut changes = Vec::new();
    for (change, wish, entry) in update.entries() {
        let is_forbidden = split_shared(entry).is_some_and(|(_, filter)| !rights.allow_all(Right::Subscribe, filter));
        Update::put_entry(&mut changes, change, if is_forbidden { Wish::Withdrawn } else { wish }, entry);
    }
    changes
}
