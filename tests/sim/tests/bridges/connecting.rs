//! Versions, timeouts and retries.

use spinetail_proto_mqtt::Version as Spoken;
use spinetail_sim::{Halt, router::Event, wire::Property};

use crate::{
    mock::{Answer, Rig},
    *,
};

fn pauses(rig: &mut Rig) -> Vec<Duration> {
    rig.server().dials.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

#[test]
fn messages_queue_from_the_first_start_and_across_a_power_cut() {
    let mut scenario = Scenario::new(site(|_| {}));
    scenario.publish_numbers("up/x", 0..10);
    scenario.publish_numbers("elsewhere", 10..20);
    scenario.restart(Halt::PowerCut);
    scenario.advance(SECOND);
    assert_eq!((scenario.waiting(QUEUE), scenario.bridge().last_error.unwrap()), (10, "no such host".into()));
}

#[test]
fn the_bridge_finds_a_version_that_the_remote_speaks_and_keeps_to_it() {
    type Case = (fn(u8) -> Answer, &'static [u8]);
    let cases: [Case; 4] = [
        (|_| Answer::Accept, &[5]),
        (|level| if level == 5 { Answer::Refuse(1) } else { Answer::Accept }, &[5, 0x84]),
        (|level| if level == 4 { Answer::Accept } else { Answer::Refuse(1) }, &[5, 0x84, 4]),
        (|level| if level == 4 { Answer::Accept } else { Answer::Close }, &[5, 5, 0x84, 0x84, 4]),
    ];
    for (greet, levels) in cases {
        let mut rig = Rig::new(site(|_| {}));
        rig.greet = greet;
        rig.site.publish_numbers("up/x", 0..3);
        rig.run(SECOND / 2);
        assert_eq!((&rig.heard.levels[..], numbers(&rig.heard.accepted)), (levels, all(0..3)));
        rig.close();
        rig.run(2 * SECOND);
        assert_eq!(rig.heard.levels[levels.len()..], levels[levels.len() - 1..]);
    }
}

#[test]
fn a_line_that_breaks_during_the_first_connect_does_not_cost_mqtt_5() {
    let mut rig = Rig::new(site(|_| {}));
    rig.greet = |_| Answer::Close;
    rig.until(SECOND, |rig| rig.heard.levels.len() == 1);
    rig.server().is_down = true;
    rig.run(5 * SECOND);
    (rig.server().is_down, rig.greet) = (false, |_| Answer::Accept);
    rig.run(10 * SECOND);
    assert_eq!(rig.site.bridge().version, Some(Spoken::V5.to_string()));
}

#[test]
fn a_wrong_password_is_reported_and_tries_no_other_version() {
    let mut rig = Rig::new(site(|_| {}));
    rig.greet = |_| Answer::Refuse(0x86);
    rig.run(4 * SECOND);
    assert_eq!(rig.heard.levels, [5, 5, 5]);
    assert!(rig.site.bridge().last_error.unwrap().contains("refused the connection"));
}

#[test]
fn retries_back_off_from_one_second_and_start_there_again_after_a_good_connection() {
    let mut rig = Rig::new(site(|_| {}));
    rig.server().is_down = true;
    rig.close();
    rig.site.restart(Halt::Kill);
    rig.server().dials.clear();
    rig.run(130 * SECOND);
    // The first dial may have come before the list was cleared.
    let seen = pauses(&mut rig);
    let skipped = usize::from(seen[0] > SECOND + MILLISECOND);
    for (pause, longest) in seen.iter().zip([1, 2, 4, 8, 16, 30, 30, 30].into_iter().skip(skipped)) {
        assert!((longest * SECOND * 3 / 4..=longest * SECOND + MILLISECOND).contains(pause), "{seen:?}");
    }
    assert!(seen.len() >= 7);
    rig.server().is_down = false;
    rig.run(40 * SECOND);
    rig.close();
    rig.until(SECOND + 20 * MILLISECOND, |rig| rig.is_connected());
}

#[test]
fn an_overdue_acknowledgement_ends_the_connection_even_if_later_ones_come() {
    let mut rig = Rig::new(site(|bridge| bridge.delivery_timeout = 5 * SECOND));
    rig.judge = |message| if number(message) == 0 && !message.dup { Answer::Ignore } else { Answer::Accept };
    for number in 0..5 {
        rig.site.publish_numbers("up/x", number..number + 1);
        rig.run(SECOND * 9 / 10);
    }
    assert!(rig.is_connected());
    rig.until(SECOND * 6 / 10, |rig| !rig.is_connected());
    assert!(rig.site.bridge().last_error.unwrap().contains("delivery-timeout of 5000 ms"));
    rig.until(2 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
    assert_eq!(numbers(&rig.heard.accepted), [1, 2, 3, 4, 0]);
}

#[test]
fn a_slow_remote_that_keeps_answering_is_not_overdue() {
    let mut rig = Rig::new(site(|bridge| bridge.delivery_timeout = 5 * SECOND));
    (rig.terms, rig.ack_delay) = (vec![Property::ReceiveMaximum(2)], 4 * SECOND);
    rig.site.publish_all((0..10).map(|number| numbered("up/x", number, 0).qos(1 + number as u8 % 2)));
    rig.until(60 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
    assert_eq!(rig.heard.levels.len(), 1);
}

#[test]
fn a_half_open_connection_is_noticed_within_two_keepalive_periods() {
    let mut rig = Rig::new(site(|bridge| bridge.keep_alive = 2));
    let mut noticed = None;
    for number in 0..350 {
        rig.is_deaf = (10..310).contains(&number);
        rig.site.publish_numbers("up/x", number..number + 1);
        rig.run(SECOND / 5);
        noticed = noticed.or(rig.site.bridge().version.is_none().then_some(number));
    }
    assert!(noticed.is_some_and(|number| number <= 30), "{noticed:?}");
    rig.until(60 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
    assert_eq!(first_arrivals(&rig.heard.accepted), all(0..350));
}

#[test]
fn stuck_bridges_time_out_and_hold_up_neither_clients_nor_a_healthy_bridge() {
    let mut settings = site(|bridge| bridge.delivery_timeout = 3 * SECOND);
    let named = |name: &str| BridgeSettings { name: name.into(), host: name.into(), ..settings.bridges[0].clone() };
    let stuck = ["unreachable", "mute"].map(named);
    settings.bridges.extend(stuck);
    let mut rig = Rig::new(settings);
    rig.site.world().server("unreachable").is_cut = true;
    rig.site.world().server("mute");
    for number in 0..300 {
        rig.site.publish_numbers("up/x", number..number + 1);
        rig.run(SECOND / 10);
        assert_eq!(rig.heard.accepted.len(), number + 1);
    }
    for (name, expected) in [("unreachable", "timed out"), ("mute", "did not answer the CONNECT")] {
        let is_it = |event: &&Event| matches!(event, Event::BridgeDown { bridge, cause, .. } if bridge == name && cause.contains(expected));
        assert!((3..=5).contains(&rig.site.events().iter().filter(is_it).count()), "{name}");
        assert_eq!(rig.site.waiting(&format!("bridge${name}")), 300);
    }
}

#[test]
fn bytes_that_are_not_mqtt_end_the_connection_and_cost_nothing() {
    for bytes in [&b"HTTP/1.1 400 Bad Request\r\n\r\n"[..], b"\x20\x03\0\0\0", b"\x30\xff\xff\xff\xff\x7f", b"\xc0\0"] {
        let mut rig = Rig::new(site(|_| {}));
        rig.judge = |message| if message.dup { Answer::Accept } else { Answer::Ignore };
        rig.site.publish_numbers("up/x", 0..3);
        rig.run(SECOND);
        rig.write(bytes);
        rig.until(3 * SECOND, |rig| rig.site.waiting(QUEUE) == 0);
        assert_eq!(numbers(&rig.heard.accepted), all(0..3));
    }
}
