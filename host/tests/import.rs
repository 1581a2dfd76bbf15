//! A `zero.config` becomes XML that loads, and every line that is lost is named.

use std::time::Duration;

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use spinetail_core::Password;
use spinetail_host::config::{Config, Import, NoSources, PoolSettings, Sources};

const SAMPLE: &str = include_str!("import_zero.config");
const KEY: &str = "/config/connection/messaging/a";
const REQUIRED: &str = r#""hostname": "h", "port": 1"#;

struct Files<F>(F);

impl<F: Fn(&str) -> Option<String>> Sources for Files<F> {
    fn env(&self, name: &str) -> Result<String, String> {
        NoSources.env(name)
    }

    fn file(&self, path: &str) -> Result<String, String> {
        self.0(path).ok_or("there is no such file".into())
    }
}

/// What the XML loads as, and the remarks on lines that are missing from it.
fn import_with(text: &str, sources: &dyn Sources) -> (Config, Vec<String>) {
    let Import { xml, remarks } = Import::parse("z", text, sources);
    assert!(!format!("{xml}{remarks:?}").contains("s3cret"), "{xml}{remarks:?}");
    let skipped = remarks.iter().filter(|remark| remark.is_skipped).map(ToString::to_string);
    (Config::parse(&xml, &NoSources).unwrap(), skipped.collect())
}

fn import(text: &str) -> (Config, Vec<String>) {
    import_with(text, &NoSources)
}

fn places(remarks: &[String]) -> Vec<&str> {
    remarks.iter().map(|remark| remark.split(": ").next().unwrap()).collect()
}

#[test]
fn every_property_is_carried_over_with_any_line_ends() {
    for end in ["\n", "\r\n", "\r"] {
        let (config, skipped) = import(&SAMPLE.replace('\n', end));
        assert_eq!((config.router.name.as_str(), skipped), ("depot", vec![]));
        let (hub, other) = (config.home_connection().unwrap(), config.connection("Zürich").unwrap());
        assert_eq!((hub.address(), hub.delivery_timeout.as_secs()), ("hub.example.com:9091".into(), 9));
        assert_eq!(hub.pool, Some(PoolSettings { size: 5, expiry: Duration::from_secs(2) }));
        assert_eq!((hub.user.as_deref(), &hub.password), (Some("r&d <\"#1\">"), &Some(Password("mypassw0rd".into()))));
        assert_eq!((other.address(), other.pool), ("depot:1883".into(), None));
    }
    assert!(Import::parse("z", SAMPLE, &NoSources).xml.contains(r#"bridge-state="quiesced""#));
}

#[test]
fn the_first_setting_wins_and_each_loser_or_stranger_is_named() {
    let (config, skipped) = import(&format!(
        "/config/http/port = 8080\n{KEY} = {{ {REQUIRED},\n\"colour\": 1,\n\"poolSize\": -4 }}\n\
         {KEY} = {{ \"port\": 2 }}\n{KEY} += {{\n\"port\": 3 }}\n/config/messaging/client/homeBroker = \"b\"\n\
         /list = [1]\n/list += [2]"
    ));
    assert_eq!((config.connections[0].port, config.home_broker), (1, None));
    assert_eq!(places(&skipped), ["z:1", "z:3", "z:4", "z:5", "z:7", "z:8", "z:9", "z:10"], "{skipped:#?}");
}

#[test]
fn a_broken_statement_spoils_only_itself() {
    for broken in
        ["/k = {\n\"a\": [", "/k = \"s3cret", "s3cret", "/k = s3cret", "/k =", "= 1", "/k = 1 2", "@use \"x\"", "}"]
    {
        let (config, skipped) = import(&format!("{broken}\n{KEY} = {{ {REQUIRED} }}"));
        assert_eq!((config.connections.len(), places(&skipped)), (1, vec!["z:1"]), "{broken}: {skipped:?}");
    }
}

#[test]
fn a_connection_is_left_out_whole_if_its_address_trust_or_login_is_unusable() {
    for rest in [
        r#"= { "port": 1 }"#.into(),
        r#"= { "hostname": "a b", "port": 1 }"#.into(),
        format!(r#"= {{ {REQUIRED}, "trustStore": null }}"#),
        format!(r#"= {{ {REQUIRED}, "trustStore": "" }}"#),
        format!(r#"= {{ {REQUIRED}, "bridgeState": "quiet" }}"#),
        format!(r#"= {{ {REQUIRED}, "bridgeCredentials": {{ "userid": "u", "password": "a${{s3cret}}" }} }}"#),
        format!(r#"= {{ {REQUIRED}, "bridgeCredentials": {{ "userid": "u", "password": "<xor>s3cret!" }} }}"#),
        format!("= {{ {REQUIRED} }}\n{KEY} += {{ \"trustStore\": \"${{unset}}\" }}"),
        format!("= {{ broken }}\n{KEY} = {{ {REQUIRED} }}"),
    ] {
        let (config, skipped) = import(&format!("{KEY} {rest}"));
        assert_eq!((config.connections.len(), places(&skipped)[0]), (0, "z:1"), "{rest}: {skipped:?}");
    }
}

#[test]
fn a_password_keeps_every_character_and_no_value_becomes_a_reference() {
    let login = |login| format!("d = \"$\"\n{KEY} = {{ {REQUIRED}, \"bridgeCredentials\": {{ {login} }} }}");
    let (config, _) = import(&login(r#""userid": "u", "password": " s3cret\n\"<${d}{env:X} ""#));
    assert_eq!(config.connections[0].password, Some(Password(" s3cret\n\"<${env:X} ".into())));
    assert_eq!(import(&login(r#""userid": "${d}{env:X}""#)).0.connections, []);
}

#[test]
fn a_trust_store_that_is_not_there_yet_is_carried_over_with_a_note() {
    let text = format!(
        r#"{KEY} = {{ {REQUIRED}, "trustStore": "t.jks", "trustStorePassword": "_", "trustStoreType": "jks" }}"#
    );
    let Import { xml, remarks } = Import::parse("z", &text, &NoSources);
    assert!(xml.contains(r#"trust-store="t.jks" trust-store-password="{xor}AA==" trust-store-type="jks""#), "{xml}");
    assert!(matches!(&remarks[..], [note] if !note.is_skipped && note.text.contains("t.jks")), "{remarks:?}");
}

#[test]
fn includes_are_relative_to_their_file_and_a_cycle_is_named() {
    let files = Files(|path: &str| match path {
        "d/one" => Some("@include \"two\"\n@include \"./../z\"\n@include \"gone\"".into()),
        "d/two" => Some(format!("{KEY} = {{ {REQUIRED} }}")),
        _ => None,
    });
    let (config, skipped) = import_with("folder = \"d\"\n@include \"${folder}/one\"", &files);
    assert_eq!((config.connections.len(), places(&skipped)), (1, vec!["d/one:2", "d/one:3"]));
    assert!(skipped[0].contains("cycle") && skipped[1].contains("no such file"), "{skipped:?}");
}

#[test]
fn includes_expansion_and_nesting_are_bounded() {
    let fork = "@include \"a/z\"\n@include \"b/z\"";
    assert!(
        import_with(fork, &Files(|_: &str| Some(fork.into()))).1.iter().all(|remark| remark.contains("256 includes"))
    );
    let doubling = format!("a = \"x\"\n{}", "a = \"${a}${a}\"\n".repeat(64));
    assert!(import(&doubling).1[0].contains("exceed 4 MiB"));
    assert!(import(&format!("/k = {}", "[".repeat(100_000))).1[0].contains("recursion limit"));
}

#[test]
fn an_empty_file_is_remarked_on() {
    assert!(
        Import::parse("z", "", &NoSources).remarks[0].to_string().starts_with("z:1: note: the XML has no connection")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_xml_of_any_damaged_file_loads(
        edits in vec((any::<Index>(), 0..4_usize, r#"[\n\r\x00\u{85}\u{a0}\u{2003}\u{ffff} "\\{}\[\]:,#$=+/@<&é0a]{0,3}"#), 1..4)
    ) {
        let mut text = Vec::from_iter(SAMPLE.chars());
        for (at, length, new) in edits {
            let at = at.index(text.len() - length);
            text.splice(at..at + length, new.chars());
        }
        let (_, skipped) = import(&String::from_iter(text));
        prop_assert!(!skipped.concat().contains(char::is_control));
    }
}
