//! A deterministic simulator for Spinetail: real routers and real recovery, on a simulated disk, network and clock.
//!
//! - [`Scenario`] is for scripted tests: start a router, connect clients, send, expect, let hours pass, cut the power.
//! - [`run_seed`] plays one random run against a model of the broker's promises.
//! - [`World`] is what both are built on.
//!
//! The same seed and the same calls give the same run, byte for byte.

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
    scenario::{Client, PATIENCE, Scenario},
    swarm::{Coverage, Goal, Report, run_seed},
    trace::{Trace, Violation},
    world::{
        Disk, DiskFaults, DiskStep, Ending, Halt, Node, NodeId, Observation, PipeFaults, SECTOR_BYTES, START_OF_RUN,
        Socket, World, pipe_of,
    },
};
