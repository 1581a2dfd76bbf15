//! The simulator's command line.

use std::process::Command;

fn run(arguments: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_spinetail-sim")).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_replay_prints_the_same_trace_in_every_process() {
    let (status, trace) = run(&["--seed", "3"]);
    assert_eq!(status, Some(0));
    assert!(trace.contains("router0 starts") && trace.ends_with("seed 3 passed\n"));
    assert!(trace == run(&["--seed", "3"]).1);
}

#[test]
fn a_range_runs_each_of_its_seeds_once() {
    let (status, output) = run(&["--seeds", "5..11", "--threads", "2", "--for", "10m"]);
    assert_eq!(status, Some(0));
    assert!(output.contains("seeds 5..11: 6 passed and 0 failed"), "{output}");
}

#[test]
fn a_timed_run_ends_before_its_seeds_do() {
    let (status, output) = run(&["--seeds", "0..1000000000", "--for", "50ms"]);
    assert_eq!(status, Some(0), "{output}");
}

#[test]
fn a_backwards_range_is_refused_with_an_example() {
    let (status, output) = run(&["--seeds", "9..3"]);
    assert_eq!(status, Some(2));
    assert!(output.contains("such as 0..1000"), "{output}");
}
