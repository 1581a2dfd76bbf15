//! `spinetail import`: the same clients against a Mosquitto, and against a Spinetail with what was imported from it.

use std::{collections::BTreeMap, fs, net::SocketAddr, path::Path, process::Command};

use spinetail_e2e::{
    Process, Setup,
    prelude::*,
    transports::{Authority, Peer, socket},
};
use spinetail_interop::{Mosquitto, free_address, run_mosquitto};

const ACL: &str = "\
topic read public/#
user admin
topic #
topic $end
topic $aws/#
user ann
topic read #
topic write plant/line1/#
topic read plant/line1/state
topic deny secret/#
topic write my room/<lamp> & \"fan\"
user bob
topic read plant/+/state
topic write plant/+/state
topic write $SYS/#
topic read $aws/+
user x+y
topic read $end
pattern read $end
pattern read home/%u/#
pattern write home/%c/#
pattern deny locked/%u
";
const TOPICS: [&str; 17] = [
    "public/a",
    "plant/line1/state",
    "plant/line1/speed",
    "plant/line2/state",
    "plant/line1",
    "plant.line1",
    "secret",
    "secret/a",
    "my room/<lamp> & \"fan\"",
    "home/ann/a",
    "home/bob/a",
    "home/cy/a",
    "home/a/b/a",
    "home/anonymous/a",
    "locked/cy",
    "$aws/a",
    "$SYS/a",
];

/// Starts Mosquitto on the lines of `more` in the folder of `setup`, and Spinetail on their import.
fn start_both(binary: Binary, setup: Setup, more: &str) -> (Process, SocketAddr, Broker) {
    let address = free_address();
    let text = format!("user root\nlog_dest stderr\nlistener {} 127.0.0.1\n{more}\n", address.port());
    let text = text.replace("DIR", setup.dir().to_str().unwrap());
    let setup = setup.file("mosquitto.conf", text);
    let file = setup.dir().join("mosquitto.conf");
    let mosquitto = run_mosquitto(&file);
    let import = Command::new(binary.path()).arg("import").arg(file).output().unwrap();
    assert!(import.status.success(), "{import:?}");
    let xml = String::from_utf8(import.stdout).unwrap();
    (mosquitto, address, setup.config(xml).args(&["--listen", "127.0.0.1:0"]).start())
}

/// Each password is the user's name backwards.
fn add_users(folder: &Path, users: &[(&str, &str)]) {
    fs::write(folder.join("passwords"), "plain:nialp\n").unwrap();
    for (user, hash) in users {
        let mut command = Command::new("mosquitto_passwd");
        command.current_dir(folder).args(["-H", hash, "-b", "passwords", user, &password(user)]);
        Process::spawn(command).expect_success();
    }
}

fn password(user: &str) -> String {
    user.chars().rev().collect()
}

fn login(user: &str, id: &str) -> Connect {
    Connect::new(id).login(user, password(user))
}

fn is_admitted(address: SocketAddr, connect: Connect) -> bool {
    Connection::open(address, V5).handshake(connect).reason == 0
}

/// Subscribes to each filter and then to `$end`, which must have a value, and gives the values that came before that.
fn values(client: &mut Client, filters: &[&str], qos: u8) -> BTreeMap<String, Publish> {
    for filter in filters.iter().chain(&["$end"]) {
        client.request(Subscribe::new(1, [Filter::new(*filter, qos)]));
    }
    let values = std::iter::repeat_with(|| client.consume()).take_while(|value| value.topic != "$end");
    values.map(|value| (value.topic.clone(), value)).collect()
}

/// For each of [`TOPICS`]: `r` if it may be read, `w` if written, `b` for both and `-` for neither.
fn rights(address: SocketAddr, connect: Connect) -> String {
    let mut client = Client::connect(address, V5, connect);
    let readable = values(&mut client, &["#", "$aws/#"], 0);
    client.unsubscribe(&["#", "$aws/#"]);
    let right = |topic| match (readable.contains_key(topic), client.try_publish(Publish::new(topic, "x").qos(1)) < 0x80)
    {
        (true, true) => 'b',
        (true, false) => 'r',
        (false, true) => 'w',
        (false, false) => '-',
    };
    TOPICS.into_iter().map(right).collect()
}

fn the_same_logins_and_topics_are_allowed_and_denied(binary: Binary) {
    let setup = binary.setup().file("acl", ACL);
    let (old, new) = ("sha512", "sha512-pbkdf2");
    add_users(setup.dir(), &[("admin", new), ("ann", old), ("bob", new), ("cy", new), ("a/b", old), ("x+y", new)]);
    fs::create_dir(setup.dir().join("conf.d")).unwrap();
    let setup = setup.file("conf.d/access.conf", "allow_anonymous true\n");
    let (_mosquitto, original, broker) =
        start_both(binary, setup, "include_dir DIR/conf.d\npassword_file DIR/passwords\nacl_file DIR/acl");

    for (name, address) in [("Mosquitto", original), ("Spinetail", broker.address())] {
        let wrong = Connect::new("a").login("ann", "wrong");
        let nameless = Connect { username: Some("bob".into()), ..Connect::new("a") };
        for connect in [wrong, nameless, login("nobody", "a"), login("plain", "a")] {
            assert!(!is_admitted(address, connect.clone()), "{name} admits {connect:?}");
        }
        let seeds = TOPICS[..16].iter().chain(&["$end"]).map(|topic| Publish::new(*topic, "x").qos(1).retain());
        Client::connect(address, V5, login("admin", "seeder")).publish_all(seeds);
        for (connect, expected) in [
            (login("admin", "admin"), "bbbbbbbbbbbbbbbb-"),
            (login("ann", "ann"), "rbbrbr--bbrrrrr--"),
            (login("bob", "other"), "-b-b------r----r-"),
            (login("cy", "cy"), "-----------b-----"),
            (login("a/b", "slash"), "------------r----"),
            (login("x+y", "bob"), "-----------------"),
            (Connect::new("anonymous"), "r------------w---"),
        ] {
            assert_eq!(rights(address, connect.clone()), expected, "{name} with {connect:?}");
        }
    }
    let mut admin = broker.connect(V5, login("admin", "addresser"));
    assert_eq!(admin.try_publish(Publish::new("$router/router/public/a", "x").qos(1)), 0x87);
}

fn without_allow_anonymous_a_client_needs_its_password(binary: Binary) {
    let setup = binary.setup();
    add_users(setup.dir(), &[("bob", "sha512-pbkdf2")]);
    let (_mosquitto, original, broker) = start_both(binary, setup, "password_file DIR/passwords");
    for address in [original, broker.address()] {
        let admitted =
            [Connect::new("a"), login("anonymous", "a"), login("bob", "a")].map(|it| is_admitted(address, it));
        assert_eq!(admitted, [false, false, true]);
    }
}

fn a_certificate_supplies_the_name_and_its_rights(binary: Binary) {
    let (authority, stranger) = (Authority::new("ca"), Authority::new("stranger"));
    let setup =
        binary.setup().file("ca.pem", authority.pem()).file("acl", "user pump\ntopic pump/#\npattern read all/#");
    authority.issue("server").write(setup.dir(), "server");
    let lines = "certfile DIR/server.crt\nkeyfile DIR/server.key\ncafile DIR/ca.pem\nrequire_certificate true\n\
                 use_identity_as_username true\nacl_file DIR/acl";
    let (_mosquitto, original, broker) = start_both(binary, setup, lines);
    for address in [original, broker.address()] {
        let connect = |pair| Peer::try_connect(authority.connect(socket(address), pair), Connect::new("a"));
        let (own, foreign) = (authority.issue("pump"), stranger.issue("pump"));
        assert!(connect(None).is_err() && connect(Some(&foreign)).is_err());
        let mut pump = connect(Some(&own)).unwrap().subscribed("#");
        ["all/a", "other/a", "pump/a"].into_iter().for_each(|topic| pump.send(Publish::new(topic, "x")));
        assert_eq!(pump.receive().topic, "pump/a");
    }
}

fn an_imported_bridge_carries_the_same_topics(binary: Binary) {
    let hub = Mosquitto::start("");
    let mut reader = Client::connect(hub.address(), V5, Connect::new("reader")).subscribed("site7/#", 1);
    let lines =
        format!("allow_anonymous true\nconnection hub\naddress {}\ntopic up/# out 1 \"\" site7/", hub.address());
    let (_mosquitto, original, broker) = start_both(binary, binary.setup(), &lines);
    for (name, address) in [("mosquitto", original), ("spinetail", broker.address())] {
        // Retained, so that they cross whenever the bridge comes up.
        let values = ["down", "up"].map(|way| Publish::new(format!("{way}/{name}"), name).qos(1).retain());
        Client::connect(address, V5, Connect::new("a")).publish_all(values);
        let first = std::iter::repeat_with(|| reader.consume()).find(|message| message.text() == name).unwrap();
        assert_eq!(first.topic, format!("site7/up/{name}"));
    }
}

fn copy(broker: &Broker, from: SocketAddr, login: &str, more: &[&str]) -> Process {
    let (port, to) = (from.port().to_string(), format!("mqtt://{login}{}", broker.address()));
    broker.setup().spawn(&[&["import", "retained", "-h", "127.0.0.1", "-p", &port, "--to", &to], more].concat())
}

fn retained_values_keep_their_qos_and_properties_and_outnumber_mosquittos_queue(binary: Binary) {
    let properties = vec![
        Property::PayloadFormat(1),
        Property::ContentType("text/plain".into()),
        Property::user("site", "north"),
        Property::user("site", "south"),
    ];
    let rich = Publish { properties, ..Publish::new("rich", "text").qos(2) };
    let plain =
        (0..4500).map(|number| Publish::new(format!("v/{number}"), vec![0xFF; 1 + number % 9]).qos((number % 3) as u8));
    let sent = Vec::from_iter(plain.chain([rich]).map(Publish::retain));
    let expiring = Publish::new("brief", "x").qos(1).retain().with(Property::MessageExpiry(90_000));

    let (mosquitto, broker) = (Mosquitto::start("max_queued_messages 1000"), binary.start());
    Client::connect(mosquitto.address(), V5, Connect::new("a")).publish_all(sent.iter().cloned().chain([expiring]));
    let mut copy = copy(&broker, mosquitto.address(), "", &["-t", "+/#"]);
    copy.expect_success();
    copy.log().expect(&["copied 4502 of 4502", "1500 at QoS 0, 1501 at QoS 1 and 1501 at QoS 2"]);

    let mut reader = broker.client(V5, "reader");
    reader.publish(Publish::new("$end", "x").qos(2).retain());
    let mut found = values(&mut reader, &["#"], 2);
    assert!(matches!(found.remove("brief").unwrap().properties[..], [Property::MessageExpiry(80_000..=90_000)]));
    assert_eq!(found.len(), sent.len());
    for value in sent {
        assert_eq!(found[&value.topic].clone().id(0), value);
    }
}

fn values_that_the_destination_refuses_are_counted_and_fail_the_copy(binary: Binary) {
    let access = r#"<groups><group name="public"><topic-grants><topic-grant name="a/yes/#"/></topic-grants></group></groups>
                    <users><user name="ann" password="right"/></users>"#;
    let broker =
        binary.start_with(Config::default().swiftlet("sys$authentication", r#"authentication-enabled="true""#, access));
    let mosquitto = Mosquitto::start("");
    let values = [("a/yes/0", 0), ("a/no/0", 0), ("b", 1), ("a/yes/1", 1), ("a/no/1", 1)];
    let values = values.map(|(topic, qos)| Publish::new(topic, "x").qos(qos).retain());
    Client::connect(mosquitto.address(), V5, Connect::new("a")).publish_all(values);
    copy(&broker, mosquitto.address(), "ann:right@", &["-t", "a/#", "-t", "a/yes/+"]).expect_failure(&[
        "copied 2 of 4",
        "refused the message to \"a/no/1\"",
        "\"a/no/0\" cannot be read back",
        "2 values were not copied",
    ]);
    copy(&broker, mosquitto.address(), "ann:right@", &["-t", "$SYS/#"]).expect_failure(&["cannot be copied"]);
}

fn a_source_that_has_more_values_than_it_sends_fails_the_copy(binary: Binary) {
    let (mosquitto, broker) = (Mosquitto::start("sys_interval 1"), binary.start());
    let mut client = Client::connect(mosquitto.address(), V5, Connect::new("a"));
    client.publish_all(numbered(0..500).map(|number| Publish::new(format!("$own/{number}"), "x").qos(1).retain()));
    client.subscribe("$SYS/broker/retained messages/count", 0);
    while client.consume().text().parse::<u32>().unwrap() < 500 {}
    copy(&broker, mosquitto.address(), "", &[]).expect_failure(&["copied 0 of 0", "more values than it sent"]);
}

fn values_that_have_expired_are_not_taken_for_lost_ones(binary: Binary) {
    let (mosquitto, broker) = (Mosquitto::start("sys_interval 1"), binary.start());
    let mut client = Client::connect(mosquitto.address(), V5, Connect::new("a"));
    let brief = |number| Publish::new(format!("$SYS/broker/connection/{number}/state"), "1").qos(1).retain();
    client.publish_all(numbered(0..50).map(|number| brief(number).with(Property::MessageExpiry(1))));
    // Mosquitto counts them until a subscription finds that they have expired. Its uptime comes every second or two.
    client.subscribe("$SYS/broker/uptime", 0);
    std::iter::repeat_with(|| client.consume()).take(4).for_each(drop);
    let mut copy = copy(&broker, mosquitto.address(), "", &[]);
    copy.expect_success();
    copy.log().expect(&["copied 0 of 0"]);
}

on_every_binary!(
    values_that_have_expired_are_not_taken_for_lost_ones,
    the_same_logins_and_topics_are_allowed_and_denied,
    without_allow_anonymous_a_client_needs_its_password,
    a_certificate_supplies_the_name_and_its_rights,
    an_imported_bridge_carries_the_same_topics,
    retained_values_keep_their_qos_and_properties_and_outnumber_mosquittos_queue,
    values_that_the_destination_refuses_are_counted_and_fail_the_copy,
    a_source_that_has_more_values_than_it_sends_fails_the_copy,
);
