//! The simulator's command: replay one seed, or run many on several threads.

use std::{
    io::{self, Write},
    num::NonZeroUsize,
    ops::Range,
    process::ExitCode,
    sync::Mutex,
    thread,
    time::{Duration, Instant, SystemTime},
};

use clap::Parser;
use spinetail_sim::{Coverage, Goal, Report, Trace, run_network_seed, run_seed};

/// How many lines of its trace are printed with the first failure.
const TRACE_TAIL: usize = 30;

/// Runs real Spinetail routers under simulated faults, and checks that they keep their promises.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Run networks of 2 to 12 routers, and not single routers
    #[arg(long)]
    network: bool,
    /// Replay one seed and print its whole trace
    #[arg(long, value_name = "N", conflicts_with_all = ["seeds", "duration"])]
    seed: Option<u64>,
    /// Run the seeds from A up to, and not including, B [default: 0..1000, or new ones with --for]
    #[arg(long, value_name = "A..B", value_parser = parse_range)]
    seeds: Option<Range<u64>>,
    /// Stop after this long, such as 30s or 10m
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// How many seeds to run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Stop after this many seeds have failed
    #[arg(long, value_name = "N", default_value = "10")]
    max_failures: NonZeroUsize,
}

impl Arguments {
    fn run(&self, seed: u64, trace: Trace) -> Report {
        if self.network { run_network_seed(seed, trace) } else { run_seed(seed, trace) }
    }
}

fn parse_range(text: &str) -> Result<Range<u64>, String> {
    let range = text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or_else(|| "write two rising numbers, such as 0..1000".into())
}

struct Progress {
    seeds: Range<u64>,
    passed: u64,
    failed: usize,
    coverage: Coverage,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let passed = match arguments.seed {
        Some(seed) => replay(&arguments, seed),
        None => search(&arguments),
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn replay(arguments: &Arguments, seed: u64) -> bool {
    let report = arguments.run(seed, Trace::with_text());
    // A trace is often piped into a pager that closes early.
    let _ = writeln!(io::stdout(), "{}{report}", report.trace.text());
    report.violation.is_none()
}

fn search(arguments: &Arguments) -> bool {
    let fresh = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64..u64::MAX;
    let seeds = arguments.seeds.clone().unwrap_or_else(|| arguments.duration.map_or(0..1000, |_| fresh()));
    let (first, started) = (seeds.start, Instant::now());
    let progress = Mutex::new(Progress { seeds, passed: 0, failed: 0, coverage: Coverage::default() });
    let lock = || progress.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let next = || {
        let mut progress = lock();
        let in_time = arguments.duration.is_none_or(|duration| started.elapsed() < duration);
        (in_time && progress.failed < arguments.max_failures.get()).then(|| progress.seeds.next()).flatten()
    };
    let work = || {
        while let Some(seed) = next() {
            let report = arguments.run(seed, Trace::default());
            let mut progress = lock();
            progress.coverage.add(&report.coverage);
            if report.violation.is_none() {
                progress.passed += 1;
                continue;
            }
            if progress.failed == 0 {
                print!("{}", arguments.run(seed, Trace::with_text()).trace.tail(TRACE_TAIL));
            }
            progress.failed += 1;
            println!("{report}");
        }
    };
    let threads = arguments.threads.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));

    let Progress { seeds, passed, failed, coverage } = &*lock();
    let goals = if arguments.network { Goal::NETWORK } else { Goal::BROKER };
    let reached: Vec<_> = goals.iter().map(|goal| format!("{goal:?} {}", coverage.count(*goal))).collect();
    println!("reached: {}", reached.join(", "));
    println!("seeds {first}..{}: {passed} passed and {failed} failed in {:.1?}", seeds.start, started.elapsed());
    *failed == 0
}
