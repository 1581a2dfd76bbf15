//! Users that the settings do not list, and that only the host knows.

use spinetail_sim::{
    Halt,
    router::Settings,
    wire::{Connect, Publish},
};

use crate::{NOT_AUTHORIZED, login, rig::Rig, with_users};

const BAD_PASSWORD: u8 = 0x86;

/// Each of the others has the topics under its own name.
fn with_others(users: &[(&str, &str)]) -> Settings {
    let mut settings = with_users(&[users, &[("own", "${user}/#")]].concat());
    settings.access.group_of_others = Some("own".into());
    settings
}

#[test]
fn each_has_rights_and_sessions_under_its_own_name_also_after_a_power_cut() {
    let mut rig = Rig::new(with_others(&[("admin", "#")]));
    let ann = rig.subscriber(login("ann", "phone").persistent(), "#");
    rig.hang_up(ann);
    rig.halt(Halt::PowerCut);
    rig.start();

    let (admin, bob) = (rig.connect(login("admin", "admin")), rig.connect(login("bob", "bob")));
    assert_eq!(rig.publish(bob, Publish::new("ann/mail", "forged")), NOT_AUTHORIZED);
    for topic in ["bob/mail", "ann/mail"] {
        assert_eq!(rig.publish(admin, Publish::new(topic, topic)), 0);
    }
    assert_eq!(rig.try_connect(login("bob", "phone").persistent()), Err(NOT_AUTHORIZED));
    let ann = rig.connect(login("ann", "phone").persistent());
    assert_eq!(rig.received(ann), ["ann/mail"]);
}

#[test]
fn one_that_the_host_refuses_or_whose_name_is_empty_is_refused() {
    let mut rig = Rig::new(with_others(&[]));
    assert_eq!(rig.try_connect(Connect::new("a").login("ann", "wrong")), Err(BAD_PASSWORD));
    assert_eq!(rig.try_connect(login("", "a")), Err(NOT_AUTHORIZED));
}

#[test]
fn they_stay_through_a_reload_for_as_long_as_they_have_a_group() {
    let mut rig = Rig::new(with_others(&[]));
    let ann = rig.subscriber(login("ann", "ann"), "ann/#");
    rig.reload(with_others(&[("admin", "#")]));
    assert_eq!(rig.publish(ann, Publish::new("ann/note", "mine")), 0);
    assert_eq!(rig.received(ann), ["mine"]);
    rig.reload(with_users(&[("admin", "#")]));
    assert!(rig.clients[ann].is_closed);
    rig.expect_logged(r#"user "ann" was removed"#);
}
