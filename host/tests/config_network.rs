//! Each setting of links, routes and topics has its effect.

use std::time::Duration;

use spinetail_core::{
    AnnounceFilter, ConnectorSettings, FilterKind, LikePattern, LinkSettings, NetworkSettings, Password, RouteFilter,
    StaticSubscription,
};
use spinetail_host::config::{Bind, Config, Connector, Listener, NoSources, Sources};

const NETWORK: &str = include_str!("config_network.xml");

/// Every variable and file holds the same text.
struct Always(&'static str);

impl Sources for Always {
    fn env(&self, _: &str) -> Result<String, String> {
        Ok(self.0.into())
    }

    fn file(&self, path: &str) -> Result<String, String> {
        self.env(path)
    }
}

fn changed(from: &str, to: &str) -> Config {
    assert!(NETWORK.contains(from));
    Config::parse(&NETWORK.replacen(from, to, 1), &Always("")).unwrap()
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.into()).collect()
}

#[test]
fn every_attribute_reaches_its_setting() {
    let config = Config::parse(NETWORK, &NoSources).unwrap();
    let link = |name: &str| LinkSettings { name: name.into(), ..Default::default() };
    let sites = LinkSettings {
        password: Some(Password("hunter2".into())),
        keepalive: Some(Duration::from_secs(3)),
        transaction_size: Some(6),
        window_size: Some(7),
        compression: true,
        xa: false,
        input_bytes_per_turn: 70_001,
        input_step_bytes: 70_002,
        output_bytes_per_turn: 4003,
        output_step_bytes: 4004,
        ..link("sites")
    };
    let password = Some(Password("other".into()));
    let uplink = ConnectorSettings {
        link: LinkSettings { password, keepalive: None, bandwidth: Some(125_000), ..link("uplink") },
        host: "hub.example.com".into(),
        port: 4200,
        enabled: false,
        max_retry: Duration::from_secs(8),
    };
    let host = "2001:db8::1".into();
    let satellite =
        ConnectorSettings { link: link("satellite"), host, port: 4300, enabled: false, ..Default::default() };
    let filter = |name: &str, kind, routers| RouteFilter { neighbour: name.into(), kind, routers: strings(routers) };
    let filters = strings(&["plant/+/alarms", "orders/#", "meters/+/kwh/#"]);
    let expected = NetworkSettings {
        listeners: vec![sites, link("local")],
        connectors: vec![uplink, satellite],
        static_routes: strings(&["archive"]),
        static_subscriptions: vec![StaticSubscription { router: "hub".into(), filters }],
        announce_filters: vec![
            AnnounceFilter { routers: LikePattern::new("partner-%"), include: true, topics: strings(&["pub%"]) },
            AnnounceFilter { routers: LikePattern::new("%"), include: false, topics: strings(&["private/#"]) },
        ],
        route_filters: vec![
            filter("partner", FilterKind::ExcludeByHop, &["lab", "test"]),
            filter("b", FilterKind::IncludeByHop, &[]),
            filter("c", FilterKind::ExcludeByDestination, &[]),
            filter("d", FilterKind::IncludeByDestination, &[]),
        ],
        hop_limit: Some(5),
        round_robin: true,
        inbound_flow_control: true,
        stage_timeout: Duration::from_millis(2500),
        linger: Duration::from_millis(1500),
        max_message_bytes: Some(3_000_000),
        ..Default::default()
    };
    assert_eq!((config.router.name.as_str(), config.router.network), ("site7", expected));
    let access = ["10.0.0.0/8".parse().unwrap()].into_iter().collect();
    let local = Listener { bind: Bind::Address("::1".parse().unwrap()), port: 4102, ..Default::default() };
    assert_eq!(
        config.link_listeners,
        [Listener { bind: Bind::All, port: 4101, no_delay: false, access, ..Default::default() }, local]
    );
    assert_eq!(config.connectors, [false, true].map(|no_delay| Connector { no_delay, transport: Default::default() }));
}

#[test]
fn other_jobs_and_the_rest_of_the_topic_manager_are_listed_as_ignored() {
    let notes = Config::parse(NETWORK, &NoSources).unwrap().notes;
    let expected = "ignored, with no meaning here: sys$scheduler/schedule \"backup\", \
        sys$topicmanager/flowcontrol-enabled, sys$topicmanager/static-topic-subscription/keep-on-unsubscribe, \
        sys$topicmanager/topics";
    assert_eq!(Vec::from_iter(notes.iter().map(|note| &note.text)), [expected]);
}

#[test]
fn a_link_listener_leaves_loopback_only_when_guarded_or_told_to() {
    let entry = r#"><host-access-list><host-access-entry name="%"/></host-access-list></listener>"#;
    for (rest, bind) in [
        ("/>", Bind::Loopback),
        (r#"password=" "/>"#, Bind::Loopback),
        (r#"password="a"/>"#, Bind::All),
        (entry, Bind::All),
        (r#"bindaddress="0.0.0.0"/>"#, Bind::Address([0; 4].into())),
    ] {
        let config = changed(r#"bindaddress="::1" port="4102"/>"#, &format!(r#"port="4102" {rest}"#));
        assert_eq!(config.link_listeners[1].bind, bind, "{rest}");
        let is_noted = config.notes.iter().any(|note| note.text.starts_with(r#"link listener "local" is on loopback"#));
        assert_eq!(is_noted, bind == Bind::Loopback, "{rest}");
        assert!(config.notes.iter().all(|note| !note.warning), "{rest}");
    }
}

#[test]
fn a_link_password_that_failed_to_arrive_is_an_error() {
    let text = NETWORK.replacen("hunter2", "${env:EMPTY}", 1);
    let error = Config::parse(&text, &Always(" ")).unwrap_err().to_string();
    assert!(error.contains("the variable or file that should hold the password is empty"), "{error}");
}

#[test]
fn a_hop_limit_of_zero_or_less_is_none() {
    for limit in ["0", "-1", "-7"] {
        assert_eq!(changed(r#"limit="5""#, &format!("limit='{limit}'")).router.network.hop_limit, None);
    }
}

#[test]
fn swiftmqs_default_mechanism_means_ours() {
    let config = changed("hmac-sha256", "com.swiftmq.auth.ChallengeResponseFactoryImpl");
    assert_eq!(config.router.network.mechanism.0.name(), "hmac-sha256");
}

#[test]
fn static_entries_for_the_router_itself_are_passed_over() {
    assert!(changed("site7", "archive").router.network.static_routes.is_empty());
    let config = changed("site7", "hub");
    assert!(config.router.network.static_subscriptions.is_empty());
    assert!(config.notes[1].text.contains("this router itself"));
}

#[test]
fn listen_may_not_take_the_port_of_a_link_listener() {
    let error = Config::parse(NETWORK, &NoSources).unwrap().listen_on("127.0.0.1:4101".parse().unwrap()).unwrap_err();
    assert!(error.message.contains(r#"port of listener "sites""#), "{error}");
}

#[test]
fn a_schedule_that_is_not_enabled_leaves_its_connector_alone() {
    let config = changed(r#"name="nightly" enabled="true""#, r#"name="nightly""#);
    assert!(config.schedules.is_empty() && config.router.network.connectors[1].enabled);
    assert!(config.notes[1].text.contains("has no effect without enabled"));
}

#[test]
fn calendar_parts_that_have_no_effect_are_warned_of() {
    for (from, to, warning) in [
        (r#" enable-dateranges="true""#, "", "without enable-dateranges"),
        (
            r#"enable-dateranges="true">"#,
            r#"type="include" enable-dateranges="false" enable-weekdays="true"><weekdays day-01="true"/>"#,
            "its base-calendar has no effect",
        ),
    ] {
        let notes = changed(from, to).notes;
        assert!(matches!(&notes[..], [_, note] if note.warning && note.text.contains(warning)), "{notes:?}");
    }
}
