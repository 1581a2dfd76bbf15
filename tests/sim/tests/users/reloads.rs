//! What a change of users does to clients that are connected.

use spinetail_sim::{
    router::Settings,
    wire::{Connect, Publish, Will},
};

use crate::{login, rig::Rig, with_users};

#[test]
fn a_removed_user_is_disconnected_and_its_will_is_not_published() {
    let mut rig = Rig::new(with_users(&[("watch", "#"), ("gone", "#")]));
    let watch = rig.subscriber(login("watch", "watch"), "#");
    let gone = rig.connect(login("gone", "gone").will(Will::new("cmd", "last word").retain()));
    rig.reload(with_users(&[("watch", "#")]));
    assert!(rig.clients[gone].is_closed && !rig.clients[watch].is_closed);
    rig.expect_logged(r#"user "gone" was removed"#);
    assert_eq!(rig.received(watch), [""; 0]);
}

#[test]
fn a_session_from_before_authentication_is_read_only_within_its_new_owners_grants() {
    let mut rig = Rig::new(Settings::default());
    let sleeper = rig.subscriber(Connect::new("dev").persistent(), "#");
    rig.hang_up(sleeper);
    let open = rig.connect(Connect::new("open").will(Will::new("dev/will", "will").qos(1)));
    for topic in ["admin/key", "dev/cmd"] {
        assert_eq!(rig.publish(open, Publish::new(topic, topic)), 0);
    }
    rig.reload(with_users(&[("dev", "dev/#")]));
    assert!(rig.clients[open].is_closed);
    let dev = rig.connect(login("dev", "dev").persistent());
    assert_eq!(rig.received(dev), ["dev/cmd"]);
}

#[test]
fn system_topics_are_read_only_within_a_grant_that_names_them() {
    let users = |filter| with_users(&[("watch", filter), ("all", "#")]);
    let mut rig = Rig::new(users("$SYS/broker/uptime"));
    let all = rig.connect(login("all", "all"));
    assert_eq!(rig.subscribe(all, "$SYS/#"), crate::NOT_AUTHORIZED);
    let watch = rig.subscriber(login("watch", "watch"), "$SYS/#");
    assert_eq!(rig.publish(watch, Publish::new("$SYS/broker/uptime", "forged")), crate::NOT_AUTHORIZED);
    rig.advance(std::time::Duration::from_secs(2));
    let received = rig.received(watch);
    assert!(received.len() > 2 && received.iter().all(|value| value.ends_with(" seconds")), "{received:?}");

    rig.reload(users("other"));
    rig.received(watch);
    rig.advance(std::time::Duration::from_secs(5));
    assert_eq!(rig.received(watch), [""; 0]);
}
