//! Forwarding to librdkafka's mock cluster, read back with kcat.

mod relay;

use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;

use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use relay::Relay;
use spinetail_e2e::forwarding::{await_error, await_status, command, reload, with_routes};
use spinetail_e2e::network::{MIO, SMOL, TOKIO};
use spinetail_e2e::{Process, prelude::*, transports::Authority};

type Cluster = MockCluster<'static, DefaultProducerContext>;

fn cluster(brokers: i32, partitions: i32) -> Cluster {
    let cluster = MockCluster::new(brokers).unwrap();
    cluster.create_topic("lake", partitions, 1).unwrap();
    cluster
}

/// The mock's own `broker_down` binds its port again, and aborts if a child process has inherited the socket.
fn silent_cluster() -> (Cluster, Relay) {
    let cluster = cluster(1, 1);
    let relay = Relay::new("127.0.0.1", cluster.bootstrap_servers().parse().unwrap());
    relay.swallows.store(true, SeqCst);
    (cluster, relay)
}

fn route(brokers: impl std::fmt::Display, more: &str) -> String {
    format!(r#"name="lake" template="kafka" brokers="{brokers}" kafka-topic="lake" {more}"#)
}

/// A line in this `format` for each record of the topic.
fn read(cluster: &Cluster, topic: &str, format: &str) -> Vec<String> {
    let mut kcat = Command::new("kcat");
    kcat.args(["-C", "-e", "-q", "-o", "beginning", "-b", &cluster.bootstrap_servers(), "-t", topic, "-f"]);
    kcat.arg(format!("{format}\\n"));
    let mut process = Process::spawn(kcat);
    process.expect_success();
    process.log().lines()
}

fn publish(broker: &Broker, numbers: std::ops::Range<usize>) {
    broker.client(V5, "p").publish_all(numbers.map(|n| Publish::new(format!("tele/{}", n % 10), n.to_string()).qos(1)));
}

/// Each key's first arrivals must be all of its numbers, in order. Gives the number of repeats.
#[track_caller]
fn expect_all(cluster: &Cluster, count: usize) -> usize {
    let (records, mut next) = (read(cluster, "lake", "%k %s"), Vec::from_iter(0..10));
    for record in &records {
        let (key, number) = record.strip_prefix("tele/").unwrap().split_once(' ').unwrap();
        let (expected, number) = (&mut next[key.parse::<usize>().unwrap()], number.parse::<usize>().unwrap());
        assert!(number <= *expected, "{record} came before {expected}");
        *expected += if number == *expected { 10 } else { 0 };
    }
    assert_eq!(next, Vec::from_iter(count..count + 10));
    records.len() - count
}

fn await_empty(broker: &Broker) -> serde_json::Value {
    await_status(broker, "lake", |row| row["messages"] == 0)
}

fn a_backlog_outlasts_a_proxy_that_discards_traffic_for_longer_than_every_timeout(binary: Binary) {
    let cluster = cluster(1, 4);
    let relay = Relay::new("127.0.0.1", cluster.bootstrap_servers().parse().unwrap());
    let route = route(relay.address, r#"topic-filter="tele/#" timeout="1000" maximum-redeliveries="0""#);
    let broker = binary.start_with(with_routes("", &[&route]));
    publish(&broker, 0..10);
    await_empty(&broker);
    relay.swallows.store(true, SeqCst);
    let dials = relay.dials.load(SeqCst);
    publish(&broker, 10..5010);
    let has_timed_out =
        |row: &serde_json::Value| row["retries"].as_u64() >= Some(4) && relay.dials.load(SeqCst) > dials + 1;
    let row = await_status(&broker, "lake", has_timed_out);
    assert!(row["messages"] == 5000 && row["last_error"].is_string(), "{row}");
    relay.swallows.store(false, SeqCst);
    let row = await_empty(&broker);
    assert!(row["dead_letters"] == 0 && row["last_error"].is_null(), "{row}");
    assert_eq!(expect_all(&cluster, 5010), 0);
}
on_every_binary!(a_backlog_outlasts_a_proxy_that_discards_traffic_for_longer_than_every_timeout);

#[test]
fn records_have_the_java_clients_partitions_and_mqtt_properties_as_headers() {
    let cluster = cluster(3, 7);
    let broker = TOKIO.start_with(with_routes("", &[&route(cluster.bootstrap_servers(), "")]));
    let properties =
        vec![Property::ContentType("text/plain".into()), Property::user("a", "1"), Property::user("mqtt-topic", "x")];
    // The hashes are those in the Java client's own test of murmur2.
    let hashes = [("21", -973_932_308), ("foobar", -790_332_482), ("abc", 479_470_107)];
    let message =
        |(topic, _): (&str, i32)| Publish { properties: properties.clone(), ..Publish::new(topic, "m").qos(1) };
    broker.client(V5, "p").publish_all(hashes.map(message));
    await_empty(&broker);
    let records = read(&cluster, "lake", "%k %p %s %h");
    for (topic, hash) in hashes {
        let start = format!("{topic} {} m spinetail-id=", (hash & i32::MAX) % 7);
        let end = format!(",mqtt-topic={topic},mqtt-content-type=text/plain,a=1,user-mqtt-topic=x");
        assert!(records.iter().any(|record| record.starts_with(&start) && record.ends_with(&end)), "{records:?}");
    }
}

#[test]
fn every_codec_is_read_back_from_a_topic_that_the_message_names() {
    let (cluster, codecs) = (cluster(1, 1), ["gzip", "snappy", "lz4", "zstd"]);
    let routes = codecs.map(|codec| {
        let more = format!(r#"compression="{codec}" converter="json" record-key="none""#);
        route(cluster.bootstrap_servers(), &more)
            .replacen("lake", codec, 1)
            .replace("lake", &format!("{codec}-${{account}}"))
    });
    let broker = MIO.start_with(with_routes("", &routes.each_ref().map(String::as_str)));
    broker.client(V5, "p").publish(Publish::new("a b/d", "x".repeat(1000)).qos(1));
    for codec in codecs {
        await_status(&broker, codec, |row| row["delivered"]["total"] == 1);
        let record = read(&cluster, &format!("{codec}-a_20b"), "%K %s").concat();
        let object: serde_json::Value = serde_json::from_str(record.strip_prefix("-1 ").unwrap()).unwrap();
        assert_eq!((&object["account"], &object["payload"]), (&"a b".into(), &"x".repeat(1000).into()));
    }
}

#[test]
fn only_a_message_that_is_too_large_becomes_a_dead_letter() {
    let cluster = cluster(1, 1);
    let route = route(cluster.bootstrap_servers(), r#"enabled="false" maximum-redeliveries="0""#);
    let broker = SMOL.start_with(with_routes("", &[&route]));
    publish(&broker, 0..10);
    broker.client(V5, "p").publish(Publish::new("tele/0", vec![0; 1_020_000]).qos(1));
    publish(&broker, 10..20);
    cluster.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_INVALID_RECORD]);
    command(&broker, &["forwarder", "enable", "lake"]);
    assert_eq!(await_empty(&broker)["dead_letters"], 1);
    expect_all(&cluster, 20);
}

#[test]
fn a_fatal_error_costs_no_message() {
    let cluster = cluster(1, 1);
    let broker = MIO.start_with(with_routes("", &[&route(cluster.bootstrap_servers(), r#"maximum-redeliveries="0""#)]));
    cluster.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER]);
    publish(&broker, 0..10);
    assert_eq!(await_empty(&broker)["dead_letters"], 0);
    expect_all(&cluster, 10);
}

#[test]
fn a_dead_cluster_delays_no_stop_and_a_reload_moves_the_backlog_in_order() {
    let ((_cluster, dead), live) = (silent_cluster(), cluster(1, 2));
    let mut broker = TOKIO.start_with(with_routes("", &[&route(dead.address, r#"timeout="1000""#)]));
    publish(&broker, 0..500);
    await_error(&broker, "lake", "Kafka");
    broker.stop();
    broker.restart();
    publish(&broker, 500..1000);
    reload(&broker, with_routes("", &[&route(live.bootstrap_servers(), "")]));
    publish(&broker, 1000..2000);
    await_empty(&broker);
    assert_eq!(expect_all(&live, 2000), 0);
}

#[test]
fn a_route_that_is_disabled_during_an_outage_sends_nothing_when_that_ends() {
    let (cluster, relay) = silent_cluster();
    let broker = TOKIO.start_with(with_routes("", &[&route(relay.address, r#"timeout="1000""#)]));
    publish(&broker, 0..100);
    await_error(&broker, "lake", "Kafka");
    command(&broker, &["forwarder", "disable", "lake"]);
    std::thread::sleep(std::time::Duration::from_secs(1));
    relay.swallows.store(false, SeqCst);
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert_eq!(read(&cluster, "lake", "%s"), [""; 0]);
    command(&broker, &["forwarder", "enable", "lake"]);
    await_empty(&broker);
    assert_eq!(expect_all(&cluster, 100), 0);
}

#[test]
fn a_route_that_discards_gives_up_on_a_dead_cluster() {
    let (_cluster, dead) = silent_cluster();
    let more = r#"on-exhausted="discard" maximum-redeliveries="1" timeout="1000""#;
    let broker = SMOL.start_with(with_routes("", &[&route(dead.address, more)]));
    publish(&broker, 0..1);
    broker.log().expect(&["discarded message", "tele/0"]);
}

#[test]
fn the_black_list_covers_a_broker_that_the_cluster_advertises() {
    let cluster = cluster(1, 1);
    let relay = Relay::new("127.0.0.2", cluster.bootstrap_servers().parse().unwrap());
    let route = route(relay.address, r#"on-exhausted="discard" maximum-redeliveries="0" timeout="3000""#);
    let lists = |white| {
        format!(
            r#"<black-list><address name="127.0.0.0/8"/></black-list><white-list><address name="{white}"/></white-list>"#
        )
    };
    let broker = TOKIO.start_with(with_routes(&lists("127.0.0.2"), &[&route]));
    publish(&broker, 0..10);
    await_status(&broker, "lake", |row| row["retries"].as_u64() >= Some(10));
    assert_eq!(await_error(&broker, "lake", "127.0.0.1 is on the black list")["messages"], 10);
    assert!(relay.dials.load(SeqCst) > 0 && read(&cluster, "lake", "%s").is_empty());
    reload(&broker, with_routes(&lists("127.0.0.0/30"), &[&route]));
    await_empty(&broker);
    expect_all(&cluster, 10);
}

#[test]
fn a_route_logs_in_over_tls_and_a_wrong_password_or_issuer_costs_no_message() {
    let (files, authority) = (tempfile::tempdir().unwrap(), Authority::new("ours"));
    std::fs::write(files.path().join("ca.pem"), authority.pem()).unwrap();
    std::fs::write(files.path().join("other.pem"), Authority::new("theirs").pem()).unwrap();
    ["server", "client"].into_iter().for_each(|name| authority.issue(name).write(files.path(), name));
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let (cluster, at) = (cluster(1, 2), files.path().display());
        let mut python = Command::new("python3");
        python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/kafka-gateway/gateway.py"));
        python.args([cluster.bootstrap_servers().trim_start_matches("127.0.0.1:"), "right"]).arg(files.path());
        let gateway = Process::spawn(python);
        let address = gateway.log().expect(&["listening on"]).replace("listening on ", "");
        let config = |issuer, password| {
            let more = format!(
                r#"trust-store="{at}/{issuer}.pem" certificate="{at}/client.crt" private-key="{at}/client.key"
                   user="user" password="{password}" sasl-mechanism="{mechanism}" maximum-redeliveries="0""#
            );
            with_routes("", &[&route(&address, &more)])
        };
        let broker = Binary { threads: Some(3), ..TOKIO }.start_with(config("other", "right"));
        publish(&broker, 0..100);
        assert_eq!(await_error(&broker, "lake", "certificate verify failed")["messages"], 100);
        reload(&broker, config("ca", "wrong"));
        assert_eq!(await_error(&broker, "lake", "wrong password")["messages"], 100);
        reload(&broker, config("ca", "right"));
        publish(&broker, 100..1000);
        assert_eq!(await_empty(&broker)["dead_letters"], 0);
        gateway.log().expect(&["logged in with", mechanism]);
        assert_eq!(expect_all(&cluster, 1000), 0);
    }
}

#[test]
fn messages_for_a_topic_that_does_not_exist_yet_wait_for_it() {
    let cluster = cluster(1, 1);
    cluster.topic_error("lake", RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
    let route = route(cluster.bootstrap_servers(), r#"maximum-redeliveries="0" timeout="1000""#);
    let broker = TOKIO.start_with(with_routes("", &[&route]));
    publish(&broker, 0..100);
    assert_eq!(await_error(&broker, "lake", "Kafka")["messages"], 100);
    cluster.topic_error("lake", RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR).unwrap();
    assert_eq!(await_empty(&broker)["dead_letters"], 0);
    assert_eq!(expect_all(&cluster, 100), 0);
}

/// The mock cluster has neither TLS nor SASL.
#[test]
fn a_route_with_tls_or_sasl_sends_nothing_without_them_and_says_why() {
    let (cluster, authority) = (cluster(1, 1), Authority::new("ours"));
    let pair = authority.issue("client");
    for (more, cause) in [
        (r#"trust-store="ca.pem" certificate="me.pem" private-key="me.key" timeout="1000""#, "ssl://"),
        (r#"user="u" password="p" sasl-mechanism="SCRAM-SHA-512" maximum-redeliveries="0""#, "SASL"),
    ] {
        let setup = TOKIO.setup().file("ca.pem", authority.pem()).file("me.pem", pair.certificate.pem());
        let config = with_routes("", &[&route(cluster.bootstrap_servers(), more)]);
        let broker = setup.file("me.key", pair.key.serialize_pem()).config(config).start();
        publish(&broker, 0..1);
        assert_eq!(await_error(&broker, "lake", cause)["messages"], 1);
    }
}

#[test]
fn the_manuals_example_loads_and_only_listed_client_options_do() {
    let manual = include_str!("../../../../docs/forwarding.md");
    let example = manual.split("```xml").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    TOKIO.setup().config(format!("<router>{example}</router>")).spawn_check().expect_success();
    for (option, complaint) in [
        (r#"name="plugin.library.paths" value="x""#, "not among the client options"),
        (r#"name="acks" value="0""#, "not among the client options"),
        (r#"name="linger.ms" value="soon""#, "does not accept"),
    ] {
        let routes = format!(
            "<routes><route {}><client-options><option {option}/></client-options></route></routes>",
            route("h:1", "")
        );
        TOKIO
            .setup()
            .config(Config::default().swiftlet("sys$forwarding", "", &routes))
            .spawn_check()
            .expect_failure(&[complaint]);
    }
}
