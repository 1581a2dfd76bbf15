//! Logging in, and what is never shown.

use std::{
    io::Write,
    process::{Command, Output, Stdio},
};

use spinetail_e2e::prelude::*;

use crate::{BAD_PASSWORD, NOT_AUTHORIZED, login, user, watcher, with_users};

fn passwd(binary: Binary, input: &str) -> Output {
    let mut command = Command::new(binary.path());
    let command = command.arg("passwd").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

fn hash(binary: Binary, input: &str) -> String {
    String::from_utf8(passwd(binary, input).stdout).unwrap().trim_end().into()
}

fn hashed_user(name: &str, hash: &str) -> String {
    format!(r#"<user name="{name}" password="{hash}" group="own"/>"#)
}

fn passwd_makes_a_salted_hash_that_logs_in_and_refuses_an_empty_password(binary: Binary) {
    let hashes = ["secret of a\r\n", "secret of a"].map(|input| hash(binary, input));
    assert!(hashes[0].starts_with("$argon2id$") && hashes[0] != hashes[1]);
    for hash in hashes {
        binary.start_with(with_users(&hashed_user("a", &hash))).connect(V311, login("a", "c")).ping();
    }
    let empty = passwd(binary, "\n");
    assert_eq!((empty.status.code(), empty.stdout.len()), (Some(1), 0));
}

fn wrong_logins_are_refused_and_no_output_holds_a_secret(binary: Binary) {
    let hash = hash(binary, "secret of hashed");
    let hosts = r#"><host-access-list><host-access-entry name="10.0.0.0/8"/></host-access-list></user>"#;
    let users = hashed_user("hashed", &hash) + &user("far", "own").replace("/>", hosts) + r#"<user name="bare"/>"#;
    let mut broker = binary.setup().config(with_users(&users)).args(&["--log-level", "debug"]).start();
    broker.connect(V5, login("hashed", "c")).disconnect();
    for (connect, reason) in [
        (Connect::new("c"), NOT_AUTHORIZED),
        (login("far", "c"), NOT_AUTHORIZED),
        (login("nobody", "c"), BAD_PASSWORD),
        (Connect::new("c").login("watch", "secret of hashed"), BAD_PASSWORD),
        (Connect::new("c").login("hashed", "secret of watch"), BAD_PASSWORD),
        (Connect::new("c").login("hashed", &*hash), BAD_PASSWORD),
        (Connect::new("c").login("bare", ""), BAD_PASSWORD),
        (Connect { password: None, ..login("bare", "c") }, BAD_PASSWORD),
    ] {
        assert_eq!(broker.refusal(V5, connect.clone()), reason, "{connect:?}");
    }
    broker.stop();
    broker.log().expect(&["nobody", "is unknown, or its password is wrong"]);
    let mut check = broker.setup().spawn_check();
    check.expect_success();
    for secret in ["secret of", hash.rsplit('$').next().unwrap()] {
        assert_eq!([broker.log().matching(&[secret]), check.log().matching(&[secret])].concat(), [""; 0]);
    }
}

fn a_client_with_no_name_has_the_grants_of_anonymous(binary: Binary) {
    let broker = binary.start_with(with_users(r#"<user name="anonymous" group="own"/>"#));
    let mut client = broker.client(V5, "c");
    assert_eq!(["anonymous/x", "x"].map(|to| client.try_publish(Publish::new(to, "").qos(1))), [0, NOT_AUTHORIZED]);
    assert_eq!(broker.refusal(V5, login("nobody", "d")), BAD_PASSWORD);
}

fn packets_behind_a_connect_wait_for_its_password(binary: Binary) {
    let broker = binary.start_with(with_users(&hashed_user("a", &hash(binary, "secret of a"))));
    let mut watch = watcher(&broker, "#");
    for password in ["wrong", "secret of a"] {
        let (mut client, connect) = (broker.open(V311), Connect::new("c").login("a", password));
        let bytes = [connect.encode(V311), Publish::new("a/x", password).encode(V311), vec![0xe0, 0]].concat();
        client.send(bytes);
        client.rest();
    }
    assert_eq!(watch.expect_one().text(), "secret of a");
}

fn a_connected_client_is_served_while_a_storm_of_logins_waits(binary: Binary) {
    let broker = binary.start_with(with_users(&hashed_user("fleet", &hash(binary, "secret of fleet"))));
    let mut watch = watcher(&broker, "#");
    let is_wrong = |number: usize| number % 5 == 4;
    let storm = Vec::from_iter((0..200).map(|number| {
        let mut device = broker.open(V5);
        device.send(login(if is_wrong(number) { "stranger" } else { "fleet" }, &number.to_string()));
        device
    }));
    for (number, mut device) in storm.into_iter().enumerate() {
        watch.ping();
        let Some(ServerPacket::ConnAck(connack)) = device.packet() else { panic!("device {number} has no CONNACK") };
        assert_eq!(connack.reason, if is_wrong(number) { BAD_PASSWORD } else { 0 });
    }
}

on_every_binary!(
    passwd_makes_a_salted_hash_that_logs_in_and_refuses_an_empty_password,
    wrong_logins_are_refused_and_no_output_holds_a_secret,
    a_client_with_no_name_has_the_grants_of_anonymous,
    packets_behind_a_connect_wait_for_its_password,
    a_connected_client_is_served_while_a_storm_of_logins_waits,
);
also_with_threads!(a_connected_client_is_served_while_a_storm_of_logins_waits);
