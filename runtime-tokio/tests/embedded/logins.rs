//! Users in code, and an application's own authenticator.

use std::sync::mpsc;

use spinetail::ReasonCode;

use crate::{ANY_PORT, in_memory, next, over_tcp, reason};

const BAD_PASSWORD: ReasonCode = ReasonCode::BAD_USER_NAME_OR_PASSWORD;

#[tokio::test]
async fn with_users_nobody_gets_in_without_a_password_from_the_process_or_a_socket() {
    let broker = in_memory().listen(ANY_PORT).user("app", "secret").grant("#").start().await.unwrap();
    assert_eq!(reason(broker.publisher().await), ReasonCode::NOT_AUTHORIZED);
    assert_eq!(reason(over_tcp(broker.local_addr().unwrap())), ReasonCode::NOT_AUTHORIZED);
    assert_eq!(reason(broker.client().login("app", "guess").publisher().await), BAD_PASSWORD);
}

#[tokio::test]
async fn the_authenticator_is_shown_every_login_but_that_of_a_user_with_a_password() {
    let (shown, logins) = mpsc::channel();
    let builder = in_memory().listen(ANY_PORT).user("app", "secret").grant("#").authenticator(move |login| {
        shown.send((login.user.to_owned(), login.password.map(Vec::from), login.peer.port() == 0)).unwrap();
        login.user != "anonymous"
    });
    let broker = builder.start().await.unwrap();
    broker.client().login("pump", "token").publisher().await.unwrap();
    broker.client().login("app", "secret").publisher().await.unwrap();
    assert_eq!(reason(broker.client().login("app", "guess").publisher().await), BAD_PASSWORD);
    assert_eq!(reason(over_tcp(broker.local_addr().unwrap())), BAD_PASSWORD);
    let expected = [("pump".into(), Some(b"token".into()), true), ("anonymous".into(), None, false)];
    assert_eq!(Vec::from_iter(logins.try_iter()), expected);
}

#[tokio::test]
async fn a_listed_user_keeps_its_group_and_hosts() {
    let xml = r##"<router><swiftlet name="sys$authentication" authentication-enabled="true">
        <groups><group name="all"><topic-grants><topic-grant name="#"/></topic-grants></group></groups>
        <users>
          <user name="admin" group="all"/>
          <user name="far"><host-access-list><host-access-entry name="10.0.0.0/8"/></host-access-list></user>
        </users></swiftlet></router>"##;
    let broker =
        in_memory().xml(xml).listen(ANY_PORT).authenticator(|_| true).grant("${user}/#").start().await.unwrap();
    let login = |user| broker.client().login(user, "any");
    let (mut admin, pump) = (login("admin").subscribe("#").await.unwrap(), login("pump").publisher().await.unwrap());
    assert_eq!(reason(pump.publish("valve/state", "no").await), ReasonCode::NOT_AUTHORIZED);
    pump.publish("pump/state", "on").await.unwrap();
    assert_eq!(next(&mut admin).await, "on");
    assert_eq!(reason(login("far").publisher().await), ReasonCode::NOT_AUTHORIZED);
}

#[tokio::test]
async fn a_panic_in_the_authenticator_refuses_that_login_alone() {
    let builder = in_memory().grant("#").authenticator(|login| login.password.expect("a password") == b"token");
    let broker = builder.start().await.unwrap();
    for _ in 0..8 {
        assert_eq!(reason(broker.publisher().await), BAD_PASSWORD);
    }
    broker.client().login("pump", "token").publisher().await.unwrap();
    broker.shut_down().await.unwrap();
}
