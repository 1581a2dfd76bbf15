//! Random networks. A seed picks routers, links and faults, plays them against a ledger of what is owed to whom, and
//! gives a verdict.
//!
//! The clients are plain, and a publisher never sends a message twice. What one router promises its own clients is
//! `swarm`'s to check, so that these runs can spend their time on the network.

mod client;
mod ledger;
mod plan;
mod rest;
mod run;
mod storm;
mod topology;
mod values;

use self::run::Run;
use crate::{Report, Trace, swarm::verdict};

/// Plays one seed as a network. Pass [`Trace::with_text`] to read what happened; that does not change the run.
pub fn run_network_seed(seed: u64, trace: Trace) -> Report {
    let mut run = Run::new(seed, trace);
    let violation = verdict(|| {
        storm::rage(&mut run)?;
        rest::recover(&mut run)
    });
    Report { seed, is_network: true, violation, coverage: run.ledger.coverage, trace: run.world.into_trace() }
}
