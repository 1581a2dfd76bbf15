//! `Import::parse_mosquitto`: what is carried over, and above all what is closed.

use spinetail_core::Grant;
use spinetail_host::config::{Bind, Config, Import, NoSources, Sources};

const HASH: &str =
    "$7$101$gKpsMcxigXJrHamM$B0uMBgRZGY7HRK2JiA5gfTox5e8ZyaYUnPclAwV68yc7gZXDiGqWzWjS6/68HvGq5M35CuwXZCeJpqzVsNYxjw==";
const OPEN: &str = "listener 1883\nallow_anonymous true\n";
const TLS: &str = "certfile /s.crt\nkeyfile /s.key\n";

/// Files by name, in which `HASH` stands for a hash.
struct Files<'a>(&'a [(&'a str, &'a str)]);

impl Sources for Files<'_> {
    fn env(&self, name: &str) -> Result<String, String> {
        panic!("the import has asked for the variable {name}")
    }

    fn file(&self, path: &str) -> Result<String, String> {
        let found = self.0.iter().find(|(name, _)| *name == path);
        found.map(|(_, text)| text.replace("HASH", HASH)).ok_or("no such file".into())
    }

    fn folder(&self, path: &str) -> Result<Vec<String>, String> {
        Ok(self.0.iter().filter_map(|(name, _)| Some(name.strip_prefix(path)?.strip_prefix('/')?.into())).collect())
    }
}

fn import(text: &str, files: &[(&str, &str)]) -> Import {
    Import::parse_mosquitto("m.conf", text, &Files(files)).unwrap()
}

fn load(import: &Import) -> Config {
    Config::parse(&import.xml, &NoSources).unwrap_or_else(|error| panic!("{error} in {}", import.xml))
}

fn skipped(import: &Import) -> Vec<String> {
    let skipped = import.remarks.iter().filter(|remark| remark.is_skipped);
    skipped.map(|remark| format!("{}:{}", remark.file, remark.line)).collect()
}

fn users(config: &Config) -> Vec<&str> {
    config.router.access.users.iter().map(|user| user.name.as_str()).collect()
}

fn ports(config: &Config) -> Vec<u16> {
    config.listeners.iter().map(|listener| listener.port).collect()
}

/// The grants of `user`, without the denial of `$router/#` that ends every group.
fn grants(user: &str, more: &str, acl: &str) -> Vec<String> {
    let files = [("/p", &*format!("{user}:HASH").replace("anonymous", "other")), ("/a", acl)];
    let access = load(&import(&format!("{OPEN}password_file /p\nacl_file /a\n{more}"), &files)).router.access;
    let group = &access.users.iter().find(|it| it.name == user).unwrap().group;
    let group = access.groups.iter().find(|it| it.name == *group).unwrap();
    let show = |grant: &Grant| match (grant.deny, grant.subscribe, grant.publish) {
        (true, ..) => format!("deny {}", grant.filter),
        (_, read, write) => format!("{}{} {}", if read { "r" } else { "" }, if write { "w" } else { "" }, grant.filter),
    };
    let mut shown = Vec::from_iter(group.grants.iter().map(show));
    assert!(group.additive && shown.pop().is_none_or(|last| last == "deny $router/#"));
    shown
}

#[test]
fn with_no_listener_it_stays_on_loopback_and_admits_anybody_unless_told_not_to() {
    for text in ["", "allow_anonymous true", "max_connections 5"] {
        let config = load(&import(text, &[]));
        assert_eq!((config.listeners[0].bind, ports(&config)), (Bind::Loopback, vec![1883]), "{text}");
        assert!(!config.router.access.enabled);
    }
    let config = load(&import("password_file /p", &[("/p", "ann:HASH")]));
    assert_eq!((config.listeners[0].bind, users(&config)), (Bind::Loopback, vec!["ann", "anonymous"]));
    assert_eq!(load(&import("allow_anonymous false", &[])).listeners, []);
}

#[test]
fn a_stated_listener_refuses_clients_without_a_name_by_default() {
    for text in ["listener 1883", "port 1883", "bind_address 127.0.0.1"] {
        assert_eq!(load(&import(text, &[])).listeners, [], "{text}");
        assert_eq!(users(&load(&import(&format!("{text}\npassword_file /p"), &[("/p", "ann:HASH")]))), ["ann"]);
    }
}

#[test]
fn each_listener_keeps_its_addresses() {
    let text = "allow_anonymous true\nlistener 1 # all\nlistener 2 10.0.0.1\nlistener 3\nsocket_domain ipv4\n\
                listener 4 localhost\nsocket_domain ipv6\nlistener 5 ::\nlistener 5 0.0.0.0";
    let import = import(text, &[]);
    let listeners = load(&import).listeners;
    let at = |address: &str| Bind::Address(address.parse().unwrap());
    let binds = Vec::from_iter(listeners.iter().map(|listener| listener.bind));
    assert_eq!(binds, [Bind::All, at("10.0.0.1"), at("0.0.0.0"), at("::1"), at("::")]);
    assert!(import.xml.contains(r#"<host-access-entry name="::/0"/>"#));
    assert_eq!(skipped(&import), ["m.conf:9"]);
}

#[test]
fn a_listener_is_left_out_whole_if_one_of_its_guards_has_no_counterpart() {
    let asking = format!("{TLS}cafile /ca\nrequire_certificate true\n");
    for guard in [
        "mount_point tenant/",
        "bind_interface eth0",
        "psk_hint hint",
        "plugin_use dynsec",
        "enable_proxy_protocol 2",
        "accept_protocol_versions 4, 5",
        "protocol http_api",
        "protocol websockets\nwebsockets_origin *",
        "listener_allow_anonymous false",
        "use_username_as_clientid true",
        "certfile /s.crt",
        "require_certificate true",
        "use_identity_as_username true",
        &format!("{TLS}use_identity_as_username true"),
        &format!("{TLS}tls_version tlsv1.3"),
        &format!("{TLS}capath /ca\nrequire_certificate true"),
        &format!("{asking}crlfile /crl"),
        &format!("{asking}use_subject_as_username true"),
        "certfile /${env:HOME}\nkeyfile /s.key",
    ] {
        let import = import(&format!("{OPEN}listener 2\n{guard}"), &[]);
        assert_eq!(ports(&load(&import)), [1883], "{guard}");
        let lines = (3..=3 + guard.lines().count()).map(|line| format!("m.conf:{line}"));
        assert_eq!(skipped(&import), Vec::from_iter(lines), "{guard}");
    }
    for address in ["0 /run/socket", "2 broker.example.com"] {
        assert_eq!(ports(&load(&import(&format!("{OPEN}listener {address}"), &[]))), [1883]);
    }
}

#[test]
fn a_plugin_closes_every_listener_that_it_guards() {
    for guard in ["plugin a.so", "auth_plugin a.so\nauth_opt_x y", "global_plugin a.so", "clientid_prefixes a-"] {
        assert_eq!(load(&import(&format!("{OPEN}listener 2\n{guard}"), &[])).listeners, [], "{guard}");
        assert_eq!(load(&import(guard, &[])).listeners, [], "{guard}");
    }
    let text = format!("per_listener_settings true\n{OPEN}listener 2\nallow_anonymous true\nplugin a.so");
    assert_eq!(ports(&load(&import(&text, &[]))), [1883]);
}

#[test]
fn listeners_with_their_own_settings_get_the_strictest_or_are_left_out() {
    let text = format!(
        "per_listener_settings true\n{OPEN}listener 2\npassword_file /p\nlistener 3\npassword_file /p\nacl_file /a\n\
         listener 4\npassword_file /other\nlistener 5\npassword_file /p\nacl_file /other\nlistener 6"
    );
    let import = import(&text, &[("/p", "ann:HASH"), ("/a", "topic #\nuser ann\ntopic a/b")]);
    let config = load(&import);
    assert_eq!((ports(&config), users(&config)), (vec![1883, 2, 3], vec!["ann"]));
    assert_eq!(config.router.access.groups[0].grants[0].filter, "a/b");
    assert!(import.remarks.iter().any(|remark| remark.text.contains("1883 now refuses clients without a name")));
    assert!(skipped(&import).contains(&"/a:1".into()));
}

#[test]
fn included_files_are_read_in_mosquittos_order_and_each_starts_outside_any_listener() {
    let files = [
        ("/d/B.conf", "allow_anonymous true\nmax_connections 7\ninclude_dir /d"),
        ("/d/a.conf", "allow_anonymous false\nlistener 2"),
        ("/d/c.conf.off", "nonsense"),
    ];
    let import = import("listener 1\ninclude_dir /d\nmax_connections 5", &files);
    let most = Vec::from_iter(load(&import).router.listeners.iter().map(|listener| listener.max_connections));
    assert_eq!(most, [Some(5), None]);
    assert_eq!(skipped(&import), ["/d/a.conf:1", "/d/B.conf:2", "/d/B.conf:3"]);
}

#[test]
fn what_mosquitto_would_refuse_is_an_error_that_names_its_line_and_no_password() {
    let files = [("/a", "topic read a\ntopic deny a/#/b"), ("/b", "Topic deny a"), ("/c", "topic none a")];
    for (text, start) in [
        ("\nacl_fiel /a", r#"m.conf:2: Mosquitto 2.1 has no option "acl_fiel"; the nearest valid name is "acl_file""#),
        ("password=hunter2", "m.conf:1: Mosquitto 2.1 has no option like this"),
        ("allow_anonymous False", "m.conf:1: allow_anonymous must be true or false"),
        ("acl_file /a\nper_listener_settings true", "m.conf:2: per_listener_settings must come before"),
        ("acl_file /missing", "m.conf:1: acl_file is needed: no such file"),
        ("password_file /missing", "m.conf:1: password_file is needed"),
        ("acl_file /a", "/a:2: \"a/#/b\" is no topic filter"),
        ("acl_file /b", "/b:1: a line must be"),
        ("acl_file /c", "/c:1: \"none\" is not read"),
        ("# a\rlistener 1", "m.conf:1: the line has a NUL or a carriage return"),
        ("topic a", "m.conf:1: topic needs a connection line"),
    ] {
        let error = Import::parse_mosquitto("m.conf", text, &Files(&files)).unwrap_err().to_string();
        assert!(error.starts_with(start) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn only_whole_hashes_of_users_with_one_line_and_a_safe_name_are_carried_over() {
    let passwords = "ann : HASH\r\nplain:hunter2\ntwice:HASH\ntwice:HASH\nanonymous:HASH\n${env:USER}:HASH\ncut:$7$101$hunter2\n\
                     hunter2\nann\u{a0}:HASH\n<a&\"b>:HASH\nxor:{xor}hunter2\nempty:";
    let import = import("listener 1\npassword_file /p", &[("/p", passwords)]);
    assert_eq!(users(&load(&import)), ["<a&\"b>", "ann"]);
    assert_eq!(skipped(&import), [2, 3, 4, 5, 6, 7, 8, 9, 11, 12].map(|line| format!("/p:{line}")));
    assert!(!format!("{import:?}").contains("hunter2"));
}

#[test]
fn topic_lines_are_one_users_own_and_patterns_are_everybodys() {
    let acl = "topic read open/#\nuser ann\ntopic read a/b\ntopic write a/b\ntopic read\npattern write u/%u/%c\n\
               user bob\ntopic #\nuser ann\ntopic deny my room/%u\npattern read all/%c";
    let patterns = ["w u/${user}/${client}", "r all/${client}"];
    assert_eq!(grants("ann", "", acl), [&["rw a/b", "rw read", "deny my room/%u"][..], &patterns].concat());
    assert_eq!(grants("cy", "", acl), patterns);
    assert_eq!(grants("anonymous", "", acl), ["r open/#", "r all/${client}"]);
    assert_eq!(grants("a/b", "", acl), ["w u/a/b/${client}", "r all/${client}"]);
    assert_eq!(grants("a+", "", acl), [""; 0]);
    assert_eq!(grants("cy", "use_username_as_clientid true", acl), ["w u/${user}/${user}", "r all/${user}"]);
}

#[test]
fn a_filter_that_would_be_read_as_another_grants_nothing_and_denies_more() {
    for (filter, denial) in [
        ("plant.line1", "plant.line1/#"),
        ("%", "%/#"),
        ("a/${user}", "a/+"),
        ("${env:HOME}/a", "+/a"),
        ("a/b\u{a0}", "a/+"),
        ("a/b\tc/#", "a/+/#"),
    ] {
        let acl = format!("pattern readwrite {filter}\npattern deny {filter}");
        assert_eq!(grants("ann", "", &acl), [format!("deny {denial}")]);
    }
    assert_eq!(grants("ann", "", "pattern $ann/#\npattern deny $%u/secret"), [""; 0]);
}

#[test]
fn topics_that_start_with_a_dollar_get_no_more_than_in_mosquitto() {
    let acl = "pattern $SYS/#\npattern write $SYSTEM/a\npattern $share/#\npattern $router/#\npattern $aws/%u/#";
    assert_eq!(grants("ann", "", acl), ["r $SYS/#", "rw $aws/${user}/#"]);
    assert_eq!(grants("$SYS", "", "pattern %u/#"), ["r $SYS/#"]);
}

#[test]
fn certificates_supply_the_names_of_the_acl_files_users_and_nobody_is_anonymous() {
    let text = format!("{OPEN}{TLS}cafile /ca\nrequire_certificate true\nuse_identity_as_username true\nacl_file /a");
    let Import { xml, remarks } = import(&text, &[("/a", "topic #\nuser pump\ntopic a/b\nuser anonymous\ntopic #")]);
    assert!(xml.contains(r#"trust-store="/ca" client-auth="required" use-certificate-name="true""#), "{xml}");
    assert_eq!((xml.matches("<user ").count(), xml.contains(r#"<user name="pump" group="acl-1"/>"#)), (1, true));
    assert!(remarks.iter().any(|remark| remark.text.contains("loads only once its TLS files are usable")));
}

#[test]
fn limits_are_carried_over_and_every_other_line_is_named() {
    let text = "max_packet_size 5000\nmessage_size_limit 0\nmax_inflight_messages 7\nmax_queued_bytes 9000\n\
                persistent_client_expiration 2d\nglobal_max_clients 9\nmax_queued_messages 5\npersistence true\nmax_qos 1";
    let import = import(text, &[]);
    let router = load(&import).router;
    assert_eq!((router.listeners[0].max_packet_bytes, router.max_in_flight, router.limits.sessions), (5000, 7, 9));
    assert!(import.xml.contains(r#"session-timeout="48""#) && import.xml.contains(r#"max-size="9000""#));
    assert_eq!(skipped(&import), ["m.conf:7", "m.conf:8", "m.conf:9"]);
}

#[test]
fn a_bridge_keeps_its_login_and_topics() {
    let text = "connection cloud\naddresses ::1:8883 spare\nclientid site7\nusername ann\npassword {xor} ${env:A} #1\n\
                topic # both 2 a/ b/\ntopic c\ntopic \"\" IN 1 x/t y/t\ntopic \"\" in 1 x y\ntopic c out 1\ntopic # in 0 $router/";
    let import = import(text, &[]);
    let config = load(&import);
    let connection = &config.connections[0];
    assert_eq!((&*connection.host, connection.port, &*connection.client_id), ("::1", 8883, "site7"));
    assert_eq!(connection.password.as_ref().unwrap().0, b"{xor} ${env:A} #1");
    let topics = config.router.bridges[0].topics.iter();
    let topics = topics.map(|it| {
        format!("{} {:?} {} {} {}", it.filter, it.direction, it.qos as u8, it.local_prefix, it.remote_prefix)
    });
    assert_eq!(Vec::from_iter(topics), ["# Both 2 a/ b/", "c Out 0  ", "t In 1 x/ y/"]);
    assert_eq!(skipped(&import), [2, 9, 10, 11].map(|line| format!("m.conf:{line}")));
}

#[test]
fn a_bridge_that_would_trust_or_send_more_is_left_out() {
    for guard in [
        "bridge_psk 00",
        "bridge_capath /own",
        "bridge_certfile /c",
        "bridge_cafile /ca\nbridge_require_ocsp true",
        "bridge_cafile /ca\nbridge_tls_version tlsv1.3",
        "bridge_outgoing_retain false",
        "remote_username ${file:/etc/passwd}",
    ] {
        let import = import(&format!("connection a\naddress hub\ntopic #\n{guard}"), &[]);
        assert_eq!(
            (load(&import).connections.len(), skipped(&import).len()),
            (0, 3 + guard.lines().count()),
            "{guard}"
        );
    }
}

#[test]
fn users_with_the_same_rules_share_a_group_and_too_many_rules_are_an_error() {
    let passwords = String::from_iter((0..10_000).map(|number| format!("u{number}:HASH\n")));
    let mut acl = String::from_iter((0..200).map(|number| format!("pattern {number}/%u\n")));
    let text = "listener 1\npassword_file /p\nacl_file /a";
    let access = load(&import(text, &[("/p", &passwords), ("/a", &acl)])).router.access;
    assert_eq!((access.users.len(), access.groups.len()), (10_000, 1));

    acl.extend((0..500).map(|number| format!("user u{number}\ntopic own/{number}\n")));
    let error = Import::parse_mosquitto("m.conf", text, &Files(&[("/p", &passwords), ("/a", &acl)])).unwrap_err();
    assert!(error.message.contains("limit of 4 MiB"), "{error}");
}
