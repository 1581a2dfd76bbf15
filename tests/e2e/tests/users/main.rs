//! Users, grants, accounts and limits, on real processes.

mod grants;
mod limits;
mod passwords;
mod reloads;

use spinetail_e2e::prelude::*;

const BAD_PASSWORD: u8 = 0x86;
const NOT_AUTHORIZED: u8 = 0x87;

/// `own` may use the topics under its user's name, and `all` every topic. The harness needs `$sentinel/#`.
const GROUPS: &str = r##"<groups>
  <group name="own"><topic-grants><topic-grant name="${user}/#"/><topic-grant name="$sentinel/#"/></topic-grants></group>
  <group name="all"><topic-grants><topic-grant name="#"/><topic-grant name="$sentinel/#"/></topic-grants></group>
</groups>"##;

fn user(name: &str, group: &str) -> String {
    format!(r#"<user name="{name}" password="secret of {name}" group="{group}"/>"#)
}

fn with_authentication(children: &str) -> Config {
    Config::default().swiftlet("sys$authentication", r#"authentication-enabled="true""#, children)
}

/// Also has the user `watch`, in the group `all`.
fn with_users(users: &str) -> Config {
    with_authentication(&format!("{GROUPS}<users>{}{users}</users>", user("watch", "all")))
}

fn login(user: &str, id: &str) -> Connect {
    Connect::new(id).login(user, format!("secret of {user}"))
}

fn watcher(broker: &Broker, filter: &str) -> Client {
    broker.connect(V5, login("watch", filter)).subscribed(filter, 1)
}
