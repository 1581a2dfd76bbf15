//! `mosquitto_pub` and `mosquitto_sub`.

use std::process::Command;

use spinetail_e2e::Process;
use spinetail_e2e::prelude::*;

const VERSIONS: [&str; 3] = ["mqttv31", "mqttv311", "mqttv5"];

fn spawn(program: &str, broker: &Broker, version: &str, args: &str) -> Process {
    let mut command = Command::new(program);
    // Both programs would read further options from the user's configuration directory.
    command.env("XDG_CONFIG_HOME", broker.setup().dir());
    command.args(["-h", "127.0.0.1", "-p", &broker.address().port().to_string(), "-V", version]).args(args.split(' '));
    Process::spawn(command)
}

fn publish(broker: &Broker, version: &str, args: &str) {
    let mut publisher = spawn("mosquitto_pub", broker, version, args);
    publisher.expect_success();
    assert_eq!(publisher.log().lines(), [""; 0]);
}

#[track_caller]
fn expect_output(mut subscriber: Process, lines: impl IntoIterator<Item = String>) {
    subscriber.expect_success();
    assert_eq!(subscriber.log().lines(), Vec::from_iter(lines));
}

fn retained_and_live_messages_pass_between_all_versions_at_each_qos(binary: Binary) {
    let broker = binary.start();
    for version in VERSIONS {
        for qos in 0..3 {
            let topic = format!("{version}/{qos}");
            // A witness orders the steps, since nothing acknowledges QoS 0.
            let mut witness = broker.subscriber(V5, "witness", &topic, 0);
            publish(&broker, version, &format!("-t {topic} -q {qos} -r -m kept"));
            witness.receive();
            let subscriber =
                spawn("mosquitto_sub", &broker, version, &format!("-t {topic}/# -q {qos} -C 4 -F %q,%r,%p"));
            subscriber.log().expect(&["kept"]);
            for from in VERSIONS {
                publish(&broker, from, &format!("-t {topic} -q {qos} -m {from}"));
                witness.receive();
            }
            let live = VERSIONS.map(|from| format!("{qos},0,{from}"));
            expect_output(subscriber, [format!("{qos},1,kept")].into_iter().chain(live));
        }
    }
}

fn a_persistent_session_gets_what_was_published_before_a_crash(binary: Binary) {
    let mut broker = binary.start();
    for version in VERSIONS {
        for qos in 1..3 {
            let session = format!("-c -i {version}{qos} -t {version}/{qos} -q {qos}");
            spawn("mosquitto_sub", &broker, version, &format!("{session} -E")).expect_success();
            publish(&broker, version, &format!("-t {version}/{qos} -q {qos} -m queued"));
            broker.kill_and_restart();
            expect_output(spawn("mosquitto_sub", &broker, version, &format!("{session} -C 1")), ["queued".into()]);
        }
    }
}

fn a_killed_client_leaves_its_will(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "will", 2);
    watcher.publish(Publish::new("t", "subscribed").retain());
    for (version, qos) in VERSIONS.into_iter().zip(0..) {
        let args = format!("-t t --will-topic will --will-payload gone --will-qos {qos}");
        let mut client = spawn("mosquitto_sub", &broker, version, &args);
        client.log().expect(&["subscribed"]);
        client.signal(Signal::KILL);
        assert_eq!(watcher.expect_one().id(0), Publish::new("will", "gone").qos(qos));
    }
}

fn mqtt_5_properties_pass(binary: Binary) {
    let broker = binary.start();
    let properties = "-D publish content-type text/plain -D publish response-topic back -D publish user-property k v";
    publish(&broker, "mqttv5", &format!("-t t -q 1 -r -m x {properties}"));
    let args = "-t t -C 1 -D subscribe subscription-identifier 7 -F %C,%R,%P,%S,%p";
    expect_output(spawn("mosquitto_sub", &broker, "mqttv5", args), ["text/plain,back,k:v,7,x".into()]);
}

on_every_binary!(
    retained_and_live_messages_pass_between_all_versions_at_each_qos,
    a_persistent_session_gets_what_was_published_before_a_crash,
    a_killed_client_leaves_its_will,
    mqtt_5_properties_pass,
);
