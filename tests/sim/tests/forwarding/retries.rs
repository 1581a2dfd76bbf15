//! What failures cost, and what survives them.

use std::collections::{BTreeMap, BTreeSet};

use spinetail_sim::{
    Halt,
    router::{Event, RetryPolicy},
    wire::Property,
};

use super::*;

fn with_policy(retry: RetryPolicy, payloads: &[&str]) -> Scenario {
    let mut scenario = start([ForwarderSettings { retry, ..ForwarderSettings::default() }]);
    scenario.publish_acknowledged(payloads.iter().map(|payload| Publish::new("t", *payload).qos(1)));
    scenario
}

fn pauses(tries: &[Try]) -> Vec<u128> {
    tries.windows(2).map(|pair| (pair[1].at - pair[0].at).as_millis()).collect()
}

fn rejecting(payload: &str) -> impl FnMut(&Consignment) -> Outcome {
    move |message| if text(message) == payload { Outcome::Rejected("no".into()) } else { Outcome::Delivered }
}

#[test]
fn an_outage_uses_up_no_tries_and_the_pause_doubles_up_to_its_bound() {
    let mut scenario = with_policy(RetryPolicy::default(), &["a", "b"]);
    let tries = scenario.send_for(7000, |_| outage());
    assert_eq!(pauses(&tries), [20, 40, 80, 160, 320, 640, 1280, 2000, 2000]);
    assert_eq!(delivered(&scenario.send_for(2100, |_| Outcome::Delivered)), ["a", "b"]);
    let status = scenario.inspect().forwarders().remove(0);
    assert_eq!((status.delivered.total, status.retries, status.last_error), (2, 10, None));
    assert_eq!(scenario.queued("route$route"), 0);
}

#[test]
fn a_rejected_message_becomes_a_dead_letter_that_survives_a_power_cut_and_can_be_replayed() {
    let mut scenario = with_policy(RetryPolicy::default(), &["a", "bad", "c"]);
    let tries = scenario.send_for(3000, rejecting("bad"));
    assert_eq!((delivered(&tries), pauses(&tries[1..7]), tries.len()), (vec!["a", "c"], vec![20, 40, 80, 160, 320], 8));
    scenario.restart(Halt::PowerCut);
    assert_eq!((scenario.queued("route$route"), scenario.queued("dead$route")), (0, 1));
    assert_eq!(scenario.replay("dead$route"), Ok(1));
    assert_eq!(delivered(&scenario.send_for(500, |_| Outcome::Delivered)), ["bad"]);
}

#[test]
fn discarding_counts_every_failure_but_a_block() {
    let mut scenario = with_policy(RetryPolicy { discard: true, ..RetryPolicy::default() }, &["a"]);
    scenario.send_for(3000, |_| Outcome::Blocked("listed".into()));
    assert_eq!(scenario.send_for(15_000, |_| outage()).len(), 6);
    assert_eq!((scenario.queued("route$route"), scenario.queued("dead$route")), (0, 0));
    assert!(scenario.events().iter().any(|event| matches!(event, Event::Discarded { .. })));
}

#[test]
fn redeliveries_can_be_none_or_endless() {
    for (max_redeliveries, tries, queued) in [(Some(0), 1, 0), (None, 9, 1)] {
        let mut scenario = with_policy(RetryPolicy { max_redeliveries, ..RetryPolicy::default() }, &["bad"]);
        assert_eq!((scenario.send_for(5000, rejecting("bad")).len(), scenario.queued("route$route")), (tries, queued));
    }
}

#[test]
fn retry_after_holds_back_every_lane() {
    let mut scenario = start([ForwarderSettings { lanes: 4, ..ForwarderSettings::default() }]);
    scenario.publish_acknowledged([Publish::new("t", "m").qos(1)]);
    scenario.send_for(100, |_| Outcome::Outage { cause: "busy".into(), retry_after: Some(5000 * MS) });
    scenario.publish_acknowledged((0..20).map(|topic| Publish::new(topic.to_string(), "m").qos(1)));
    assert_eq!(scenario.send_for(3000, |_| Outcome::Delivered).len(), 0);
    assert_eq!(scenario.send_for(2100, |_| Outcome::Delivered).len(), 21);
}

#[test]
fn a_message_that_expires_during_an_outage_is_not_sent() {
    let mut scenario = with_policy(RetryPolicy::default(), &[]);
    let message = |payload| Publish::new("t", payload).qos(1);
    scenario.publish_acknowledged([message("stale").with(Property::MessageExpiry(1)), message("fresh")]);
    scenario.send_for(1100, |_| outage());
    assert_eq!(delivered(&scenario.send_for(2100, |_| Outcome::Delivered)), ["fresh"]);
    assert_eq!(scenario.queued("route$route"), 0);
}

#[test]
fn after_a_failure_nothing_goes_until_all_that_is_out_is_back_and_suspects_go_alone() {
    let retry = RetryPolicy { max_redeliveries: Some(0), ..RetryPolicy::default() };
    let settings = ForwarderSettings { shipment_messages: 3, shipments_per_lane: 2, retry, ..Default::default() };
    let mut scenario = start([settings]);
    scenario.publish_acknowledged(["a", "bad", "c", "d", "e", "f", "g"].map(|it| Publish::new("t", it).qos(1)));
    let [mut first, second] = scenario.shipments().try_into().unwrap();
    assert!(first.leads && !second.leads);
    first.messages.iter_mut().for_each(|message| message.outcome = Outcome::Suspected("no".into()));
    scenario.give_back(first);
    assert_eq!(scenario.send_for(1000, |_| Outcome::Delivered).len(), 0);
    scenario.give_back(second);
    let tries = scenario.send_for(1000, rejecting("bad"));
    assert_eq!((delivered(&tries), scenario.queued("dead$route")), (vec!["a", "c", "d", "e", "f", "g"], 1));
    assert!(!pauses(&tries[..4]).contains(&0));
}

#[test]
fn through_failures_and_power_cuts_nothing_is_lost_and_order_and_ids_hold() {
    for seed in 0..20_u64 {
        let forwarder = ForwarderSettings { lanes: 3, shipment_messages: 4, ..ForwarderSettings::default() };
        let mut settings = Settings { forwarders: vec![forwarder], ..Settings::default() };
        (settings.store.segment_bytes, settings.store.cache_bytes) = (64 << 10, 16 << 10);
        let (mut scenario, mut state, mut tries) = (Scenario::with_seed(settings, seed), seed, Vec::new());
        let mut draw = |bound: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) % bound
        };
        // Every seventh is at QoS 0. It may be lost, but its id must be its own.
        let message = |n: usize| Publish::new(format!("t/{}", n % 5), format!("{n:<500}")).qos((n % 7).min(1) as u8);
        for round in 0..8 {
            scenario.publish_acknowledged((round * 40..(round + 1) * 40).map(message));
            tries.extend(scenario.send_for(draw(80), |_| if draw(5) == 0 { outage() } else { Outcome::Delivered }));
            drop(scenario.shipments());
            scenario.restart([Halt::PowerCut, Halt::Kill, Halt::Stop][draw(3) as usize]);
        }
        tries.extend(scenario.send_for(2000, |_| Outcome::Delivered));

        let pairs = BTreeSet::from_iter(tries.iter().map(|it| (&it.id, &it.payload)));
        assert_eq!(BTreeMap::from_iter(pairs.iter().copied()).len(), pairs.len(), "seed {seed}: an id is shared");
        assert_eq!(BTreeSet::from_iter(pairs.iter().map(|it| it.1)).len(), pairs.len(), "seed {seed}: an id changed");
        let mut seen = BTreeSet::new();
        let numbers = delivered(&tries).into_iter().map(|payload| payload.trim().parse::<usize>().unwrap());
        let firsts = Vec::from_iter(numbers.filter(|n| n % 7 > 0 && seen.insert(*n)));
        for topic in 0..5 {
            let expected = Vec::from_iter((topic..320).step_by(5).filter(|n| n % 7 > 0));
            assert_eq!(Vec::from_iter(firsts.iter().copied().filter(|n| n % 5 == topic)), expected, "seed {seed}");
        }
        assert_eq!(scenario.queued("route$route"), 0, "seed {seed}");
    }
}

#[test]
fn enabling_a_route_ends_the_pause_that_its_destination_asked_for() {
    let mut scenario = with_policy(RetryPolicy::default(), &["m"]);
    scenario.send_for(100, |_| Outcome::Outage { cause: "busy".into(), retry_after: Some(5000 * MS) });
    scenario.command(Command::SetForwarder { name: "route".into(), enabled: true }).unwrap();
    assert_eq!(delivered(&scenario.send_for(100, |_| Outcome::Delivered)), ["m"]);
}

#[test]
fn an_undeliverable_message_holds_up_no_other() {
    let mut scenario = with_policy(RetryPolicy::default(), &["bad", "good"]);
    let answer =
        |it: &Consignment| if text(it) == "bad" { Outcome::Undeliverable("gone".into()) } else { Outcome::Delivered };
    assert_eq!(delivered(&scenario.send_for(15, answer)), ["good"]);
    assert_eq!(scenario.queued("dead$route"), 1);
}

#[test]
fn purged_messages_are_not_tried_again_even_if_they_were_out() {
    let mut scenario = with_policy(RetryPolicy::default(), &["a", "b", "c"]);
    let out = scenario.shipments();
    assert_eq!(scenario.purge("route$route"), Ok(3));
    for mut shipment in out {
        shipment.messages[0].outcome = Outcome::Undeliverable("no".into());
        scenario.give_back(shipment);
    }
    scenario.publish_acknowledged([Publish::new("t", "d").qos(1), Publish::new("t", "e").qos(1)]);
    scenario.send_for(50, |_| outage());
    assert_eq!(scenario.inspect().forwarders()[0].state, LinkState::Down);
    assert_eq!(scenario.purge("route$route"), Ok(2));
    scenario.publish_acknowledged([Publish::new("t", "f").qos(1)]);
    assert_eq!(delivered(&scenario.send_for(500, |_| Outcome::Delivered)), ["f"]);
    let status = scenario.inspect().forwarders().remove(0);
    assert_eq!((status.state, status.delivered.total, status.dead_letters), (LinkState::Up, 1, 0));
    assert_eq!((status.backlog.messages, status.round_trip_ms), (0, Some(0)));
}
