//! `pub`, `sub`, `import` and `check`, and through them the client, against a real broker.

use std::fs::{self, File};
use std::process::Command;

use spinetail_e2e::prelude::*;
use spinetail_e2e::transports::Authority;
use spinetail_e2e::{Process, Setup};

fn spawn(setup: &Setup, line: &str) -> Process {
    setup.spawn(&Vec::from_iter(line.split(' ')))
}

/// Runs `pub` or `sub` against the broker's first listener.
fn tool(broker: &Broker, line: &str) -> Process {
    spawn(broker.setup(), &format!("{line} -h 127.0.0.1 -p {}", broker.address().port()))
}

fn output(mut process: Process) -> Vec<String> {
    process.expect_success();
    process.log().lines()
}

fn pub_sends_text_files_and_nothing_at_each_qos_and_version(binary: Binary) {
    let broker = binary.setup().file("big", "é\n".repeat(1 << 20)).start();
    let mut subscriber = broker.subscriber(V5, "watch", "t", 2);
    for (flags, qos, payload) in
        [("-m -5 -V mqttv31", 0, "-5".into()), ("-f big -V 311", 1, "é\n".repeat(1 << 20)), ("-n", 2, String::new())]
    {
        tool(&broker, &format!("pub -t t -q {qos} {flags}")).expect_success();
        let message = subscriber.consume();
        assert!(message.qos == qos && message.payload == payload.as_bytes(), "{flags}");
    }
}

fn lines_of_standard_input_wait_in_a_session_and_sub_takes_only_its_count(binary: Binary) {
    let lines = Vec::from_iter(numbered(0..3000));
    let broker = binary.setup().file("lines", lines.join("\n")).start();
    tool(&broker, "sub -t t -q 2 -c -i panel -E").expect_success();
    let url = format!("mqtt://{}/t", broker.address());
    let input = File::open(broker.setup().dir().join("lines")).unwrap();
    assert!(
        Command::new(binary.path()).args(["pub", "-l", "-q", "2", "-L", &url]).stdin(input).status().unwrap().success()
    );
    assert_eq!(output(tool(&broker, "sub -t t -q 2 -c -i panel -C 10")), lines[..10]);
    assert_eq!(output(tool(&broker, "sub -t t -q 2 -c -i panel -C 2990")), lines[10..]);
}

fn sub_filters_formats_and_times_out(binary: Binary) {
    let broker = binary.start();
    tool(&broker, "pub -t a/1 -m one -r").expect_success();
    tool(&broker, "pub -t b/1 -m two -r").expect_success();
    assert_eq!(output(tool(&broker, "sub -t a/# -t b/# -T a/+ -v -C 1")), ["b/1 two"]);
    assert_eq!(output(tool(&broker, "sub -t a/# -t b/# -N -C 2")), ["onetwo"]);
    let mut waiting = tool(&broker, "sub -t # -R -W 3 -k 1");
    assert_eq!((waiting.wait().code(), waiting.log().lines()), (Some(27), vec!["Timed out".into()]));
}

fn the_will_is_published_after_a_kill_and_not_after_an_interrupt(binary: Binary) {
    let broker = binary.start();
    tool(&broker, "pub -t ready -m yes -r").expect_success();
    let mut watcher = broker.subscriber(V5, "watch", "will", 1);
    for (signal, name) in [(Signal::INT, "interrupted"), (Signal::KILL, "killed")] {
        let mut sub = tool(&broker, &format!("sub -t ready --will-topic will --will-payload {name} --will-qos 1"));
        sub.log().expect(&["yes"]);
        sub.signal(signal);
        assert_eq!(sub.wait().success(), signal == Signal::INT);
    }
    watcher.expect(["killed"]);
}

fn flags_and_named_connections_reach_a_broker_through_tls_and_websocket(binary: Binary) {
    let authority = Authority::new("ca");
    let tls =
        r#"port="0" certificate="broker.crt" private-key="broker.key" trust-store="ca.pem" client-auth="required""#;
    let setup = binary.setup().file("ca.pem", authority.pem()).file("other.pem", Authority::new("other").pem()).config(
        format!(
            r#"<router><swiftlet name="sys$mqtt"><listeners><listener name="tls" bindaddress="127.0.0.1" {tls}/>
           <listener name="wss" bindaddress="127.0.0.1" websocket="true" {tls}/></listeners></swiftlet></router>"#
        ),
    );
    ["broker", "site"].iter().for_each(|name| authority.issue(name).write(setup.dir(), name));
    let broker = setup.start();
    let identity = "--cert site.crt --key site.key";
    tool(&broker, &format!("pub -t t -m secure -r -q 1 --cafile ca.pem {identity}")).expect_success();
    tool(&broker, &format!("pub -t t -m x --cafile other.pem {identity}")).expect_failure(&["TLS failed"]);

    let xml = format!(
        r#"<router name="site7"><swiftlet name="sys$bridge" home-broker="cloud"><connections>
             <connection name="cloud" hostname="127.0.0.1" port="{}" trust-store="ca.pem" bridge-state="normal"
                         certificate="site.crt" private-key="site.key" websocket="true">
               <bridge-credentials userid="site7" password="s3cret"/>
               <topics><topic name="sensors/#" direction="out" qos="1" remote-prefix="site7/"/></topics>
             </connection></connections></swiftlet></router>"#,
        broker.addresses(2)[1].port()
    );
    fs::write(broker.setup().dir().join("site.xml"), xml).unwrap();
    let run = |line| spawn(broker.setup(), &format!("{line} --config site.xml"));
    assert_eq!(output(run("sub -t t -C 1")), ["secure"]);
    assert_eq!(output(run("sub -t t -C 1 --connection cloud")), ["secure"]);
    run("sub -t t --connection clout").expect_failure(&[r#"no connection "clout"; it has ["cloud"]"#]);
    run("sub -t t -i site7.cloud").expect_failure(&["bridge"]);
    let summary = output(run("check")).join("\n");
    for part in ["(home broker)", "WebSocket over TLS", r#""sensors/#" here, "site7/sensors/#" there, QoS 1"#] {
        assert!(summary.contains(part) && !summary.contains("s3cret"), "{summary}");
    }
}

fn an_imported_login_works_and_a_wrong_one_fails_without_showing_it(binary: Binary) {
    let users = r#"<router><swiftlet name="sys$authentication" authentication-enabled="true">
        <groups><group name="g"><topic-grants><topic-grant name="t"/></topic-grants></group></groups>
        <users><user name="ann" password="{xor}MiYvPiwsKG8tOw==" group="g"/></users></swiftlet></router>"#;
    let broker = binary.setup().config(users).start();
    let zero = format!(
        r#"/config/http/port = 8080
           /config/connection/messaging/hub = {{ "hostname": "127.0.0.1", "port": {},
             "bridgeCredentials": {{ "userid": "ann", "password": "mypassw0rd" }} }}"#,
        broker.address().port()
    );
    let folder = broker.setup().dir();
    fs::write(folder.join("zero.config"), zero).unwrap();
    let import = Command::new(binary.path()).arg("import").arg(folder.join("zero.config")).output().unwrap();
    assert!(import.status.success() && import.stderr.starts_with(b"zero.config:1: not carried over: "));
    fs::write(folder.join("app.xml"), import.stdout).unwrap();
    spawn(broker.setup(), "pub --config app.xml --connection hub -t t -m hello -q 1 -r").expect_success();
    assert_eq!(output(tool(&broker, "sub -t t -C 1 -u ann -P mypassw0rd")), ["hello"]);
    tool(&broker, "pub -t other -n -q 1 -u ann -P mypassw0rd").expect_failure(&["\"other\": not authorized"]);
    tool(&broker, "sub -t other -u ann -P mypassw0rd").expect_failure(&["refused the subscription"]);
    let mut wrong = tool(&broker, "sub -t t -u ann -P s3cret");
    wrong.expect_failure(&["refused the connection"]);
    assert!(wrong.log().matching(&["s3cret"]).is_empty());
}

fn mistakes_in_the_flags_are_named(binary: Binary) {
    let broker = binary.start();
    for (line, part) in [
        ("pub -t a/# -n", "wildcard"),
        ("pub -t t -n -m x", "cannot be used with"),
        ("pub -t t -f missing", "cannot read \"missing\""),
        ("pub -t t -n -q 3", "must be 0, 1 or 2"),
        ("sub -t #/a", "no topic filter"),
        ("sub -t t -c", "--id"),
    ] {
        tool(&broker, line).expect_failure(&[part]);
    }
    assert!(output(spawn(broker.setup(), "sub --help")).iter().any(|line| line.contains("-h, --host")));
}

on_every_binary!(
    pub_sends_text_files_and_nothing_at_each_qos_and_version,
    lines_of_standard_input_wait_in_a_session_and_sub_takes_only_its_count,
    sub_filters_formats_and_times_out,
    the_will_is_published_after_a_kill_and_not_after_an_interrupt,
    flags_and_named_connections_reach_a_broker_through_tls_and_websocket,
    an_imported_login_works_and_a_wrong_one_fails_without_showing_it,
    mistakes_in_the_flags_are_named,
);
