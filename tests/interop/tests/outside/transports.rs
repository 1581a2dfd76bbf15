//! `mosquitto_pub` over TLS, and MQTT.js over WebSocket.

use std::process::Command;

use spinetail_e2e::Process;
use spinetail_e2e::prelude::*;
use spinetail_e2e::transports::Authority;

const TLS: &str = r#"certificate="server.crt" private-key="server.key""#;

/// Has a plain listener, and then one with `attributes`.
fn start(binary: Binary, attributes: &str) -> Broker {
    let authority = Authority::new("ca");
    let setup = binary.setup().file("ca.pem", authority.pem()).config(format!(
        r#"<router><swiftlet name="sys$mqtt"><listeners><listener name="plain" bindaddress="127.0.0.1" port="0"/>
        <listener name="other" bindaddress="127.0.0.1" port="0" {attributes}/></listeners></swiftlet></router>"#
    ));
    ["server", "client"].into_iter().for_each(|name| authority.issue(name).write(setup.dir(), name));
    setup.start()
}

fn mosquitto_pub_gets_in_with_a_client_certificate_and_not_without(binary: Binary) {
    let broker = start(binary, &format!(r#"{TLS} trust-store="ca.pem" client-auth="required""#));
    let mut subscriber = broker.subscriber(V5, "subscriber", "t", 1);
    let publish = |args: &str| {
        let mut command = Command::new("mosquitto_pub");
        command.current_dir(broker.setup().dir()).env("XDG_CONFIG_HOME", broker.setup().dir());
        command.args(["-h", "127.0.0.1", "-p", &broker.addresses(2)[1].port().to_string()]);
        command.args("--cafile ca.pem -t t -q 1".split(' ')).args(args.split(' '));
        Process::spawn(command)
    };
    assert!(!publish("-m refused").wait().success());
    for version in ["tlsv1.2", "tlsv1.3"] {
        publish(&format!("--cert client.crt --key client.key --tls-version {version} -m {version}")).expect_success();
    }
    subscriber.expect(["tlsv1.2", "tlsv1.3"]);
}

fn mqtt_js_exchanges_messages_over_websocket_with_and_without_tls(binary: Binary) {
    for (scheme, tls) in [("ws", ""), ("wss", TLS)] {
        let broker = start(binary, &format!(r#"websocket="true" {tls}"#));
        let mut command = Command::new("node");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/mqtt-js/websocket.test.mjs"));
        command.arg(format!("{scheme}://{}/mqtt", broker.addresses(2)[1]));
        command.env("NODE_EXTRA_CA_CERTS", broker.setup().dir().join("ca.pem"));
        let mut node = Process::spawn(command);
        node.expect_success();
        assert_eq!(node.log().matching(&["passed"]), ["version 3 passed", "version 4 passed", "version 5 passed"]);
    }
}

on_every_binary!(
    mosquitto_pub_gets_in_with_a_client_certificate_and_not_without,
    mqtt_js_exchanges_messages_over_websocket_with_and_without_tls,
);
