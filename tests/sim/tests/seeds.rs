//! A fixed set of random runs.

use spinetail_sim::{Coverage, Goal, Trace, run_network_seed, run_seed};

#[test]
fn the_fixed_seeds_keep_every_promise_and_reach_every_goal() {
    let mut coverage = Coverage::default();
    for seed in 0..400 {
        let report = run_seed(seed, Trace::default());
        assert!(report.violation.is_none(), "{}{report}", run_seed(seed, Trace::with_text()).trace.tail(60));
        coverage.add(&report.coverage);
    }
    let missed: Vec<_> = Goal::BROKER.iter().filter(|goal| coverage.count(**goal) == 0).collect();
    assert!(missed.is_empty(), "no seed reached {missed:?}");
}

#[test]
fn a_seed_gives_the_same_trace_each_time() {
    for seed in 0..10 {
        let [first, second] = [(); 2].map(|()| run_seed(seed, Trace::with_text()).trace);
        assert!(first.text().lines().count() > 100);
        assert!(first.text() == second.text(), "seed {seed} gave two traces");
        assert_eq!(first.fingerprint(), second.fingerprint());
        assert_eq!(first.fingerprint(), run_seed(seed, Trace::default()).trace.fingerprint());
        assert_ne!(first.fingerprint(), run_seed(seed + 1, Trace::default()).trace.fingerprint());
    }
}

#[test]
fn the_fixed_networks_keep_every_promise_and_reach_every_goal() {
    let mut coverage = Coverage::default();
    for seed in 0..400 {
        let report = run_network_seed(seed, Trace::default());
        assert!(report.violation.is_none(), "{}{report}", run_network_seed(seed, Trace::with_text()).trace.tail(60));
        coverage.add(&report.coverage);
    }
    let missed: Vec<_> = Goal::NETWORK.iter().filter(|goal| coverage.count(**goal) == 0).collect();
    assert!(missed.is_empty(), "no seed reached {missed:?}");
}

#[test]
fn a_seed_gives_the_same_network_each_time() {
    for seed in 0..10 {
        let fingerprint = |seed, trace| run_network_seed(seed, trace).trace.fingerprint();
        assert_eq!(fingerprint(seed, Trace::with_text()), fingerprint(seed, Trace::default()));
        assert_ne!(fingerprint(seed, Trace::default()), fingerprint(seed + 1, Trace::default()));
    }
}

#[test]
fn rare_seeds_keep_every_promise() {
    let group_made_durable_before_a_crash = [62267, 64274, 96328];
    let last_waiting_message_damaged = [54601, 56027, 62368, 86109, 89419];
    for seed in group_made_durable_before_a_crash.into_iter().chain(last_waiting_message_damaged) {
        let report = run_seed(seed, Trace::default());
        assert!(report.violation.is_none(), "{report}");
    }
}
