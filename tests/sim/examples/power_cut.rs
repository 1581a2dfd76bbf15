//! A reading that was acknowledged reaches its sleeping subscriber, through a power cut and a day of downtime.

use std::time::Duration;

use spinetail_sim::{
    Halt, Scenario,
    router::Settings,
    wire::{Connect, Publish, Version},
};

fn main() {
    let mut scenario = Scenario::new(Settings::default());
    let archive = scenario.connect(Version::V5, Connect::new("archive").persistent());
    scenario.subscribe(archive, "meters/#", 1);
    scenario.disconnect(archive);

    let meter = scenario.connect(Version::V311, Connect::new("meter"));
    assert_eq!(scenario.publish(meter, Publish::new("meters/7", "21.5").qos(1)), Some(0));

    scenario.halt(Halt::PowerCut);
    scenario.advance(Duration::from_secs(24 * 3600));
    scenario.start();

    let archive = scenario.connect(Version::V5, Connect::new("archive").persistent());
    let readings: Vec<_> = scenario.consume(archive).iter().map(Publish::text).collect();
    assert_eq!(readings, ["21.5"]);
    print!("{}", scenario.trace().text());
}

#[test]
fn an_acknowledged_reading_survives_a_power_cut() {
    main();
}
