//! Random runs. A seed picks settings, clients and faults, plays them against the model, and gives a verdict.

mod client;
mod coverage;
mod plan;
mod resources;
mod run;
mod saboteur;
mod session;
mod stage;

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
};

pub use self::coverage::{Coverage, Goal};
use self::run::Run;
use crate::{Trace, Violation};

/// What came of one seed. It displays as the verdict, with the command that replays a failure.
#[derive(Debug)]
pub struct Report {
    /// The seed.
    pub seed: u64,
    /// Whether it was played as a network.
    pub is_network: bool,
    /// The first broken promise, or the router's panic.
    pub violation: Option<Violation>,
    /// What the run reached.
    pub coverage: Coverage,
    /// What happened, up to the violation.
    pub trace: Trace,
}

/// Plays one seed. Pass [`Trace::with_text`] to read what happened; that does not change the run.
pub fn run_seed(seed: u64, trace: Trace) -> Report {
    let mut run = Run::new(seed, trace);
    let violation = verdict(|| run.play());
    Report { seed, is_network: false, violation, coverage: run.stage.coverage, trace: run.stage.world.into_trace() }
}

/// A panic is a broken promise too.
pub(crate) fn verdict(play: impl FnOnce() -> Result<(), Violation>) -> Option<Violation> {
    catch_unwind(AssertUnwindSafe(play)).map(Result::err).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Some(Violation(format!("panic: {}", text.unwrap_or("with no message"))))
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seed = self.seed;
        let Some(violation) = &self.violation else { return write!(f, "seed {seed} passed") };
        let kind = if self.is_network { "--network " } else { "" };
        write!(
            f,
            "seed {seed} failed: {violation}\n  replay: cargo run --profile sim -p spinetail-sim -- {kind}--seed {seed}"
        )
    }
}
