//! Each setting of a configuration file has its effect, however the file was saved.

use std::{fs, num::NonZeroUsize, time::Duration};

use spinetail_core::{
    LikePattern, ListenerSettings, NetworkSettings, Overflow, QueueLimits, QueueRule, SessionTimeout, Settings,
    StoreSettings,
};
use spinetail_host::{
    access::Verdict,
    config::{Bind, Config, Listener, NoSources, Sources},
};

const EVERYTHING: &str = include_str!("config_everything.xml");

fn parse(swiftlets: &str) -> Config {
    Config::parse(&format!("<router>{swiftlets}</router>"), &NoSources).unwrap()
}

fn listeners(listeners: &str) -> Config {
    parse(&format!(r#"<swiftlet name="sys$mqtt"><listeners>{listeners}</listeners></swiftlet>"#))
}

fn template(attributes: &str) -> String {
    format!(
        r#"<swiftlet name="sys$mqtt"><listeners><listener name="a" bindaddress="::1"/></listeners><declarations>
        <connection-templates><connection-template name="Default" {attributes}/></connection-templates>
        </declarations></swiftlet>"#
    )
}

fn address(text: &str) -> Bind {
    Bind::Address(text.parse().unwrap())
}

struct Fixed(&'static [(&'static str, &'static str)]);

impl Sources for Fixed {
    fn env(&self, name: &str) -> Result<String, String> {
        self.0.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()).ok_or_else(|| "not set".into())
    }

    fn file(&self, path: &str) -> Result<String, String> {
        self.env(path)
    }
}

#[test]
fn every_attribute_reaches_its_setting() {
    let config = Config::parse(EVERYTHING, &NoSources).unwrap();
    let plant = ListenerSettings {
        name: "plant".into(),
        max_connections: Some(50),
        max_packet_bytes: 2_000_000,
        idle_timeout: Some(Duration::from_secs(45)),
        linger: Duration::from_millis(1500),
        input_bytes_per_turn: 4001,
        input_step_bytes: 4002,
        output_bytes_per_turn: 4003,
        output_step_bytes: 4004,
    };
    let local = ListenerSettings { name: "local".into(), max_packet_bytes: 3_000_000, ..Default::default() };
    let limits =
        QueueLimits { max_bytes: Some(9000), max_age: Some(Duration::from_secs(60)), overflow: Overflow::DropOldest };
    let expected = Settings {
        name: "Süd".into(),
        network: NetworkSettings { max_message_bytes: Some(3_000_000), ..Default::default() },
        listeners: vec![plant, local],
        connect_timeout: Some(Duration::from_millis(2500)),
        session_timeout: SessionTimeout::After(Duration::from_secs(5400)),
        collect_interval: Some(Duration::from_secs(5)),
        qos0_backlog_bytes: 70_000,
        max_in_flight: 20,
        receive_maximum: 30,
        queue_rules: vec![
            QueueRule { name: LikePattern::new("archive$mqtt"), limits: QueueLimits::default() },
            QueueRule { name: LikePattern::new("%$mqtt"), limits },
        ],
        store: StoreSettings { sync: false, max_bytes: Some(1 << 33), reserve_bytes: Some(0), ..Default::default() },
        ..Settings::default()
    };
    assert_eq!(config.router, expected);
    assert_eq!((config.threads, config.reuse_address), (NonZeroUsize::new(3), false));
    assert!(!config.resolve_host_names);
    let access = ["192.168.1.%", "2001:db8::/32"].into_iter().map(|entry| entry.parse().unwrap()).collect();
    let plant = Listener { bind: Bind::All, port: 1884, no_delay: false, access, ..Default::default() };
    assert_eq!(config.listeners, [plant, Listener { bind: address("::1"), ..Default::default() }]);
}

#[test]
fn ignored_parts_are_listed_once_and_an_unsynced_store_is_warned_of() {
    let notes = Config::parse(EVERYTHING, &NoSources).unwrap().notes;
    let [ignored, users, unsynced] = &notes[..] else { panic!("{notes:?}") };
    assert_eq!(
        ignored.text,
        "ignored, with no meaning here: router/release, sys$authentication/users, sys$jms, sys$jndi, sys$net/multicast, \
         sys$queuemanager/queue-controller/cache-size, sys$store/transaction-log/path, xt$mail"
    );
    assert!(users.warning && users.text.contains("authentication is off"));
    assert!(!ignored.warning && unsynced.warning && unsynced.text.contains("power cut"));
}

#[test]
fn without_a_file_or_an_mqtt_swiftlet_only_loopback_is_served() {
    let default = Config::default();
    assert_eq!((default.listeners[0].bind, default.listeners[0].port), (address("127.0.0.1"), 1883));
    let config = parse("");
    assert_eq!((&config.listeners, &config.router), (&default.listeners, &Settings::default()));
    assert!(config.notes[0].text.contains("loopback only"));
}

#[test]
fn an_mqtt_swiftlet_without_listeners_gets_none_and_a_warning() {
    let config = listeners("");
    assert!(config.listeners.is_empty() && config.router.listeners.is_empty());
    assert!(config.notes[0].warning && config.notes[0].text.contains("no listener"));
}

#[test]
fn a_listener_leaves_loopback_only_when_guarded_or_told_to() {
    for (attributes, entries, bind, is_noted) in [
        ("", "", Bind::Loopback, true),
        (r#"bindaddress="""#, "", Bind::Loopback, true),
        (r#"bindaddress="LocalHost""#, "", Bind::Loopback, false),
        (r#"bindaddress="0.0.0.0""#, "", address("0.0.0.0"), false),
        ("", r#"<host-access-entry name="%"/>"#, Bind::All, false),
        ("", r#"<host-access-entry name="gw.example"/>"#, Bind::All, false),
        (r#"bindaddress="[::1]""#, r#"<host-access-entry name="%"/>"#, address("::1"), false),
    ] {
        let config = listeners(&format!(
            r#"<listener name="a" {attributes}><host-access-list>{entries}</host-access-list></listener>"#
        ));
        assert_eq!(config.listeners[0].bind, bind, "{attributes} {entries}");
        assert_eq!(config.notes.iter().any(|note| note.text.contains("bindaddress=")), is_noted, "{attributes}");
    }
}

#[test]
fn zero_and_minus_one_turn_timers_off() {
    for off in ["0", "-1"] {
        let net = format!(r#"<swiftlet name="sys$net" zombi-connection-timeout="{off}" collect-interval="{off}"/>"#);
        let router = parse(&(net + &template(&format!(r#"idle-timeout="{off}""#)))).router;
        assert_eq!([router.connect_timeout, router.collect_interval, router.listeners[0].idle_timeout], [None; 3]);
    }
}

#[test]
fn session_timeouts_are_hours_and_never_overflow() {
    let after = |seconds| SessionTimeout::After(Duration::from_secs(seconds));
    for (hours, expected) in
        [("-1", SessionTimeout::Never), ("0", after(0)), ("168", after(604_800)), ("1e300", after(3_153_600_000))]
    {
        let config = parse(&format!(r#"<swiftlet name="sys$mqtt" session-timeout="{hours}"/>"#));
        assert_eq!(config.router.session_timeout, expected, "{hours}");
    }
}

#[test]
fn the_smaller_packet_limit_applies() {
    let net = |chunk: i64| format!(r#"<swiftlet name="sys$net" max-chunk-size="{chunk}"/>"#);
    for (chunk, message, expected) in
        [(-1, 500, 500), (400, 500, 400), (600, 500, 500), (1 << 32, i32::MAX, 268_435_460), (-1, 0, 0), (0, 500, 0)]
    {
        let config = parse(&(template(&format!(r#"max-message-size="{message}""#)) + &net(chunk)));
        assert_eq!(config.router.listeners[0].max_packet_bytes, expected);
        assert_eq!(config.notes.iter().any(|note| note.warning && note.text.contains("every client")), expected == 0);
    }
    assert_eq!(parse(&net(400)).router.listeners[0].max_packet_bytes, 400);
}

#[test]
fn listen_moves_the_first_listener_with_its_guard_and_limits() {
    let before = Config::parse(EVERYTHING, &NoSources).unwrap();
    let mut config = before.clone();
    let error = config.listen_on("[::1]:1883".parse().unwrap()).unwrap_err();
    assert!(error.to_string().contains(r#"port of listener "local""#), "{error}");
    assert_eq!(config, before);

    config.listen_on("127.0.0.1:1884".parse().unwrap()).unwrap();
    assert_eq!(config.listeners[0], Listener { bind: address("127.0.0.1"), ..before.listeners[0].clone() });
    assert_eq!(config.listeners[0].access.check([10, 0, 0, 1].into()), Verdict::Deny);
    assert_eq!(config.router, before.router);
}

#[test]
fn listen_removes_only_the_notes_that_no_longer_hold() {
    let mut config = listeners(r#"<listener name="a"/><listener name="b" port="2"/>"#);
    config.listen_on("127.0.0.1:3".parse().unwrap()).unwrap();
    assert!(matches!(&config.notes[..], [note] if note.text.starts_with(r#"listener "b""#)));

    let mut config = listeners("");
    config.listen_on("127.0.0.1:1883".parse().unwrap()).unwrap();
    assert_eq!(config, Config::default());
}

#[test]
fn references_are_replaced_once_and_others_stay() {
    let sources = Fixed(&[("A", "${env:B}"), ("B", "b"), ("lines", "x\n\r\n"), ("MARKUP", "<&amp;\">")]);
    for (written, expected) in [
        ("${env:A}", "${env:B}"),
        ("${release}-${env:B}${env:B}", "${release}-bb"),
        ("[${file:lines}]", "[x\n]"),
        ("${env:MARKUP}", "<&amp;\">"),
        ("$${${env:B}", "$${b"),
    ] {
        let listeners = format!(r#"<listeners><listener name="{written}"/></listeners>"#);
        let text = format!(r#"<router><swiftlet name="sys$mqtt">{listeners}</swiftlet></router>"#);
        assert_eq!(Config::parse(&text, &sources).unwrap().router.listeners[0].name, expected);
    }
}

#[test]
fn load_takes_files_from_beside_the_configuration_and_variables_from_the_process() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("routerconfig.xml");
    fs::write(folder.path().join("site"), "\u{feff}north\r\n").unwrap();
    fs::write(&path, r#"<router name="${file:site}.${env:CARGO_PKG_NAME}"/>"#).unwrap();
    assert_eq!(Config::load(&path).unwrap().router.name, "north.spinetail-host");
}

#[test]
fn the_way_a_file_is_saved_or_typed_changes_nothing() {
    let expected = Config::parse(EVERYTHING, &NoSources).unwrap();
    let marked = format!("\u{feff}{EVERYTHING}");
    let texts = [
        marked.clone(),
        EVERYTHING.replace('\n', "\r\n"),
        EVERYTHING.replace('"', "'"),
        EVERYTHING.replace("false", " FALSE ").replace("drop-oldest", "Drop-Oldest").replace("1884", "\t1884 "),
        EVERYTHING.replace("sys$mqtt", " SYS$MQTT ").replace('ü', "&#252;"),
        EVERYTHING.replace("<router ", r#"<!DOCTYPE router><router xmlns="urn:a" xmlns:xsi="urn:b" xsi:type="c" "#),
    ];
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        fs::write(&file, bytes).unwrap();
        assert_eq!(Config::load(file.path()).unwrap(), expected);
    }
}
