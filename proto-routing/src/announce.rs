//! Route announcement: which routes a neighbour may hear, and what one link has still to tell it.
//!
//! Changes are not queued for each link. The router keeps one list of which destinations changed last, and each link has
//! a place in it. So a slow link costs no memory, and hears only the latest state of each destination.
//!
//! ```
//! use spinetail_proto_routing::announce::{Announcer, News, Policy};
//!
//! let (mut news, mut link) = (News::default(), Announcer::default());
//! [3, 5, 3].into_iter().for_each(|destination| news.add(destination));
//! assert_eq!([link.next(&news), link.next(&news), link.next(&news)], [Some(5), Some(3), None]);
//!
//! // A neighbour is never told of a path that leads through itself.
//! let policy = Policy { hop_limit: None, filters: Vec::new() };
//! assert!(policy.tells("site", "relay/hub") && !policy.tells("relay", "relay/hub"));
//! ```

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};

use crate::{Frame, Reach, Route, Version, interest::Interest, path};

/// What a [`RouteFilter`] compares, and whether a match lets a route pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterKind {
    /// Only routes that were learnt from one of the routers.
    IncludeByHop,
    /// All but those.
    ExcludeByHop,
    /// Only routes to one of the routers.
    IncludeByDestination,
    /// All but those.
    ExcludeByDestination,
}

/// Limits the routes that one neighbour is told of. It always learns the route to this router itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouteFilter {
    /// The neighbour.
    pub neighbour: String,
    /// How `routers` is used.
    pub kind: FilterKind,
    /// Router names.
    pub routers: Vec<String>,
}

/// Which routes are announced and taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The longest path that is announced or taken. `None` is [`path::MAX_HOPS`].
    pub hop_limit: Option<usize>,
    /// All that name a neighbour must pass a route.
    pub filters: Vec<RouteFilter>,
}

impl Policy {
    /// Whether a route with this path from the router `own` may be used.
    pub fn takes(&self, own: &str, path: &str) -> bool {
        path::hops(path) <= self.most_hops() && !path::contains(path, own)
    }

    /// Whether `neighbour` may be told of the route with this path.
    pub fn tells(&self, neighbour: &str, path: &str) -> bool {
        let passes = |filter: &RouteFilter| {
            let lists = |name: Option<&str>| filter.routers.iter().any(|router| Some(router.as_str()) == name);
            match filter.kind {
                FilterKind::IncludeByHop => lists(path::names(path).next()),
                FilterKind::ExcludeByHop => !lists(path::names(path).next()),
                FilterKind::IncludeByDestination => lists(path::names(path).next_back()),
                FilterKind::ExcludeByDestination => !lists(path::names(path).next_back()),
            }
        };
        let mut filters = self.filters.iter().filter(|filter| filter.neighbour == neighbour);
        path::hops(path) < self.most_hops() && !path::contains(path, neighbour) && filters.all(passes)
    }

    fn most_hops(&self) -> usize {
        self.hop_limit.unwrap_or(usize::MAX).min(path::MAX_HOPS)
    }
}

/// The order in which destinations last changed. The caller numbers destinations densely.
#[derive(Debug, Default)]
pub struct News {
    order: BTreeMap<u64, usize>,
    latest: Vec<u64>,
    count: u64,
}

impl News {
    /// A destination's route or interest has changed.
    pub fn add(&mut self, destination: usize) {
        if self.latest.len() <= destination {
            self.latest.resize(destination + 1, 0);
        }
        self.count += 1;
        self.order.remove(&core::mem::replace(&mut self.latest[destination], self.count));
        self.order.insert(self.count, destination);
    }
}

/// What a link has said about one destination.
#[derive(Clone, Copy, Debug, Default)]
struct Told {
    /// The caller's stamp for the route, or 0 if the neighbour has none from this link.
    route: u64,
    interest: Version,
}

/// One link's announcements.
#[derive(Debug, Default)]
pub struct Announcer {
    heard: u64,
    told: Vec<Told>,
    asked_for: BTreeSet<usize>,
}

impl Announcer {
    /// The next destination that the neighbour may need to be told of.
    pub fn next(&mut self, news: &News) -> Option<usize> {
        self.asked_for.pop_first().or_else(|| {
            let (count, destination) = news.order.range(self.heard + 1..).next()?;
            self.heard = *count;
            Some(*destination)
        })
    }

    /// Takes a [`Frame::Want`]. It is ignored for a destination that the neighbour has not been told of.
    pub fn wanted(&mut self, destination: usize, have: Version) {
        if let Some(told) = self.told.get_mut(destination).filter(|told| told.route != 0) {
            told.interest = have;
            self.asked_for.insert(destination);
        }
    }

    /// Writes what the neighbour does not know yet. `stamp` is not 0, and changes whenever `route` does but for its
    /// interest.
    ///
    /// A new route only names the version of its interest, which the neighbour may have from an earlier link and will
    /// otherwise ask for. From then on, changes are sent unasked.
    pub fn tell(&mut self, destination: usize, route: &Route<'_>, stamp: u64, interest: &Interest, out: &mut Vec<u8>) {
        if self.told.len() <= destination {
            self.told.resize(destination + 1, Told::default());
        }
        let told = &mut self.told[destination];
        let stamp = if route.reach == Reach::Gone { 0 } else { stamp };
        if told.route != 0 && stamp != 0 && told.interest < interest.version() {
            interest.encode(route.router, told.interest, out);
        }
        // A new generation is announced too, so that the neighbour can say if it holds a later one.
        if told.route != stamp || stamp != 0 && !told.interest.continues(interest.version()) {
            Frame::Route(*route).encode(out);
        }
        *told = Told { route: stamp, interest: interest.version() };
    }
}
