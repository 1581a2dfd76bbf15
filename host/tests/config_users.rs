//! Users, grants, accounts, limits and neighbours reach their settings, and open a listener only where they guard it.

use spinetail_core::{Grant, LikePattern, NeighbourSettings, Password, ResourceLimits, UserSettings};
use spinetail_host::config::{Bind, Config, ConfigError, NoSources};

const USERS: &str = include_str!("config_users.xml");
const OFF: (&str, &str) = (r#"enabled="true""#, r#"enabled="false""#);

fn changed(changes: &[(&str, &str)]) -> Result<Config, ConfigError> {
    let change = |text: String, (from, to): &(&str, &str)| {
        assert!(text.contains(from), "{from}");
        text.replacen(from, to, 1)
    };
    Config::parse(&changes.iter().fold(USERS.into(), change), &NoSources)
}

fn warns(config: &Config, text: &str) -> bool {
    config.notes.iter().any(|note| note.warning && note.text.contains(text))
}

#[test]
fn every_attribute_reaches_its_setting() {
    let Config { router, notes, .. } = changed(&[]).unwrap();
    let user = |name: &str, group: &str, account: Option<&str>, most| UserSettings {
        name: name.into(),
        group: group.into(),
        account: account.map(Into::into),
        max_connections: Some(most),
    };
    assert_eq!(router.access.users, [user("pump", "devices", Some("acme"), 1), user("panel", "public", None, 100)]);
    let grant = |filter: &str, [deny, publish, subscribe, durable]: [bool; 4]| Grant {
        filter: filter.into(),
        deny,
        publish,
        subscribe,
        durable,
    };
    let grants = [
        grant("${account}/${client}/#", [false, true, true, false]),
        grant("+/+/config", [false, false, true, true]),
        grant("+/+/config", [true, true, false, false]),
    ];
    assert_eq!(router.access.groups[0].grants, grants);
    assert_eq!(Vec::from_iter(router.access.accounts.iter().map(|account| account.route_service)), [false, true]);
    let limits = ResourceLimits {
        sessions: 11,
        subscriptions: 12,
        topic_bytes: 13,
        topic_levels: 14,
        retained_bytes: 15,
        handshakes: usize::MAX,
        publish_rate: Some(17),
        buffer_bytes: 1_000_018,
    };
    assert_eq!(router.limits, limits);
    let neighbour = NeighbourSettings {
        routers: LikePattern::new("site-%"),
        password: Some(Password("swordfish".into())),
        group: Some("sites".into()),
        speaks_for: vec!["${router}-%".into()],
    };
    assert_eq!(router.network.listeners[0].neighbours, [neighbour]);
    assert_eq!(notes, []);
}

#[test]
fn names_in_swiftmqs_form_are_translated_or_refused() {
    for (name, expected) in [
        ("plant", Ok("plant")),
        ("plant.line_1", Ok("plant/line_1")),
        ("plant.%", Ok("plant/+/#")),
        ("plant.%.alarm", Ok("plant/+/alarm")),
        ("users.${user}.%", Ok("users/${user}/+/#")),
        ("v1.2/%", Ok("v1.2/%")),
        ("plant.line%", Err("within a level")),
        (r"plant.a\_b", Err("within a level")),
        ("%", Ok("+/#")),
        ("%.status", Ok("+/status")),
        ("plant..a", Err("empty level")),
        ("", Err("empty level")),
        ("plant/#/a", Err("not an MQTT filter")),
        ("plant/${User}", Err("placeholders")),
        ("$share/g/plant", Err("leave out $share/")),
    ] {
        match (changed(&[("plant.%", name)]), expected) {
            (Ok(config), Ok(filter)) => assert_eq!(config.router.access.groups[1].grants[0].filter, filter),
            (Err(error), Err(text)) => assert!(error.line == Some(17) && error.message.contains(text), "{error}"),
            (found, _) => panic!("{name}: {found:?}"),
        }
    }
}

#[test]
fn a_faulty_reference_or_value_is_refused_on_its_line_without_a_secret() {
    let hash = |cost| format!("$argon2id$v=19$m={cost},t=2,p=1$aHVudGVyMmh1bnRlcjI$hunter2hunter2hunter2hunter2hunA");
    assert!(changed(&[("hunter2", &hash(19_456))]).is_ok());
    for (from, to, line, text) in [
        (r#"group="devices""#, r#"group="device""#, 24, r#"no such group; the nearest valid name is "devices""#),
        (r#"group="sites""#, r#"group="site""#, 38, "no such group"),
        (r#"account="acme""#, r#"account="acne""#, 24, "no such account"),
        (r#"group="single""#, r#"group="one""#, 24, "no such resource limit group"),
        (r#"parent="fleet""#, r#"parent="feet""#, 5, "no such account"),
        (r#"parent="fleet""#, r#"parent="acme""#, 5, "its own ancestor"),
        (r#"name="fleet""#, r#"name="fleet" parent="acme""#, 4, "its own ancestor"),
        (r#"name="acme""#, r#"name="a/b""#, 5, "an account's name"),
        (r#"name="acme""#, r#"name="+""#, 5, "an account's name"),
        (r#"name="acme""#, r#"name="$SYS""#, 5, "an account's name"),
        (r#"name="panel""#, r#"name="pump""#, 27, "already has this name"),
        (r#"name="pump""#, r#"name="anonymous""#, 24, "give no password"),
        ("<topic-deny", "<topic-denny", 14, "topic-deny"),
        (r#"subscribe="false""#, r#"subscribe-grant="false""#, 14, r#"nearest valid name is "subscribe""#),
        ("hunter2", "$argon2id$hunter2", 24, "not a whole Argon2 hash"),
        ("hunter2", &hash(4_000_000), 24, "256 MiB"),
        (r#"sessions="11""#, r#"sessions="0""#, 30, "1 or more"),
    ] {
        let error = changed(&[(from, to)]).expect_err(to);
        assert!(error.line == Some(line) && error.message.contains(text), "{to}: {error}");
        assert!(!error.message.contains("hunter2"), "{error}");
    }
}

#[test]
fn accounts_have_one_root_which_is_implicit_where_several_have_no_parent() {
    let tree = |changes: &[_]| {
        let accounts = changed(changes).unwrap().router.access.accounts;
        Vec::from_iter(accounts.into_iter().map(|it| format!("{}>{}", it.parent.unwrap_or_default(), it.name)))
    };
    assert_eq!(tree(&[]), [">fleet", "fleet>acme"]);
    assert_eq!(tree(&[(r#"parent="fleet""#, "")]), [">root", "root>fleet", "root>acme"]);
    assert_eq!(tree(&[(r#"parent="fleet""#, r#"parent="root""#)]), [">root", "root>fleet", "root>acme"]);
    assert_eq!(tree(&[(r#"parent="fleet""#, ""), ("fleet", "root")]), [">root", "root>acme"]);
}

#[test]
fn authentication_opens_a_listener_only_where_it_guards_it() {
    let panel = r#"<user name="panel"/>"#;
    assert_eq!(changed(&[]).unwrap().listeners[0].bind, Bind::All);
    assert_eq!(changed(&[("panel", "anonymous")]).unwrap().listeners[0].bind, Bind::All);
    for (changes, warning) in [
        (&[OFF][..], "authentication is off"),
        (&[(panel, r#"<user name="admin" password="secret"/>"#)], "shipped with"),
        (&[(panel, ""), ("hunter2", " ")], "empty password"),
    ] {
        let config = changed(changes).unwrap();
        assert!(config.listeners[0].bind == Bind::Loopback && warns(&config, warning), "{:?}", config.notes);
    }
}

#[test]
fn routers_guard_a_link_listener_only_if_each_has_a_password() {
    assert_eq!(changed(&[]).unwrap().link_listeners[0].bind, Bind::All);
    for change in [("swordfish", ""), ("</routers>", r#"<router name="lab"/></routers>"#)] {
        assert_eq!(changed(&[change]).unwrap().link_listeners[0].bind, Bind::Loopback);
    }
}

#[test]
fn while_authentication_is_off_only_the_groups_of_links_must_be_sound() {
    let config = changed(&[OFF, ("${account}/${client}/#", "a%"), ("hunter2", "${env:UNSET}")]).unwrap();
    assert_eq!(config.router.access.groups[0].name, "sites");
    assert_eq!(changed(&[OFF, ("plant.%", "a%")]).unwrap_err().line, Some(17));
}

#[test]
fn a_users_hosts_may_have_either_tag_and_show_as_a_change_without_the_password() {
    let old = changed(&[]).unwrap();
    assert_eq!(changed(&[("<host-access-entry", "<host-access-list")]).unwrap().users, old.users);
    assert_eq!(changed(&[("10.0.0.0/8", "10.%")]).unwrap().users.changed_since(&old.users), ["pump"]);
    assert!(!["hunter2", "swordfish"].iter().any(|secret| format!("{old:?}").contains(secret)));
}
