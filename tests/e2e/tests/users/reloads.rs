//! Changes to users and grants, while clients are connected.

use std::fs;

use spinetail_e2e::{Process, prelude::*};

use crate::{BAD_PASSWORD, NOT_AUTHORIZED, login, user, watcher, with_users};

const ADMINISTRATIVE_ACTION: u8 = 0x98;

fn spawn_reload(broker: &Broker) -> Process {
    broker.setup().spawn(&["reload", "--data-dir", broker.data_dir().to_str().unwrap()])
}

fn reload(broker: &Broker, config: &Config) {
    fs::write(broker.setup().dir().join("routerconfig.xml"), config.to_string()).unwrap();
    spawn_reload(broker).expect_success();
}

fn a_file_that_cannot_be_read_leaves_the_rules_in_force(binary: Binary) {
    let config = with_users(r#"<user name="u1" password="${file:password.txt}" group="${file:group.txt}"/>"#);
    let broker = binary.setup().config(config).file("password.txt", "secret of u1").file("group.txt", "own").start();
    let mut u1 = broker.connect(V5, login("u1", "u1"));
    for name in ["routerconfig.xml", "password.txt", "group.txt"] {
        // Permissions would not stop a test that runs as root.
        let (path, aside) = (broker.setup().dir().join(name), broker.setup().dir().join("aside"));
        fs::rename(&path, &aside).unwrap();
        let mut command = spawn_reload(&broker);
        assert!(!command.wait().success());
        command.log().expect(&[name, "cannot read"]);
        assert_eq!(broker.refusal(V5, login("nobody", "c")), BAD_PASSWORD);
        assert_eq!(["u1/x", "u2/x"].map(|topic| u1.try_publish(Publish::new(topic, "").qos(1))), [0, NOT_AUTHORIZED]);
        broker.connect(V5, login("u1", "again")).disconnect();
        fs::rename(&aside, &path).unwrap();
    }
}

fn a_removed_user_and_a_changed_password_are_disconnected_and_nobody_else(binary: Binary) {
    let broker = binary.start_with(with_users(&(user("gone", "own") + &user("changed", "own"))));
    let mut watch = watcher(&broker, "#");
    let clients = ["gone", "changed"].map(|name| broker.connect(V5, login(name, name)));
    reload(&broker, &with_users(&user("changed", "own").replace("secret of", "new for")));
    for (name, mut client) in ["gone", "changed"].into_iter().zip(clients) {
        client.expect_closed(ADMINISTRATIVE_ACTION);
        assert_eq!(broker.refusal(V5, login(name, name)), BAD_PASSWORD);
    }
    broker.connect(V5, Connect::new("c").login("changed", "new for changed")).publish(Publish::new("changed/x", "in"));
    watch.expect(["in"]);
}

fn a_withdrawn_grant_holds_for_messages_that_are_waiting(binary: Binary) {
    let broker = binary.start_with(with_users(&user("u1", "all")));
    broker.connect(V311, login("u1", "u1").persistent()).subscribed("#", 1).disconnect();
    let mut watch = broker.connect(V5, login("watch", "w"));
    watch.publish_all(["u2/x", "u1/x", "u2/y"].map(|topic| Publish::new(topic, topic).qos(1)));
    reload(&broker, &with_users(&user("u1", "own")));
    assert_eq!(broker.connect(V311, login("u1", "u1").persistent()).expect_one().topic, "u1/x");
}

on_every_binary!(
    a_file_that_cannot_be_read_leaves_the_rules_in_force,
    a_removed_user_and_a_changed_password_are_disconnected_and_nobody_else,
    a_withdrawn_grant_holds_for_messages_that_are_waiting,
);
