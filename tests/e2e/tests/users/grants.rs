//! What a user who has logged in can and cannot reach.

use spinetail_e2e::prelude::*;

use crate::{BAD_PASSWORD, NOT_AUTHORIZED, login, user, watcher, with_users};

fn a_publish_without_a_grant_reaches_nobody_and_is_never_acknowledged(binary: Binary) {
    let broker = binary.start_with(with_users(&user("u1", "own")));
    let mut watch = watcher(&broker, "#");
    let mut new = broker.connect(V5, login("u1", "new"));
    assert_eq!(new.try_publish(Publish::new("u2/x", "refused").qos(1).retain()), NOT_AUTHORIZED);
    broker.log().expect(&["no grant to publish", "u2/x"]);
    let mut old = broker.connect(V311, login("u1", "old"));
    old.publish(Publish::new("u2/x", "dropped"));
    old.publish(Publish::new("u1/x", "allowed").qos(1));
    old.send(Publish::new("u2/x", "closes").qos(1).id(9));
    old.expect_end();
    watch.expect(["allowed"]);
    watch.expect_nothing();
    watcher(&broker, "u2/#").expect_nothing();
}

fn a_wide_subscription_gets_only_what_is_granted(binary: Binary) {
    let broker = binary.start_with(with_users(&user("u1", "own")));
    let mut watch = broker.connect(V5, login("watch", "w"));
    watch.publish_all(["u1/kept", "u2/kept"].map(|topic| Publish::new(topic, topic).qos(1).retain()));
    let mut u1 = broker.connect(V311, login("u1", "u1")).subscribed("#", 1);
    let filters = ["u2/#", "$share/g/#"].map(|filter| Filter::new(filter, 1));
    assert_eq!(u1.request(Subscribe::new(7, filters)), [0x80, 0x80]);
    watch.publish_all(["u2/live", "u1/live"].map(|topic| Publish::new(topic, topic).qos(1)));
    u1.expect(["u1/kept", "u1/live"]);
}

fn a_will_without_a_grant_is_refused_and_nothing_is_retained(binary: Binary) {
    let broker = binary.start_with(with_users(&user("u1", "own")));
    let mut watch = watcher(&broker, "admin/#");
    let connect = login("u1", "u1").will(Will::new("admin/cmd", "reboot").retain());
    assert_eq!([V5, V311].map(|version| broker.refusal(version, connect.clone())), [NOT_AUTHORIZED, 5]);
    watch.expect_nothing();
    watcher(&broker, "admin/cmd").expect_nothing();
}

fn neither_a_wrong_password_nor_another_user_touches_a_session(binary: Binary) {
    let mut broker = binary.start_with(with_users(&(user("dev1", "all") + &user("other", "all"))));
    let mut watch = watcher(&broker, "wills");
    let connect = login("dev1", "dev1").persistent().will(Will::new("wills", "gone"));
    let mut dev = broker.connect(V311, connect).subscribed("cmd/dev1", 1);
    for (version, intruder, reason) in [
        (V311, Connect::new("dev1").login("dev1", "wrong"), 4),
        (V5, Connect::new("dev1").login("dev1", "wrong"), BAD_PASSWORD),
        (V311, login("other", "dev1"), 5),
        (V5, login("other", "dev1").persistent(), NOT_AUTHORIZED),
    ] {
        let connack = broker.open(version).handshake(intruder);
        assert_eq!((connack.reason, connack.session_present), (reason, false));
    }
    watch.publish(Publish::new("cmd/dev1", "first").qos(1));
    dev.expect(["first"]);
    watch.expect_nothing();

    dev.disconnect();
    watch.publish(Publish::new("cmd/dev1", "second").qos(1));
    broker.stop();
    broker.restart();
    assert_eq!(broker.refusal(V5, login("other", "dev1")), NOT_AUTHORIZED);
    broker.connect(V311, login("dev1", "dev1").persistent()).expect(["second"]);
}

fn accounts_have_their_own_topics_and_client_ids(binary: Binary) {
    let member = |name| user(name, "all").replace("/>", &format!(r#" account="{name}"/>"#));
    let accounts = r#"<accounts><account name="acme"/><account name="bolt"/></accounts>"#;
    let config = with_users(&(member("acme") + &member("bolt"))).swiftlet("sys$accounts", "", accounts);
    let broker = binary.start_with(config);
    let [mut acme, mut bolt] = ["acme", "bolt"].map(|name| broker.connect(V5, login(name, "same")).subscribed("#", 1));
    for topic in ["bolt/x", "acmeX/x", "$router/test/bolt/x"] {
        assert_eq!(acme.try_publish(Publish::new(topic, "refused").qos(1)), NOT_AUTHORIZED);
    }
    let messages = ["other", "acme/x", "bolt/x", "acme/y", "bolt/y"].map(|topic| Publish::new(topic, topic).qos(1));
    broker.connect(V5, login("watch", "same")).publish_all(messages);
    assert_eq!([acme.consume().topic, acme.consume().topic], ["acme/x", "acme/y"]);
    assert_eq!([bolt.consume().topic, bolt.consume().topic], ["bolt/x", "bolt/y"]);
}

on_every_binary!(
    a_publish_without_a_grant_reaches_nobody_and_is_never_acknowledged,
    a_wide_subscription_gets_only_what_is_granted,
    a_will_without_a_grant_is_refused_and_nothing_is_retained,
    neither_a_wrong_password_nor_another_user_touches_a_session,
    accounts_have_their_own_topics_and_client_ids,
);
