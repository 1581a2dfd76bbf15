//! Each setting of connections and bridges has its effect, and each mistake its message.

use std::time::Duration;

use spinetail_core::{BridgeSettings, BridgeTopic, Direction, Password};
use spinetail_host::{
    config::{Config, ConfigError, NoSources, PoolSettings},
    transport::Target,
};
use spinetail_proto_mqtt::{QoS, Version};

const BRIDGES: &str = include_str!("config_bridges.xml");
const XOR: &str = "{xor}MiYvPiwsKG8tOw==";

fn changed(from: &str, to: &str) -> Result<Config, ConfigError> {
    assert!(BRIDGES.contains(from), "{from}");
    Config::parse(&BRIDGES.replacen(from, to, 1), &NoSources)
}

#[test]
fn a_connection_with_topics_is_a_bridge() {
    let config = Config::parse(BRIDGES, &NoSources).unwrap();
    let topic = |filter: &str, direction, qos, local: &str, remote: &str| BridgeTopic {
        filter: filter.into(),
        direction,
        qos,
        local_prefix: local.into(),
        remote_prefix: remote.into(),
    };
    let cloud = BridgeSettings {
        name: "cloud".into(),
        host: "mqtt.example.com".into(),
        port: 1884,
        client_id: "plant-7".into(),
        version: Some(Version::V311),
        keep_alive: 30,
        user: Some("site7".into()),
        password: Some(Password("mypassw0rd".into())),
        delivery_timeout: Duration::from_secs(9),
        max_retry: Duration::from_secs(5),
        max_in_flight: 10,
        quiesced: true,
        topics: vec![
            topic("sensors/#", Direction::Both, QoS::ExactlyOnce, "", "site7/"),
            topic("#", Direction::In, QoS::AtMostOnce, "cloud/", "all/"),
            topic("#", Direction::Out, QoS::AtLeastOnce, "up/", ""),
        ],
    };
    assert_eq!(config.router.bridges, [cloud]);
    assert_eq!(
        config.bridge_connection(0).unwrap().pool,
        Some(PoolSettings { size: 5, expiry: Duration::from_secs(2) })
    );
    assert!(!format!("{config:?}").contains("mypassw0rd"));
}

#[test]
fn a_connection_has_defaults_and_a_client_id_from_the_routers_name() {
    let config = changed(r#" connections-pooled="false""#, "").unwrap();
    let hub = config.home_connection().unwrap();
    assert_eq!((hub.client_id.as_str(), hub.version, hub.keep_alive), ("site7.hub", None, 60));
    assert_eq!(hub.delivery_timeout, Duration::from_secs(60));
    assert_eq!(hub.pool, Some(PoolSettings { size: 20, expiry: Duration::from_secs(10) }));
    assert_eq!(hub.transport.websocket, Some(Target { host: "[::1]".into(), path: "/mqtt".into() }));
    assert_eq!(Config::parse(BRIDGES, &NoSources).unwrap().connection("hub").unwrap().pool, None);
}

#[test]
fn a_bridge_with_neither_a_client_id_nor_a_named_router_is_warned_of() {
    let warns = |xml: &str| Config::parse(xml, &NoSources).unwrap().notes.iter().any(|note| note.warning);
    let (no_name, id) = (BRIDGES.replace(r#"<router name="site7">"#, "<router>"), r#"client-id="plant-7""#);
    assert_eq!(
        [warns(&no_name), warns(&BRIDGES.replace(id, "")), warns(&no_name.replace(id, ""))],
        [false, false, true]
    );
}

#[test]
fn both_marks_of_an_xor_string_work_in_any_password() {
    let config = changed("{xor}", "&lt;xor>").unwrap();
    assert_eq!(config.connections[0].password, Some(Password("mypassw0rd".into())));
    let link = format!(
        r#"<router name="a"><swiftlet name="sys$routing"><listeners><listener name="l" port="1" password="{XOR}"/>
           </listeners></swiftlet></router>"#
    );
    let config = Config::parse(&link, &NoSources).unwrap();
    assert_eq!(config.router.network.listeners[0].password, Some(Password("mypassw0rd".into())));
}

#[test]
fn mistakes_name_their_line_and_never_a_password() {
    let (last, plain) = (r##"<topic name="#" local-prefix="up/"/>"##, r#"websocket="true""#);
    let twin = r#"<connection name="twin" hostname="MQTT.example.com" port="1884" client-id="plant-7">
                  <topics><topic name="a"/></topics></connection></connections>"#;
    for (from, to, line, part) in [
        (r#"home-broker="hub""#, r#"home-broker="hup""#, 2, r#"the nearest valid name is "hub""#),
        (r#" port="80""#, "", 14, r#""port" is missing"#),
        (r#"name="hub""#, r#"name="a/b""#, 14, "no /"),
        ("3.1.1", "4", 4, "must be auto, 5, 3.1.1 or 3.1"),
        (XOR, "{xor}MiYv!", 7, "password=(not shown): an XOR string needs base64"),
        (r#"userid="site7" "#, "", 7, "add userid"),
        ("sensors/#", "sensors/#/x", 9, "no topic filter"),
        ("sensors/#", "$share/g/a", 9, "shared subscription"),
        (r#"qos="2""#, r#"qos="3""#, 9, "from 0 to 2"),
        ("up/", "up", 11, "must end with /"),
        ("up/", "+/", 11, "no + or #"),
        (last, &last.repeat(2), 11, "same direction and prefixes"),
        (plain, r#"tls="true""#, 14, "set trust-store"),
        (plain, r#"alpn="mqtt""#, 14, "set trust-store"),
        (plain, r#"tls="false" alpn="mqtt""#, 14, "are for TLS"),
        (plain, r#"trust-store-password="MiYv""#, 14, "trust-store-password=(not shown)"),
        (plain, r#"websocket="false" websocket-path="/a""#, 14, "has a websocket-path"),
        (plain, r#"websocket-path="a?token=MiYv""#, 14, "must begin with /"),
        ("</connections>", twin, 15, "change one client-id"),
    ] {
        let error = changed(from, to).unwrap_err();
        assert!(
            error.line == Some(line) && error.message.contains(part) && !error.message.contains("MiYv"),
            "{to}: {error}"
        );
    }
}
