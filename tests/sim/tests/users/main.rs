//! Users, grants, accounts and limits, on simulated routers whose logins and reloads the test answers for.

mod limits;
mod neighbours;
mod others;
mod reference;
mod reloads;
mod rig;
mod swarm;

use spinetail_sim::{
    router::{AccessSettings, Grant, GroupSettings, Settings, UserSettings},
    wire::Connect,
};

/// Every user's.
const PASSWORD: &str = "right";
const NOT_AUTHORIZED: u8 = 0x87;
const QUOTA_EXCEEDED: u8 = 0x97;

fn grant(filter: &str) -> Grant {
    Grant { filter: filter.into(), deny: false, publish: true, subscribe: true, durable: true }
}

/// Each user is in a group of its own name, with all rights under one filter.
fn with_users(users: &[(&str, &str)]) -> Settings {
    let user = |&(name, _): &(&str, _)| UserSettings { name: name.into(), group: name.into(), ..Default::default() };
    let group =
        |&(name, filter): &(&str, _)| GroupSettings { name: name.into(), grants: vec![grant(filter)], additive: false };
    let (users, groups) = (users.iter().map(user).collect(), users.iter().map(group).collect());
    Settings {
        access: AccessSettings { enabled: true, users, groups, ..AccessSettings::default() },
        ..Settings::default()
    }
}

fn login(user: &str, id: &str) -> Connect {
    Connect::new(id).login(user, PASSWORD)
}
