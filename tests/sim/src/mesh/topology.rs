//! Which routers dial which.

use std::collections::VecDeque;

use crate::random::Random;

#[derive(Debug)]
pub(super) struct Topology {
    pub(super) routers: usize,
    /// The router that dials, and the one that listens. A pair may have several links.
    pub(super) links: Vec<(usize, usize)>,
}

impl Topology {
    /// A chain, a star, a ring, a tree or a mesh. Most are small, since those find faults at less cost.
    pub(super) fn new(random: &mut Random) -> Self {
        let routers = if random.chance(0.06) { random.within(6..=12) } else { random.pick(&[2, 3, 3, 3, 4, 4, 5]) };
        let mut links: Vec<_> = match random.within(0..=5) {
            0 => (1..routers).map(|router| (router, router - 1)).collect(),
            1 => (1..routers).map(|router| (router, 0)).collect(),
            2 | 3 => (0..routers).map(|router| (router, (router + 1) % routers)).collect(),
            _ => (1..routers).map(|router| (router, random.within(0..=router - 1))).collect(),
        };
        if random.chance(0.35) {
            for _ in 0..random.within(1..=routers) {
                let from = random.within(0..=routers - 1);
                links.push((from, (from + random.within(1..=routers - 1)) % routers));
            }
        }
        links.iter_mut().filter(|_| random.chance(0.5)).for_each(|link| *link = (link.1, link.0));
        Self { routers, links }
    }

    /// The other end of each of a router's links, but for those to a router that is `gone`.
    pub(super) fn neighbours(&self, router: usize, gone: Option<usize>) -> impl Iterator<Item = usize> {
        let ends = self.links.iter().flat_map(|&(from, to)| [(from, to), (to, from)]);
        ends.filter(move |(here, there)| *here == router && Some(*there) != gone).map(|(_, there)| there)
    }

    /// The hops to each router that can be reached.
    pub(super) fn distances(&self, from: usize, gone: Option<usize>) -> Vec<Option<usize>> {
        let (mut distances, mut next) = (vec![None; self.routers], VecDeque::from([(from, 0)]));
        while let Some((router, hops)) = next.pop_front() {
            if distances[router].is_none() {
                distances[router] = Some(hops);
                next.extend(self.neighbours(router, gone).map(|neighbour| (neighbour, hops + 1)));
            }
        }
        distances
    }

    /// The longest of all shortest paths, or `None` if some router cannot be reached.
    pub(super) fn diameter(&self, gone: Option<usize>) -> Option<usize> {
        let left = || (0..self.routers).filter(|router| Some(*router) != gone);
        left().try_fold(0, |longest, from| {
            let distances = self.distances(from, gone);
            left().try_fold(longest, |longest, to| Some(distances[to]?.max(longest)))
        })
    }
}
