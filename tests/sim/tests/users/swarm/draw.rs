//! The random users, grants, filters and topics of a run. There are few levels, so that they often meet.

use fastrand::Rng;
use spinetail_sim::router::{AccessSettings, Grant, GroupSettings, UserSettings};

/// For users and client ids alike. Most would be dangerous if they were pasted into a filter.
pub(super) const NAMES: [&str; 6] = ["a", "b", "+", "#", "a/b", "$OWN"];
const GROUPS: [&str; 3] = ["one", "two", "three"];

pub(super) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize]
}

fn levels(rng: &mut Rng, choices: &[&'static str], least: u32) -> Vec<&'static str> {
    let top = pick(rng, &[None, None, None, None, None, Some("$OWN"), Some("$EDC")]);
    top.into_iter().chain((0..rng.u32(least..=2)).map(|_| pick(rng, choices))).collect()
}

pub(super) fn topic(rng: &mut Rng) -> String {
    levels(rng, &["a", "a", "b", "ca"], 1).join("/")
}

fn filter_of(rng: &mut Rng, choices: &[&'static str]) -> String {
    let mut levels = levels(rng, choices, 0);
    if levels.is_empty() || rng.u8(..3) > 0 {
        levels.push("#");
    }
    levels.join("/")
}

pub(super) fn filter(rng: &mut Rng) -> String {
    filter_of(rng, &["a", "b", "+", "+"])
}

fn grant(rng: &mut Rng) -> Grant {
    let filter = filter_of(rng, &["a", "b", "+", "+", "${user}", "${client}", "${account}", "c${user}"]);
    let [publish, subscribe, durable] = [(); 3].map(|()| rng.u8(..5) > 0);
    Grant { filter, deny: rng.u8(..6) == 0, publish, subscribe, durable }
}

fn group(rng: &mut Rng, name: &str) -> GroupSettings {
    let wide = (rng.u8(..3) > 0).then(|| crate::grant("#"));
    GroupSettings {
        name: name.into(),
        grants: (0..rng.u8(1..5)).map(|_| grant(rng)).chain(wide).collect(),
        additive: rng.u8(..4) == 0,
    }
}

fn user(rng: &mut Rng, name: &str) -> UserSettings {
    let account = pick(rng, &[None, None, None, Some("a"), Some("b")]).map(Into::into);
    UserSettings { name: name.into(), group: pick(rng, &GROUPS).into(), account, max_connections: None }
}

pub(super) fn access(rng: &mut Rng) -> AccessSettings {
    let (users, groups) = (NAMES.map(|name| user(rng, name)).into(), GROUPS.map(|name| group(rng, name)).into());
    AccessSettings { enabled: true, users, groups, ..AccessSettings::default() }
}

/// Draws a group's grants again, and may remove, move or bring back a user.
pub(super) fn change(rng: &mut Rng, access: &mut AccessSettings) {
    let index = pick(rng, &[0, 1, 2]);
    access.groups[index] = group(rng, GROUPS[index]);
    if rng.u8(..3) == 0 {
        let name = pick(rng, &NAMES);
        access.users.retain(|user| user.name != name);
        access.users.extend((rng.u8(..3) > 0).then(|| user(rng, name)));
    }
}
