//! One hub with many sites: how long it takes to converge, what announcements cost, and what the routers hold in memory.
//!
//! `cargo run --profile sim -p spinetail-sim --example hub -- 1000`

use std::{
    alloc::System,
    time::{Duration, Instant},
};

use spinetail_sim::{
    Halt, NodeId, Observation, PipeFaults, Socket, Trace, World,
    router::{ConnectorSettings, LinkSettings, Settings},
    wire::{Connect, Encode, Filter, Subscribe, Version},
};

#[global_allocator]
static HEAP: cap::Cap<System> = cap::Cap::new(System, usize::MAX);

const LATENCY: Duration = Duration::from_millis(25);
const STEP: Duration = Duration::from_millis(100);

/// What one change cost the whole network.
#[derive(Debug)]
struct Cost {
    /// Simulated, and rounded up to a [`STEP`].
    time: Duration,
    announcement_bytes: u64,
}

#[derive(Debug)]
struct Figures {
    start: Cost,
    subscription: Cost,
    reconnect: Cost,
    hub_heap_bytes: usize,
    site_heap_bytes: usize,
}

struct Star {
    world: World,
    /// The hub, and then the sites.
    nodes: Vec<NodeId>,
    announced: u64,
}

impl Star {
    /// All sites start together, and each subscribes to its own commands. Every site hears of every other.
    fn new(sites: usize) -> Self {
        let mut star = Self { world: World::new(0, Trace::default()), nodes: Vec::new(), announced: 0 };
        for index in 0..=sites {
            let mut settings = Settings { name: format!("site{index:04}"), ..Settings::default() };
            // The simulated disks are in memory too.
            settings.store.segment_bytes = 64 << 10;
            if index == 0 {
                (settings.name, settings.network.listeners) = ("hub".into(), vec![LinkSettings::default()]);
            } else {
                settings.network.connectors =
                    vec![ConnectorSettings { host: "hub".into(), port: 0, ..Default::default() }];
            }
            let node = star.world.add_node(settings);
            star.nodes.push(node);
            star.world.line(star.nodes[0], node).pipes.latency = LATENCY;
            star.world.start(node);
        }
        star
    }

    fn subscribe(&mut self, node: NodeId, client: &str, filter: &str) -> Socket {
        let socket = self.world.dial(node, 0, PipeFaults::default());
        self.world.write(socket, &Connect::new(client).persistent().keep_alive(0).encode(Version::V5));
        self.world.write(socket, &Subscribe::new(1, [Filter::new(filter, 1)]).encode(Version::V5));
        socket
    }

    fn step(&mut self) {
        let limit = self.world.now() + STEP;
        while let Some(observation) = self.world.run_until(limit).expect("no router should spin") {
            if let Observation::Started(node) = observation {
                self.subscribe(node, "device", &format!("commands/site{:04}/#", node.index()));
            }
        }
    }

    /// Runs until each router has a live route to every other, and knows `extra` more filters of the last site.
    fn converge(&mut self, extra: usize) -> Cost {
        let start = self.world.now();
        let (others, last) = (self.nodes.len() - 1, self.nodes[self.nodes.len() - 1]);
        let has_converged = |world: &World, node: NodeId| {
            let routes = world[node].router().map(|router| router.inspect().routes()).unwrap_or_default();
            let filters: usize = routes.iter().filter(|route| route.live).map(|route| route.interest).sum();
            filters == others + if node == last { 0 } else { extra }
        };
        self.step();
        while !self.nodes.iter().rev().all(|node| has_converged(&self.world, *node)) {
            assert!(self.world.now() - start < Duration::from_secs(60), "the network does not converge");
            self.step();
        }
        let time = self.world.now() - start;
        // Whatever echoes later is part of the cost.
        (0..20).for_each(|_| self.step());
        let stats = self.nodes.iter().filter_map(|node| self.world[*node].stats());
        let announced: u64 = stats.map(|stats| stats.counters.announcement_bytes).sum();
        Cost { time, announcement_bytes: announced - std::mem::replace(&mut self.announced, announced) }
    }

    /// What the end of a router's process frees.
    fn heap_bytes(&mut self, node: NodeId) -> usize {
        let before = HEAP.allocated();
        self.world.halt(node, Halt::Kill);
        before - HEAP.allocated()
    }
}

fn measure(sites: usize) -> Figures {
    let mut star = Star::new(sites);
    let (hub, site) = (star.nodes[0], star.nodes[sites]);
    let start = star.converge(0);
    star.subscribe(site, "display", "weather/#");
    let subscription = star.converge(1);
    star.world.sever_links(hub, site, Duration::ZERO);
    let reconnect = star.converge(1);
    Figures {
        start,
        subscription,
        reconnect,
        site_heap_bytes: star.heap_bytes(site),
        hub_heap_bytes: star.heap_bytes(hub),
    }
}

fn main() -> Result<(), &'static str> {
    let sites = std::env::args().nth(1).map_or(Some(1000), |text| text.parse().ok());
    let sites = sites.filter(|sites| (1..=9999).contains(sites)).ok_or("give the number of sites, from 1 to 9999")?;
    let (started, figures) = (Instant::now(), measure(sites));
    println!("one hub and {sites} sites, {LATENCY:?} each way, simulated in {:.0?}", started.elapsed());
    for (what, Cost { time, announcement_bytes }) in
        [("start", figures.start), ("one subscription", figures.subscription), ("one reconnect", figures.reconnect)]
    {
        println!("{what}: converged in {time:?}, with {announcement_bytes} announcement bytes in all");
    }
    println!("heap: {} bytes on the hub, {} on one site", figures.hub_heap_bytes, figures.site_heap_bytes);
    Ok(())
}

#[test]
fn a_hub_converges_with_announcements_and_memory_in_proportion() {
    const SITES: usize = 100;
    let (figures, sites) = (measure(SITES), SITES as u64);
    assert!(figures.start.time <= Duration::from_secs(2), "{figures:?}");
    assert!(figures.start.announcement_bytes <= 200 * sites * sites, "{figures:?}");
    assert!(figures.subscription.announcement_bytes <= 100 * sites, "{figures:?}");
    assert!(figures.reconnect.announcement_bytes <= 250 * sites, "{figures:?}");
    assert!(figures.site_heap_bytes <= 4000 * SITES, "{figures:?}");
    assert!(figures.hub_heap_bytes <= 60_000 * SITES, "{figures:?}");
}
