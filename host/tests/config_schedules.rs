//! A scheduled connector is up exactly in its windows. The zone is Central Europe's, whose clock skips 02:00 to 03:00
//! on 31 March 2030 and repeats it on 27 October. 1 July 2030 is a Monday.

use jiff::{SignedDuration, Timestamp, ToSpan, Zoned, civil::DateTime, tz::TimeZone};
use proptest::{prelude::*, test_runner::RngSeed};
use spinetail_host::{
    config::{Config, NoSources},
    schedule::{Schedules, Window},
};

fn zone() -> TimeZone {
    TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
}

fn local(time: &str) -> Zoned {
    time.parse::<DateTime>().unwrap().to_zoned(zone()).unwrap()
}

/// Each schedule is given by its connector and its attributes.
fn load(schedules: &[(&str, &str)], calendars: &str) -> Schedules {
    let schedules = String::from_iter(schedules.iter().enumerate().map(|(index, (connector, attributes))| {
        format!(
            "<schedule name='{index}' enabled='true' job-group='Routing' job-name='Routing Connector' {attributes}>
            <parameters><parameter name='Connector Name' value='{connector}'/></parameters></schedule>"
        )
    }));
    let connectors = ["a", "b", "c"].map(|name| format!("<connector name='{name}' hostname='localhost' port='1'/>"));
    let text = format!(
        "<router name='r'><swiftlet name='sys$routing'><connectors>{}</connectors></swiftlet>
        <swiftlet name='sys$scheduler'><schedules>{schedules}</schedules><calendars>{calendars}</calendars></swiftlet>
        </router>",
        connectors.concat()
    );
    Config::parse(&text, &NoSources).unwrap().schedules
}

fn one(attributes: &str) -> Schedules {
    load(&[("a", attributes)], "")
}

fn is_open(schedules: &Schedules, time: Timestamp) -> bool {
    schedules.windows(&time.to_zoned(zone())).next().unwrap().open
}

/// The first changes after `from`, each checked against the states on its two sides.
fn changes(schedules: &Schedules, from: &str, count: usize) -> Vec<(bool, Zoned)> {
    let next = |now: &Zoned| Some(schedules.next_change(now)?.to_zoned(zone()));
    let changes = std::iter::successors(Some(local(from)), next).skip(1).take(count);
    Vec::from_iter(changes.map(|change| {
        let opens = is_open(schedules, change.timestamp());
        assert_ne!(is_open(schedules, change.timestamp() - 1.nanosecond()), opens, "{change}");
        (opens, change)
    }))
}

/// `expected` has `+` for an opening and `-` for a closing, with the day of the month and the time.
#[track_caller]
fn assert_changes(schedules: &Schedules, from: &str, expected: &str) {
    let changes = changes(schedules, from, expected.split(", ").count());
    let show = |(opens, time): &(bool, Zoned)| format!("{}{}", if *opens { '+' } else { '-' }, time.strftime("%d %R"));
    assert_eq!(Vec::from_iter(changes.iter().map(show)).join(", "), expected);
}

#[test]
fn windows_open_at_each_start_and_last_their_runtime() {
    for (expression, expected) in [
        ("AT 18:30:00,6:00", "+01 06:00, -01 06:15, +01 18:30, -01 18:45, +02 06:00"),
        ("start 08:00 stop 10:00 delay 2h", "+01 08:00, -01 08:15, +01 10:00, -01 10:15, +02 08:00"),
        ("start 08:00 stop 18:00 delay 30m repeat 2", "+01 08:00, -01 08:15, +01 08:30, -01 08:45, +02 08:00"),
        ("start 23:00 stop 02:00 delay 2h", "+01 01:00, -01 01:15, +01 23:00, -01 23:15, +02 01:00"),
        ("start 08:00 stop 09:00 delay 1s", "+01 08:00, -01 09:15"),
    ] {
        assert_changes(&one(&format!("time-expression='{expression}' max-runtime='15m'")), "2030-07-01", expected);
    }
}

#[test]
fn a_window_that_began_earlier_is_open() {
    assert_changes(&one("time-expression='at 23:00' max-runtime='2h'"), "2030-07-01T00:30", "-01 01:00, +01 23:00");
    let long = one("time-expression='at 12:00' max-runtime='240h' date-from='2030-07-01' date-to='2030-07-01'");
    assert_changes(&long, "2030-07-10", "-11 12:00");
    assert_eq!(long.next_change(&local("2030-07-11T12:00")), None);
}

#[test]
fn without_a_runtime_a_window_ends_at_the_stop_time_or_at_midnight() {
    assert_changes(&one("time-expression='at 20:00, 21:00'"), "2030-07-01T01:00", "+01 20:00, -02 00:00, +02 20:00");
    let night = one("time-expression='start 22:00 stop 06:00 delay 1h' max-runtime=''");
    assert_changes(&night, "2030-07-01T01:00", "-01 06:00, +01 22:00, -02 06:00");
}

#[test]
fn dates_bound_the_openings_even_for_a_clock_that_is_far_off() {
    let schedules = one("time-expression='at 23:00' max-runtime='2h' date-from='2030-07-03' date-to='2030-07-04'");
    assert_changes(&schedules, "2025-01-01", "+03 23:00, -04 01:00, +04 23:00, -05 01:00");
    for now in [local("2030-07-05T01:00").timestamp(), Timestamp::UNIX_EPOCH, Timestamp::MIN, Timestamp::MAX] {
        assert!(!is_open(&schedules, now));
        assert_eq!(schedules.next_change(&now.to_zoned(zone())), None);
    }
}

#[test]
fn a_skipped_time_is_the_moment_of_the_skip_and_a_repeated_time_counts_once() {
    let schedules = one("time-expression='at 02:30' max-runtime='10m'");
    assert_changes(&schedules, "2030-03-31", "+31 03:00, -31 03:10, +01 02:30");
    assert_changes(&schedules, "2030-10-27", "+27 02:30, -27 02:40, +28 02:30");
    assert_eq!(changes(&schedules, "2030-10-27", 1)[0].1.offset().seconds(), 7200);
    let schedules = one("time-expression='at 01:00' max-runtime='4h'");
    assert_changes(&schedules, "2030-03-31", "+31 01:00, -31 06:00");
    assert_changes(&schedules, "2030-10-27", "+27 01:00, -27 04:00");
}

#[test]
fn windows_that_always_touch_never_change() {
    let schedules = one("time-expression='start 00:00 stop 23:00 delay 1h' max-runtime='1h'");
    let now = local("2030-10-27T02:30") + 1.hour();
    assert!(is_open(&schedules, now.timestamp()));
    assert_eq!(schedules.next_change(&now), None);
}

#[test]
fn schedules_add_up_for_one_connector_and_stay_apart_for_two() {
    let [first, second] = ["08:00", "09:00"].map(|time| format!("time-expression='at {time}' max-runtime='1h'"));
    assert_changes(&load(&[("a", &second), ("a", &first)], ""), "2030-07-01", "+01 08:00, -01 10:00");
    let (schedules, now) = (load(&[("c", &first), ("a", &second)], ""), local("2030-07-01T08:30"));
    let expected = [Window { connector: 0, open: false }, Window { connector: 2, open: true }];
    assert_eq!(Vec::from_iter(schedules.windows(&now)), expected);
    assert_eq!(schedules.next_change(&now), Some(local("2030-07-01T09:00").timestamp()));
}

#[test]
fn calendars_choose_the_days() {
    let calendars = "
        <calendar name='weekend' type='include' enable-weekdays='true'><weekdays day-01='true' day-07='true'/></calendar>
        <calendar name='week' enable-weekdays='true'><weekdays day-01='true' day-07='true'/></calendar>
        <calendar name='switched off' enable-weekdays='false'><weekdays day-02='true'/></calendar>
        <calendar name='pay' type='include' enable-monthdays='true' enable-monthdays-last='true'>
          <monthdays day-15='true' last='true'/></calendar>
        <calendar name='leap' type='include' enable-annualdays='true'>
          <annualdays><annualday day='29' month='february'/></annualdays></calendar>
        <calendar name='closed' base-calendar='week' enable-dateranges='true'>
          <date-ranges><date-range from='2030-07-02' to='2030-07-05'/></date-ranges></calendar>
        <calendar name='extra' type='include' base-calendar='closed' enable-annualdays='true'>
          <annualdays><annualday day='04' month='7'/></annualdays></calendar>
        <calendar name='Mondays' type='include' base-calendar='week' enable-weekdays='true'>
          <weekdays day-02='true'/></calendar>";
    for (calendar, expected) in [
        ("weekend", "30-07-06 30-07-07 30-07-13"),
        ("switched off", "30-07-01 30-07-02 30-07-03"),
        ("pay", "30-07-15 30-07-31 30-08-15"),
        ("leap", "32-02-29 36-02-29 40-02-29"),
        ("closed", "30-07-01 30-07-08 30-07-09"),
        ("extra", "30-07-01 30-07-04 30-07-08"),
        ("Mondays", "30-07-01 30-07-08 30-07-15"),
    ] {
        let schedules = load(&[("a", &format!("time-expression='at 12:00' calendar='{calendar}'"))], calendars);
        let openings = changes(&schedules, "2030-07-01", 6).into_iter().filter(|change| change.0);
        let days = Vec::from_iter(openings.map(|change| change.1.strftime("%y-%m-%d").to_string()));
        assert_eq!(days.join(" "), expected, "{calendar}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_state_changes_exactly_when_it_is_said_to(
        rules in prop::collection::vec((0..24_u8, 0..24_u8, 1..20_u8, 0..30_u8), 1..3),
        from in prop::sample::select(&["2030-03-30", "2030-07-01", "2030-10-26"][..]),
    ) {
        let rules = Vec::from_iter(rules.into_iter().map(|(start, stop, delay, runtime)| {
            let runtime = if runtime == 0 { String::new() } else { format!("{runtime}0m") };
            let expression = format!("start {start}:00 stop {stop}:30 delay {delay}0m");
            format!("time-expression='{expression}' max-runtime='{runtime}' date-to='2030-11-01'")
        }));
        let schedules = load(&Vec::from_iter(rules.iter().map(|rule| ("a", rule.as_str()))), "");
        let mut now = local(from);
        let (mut open, mut change) = (is_open(&schedules, now.timestamp()), schedules.next_change(&now));
        for _ in 0..2 * 24 * 6 {
            now += SignedDuration::from_mins(10);
            if change == Some(now.timestamp()) {
                (open, change) = (!open, schedules.next_change(&now));
            }
            prop_assert_eq!(is_open(&schedules, now.timestamp()), open, "at {}", now);
        }
    }
}
