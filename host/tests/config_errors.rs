//! A faulty configuration is refused with its place and a way out, and never with a secret.

use std::fs;

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use spinetail_host::config::{Config, NoSources, Sources};

const EVERYTHING: &str = include_str!("config_everything.xml");
const NETWORK: &str = include_str!("config_network.xml");

/// Every variable and file holds the same text.
struct Always(String);

impl Sources for Always {
    fn env(&self, _: &str) -> Result<String, String> {
        Ok(self.0.clone())
    }

    fn file(&self, path: &str) -> Result<String, String> {
        self.env(path)
    }
}

#[track_caller]
fn assert_refused(text: &str, line: usize, message: &str) {
    let error = Config::parse(text, &NoSources).expect_err(message);
    assert!(error.line == Some(line) && error.message.contains(message), "wanted line {line}: {message}\ngot {error}");
}

/// Makes one change to the valid file, and expects the error on the line of that change.
#[track_caller]
fn assert_change_refused(from: &str, to: &str, message: &str) {
    assert_change_refused_in(EVERYTHING, from, to, message);
}

#[track_caller]
fn assert_change_refused_in(file: &str, from: &str, to: &str, message: &str) {
    let line = 1 + file[..file.find(from).unwrap()].matches('\n').count();
    let text = file.replacen(from, to, 1);
    for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text.replace('\n', "\r"), text] {
        assert_refused(&text, line, message);
    }
}

#[test]
fn a_misspelt_name_is_answered_with_the_nearest_valid_one() {
    for (from, to, nearest) in [
        ("port=", "prot=", "port"),
        ("port=", "PORT=", "port"),
        ("bindaddress", "address", "bindaddress"),
        ("router-output-extend-size", "router-output-extent-size", "router-output-extend-size"),
        ("zombi-", "zombie-", "zombi-connection-timeout"),
        ("force-sync", "sync", "force-sync"),
        ("authentication-enabled", "authentication-enable", "authentication-enabled"),
        ("cache-size", "cachesize", "cache-size"),
        ("<host-access-entry", "<host-entry", "host-access-entry"),
        ("<transaction-log", "<transactionlog", "transaction-log"),
        (r#"<swiftlet name="sys$jndi""#, r#"<swiftle name="sys$jndi""#, "swiftlet"),
        ("sys$mqtt", "sys$mqqt", "sys$mqtt"),
        ("sys$authentication", "sys$auth", "sys$authentication"),
        ("sys$net", "sys$network", "sys$net"),
        (r#"template="small""#, r#"template="smal""#, "small"),
        ("drop-oldest", "drop_oldest", "drop-oldest"),
        ("PlainSocketFactory", "PlainSocket", "com.swiftmq.net.PlainSocketFactory"),
    ] {
        assert_change_refused(from, to, &format!("the nearest valid name is {nearest:?}"));
    }
    assert_refused("\n<routr/>", 2, r#"the nearest valid name is "router""#);
}

#[test]
fn a_bad_value_is_answered_with_what_is_allowed() {
    for (from, to, message) in [
        ("1884", "65536", r#"port="65536": must be a whole number from 0 to 65535"#),
        ("1884", "", "must be a whole number"),
        (r#""50""#, r#""-2""#, "from 0 to 2147483647, or -1"),
        ("2000000", "2MB", "digits only"),
        ("2000000", "-1", "from 0 to 2147483647"),
        ("1500", "999", "of 1000 or more"),
        ("4004", "1023", "from 1024"),
        ("45000", "45s", "milliseconds"),
        (r#""1.5""#, r#""1,5""#, "hours such as"),
        (r#""1.5""#, r#""NaN""#, "hours such as"),
        (r#""1.5""#, r#""-2""#, "hours such as"),
        (r#""30""#, r#""0""#, "from 1 to 65535"),
        (r#""3""#, r#""0""#, "from 1 to 1024"),
        ("8589934592", "500", "of 262144 or more"),
        (r#"sync="false""#, r#"sync="no""#, "must be true or false"),
        ("drop-oldest", "discard", "must be refuse or drop-oldest"),
        ("::1", "127.0.0.1:1883", "without a port"),
        ("::/32", "::/129", "not a CIDR range"),
        ("192.168.1.%", "gw.example", "dns-resolve-enabled"),
        ("plant", " ", "must not be empty"),
        ("1884", "${env:PORT}", "cannot replace ${env:PORT}"),
        ("1884", "${file:port", "no closing }"),
    ] {
        assert_change_refused(from, to, message);
    }
}

#[test]
fn a_part_that_is_missing_repeated_or_misplaced_is_refused() {
    for (from, to, message) in [
        (r#"name="local" "#, "", r#"in <listener>, the attribute "name" is missing"#),
        (r#"predicate="%$mqtt""#, "", r#""predicate" is missing"#),
        (r#"name="sys$jndi""#, r#"nmae="sys$jndi""#, r#""name" is missing (it has "nmae")"#),
        (r#""local""#, r#"" plant""#, "already has this name on line 7"),
        (r#""unused""#, r#""small""#, "already has this name on line 17"),
        ("sys$jndi", "sys$mqtt", "already given on line 4"),
        ("<declarations>", "<listeners/><declarations>", "already given on line 6"),
        ("<listeners>", r#"<listeners port="1">"#, "takes no attributes"),
        ("<host-access-list>", "<host-access-list>10.0.0.1", "holds text"),
        (
            r#"template="default"/>"#,
            r#"template="default"><port>1</port></listener>"#,
            "is an attribute, not an element",
        ),
        (r#"bindaddress="::1""#, r#"host-access-list="%""#, "is an element, not an attribute"),
    ] {
        assert_change_refused(from, to, message);
    }
}

#[test]
fn listeners_share_a_port_only_on_separate_addresses() {
    let file = |first: &str, second: &str, port: &str| {
        format!(
            r#"<router><swiftlet name="sys$mqtt"><listeners><listener name="a" bindaddress="{first}" {port}/>
            <listener name="b" bindaddress="{second}" {port}/></listeners></swiftlet></router>"#
        )
    };
    for (a, b) in [("", ""), ("", "::1"), ("", "0.0.0.0"), ("0.0.0.0", "10.0.0.1"), ("::", "10.0.0.1"), ("::1", "::1")]
    {
        assert_refused(&file(a, b, r#"port="7""#), 2, r#"listener "a" on line 1 already has this port"#);
        assert_refused(&file(b, a, ""), 2, "already has the default port, 1883");
        Config::parse(&file(a, b, r#"port="0""#), &NoSources).unwrap();
    }
    for (a, b) in [("", "10.0.0.1"), ("0.0.0.0", "::1"), ("10.0.0.1", "10.0.0.2")] {
        assert_eq!(Config::parse(&file(a, b, ""), &NoSources).unwrap().listeners.len(), 2);
    }
    assert_change_refused(r#"bindaddress="::1""#, r#"bindaddress="::1" port="1884""#, "already has this port");
}

#[test]
fn protection_that_cannot_be_given_stops_the_start() {
    assert_change_refused(r#"authentication-enabled="false""#, r#"authentication-enabled="on""#, "true or false");
    assert_change_refused("Plain", "JSSE", r#"listener "plant" on line 7 uses this, but has no certificate"#);
    assert_change_refused("com.swiftmq.net.Plain", "org.example.Own", "no such socket factory");
    assert_refused(&EVERYTHING.replace("unused", "default"), 22, r#"listener "local" on line 13 uses this"#);
}

#[test]
fn a_faulty_link_route_or_topic_is_refused() {
    for (from, to, message) in [
        (r#"name="site7""#, "", "a router with links needs a name"),
        ("site7", "site/7", "a router's name must"),
        ("archive", "arch+ive", "a router's name must"),
        ("hmac-sha256", "com.example.Own", "no such mechanism"),
        (r#"limit="5""#, r#"limit="many""#, "whole number of hops"),
        ("2500", "999", "of 1000 or more"),
        ("Plain", "JSSE", "but has no certificate; set certificate and private-key"),
        ("4101", "1884", r#"listener "mqtt" on line 4 already has this port"#),
        ("4102", "4101", r#"link listener "sites" on line 18 already has this port"#),
        (r#"port="4102""#, "", r#""port" is missing"#),
        ("4200", "0", "from 1 to 65535"),
        ("hub.example.com", "hub.example.com:4100", "without a port"),
        (r#"window-size="7""#, r#"window-size="0""#, "from 1 to"),
        ("70001", "65535", "from 65536"),
        ("125000", "0", "of 1 or more"),
        ("exclude_by_hop", "exclude-by-hop", r#"the nearest valid name is "exclude_by_hop""#),
        ("retry-time", "retrytime", r#"the nearest valid name is "retry-time""#),
        ("plant/+/alarms", "plant/#/alarms", "is no MQTT filter"),
        ("plant/+/alarms", "$share/g/plant", "shared subscription"),
        ("meters.%.kwh", "meters.a%", "% must be a whole level"),
        ("private/#", "private#", "is no MQTT filter"),
    ] {
        assert_change_refused_in(NETWORK, from, to, message);
    }
    let text = r#"<router name="a"><swiftlet name="sys$routing"><listeners><listener name="a" port="1883"/>
        </listeners></swiftlet></router>"#;
    assert_refused(text, 1, "the default MQTT listener already has this port");
}

#[test]
fn a_faulty_schedule_or_calendar_is_refused() {
    for (from, to, message) in [
        (r#"value="satellite""#, r#"value="satelite""#, r#"no such connector; the nearest valid name is "satellite""#),
        ("Connector Name", "Connector", "the only parameter"),
        ("Routing Connector", "Routing Conector", "the only job"),
        (r#"group="Routing""#, r#"group="Rooting""#, "is in the group"),
        ("at 23:30", "at 24:00", "a time must be"),
        ("at 23:30", "at 11:30pm", "a time must be"),
        ("at 23:30", "23:30", "must be like"),
        ("at 23:30", "start 01:00 stop 02:00 delay 0s", "the delay must be"),
        ("at 23:30", "start 01:00 stop 02:00 delay 1s repeat 0", "repeat must be"),
        (r#"at 23:30" max-runtime="90m"#, "start 01:00 stop 01:00 delay 1h", "stops when it starts"),
        ("90m", "90", "with a unit"),
        ("90m", "99999999999999999h", "with a unit"),
        ("2030-01-01", "01-02-03", "yyyy-MM-dd, such as 2031-12-24, or now"),
        ("forever", "2029-12-31", "before date-from"),
        (r#" calendar="holidays""#, r#" calendar="holiday""#, r#"the nearest valid name is "holidays""#),
        (r#"base-calendar="workdays""#, r#"base-calendar="holidays""#, "in a circle"),
        ("December", "Dezember", "must be a month"),
        (r#""25" month="December""#, r#""30" month="2""#, "no such day"),
        ("2030-08-16", "2030-07-16", "before from"),
        ("day-06", "day-08", "has no attribute"),
    ] {
        assert_change_refused_in(NETWORK, from, to, message);
    }
}

#[test]
fn no_error_shows_a_password() {
    let stated = r#"password="hunter2""#;
    for (from, to) in [
        (stated, r#"password="hunter2${env:""#),
        (stated, r#"password="hunter2${file:absent}""#),
        (stated, r#"password="a&hunter2;""#),
        (stated, r#"password="a"hunter2""#),
        (stated, r#"password="hunter2"#),
        (stated, "password=hunter2"),
        (stated, r#"pasword="hunter2""#),
        (stated, r#"password="hunter2" password="hunter2""#),
        ("<connectors>", r#"<connectors pasword="hunter2">"#),
    ] {
        let error = Config::parse(&NETWORK.replacen(from, to, 1), &NoSources).unwrap_err();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
    assert!(!format!("{:?}", Config::parse(NETWORK, &NoSources).unwrap()).contains("hunter2"));
}

#[test]
fn malformed_xml_is_refused_at_its_line() {
    for (text, line, message) in [
        ("", 1, "no <router>"),
        ("<router>\n<swiftlet>\n", 2, "<swiftlet> is never closed"),
        ("<router>\n<swiftlet>\n</router>", 3, "malformed XML"),
        ("<router/>\n<router/>", 2, "after the end"),
        ("<router/>\n\n# note", 3, "text outside"),
        ("\n<router name=a/>", 2, "enclosed in"),
        ("\n<router name='a' name='b'/>", 2, "duplicated attribute"),
        ("<router\nname='a&b'/>", 2, "write & as &amp;"),
        ("<router name='&own;'/>", 1, "unknown entity"),
        ("<!DOCTYPE router [<!ENTITY own 'x'>]><router name='&own;'/>", 1, "may not declare entities"),
        ("<\0r\0", 1, "save the file as UTF-8"),
    ] {
        assert_refused(text, line, message);
    }
}

#[test]
fn size_depth_and_replacement_are_bounded() {
    assert_refused(&"<a>".repeat(100_000), 1, "more than 32 deep");
    assert_refused(
        &format!("<router {}/>", String::from_iter((0..300).map(|n| format!("a{n}='' ")))),
        1,
        "more than 256",
    );
    let error = Config::parse(&format!("<router/>{}", " ".repeat(4 << 20)), &NoSources).unwrap_err();
    assert!(error.message.contains("limit of 4 MiB"), "{error}");
    let text = format!("<router name='{}'/>", "${file:large}".repeat(5));
    let error = Config::parse(&text, &Always("x".repeat(1 << 20))).unwrap_err();
    assert!(error.message.contains("exceed 4 MiB"), "{error}");
}

#[test]
fn no_error_shows_a_replaced_value() {
    [EVERYTHING, NETWORK].into_iter().for_each(assert_replaced_values_are_hidden);
}

fn assert_replaced_values_are_hidden(file: &str) {
    let pieces: Vec<_> = file.split('"').collect();
    let mut errors = 0;
    for value in (1..pieces.len()).step_by(2) {
        let mut pieces = pieces.clone();
        pieces[value] = "${env:SECRET}";
        if let Err(error) = Config::parse(&pieces.join("\""), &Always("hunter2".into())) {
            assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
            errors += 1;
        }
    }
    assert!(errors > 30, "only {errors} attributes were refused");
}

#[test]
fn an_error_is_one_short_line_whatever_the_file_holds() {
    let text = EVERYTHING.replacen("1884", &format!("1&#10;\u{1b}{}", "x".repeat(10_000)), 1);
    let message = Config::parse(&text, &NoSources).unwrap_err().to_string();
    assert!(message.len() < 250 && !message.contains(char::is_control), "{message}");
}

#[test]
fn an_error_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("routerconfig.xml");
    let assert_starts = |start: &str| {
        let error = Config::load(&path).unwrap_err().to_string();
        assert!(error.starts_with(&format!("{}{start}", path.display())), "{error}");
    };
    assert_starts(": cannot read the file");
    fs::write(&path, b"<router>\n<!-- S\xfcd --></router>").unwrap();
    assert_starts(":2: the text is not valid UTF-8");
    fs::write(&path, "\n\n<router name='${file:absent}'/>").unwrap();
    assert_starts(r#":3: name="${file:absent}": cannot replace"#);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_loads_or_is_refused_at_a_line_that_it_has(
        file in prop::sample::select(&[EVERYTHING, NETWORK][..]),
        edits in prop::collection::vec((any::<Index>(), 0..12_usize, r#"[<>/"'=&;$\{\}!?\[ \n0-9a-cü-]{0,3}"#), 1..4),
    ) {
        let mut text: Vec<char> = file.chars().collect();
        for (at, removed, inserted) in edits {
            let at = at.index(text.len());
            text.splice(at..text.len().min(at + removed), inserted.chars());
        }
        let text = String::from_iter(text);
        match Config::parse(&text, &NoSources) {
            Ok(config) => prop_assert_eq!(config.listeners.len(), config.router.listeners.len()),
            Err(error) => prop_assert!(error.line.is_some_and(|line| line <= text.split('\n').count()), "{}", error),
        }
    }
}
