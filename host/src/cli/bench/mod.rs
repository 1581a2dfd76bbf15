//! `bench`: takes the load generator through its phases, with a progress bar, and reports.

mod options;

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Map, json};

pub(super) use self::options::Options;
use super::print;
use crate::{
    bench::{Brokers, Phase, Plan, Run, Tally},
    client::{self, Fault, QoS},
    error::Error,
    process::open_files,
};

const PERCENTILES: [(&str, f64); 5] = [("p50", 50.0), ("p90", 90.0), ("p99", 99.0), ("p99.9", 99.9), ("max", 100.0)];
const BAR_STEPS: u64 = 1000;

pub(super) fn bench(options: &Options) -> Result<ExitCode, Error> {
    let brokers = options.brokers()?;
    let plan = options.plan(&brokers)?;
    // If the limit stays, the first connection beyond it says so.
    open_files::raise_limit();

    let mut run = Run::new(&brokers, &plan).map_err(|fault| placed(&brokers, fault))?;
    let phases = run.phases().into_iter().map(|phase| {
        let time = perform(&mut run, phase).map_err(|fault| placed(&brokers, fault))?;
        if options.step {
            pause(phase, time, options.json)?;
        }
        Ok((phase, time))
    });
    let phases: Result<Vec<_>, Error> = phases.collect();
    let outcome = phases.and_then(|phases| report(&plan, &phases, &run.tally(), options.json));
    if let Err(error) = run.close() {
        say(&format!("warning: retained values, or sessions whose ids start with \"bench\", may be left: {error}"));
    }
    outcome
}

fn placed(brokers: &Brokers, fault: Fault) -> Error {
    let others = if brokers.are_several() { " or another of the brokers" } else { "" };
    client::Error { place: brokers.publishers[0].address() + others, fault }.into()
}

fn perform(run: &mut Run<'_>, phase: Phase) -> Result<Duration, Fault> {
    // It draws nothing unless standard error is a terminal.
    let bar = ProgressBar::new(BAR_STEPS).with_prefix(phase.name());
    let style = ProgressStyle::with_template("{prefix:8} {bar:40} {percent:>3}% {msg}");
    bar.set_style(style.expect("the template is valid"));
    let time = run.perform(phase, &mut |done, delivered| {
        if delivered > 0 {
            bar.set_message(format!("{delivered} delivered"));
        }
        bar.set_position((done * BAR_STEPS as f64) as u64);
    });
    bar.finish_and_clear();
    time
}

fn pause(phase: Phase, time: Duration, as_json: bool) -> Result<(), Error> {
    let (name, seconds) = (phase.name(), time.as_secs_f64());
    print(&[match as_json {
        true => json!({ "phase": name, "seconds": seconds }).to_string(),
        false => format!("{name} took {seconds:.3} s; press Enter to go on"),
    }])?;
    io::stdin().read_line(&mut String::new()).map(drop).map_err(Error::system("read standard input"))
}

fn report(plan: &Plan, phases: &[(Phase, Duration)], tally: &Tally, as_json: bool) -> Result<ExitCode, Error> {
    let Tally { sent, unsent, unacknowledged, delivered, lost, duplicated, reordered, churned, .. } = *tally;
    let forbidden_repeats = if plan.qos == QoS::AtLeastOnce { 0 } else { duplicated };
    let is_clean = delivered > 0 && [unsent, unacknowledged, lost, reordered, forbidden_repeats] == [0; 5];
    let seconds = tally.elapsed.as_secs_f64();
    let rate = if delivered == 0 { 0.0 } else { delivered as f64 / seconds };
    let phases = phases.iter().map(|(phase, time)| (phase.name(), time.as_secs_f64()));
    let micros = (!tally.latency_nanos.is_empty())
        .then(|| PERCENTILES.map(|(name, share)| (name, tally.latency_nanos.value_at_percentile(share) as f64 / 1e3)));
    if as_json {
        let entry = |(name, value): (&str, f64)| (name.into(), value.into());
        let result = json!({
            "clean": is_clean, "seconds": seconds, "sent": sent, "delivered": delivered, "delivered_per_second": rate,
            "lost": lost, "duplicated": duplicated, "reordered": reordered, "unacknowledged": unacknowledged,
            "unsent": unsent, "churned": churned, "latency_us": micros.map(|all| Map::from_iter(all.map(entry))),
            "phase_seconds": Map::from_iter(phases.map(entry)),
        });
        print(&[result.to_string()])?;
    } else {
        let phases = Vec::from_iter(phases.map(|(name, seconds)| format!("{name} {seconds:.3} s"))).join(", ");
        let latency = micros.map(|all| all.map(|(name, micros)| format!("{name} {micros:.0}")).join(", "));
        let lines = [
            Some(format!("phases      {phases}")),
            Some(format!("sent        {sent} ({unacknowledged} unacknowledged, {unsent} more due)")),
            Some(format!("delivered   {delivered} in {seconds:.2} s, {rate:.0} a second")),
            plan.churn.map(|_| format!("churned     {churned} subscriptions")),
            latency.map(|latency| format!("latency µs  {latency}")),
            Some(format!("faults      {lost} lost, {duplicated} duplicated, {reordered} out of order")),
        ];
        print(&Vec::from_iter(lines.into_iter().flatten()))?;
    }
    if !is_clean {
        say("error: not every message went through once and in order; check the broker's log and its queue limits");
    }
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn say(line: &str) {
    // The result does not depend on anyone reading this.
    let _ = writeln!(io::stderr(), "{line}");
}
