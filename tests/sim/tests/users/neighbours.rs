//! A hub that holds its sites to `sites/${router}/#`. The sites themselves check nothing, as a stolen one would not.

use std::time::Duration;

use spinetail_sim::{
    Halt, NodeId,
    router::{ConnectorSettings, GroupSettings, LikePattern, LinkSettings, NeighbourSettings, Password, Settings},
    wire::{Connect, Publish},
};

use crate::{grant, rig::Rig};

const SETTLE: Duration = Duration::from_secs(5);

fn hub() -> Settings {
    let neighbour = |name: &str| NeighbourSettings {
        routers: LikePattern::new(name),
        password: Some(Password(name.into())),
        group: Some("sites".into()),
        speaks_for: vec!["${router}-%".into()],
    };
    let mut settings = Settings { name: "hub".into(), ..Settings::default() };
    settings.access.groups =
        vec![GroupSettings { name: "sites".into(), grants: vec![grant("sites/${router}/#")], additive: false }];
    let neighbours = vec![neighbour("north"), neighbour("south")];
    settings.network.listeners = vec![LinkSettings { neighbours, ..LinkSettings::default() }];
    settings
}

fn site(name: &str, dials: &str, password: Option<&str>) -> Settings {
    let link = LinkSettings { password: password.map(|text| Password(text.into())), ..LinkSettings::default() };
    let mut settings = Settings { name: name.into(), ..Settings::default() };
    settings.network.listeners = vec![LinkSettings::default()];
    settings.network.connectors = vec![ConnectorSettings { link, host: dials.into(), port: 0, ..Default::default() }];
    settings
}

fn hub_and_north() -> (Rig, NodeId, NodeId) {
    let mut rig = Rig::new(hub());
    let hub = rig.node;
    let north = rig.add_router(site("north", "hub", Some("north")));
    (rig, hub, north)
}

fn subscriber(rig: &mut Rig, node: NodeId, filter: &str) -> usize {
    rig.node = node;
    let client = rig.subscriber(Connect::new(filter).persistent(), filter);
    rig.advance(SETTLE);
    client
}

/// Each message's payload is its topic.
fn publish(rig: &mut Rig, node: NodeId, topics: &[&str], retain: bool) {
    rig.node = node;
    let client = rig.connect(Connect::new("publisher"));
    for &topic in topics {
        assert_eq!(rig.publish(client, Publish { retain, ..Publish::new(topic, topic) }), 0);
    }
    rig.advance(SETTLE);
}

fn routers_known(rig: &Rig, node: NodeId) -> Vec<String> {
    let mut names =
        Vec::from_iter(rig.world[node].router().unwrap().inspect().routes().into_iter().map(|route| route.destination));
    names.sort();
    names
}

fn queued_for_north(rig: &Rig, node: NodeId) -> u64 {
    let queues = rig.world[node].router().unwrap().inspect().queues();
    queues.iter().filter(|queue| queue.name.starts_with("rt$north@")).map(|queue| queue.messages).sum()
}

#[test]
fn one_sites_password_admits_no_other_name() {
    let mut rig = Rig::new(hub());
    let hub = rig.node;
    for (name, password) in [("south", Some("north")), ("west", Some("north")), ("east", None), ("north", None)] {
        rig.add_router(site(name, "hub", password));
    }
    assert_eq!(routers_known(&rig, hub), [""; 0]);
}

#[test]
fn a_site_speaks_only_for_the_names_that_it_is_given() {
    let (mut rig, hub, _) = hub_and_north();
    let reader = subscriber(&mut rig, hub, "#");
    let [cell, impostor] = ["north-cell", "south"].map(|name| rig.add_router(site(name, "north", None)));
    rig.advance(SETTLE);
    publish(&mut rig, impostor, &["sites/north/forged", "sites/south/forged"], false);
    publish(&mut rig, cell, &["sites/north/cell"], false);
    assert_eq!(routers_known(&rig, hub), ["north", "north-cell"]);
    assert_eq!(rig.received(reader), ["sites/north/cell"]);
}

#[test]
fn a_site_sends_only_within_its_grants_to_the_hub_and_through_it() {
    let (mut rig, hub, north) = hub_and_north();
    let south = rig.add_router(site("south", "hub", Some("south")));
    let [at_hub, at_south] = [hub, south].map(|node| subscriber(&mut rig, node, "#"));
    let topics = ["sites/south/cmd", "admin", "$router/hub/admin", "$router/south/sites/south/cmd", "sites/north/ok"];
    publish(&mut rig, north, &topics, true);
    assert_eq!(rig.received(at_hub), ["sites/north/ok"]);
    assert_eq!(rig.received(at_south), [""; 0]);
    let late = subscriber(&mut rig, hub, "+/#");
    assert_eq!(rig.received(late), ["sites/north/ok"]);
}

#[test]
fn a_site_receives_only_within_its_grants_whether_live_retained_or_addressed() {
    let (mut rig, hub, north) = hub_and_north();
    publish(&mut rig, hub, &["admin/kept", "sites/north/kept"], true);
    let thief = subscriber(&mut rig, north, "#");
    publish(&mut rig, hub, &["sites/south/cmd", "$router/north/admin", "sites/north/cmd"], false);
    assert_eq!(rig.received(thief), ["sites/north/kept", "sites/north/cmd"]);
}

#[test]
fn an_absent_site_is_still_confined_after_a_restart() {
    let (mut rig, hub, north) = hub_and_north();
    subscriber(&mut rig, north, "#");
    rig.halt(Halt::Stop);
    rig.node = hub;
    rig.halt(Halt::PowerCut);
    rig.start();
    publish(&mut rig, hub, &["admin", "sites/north/cmd", "admin"], false);
    assert_eq!(queued_for_north(&rig, hub), 1);
    rig.node = north;
    rig.start();
    let thief = rig.connect(Connect::new("#").persistent());
    rig.advance(SETTLE);
    assert_eq!(rig.received(thief), ["sites/north/cmd"]);
}

#[test]
fn a_site_takes_no_turn_in_a_shared_subscription_beyond_its_grants() {
    let (mut rig, hub, north) = hub_and_north();
    let [worker, thief] = [hub, north].map(|node| subscriber(&mut rig, node, "$share/g/jobs"));
    let own = subscriber(&mut rig, north, "$share/g/sites/north/jobs");
    publish(&mut rig, hub, &["jobs", "jobs", "jobs", "jobs", "sites/north/jobs"], false);
    assert_eq!([worker, thief, own].map(|client| rig.received(client).len()), [4, 0, 1]);
}

#[test]
fn an_absent_site_loses_nothing_when_a_reload_renames_its_group() {
    let (mut rig, hub_node, north) = hub_and_north();
    subscriber(&mut rig, north, "#");
    rig.halt(Halt::Stop);
    let mut settings = hub();
    settings.access.groups[0].name = "fleet".into();
    settings.network.listeners[0].neighbours.iter_mut().for_each(|it| it.group = Some("fleet".into()));
    rig.node = hub_node;
    rig.reload(settings);
    publish(&mut rig, hub_node, &["admin", "sites/north/cmd"], false);
    assert_eq!(queued_for_north(&rig, hub_node), 1);
}

#[test]
fn a_router_beyond_the_hub_queues_nothing_that_a_site_may_not_have() {
    let mut settings = hub();
    settings.network.listeners[0].password = Some(Password("trusted".into()));
    let mut rig = Rig::new(settings);
    let north = rig.add_router(site("north", "hub", Some("north")));
    let office = rig.add_router(site("office", "hub", Some("trusted")));
    subscriber(&mut rig, north, "#");
    rig.halt(Halt::Stop);
    publish(&mut rig, office, &["admin", "sites/north/cmd", "admin"], false);
    assert_eq!(queued_for_north(&rig, office), 1);
}
