//! Bridges between real processes, and the commands that operate them.

use std::{
    fs,
    net::SocketAddr,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use spinetail_e2e::{PATIENCE, Process, prelude::*};

fn connection(name: &str, remote: SocketAddr, attributes: &str) -> String {
    format!(
        r#"<connection name="{name}" hostname="127.0.0.1" port="{}" {attributes}><topics>
             <topic name="up/#" direction="out" qos="2" remote-prefix="{name}/"/>
             <topic name="down/#" direction="in" qos="2" remote-prefix="{name}/"/>
           </topics></connection>"#,
        remote.port()
    )
}

fn site(connections: &[String]) -> Config {
    Config::default().name("site").swiftlet(
        "sys$bridge",
        "",
        &format!("<connections>{}</connections>", connections.concat()),
    )
}

fn command(broker: &Broker, args: &[&str]) -> Process {
    broker.setup().spawn(&[args, &["--data-dir", "data"]].concat())
}

fn reload(broker: &Broker, config: Config) {
    fs::write(broker.setup().dir().join("routerconfig.xml"), config.to_string()).unwrap();
    command(broker, &["reload"]).expect_success();
}

/// Asks until the first bridge has the values in `expected`.
#[track_caller]
fn await_status(broker: &Broker, expected: Value) {
    let start = Instant::now();
    loop {
        let mut process = command(broker, &["bridges", "--json"]);
        process.expect_success();
        let rows: Value = serde_json::from_str(&process.log().lines().concat()).unwrap();
        if expected.as_object().unwrap().iter().all(|(key, value)| rows[0][key] == *value) {
            return;
        }
        assert!(start.elapsed() < PATIENCE, "{rows} does not come to have {expected}");
        thread::sleep(Duration::from_millis(20));
    }
}

fn publish(broker: &Broker, topic: &str, numbers: std::ops::Range<usize>) {
    broker.client(V5, "publisher").publish_all(numbered(numbers).map(|number| Publish::new(topic, number).qos(2)));
}

fn consume(client: &mut Client, numbers: std::ops::Range<usize>) {
    client.expect(numbered(numbers));
}

fn messages_cross_both_ways_exactly_once_through_a_kill(binary: Binary) {
    for (listener, attributes) in
        [("", ""), ("", r#"protocol-version="3.1.1""#), (r#"websocket="true""#, r#"websocket="true""#)]
    {
        let mut cloud = binary.setup().config(with_second_listener(listener)).start();
        let mut reader = cloud.persistent(V5, "reader").subscribed("a/up/#", 2);
        let mut site = binary.start_with(site(&[connection("a", cloud.addresses(2)[1], attributes)]));
        site.absent_subscriber(V5, "reader", "down/#", 2);
        publish(&site, "up/x", 0..1);
        consume(&mut reader, 0..1);

        cloud.process().signal(Signal::STOP);
        publish(&site, "up/x", 1..200);
        site.kill();
        cloud.process().signal(Signal::CONT);
        publish(&cloud, "a/down/x", 0..200);
        site.restart();
        consume(&mut reader, 1..200);
        consume(&mut site.resume(V5, "reader"), 0..200);
    }
}

fn with_second_listener(attributes: &str) -> String {
    let second = format!(r#"<listener name="second" bindaddress="127.0.0.1" port="0" {attributes}/></listeners>"#);
    Config::default().to_string().replacen("</listeners>", &second, 1)
}

fn a_bridge_is_quiesced_and_resumed_by_command_and_by_reload(binary: Binary) {
    let cloud = binary.start();
    let mut reader = cloud.subscriber(V5, "reader", "a/up/#", 2);
    let config = |state: &str| site(&[connection("a", cloud.address(), &format!(r#"bridge-state="{state}""#))]);
    let site = binary.start_with(config("normal"));
    await_status(&site, json!({"name": "a", "state": "up", "version": "MQTT 5", "last_error": null}));
    command(&site, &["bridge", "quiesce", "b"]).expect_failure(&["no bridge \"b\""]);

    command(&site, &["bridge", "disable", "a"]).expect_success();
    publish(&site, "up/x", 0..17);
    await_status(&site, json!({"state": "disabled", "messages": 17}));
    command(&site, &["bridges"]).log().expect(&["disabled", "17"]);
    command(&site, &["bridge", "enable", "a"]).expect_success();
    consume(&mut reader, 0..17);

    reload(&site, config("quiesced"));
    publish(&site, "up/x", 17..20);
    await_status(&site, json!({"state": "disabled", "messages": 3}));
    reload(&site, config("normal"));
    consume(&mut reader, 17..20);
}

fn a_reload_adds_moves_and_removes_bridges_and_leaves_the_others_connected(binary: Binary) {
    let (cloud, other) = (binary.start(), binary.setup().config(with_second_listener(r#"websocket="true""#)).start());
    let (mut reader, mut other_reader) =
        (cloud.subscriber(V5, "r", "a/up/#", 2), other.subscriber(V5, "r", "b/up/#", 2));
    let (a, b) = (connection("a", cloud.address(), ""), connection("b", other.addresses(2)[1], r#"websocket="true""#));
    let broker = binary.start_with(site(std::slice::from_ref(&a)));
    broker.log().expect(&["bridge \"a\" is up"]);
    reload(&broker, site(&[b.clone(), a]));
    publish(&broker, "up/x", 0..5);
    consume(&mut reader, 0..5);
    consume(&mut other_reader, 0..5);
    reload(&broker, site(std::slice::from_ref(&b)));
    publish(&broker, "up/x", 5..10);
    consume(&mut other_reader, 5..10);
    reader.expect_nothing();
    assert_eq!(broker.log().matching(&["bridge", "is up"]).len(), 2);

    reload(&broker, site(&[b.replace(r#"websocket="true""#, r#"websocket-path="/other""#)]));
    broker.log().expect(&["bridge \"b\" is down", "settings have changed"]);
    publish(&broker, "up/x", 10..15);
    consume(&mut other_reader, 10..15);
}

fn dead_letters_are_replayed_once_the_remote_takes_them(binary: Binary) {
    let (strict, lenient) = (binary.start_with(Config::default().net(r#"max-chunk-size="1000""#)), binary.start());
    let mut reader = lenient.subscriber(V5, "reader", "a/up/#", 2);
    let broker = binary.start_with(site(&[connection("a", strict.address(), "")]));
    broker.client(V5, "publisher").publish(Publish::new("up/large", vec![b'x'; 2000]).qos(1));
    await_status(&broker, json!({"messages": 0, "dead_letters": 1}));
    reload(&broker, site(&[connection("a", lenient.address(), "")]));
    command(&broker, &["replay", "dead$bridge$b"]).expect_failure(&[r#"no queue "dead$bridge$b""#]);
    command(&broker, &["replay", "dead$bridge$a"]).log().expect(&["1 message from"]);
    assert_eq!(reader.expect_one().payload.len(), 2000);
    await_status(&broker, json!({"messages": 0, "dead_letters": 0}));
}

on_every_binary!(
    messages_cross_both_ways_exactly_once_through_a_kill,
    a_bridge_is_quiesced_and_resumed_by_command_and_by_reload,
    a_reload_adds_moves_and_removes_bridges_and_leaves_the_others_connected,
    dead_letters_are_replayed_once_the_remote_takes_them,
);
also_with_threads!(a_reload_adds_moves_and_removes_bridges_and_leaves_the_others_connected);
