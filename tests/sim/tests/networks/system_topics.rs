//! The `$SYS` topics, on one router and in a network.

use std::collections::BTreeMap;

use spinetail_proto_mqtt::QoS;
use spinetail_sim::{
    Halt,
    router::{BridgeSettings, BridgeTopic, Direction, DropReason},
    wire::{Filter, Property, ServerPacket, Subscribe, Will},
};

use super::*;

const NOT_AUTHORIZED: u8 = 0x87;

fn listener(s: &mut Scenario, filter: &str) -> Client {
    let client = s.connect(Version::V5, Connect::new(filter).keep_alive(0));
    s.subscribe(client, filter, 2);
    client
}

/// The latest payload of each topic that has come, by its name under `$SYS/broker/`.
fn latest(s: &mut Scenario, client: Client) -> BTreeMap<String, String> {
    s.consume(client).iter().map(|message| (message.topic["$SYS/broker/".len()..].into(), message.text())).collect()
}

fn pairs(values: &BTreeMap<String, String>) -> Vec<String> {
    values.iter().map(|(name, value)| format!("{name}={value}")).collect()
}

fn is_asleep(s: &mut Scenario) -> bool {
    let node = s.chosen();
    s.world()[node].router().unwrap().poll_timeout().is_none()
}

fn every(interval: Duration, settings: Settings) -> Settings {
    with(settings, |it| it.collect_interval = Some(interval))
}

#[test]
fn a_new_subscriber_gets_the_present_values_as_retained_and_then_only_changes() {
    let mut s = Scenario::new(every(10 * SECOND, Settings::default()));
    s.sleeper("t");
    s.publish_all("t", 0..3, 100);
    let publisher = s.connect(Version::V5, Connect::new("values").keep_alive(0));
    s.publish(publisher, Publish::new("kept", "1").qos(1).retain());
    s.advance(5 * SECOND);

    let client = listener(&mut s, "$SYS/#");
    let first = s.consume(client);
    assert!(first.iter().all(|message| message.retain && message.qos == 0));
    let value = |name: &str| first.iter().find(|it| it.topic == format!("$SYS/broker/{name}")).unwrap().text();
    let clients = ["connected", "disconnected", "total", "maximum"].map(|name| value(&format!("clients/{name}")));
    assert_eq!(clients, ["3", "1", "4", "3"]);
    let others =
        ["publish/messages/received", "retained messages/count", "store/messages/count", "subscriptions/count"];
    assert_eq!(others.map(value), ["4", "1", "4", "2"]);
    assert_eq!(["uptime", "load/publish/received/1min"].map(value), ["7 seconds", "3.78"]);
    assert!(value("version").starts_with("spinetail version "));

    s.publish(publisher, Publish::new("unwanted", "1").qos(1));
    assert_eq!(s.consume(client), []);
    s.advance(10 * SECOND);
    let changes = s.consume(client);
    assert!(changes.iter().all(|message| !message.retain));
    let names = changes.iter().map(|it| &it.topic["$SYS/broker/".len()..]).filter(|name| !name.starts_with("load/"));
    let expected = ["bytes/received", "bytes/sent", "messages/received", "publish/messages/received", "uptime"];
    assert_eq!(Vec::from_iter(names), expected);
}

#[test]
fn a_persistent_listener_changes_no_figure_and_no_file_and_lets_the_router_sleep_once_it_leaves() {
    let mut s = Scenario::new(Settings::default());
    let connect = || Connect::new("dashboard").persistent().keep_alive(0);
    let client = s.connect(Version::V5, connect());
    s.subscribe(client, "$SYS/#", 2);
    s.advance(5 * SECOND);
    s.consume(client);
    let changes = s.disk().changes();
    s.advance(10 * MINUTE);
    assert_eq!(Vec::from_iter(latest(&mut s, client).into_keys().filter(|it| !it.starts_with("load/"))), ["uptime"]);
    assert_eq!((s.disk().changes(), s.stats().retained, s.stats().counters.sent), (changes, 0, 0));

    s.disconnect(client);
    s.advance(5 * SECOND);
    assert!(is_asleep(&mut s));
    assert_eq!(DropReason::ALL.map(|reason| s.stats().counters.dropped(reason)).iter().sum::<u64>(), 0);
    s.restart(Halt::Stop);
    s.advance(5 * SECOND);
    assert!(is_asleep(&mut s));
    assert!(s.disk().files().all(|(_, bytes)| !bytes.windows(11).any(|it| it == b"$SYS/broker")));

    let client = s.connect(Version::V5, connect());
    assert_eq!(latest(&mut s, client)["uptime"], "5 seconds");
    s.advance(SECOND / 2 + SECOND / 10);
    assert_eq!(latest(&mut s, client)["uptime"], "6 seconds");
}

#[test]
fn a_value_that_changes_back_between_updates_is_put_right_for_a_new_subscriber() {
    let mut s = Scenario::new(every(10 * SECOND, Settings::default()));
    listener(&mut s, "$SYS/broker/version");
    let second = s.client();
    s.advance(11 * SECOND);
    let late = listener(&mut s, "$SYS/broker/clients/connected");
    s.disconnect(second);
    s.advance(10 * SECOND);
    assert_eq!(Vec::from_iter(s.consume(late).iter().map(Publish::text)), ["3", "2"]);
}

#[test]
fn a_listener_that_stalls_holds_little_memory_and_then_gets_the_latest_values() {
    let mut s = Scenario::new(Settings::default());
    let client = listener(&mut s, "$SYS/#");
    s.set_stalled(client, true);
    let publisher = s.client();
    for _ in 0..4000 {
        s.publish(publisher, Publish::new("t", "x"));
        s.advance(SECOND);
    }
    assert!(s.stats().buffered_bytes < 1 << 20, "{} bytes", s.stats().buffered_bytes);
    s.advance(10 * SECOND);
    s.set_stalled(client, false);
    s.advance(3 * SECOND);
    assert_eq!(latest(&mut s, client)["publish/messages/received"], "4000");
}

#[test]
fn subscription_options_and_shared_subscriptions_hold() {
    let mut s = Scenario::new(Settings::default());
    let members = ["one", "two"].map(|name| s.connect(Version::V5, Connect::new(name)));
    members.iter().for_each(|member| s.subscribe(*member, "$share/g/$SYS/broker/uptime", 1));
    let wildcards = ["#", "+/broker/uptime"].map(|filter| listener(&mut s, filter));
    let client = s.client();
    // Retain as published, and no retained values at the start.
    let filter = Filter::new("$SYS/+/uptime", 0b10_1000);
    s.send(client, &Subscribe::new(1, [filter]).with(Property::SubscriptionId(7)));
    assert!(matches!(s.receive(client), Some(ServerPacket::SubAck(_))));

    s.advance(SECOND);
    let expected = Publish::new("$SYS/broker/uptime", "1 seconds").retain().with(Property::SubscriptionId(7));
    assert_eq!(s.receive(client), Some(ServerPacket::Publish(expected)));
    let mut shared = Vec::from_iter(members.iter().flat_map(|member| s.consume(*member)).map(|it| it.text()));
    let count = shared.len();
    shared.sort();
    shared.dedup();
    assert!(count > 0 && shared.len() == count, "{shared:?}");
    assert_eq!(wildcards.map(|client| s.consume(client).len()), [0, 0]);
}

#[test]
fn no_publish_and_no_will_reaches_a_system_topic() {
    const STATE: &str = "$SYS/broker/connection/x/state";
    let mut s = Scenario::new(Settings::default());
    let client = listener(&mut s, "$SYS/broker/connection/#");
    for (version, reason) in [(Version::V311, 0), (Version::V5, NOT_AUTHORIZED)] {
        let forger = s.connect(version, Connect::new("forger").will(Will::new(STATE, "0").qos(1).retain()));
        for qos in 0..=2 {
            assert_eq!(s.publish(forger, Publish::new(STATE, "1").qos(qos).retain()), (qos > 0).then_some(reason));
        }
        s.hang_up(forger);
    }
    s.advance(5 * SECOND);
    assert_eq!(s.consume(client), []);
    assert_eq!((s.stats().retained, s.stats().counters.refused), (0, 6));
    assert!(s.disk().files().all(|(_, bytes)| !bytes.windows(4).any(|it| it == b"$SYS")));
}

#[test]
fn links_and_routes_give_their_states_at_once_and_only_on_their_own_router() {
    let (mut s, [a, b, c]) = network([every(60 * MINUTE, router("a", &["b"])), router("b", &[]), router("c", &["b"])]);
    listener(s.at(b), "$SYS/#");
    let client = listener(s.at(a), "$SYS/broker/+/+/state");
    assert_eq!(pairs(&latest(&mut s, client)), ["links/b/state=1", "routers/b/state=1", "routers/c/state=1"]);
    s.cut(b, c, Duration::ZERO);
    assert_eq!(pairs(&latest(&mut s, client)), ["routers/c/state=0"]);
    s.cut(a, b, Duration::ZERO);
    assert_eq!(pairs(&latest(&mut s, client)), ["links/b/state=0", "routers/b/state=0"]);
    s.forget("b").unwrap();
    assert_eq!(pairs(&latest(&mut s, client)), ["links/b/state=", "routers/b/state="]);
    assert_eq!([a, b].map(|node| s.at(node).stats().counters.forwarded), [0, 0]);
}

#[test]
fn a_bridge_gives_its_state_and_carries_nothing_into_or_out_of_the_system_topics() {
    let topic = |direction, local: &str, remote: &str| BridgeTopic {
        filter: "#".into(),
        direction,
        qos: QoS::AtLeastOnce,
        local_prefix: local.into(),
        remote_prefix: remote.into(),
    };
    let topics = vec![topic(Direction::In, "$SYS/broker/connection/", "in/"), topic(Direction::Out, "$SYS/", "out/")];
    let bridge = BridgeSettings { name: "up".into(), host: "remote".into(), port: 0, topics, ..Default::default() };
    let local = with(every(60 * MINUTE, router("local", &[])), |it| it.bridges = vec![bridge]);
    let (mut s, [remote, local]) = network([router("remote", &[]), local]);
    let client = listener(s.at(local), "$SYS/broker/connection/#");
    let outside = listener(s.at(remote), "out/#");
    s.publish_all("in/up/state", 0..1, 1);
    assert_eq!(pairs(&latest(&mut s, client)), ["connection/up/state=1"]);
    s.cut(local, remote, Duration::ZERO);
    assert_eq!(pairs(&latest(&mut s, client)), ["connection/up/state=0"]);
    assert_eq!(s.consume(outside), []);
}
