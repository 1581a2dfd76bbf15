//! A deterministic simulator for Spinetail: real routers and real recovery, on a simulated disk, network and clock.
//!
//! - [`Scenario`] is for scripted tests: start a router, connect clients, send, expect, let hours pass, cut the power.
//! - [`run_seed`] plays one random run against a model of the broker's promises.
//! - [`run_network_seed`] does the same for a random network of routers.
//! - [`World`] is what all are built on.
//!
//! The same seed and the same calls give the same run, byte for byte.

// The host's own file, without the rest of the host. It is a symbolic link, so that the published crate holds a copy.
mod compression;
mod mesh;
mod model;
mod peer;
mod random;
mod scenario;
mod swarm;
mod trace;
mod world;

/// The router's settings, events and counters.
pub use spinetail_core as router;
/// MQTT packets for clients.
pub use spinetail_wire as wire;

pub use self::{
    compression::Deflate,
    mesh::run_network_seed,
    scenario::{Client, PATIENCE, Scenario},
    swarm::{Coverage, Goal, Report, run_seed},
    trace::{Trace, Violation},
    world::{
        Backup, Disk, DiskFaults, DiskStep, Ending, Halt, Line, Node, NodeId, Observation, PipeFaults, SECTOR_BYTES,
        START_OF_RUN, Server, Socket, World, pipe_of,
    },
};
