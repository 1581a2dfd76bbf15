//! Bridges between Spinetail and a real Mosquitto.

use std::{
    collections::BTreeSet,
    io::Read,
    net::{SocketAddr, TcpListener},
    ops::Range,
    path::Path,
    process::Command,
};

use spinetail_e2e::{PATIENCE, Process, prelude::*};
use spinetail_interop::{Mosquitto, free_address};

fn bridged(binary: Binary, remote: SocketAddr, attributes: &str, topics: &str) -> Broker {
    let connection = format!(
        r#"<connections><connection name="cloud" hostname="127.0.0.1" port="{}" retry-time="1000" {attributes}>
           <topics>{topics}</topics></connection></connections>"#,
        remote.port()
    );
    binary.start_with(Config::default().name("site").swiftlet("sys$bridge", "", &connection))
}

/// Makes an issuer, and from it `server` and `site`, each with its `.pem` and `.key`.
fn make_certificates(directory: &Path) {
    for name in ["ca", "server", "site"] {
        let mut command = Command::new("openssl");
        command.current_dir(directory).args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(' '));
        command.args(format!("-subj /CN={name} -keyout {name}.key -out {name}.pem").split(' '));
        if name != "ca" {
            command.args("-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE".split(' '));
            command.args(["-addext", "subjectAltName=IP:127.0.0.1"]);
        }
        Process::spawn(command).expect_success();
    }
}

fn client(address: SocketAddr, id: &str) -> Client {
    Client::connect(address, V5, Connect::new(id).persistent())
}

/// Publishes each number at QoS 1 under `root/1`, and then each at QoS 2 under `root/2`.
fn publish(address: SocketAddr, root: &str, numbers: Range<usize>) {
    let mut publisher = Client::connect(address, V5, Connect::new("publisher"));
    for qos in [1, 2] {
        publisher.publish_all(numbered(numbers.clone()).map(|n| Publish::new(format!("{root}/{qos}"), n).qos(qos)));
    }
    publisher.disconnect();
}

/// Every number must come in order: at QoS 2 once, and at QoS 1 at least once.
fn expect_all(address: SocketAddr, Range { start, end }: Range<usize>) {
    let (mut reader, mut once, mut seen) = (client(address, "reader"), start, BTreeSet::from_iter(0..start));
    while once < end || seen.len() < end {
        let message = reader.consume();
        let number: usize = message.text().parse().unwrap();
        if message.topic.ends_with("/2") {
            assert_eq!(number, once, "at QoS 2");
            once += 1;
        } else if seen.insert(number) {
            assert_eq!(number + 1, seen.len(), "at QoS 1");
        }
    }
    assert!(reader.drain().iter().all(|message| message.topic.ends_with("/1")));
}

/// Returns once the bridge's subscription to `down/#` is in place: the remote handles a connection's packets in order.
fn await_subscription(site: &Broker, remote: SocketAddr) {
    let mut probe = Client::connect(remote, V5, Connect::new("probe")).subscribed("site7/up/probe", 1);
    site.client(V5, "prober").publish(Publish::new("up/probe", "").qos(1));
    probe.consume();
}

fn survive_an_outage_and_kills(binary: Binary, version: &str, with_tls: bool) {
    let (files, secure) = (tempfile::tempdir().unwrap(), free_address());
    let (mut listener, mut attributes) = (String::new(), format!(r#"protocol-version="{version}""#));
    if with_tls {
        make_certificates(files.path());
        let (at, port) = (files.path().display(), secure.port());
        listener = format!(
            "listener {port} 127.0.0.1\ncafile {at}/ca.pem\ncertfile {at}/server.pem\nkeyfile {at}/server.key\n\
             require_certificate true"
        );
        attributes += &format!(r#" trust-store="{at}/ca.pem" certificate="{at}/site.pem" private-key="{at}/site.key""#);
    }
    let mut mosquitto = Mosquitto::start(&listener);
    let remote = mosquitto.address();
    let topics = r#"<topic name="up/#" direction="out" qos="2" remote-prefix="site7/"/>
                    <topic name="down/#" direction="in" qos="2" remote-prefix="site7/"/>"#;
    let mut site = bridged(binary, if with_tls { secure } else { remote }, &attributes, topics);
    await_subscription(&site, remote);
    client(remote, "reader").subscribed("site7/up/1", 2).subscribed("site7/up/2", 2).disconnect();
    site.absent_subscriber(V5, "reader", "down/#", 2);

    // Killed with a window of messages on their way to a remote that answers none of them.
    mosquitto.process().signal(Signal::STOP);
    publish(site.address(), "up", 0..100);
    site.kill();
    mosquitto.process().signal(Signal::CONT);
    publish(remote, "site7/down", 0..500);

    // Killed in an outage.
    mosquitto.stop();
    site.restart();
    publish(site.address(), "up", 100..300);
    site.log().expect(&["bridge \"cloud\" is down"]);
    site.kill_and_restart();
    publish(site.address(), "up", 300..400);

    // Killed as both backlogs drain. This is the only kill with messages on their way in: after its own restart, Mosquitto
    // publishes again what it had already released, which no receiver can tell from a new message.
    let mut witness = site.subscriber(V5, "witness", "down/2", 0);
    mosquitto.restart(&listener);
    witness.consume();
    site.log().expect(&["bridge \"cloud\" is up", &format!("MQTT {version}")]);
    site.kill_and_restart();

    // Mosquitto lets a new message overtake those that it has queued for a connected client. So each of its queues is
    // either filled or read, and never both at once.
    let mut last = Client::connect(remote, V5, Connect::new("last")).subscribed("site7/up/2", 0);
    publish(site.address(), "up", 400..500);
    while last.consume().text() != "499" {}
    expect_all(remote, 0..500);
    expect_all(site.address(), 0..500);
    publish(remote, "site7/down", 500..501);
    expect_all(site.address(), 500..501);
}

fn mqtt_5_loses_nothing(binary: Binary) {
    survive_an_outage_and_kills(binary, "5", false);
}

fn mqtt_5_over_tls_loses_nothing(binary: Binary) {
    survive_an_outage_and_kills(binary, "5", true);
}

fn mqtt_311_loses_nothing(binary: Binary) {
    survive_an_outage_and_kills(binary, "3.1.1", false);
}

fn mqtt_311_over_tls_loses_nothing(binary: Binary) {
    survive_an_outage_and_kills(binary, "3.1.1", true);
}

fn a_remote_with_another_issuer_is_sent_nothing(binary: Binary) {
    let (ours, theirs, secure) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), free_address());
    [&ours, &theirs].into_iter().for_each(|files| make_certificates(files.path()));
    let (at, port) = (theirs.path().display(), secure.port());
    let _mosquitto =
        Mosquitto::start(&format!("listener {port} 127.0.0.1\ncertfile {at}/server.pem\nkeyfile {at}/server.key"));
    let attributes = format!(r#"trust-store="{}/ca.pem""#, ours.path().display());
    let site = bridged(binary, secure, &attributes, r#"<topic name="up/#"/>"#);
    site.log().expect(&["bridge \"cloud\" is down", "TLS failed"]);
    assert_eq!(site.log().matching(&["is up"]), [""; 0]);
}

fn the_bridge_offers_its_alpn_names(binary: Binary) {
    let (files, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    make_certificates(files.path());
    let attributes = format!(r#"trust-store="{}/ca.pem" alpn="x-amzn-mqtt-ca""#, files.path().display());
    let _site = bridged(binary, listener.local_addr().unwrap(), &attributes, r#"<topic name="up/#"/>"#);
    let (mut socket, mut header) = (listener.accept().unwrap().0, [0; 5]);
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.read_exact(&mut header).unwrap();
    let mut hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
    socket.read_exact(&mut hello).unwrap();
    assert!(hello.windows(15).any(|bytes| bytes == b"\x0ex-amzn-mqtt-ca"));
}

/// Each side publishes in turn, so an echo would come before the other side's next message.
fn expect_values_and_no_echo(sides: [SocketAddr; 2]) {
    Client::connect(sides[0], V5, Connect::new("first")).publish(Publish::new("both/ready", "0").qos(1).retain());
    Client::connect(sides[1], V5, Connect::new("first")).publish(Publish::new("both/ready1", "1").qos(1).retain());
    let mut clients = [(sides[0], "both/ready1"), (sides[1], "both/ready")].map(|(address, others)| {
        Client::connect(address, V5, Connect::new("first")).subscribed(others, 1).consume();
        Client::connect(address, V5, Connect::new("talker")).subscribed("both/x", 1)
    });
    for round in 0..6 {
        clients[round % 2].publish(Publish::new("both/x", round.to_string()).qos(1).retain());
        for (client, address) in clients.iter_mut().zip(sides) {
            assert_eq!(client.consume().text(), round.to_string());
            let value = Client::connect(address, V5, Connect::new("late")).subscribed("both/x", 1).consume();
            assert_eq!((value.text(), value.retain), (round.to_string(), true));
        }
    }
}

fn our_bridge_keeps_retained_values_and_does_not_echo(binary: Binary) {
    for version in ["5", "3.1.1"] {
        let mosquitto = Mosquitto::start("");
        let (attributes, topic) =
            (format!(r#"protocol-version="{version}""#), r#"<topic name="both/#" direction="both"/>"#);
        let site = bridged(binary, mosquitto.address(), &attributes, topic);
        expect_values_and_no_echo([site.address(), mosquitto.address()]);
    }
}

fn mosquittos_bridge_keeps_retained_values_and_does_not_echo(binary: Binary) {
    for version in ["mqttv311", "mqttv31"] {
        let broker = binary.start();
        let mosquitto = Mosquitto::start(&format!(
            "connection up\naddress {}\nclientid other\nbridge_protocol_version {version}\ntopic both/# both 1",
            broker.address()
        ));
        expect_values_and_no_echo([broker.address(), mosquitto.address()]);
    }
}

on_every_binary!(
    mqtt_5_loses_nothing,
    mqtt_5_over_tls_loses_nothing,
    mqtt_311_loses_nothing,
    mqtt_311_over_tls_loses_nothing,
    a_remote_with_another_issuer_is_sent_nothing,
    the_bridge_offers_its_alpn_names,
    our_bridge_keeps_retained_values_and_does_not_echo,
    mosquittos_bridge_keeps_retained_values_and_does_not_echo,
);
