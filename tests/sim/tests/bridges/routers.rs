//! Bridges whose remote is a real router.

use spinetail_proto_mqtt::Version as Spoken;
use spinetail_sim::{
    Halt, NodeId,
    router::{ConnectorSettings, LinkSettings},
};

use crate::*;

pub(crate) fn cloud() -> Settings {
    Settings { name: "cloud".into(), ..Settings::default() }
}

/// Gives the site, which is chosen and has connected, and then the cloud.
fn pair(site: Settings) -> (Scenario, NodeId, NodeId) {
    let mut scenario = Scenario::new(cloud());
    let (cloud, site) = (scenario.chosen(), scenario.add_router(site));
    scenario.advance(SECOND);
    (scenario, site, cloud)
}

fn two_way(version: Spoken) -> Settings {
    site(|bridge| (bridge.version, bridge.topics) = (Some(version), vec![topic("cfg/#", Direction::Both)]))
}

fn value(topic: &str, payload: &str) -> Publish {
    Publish::new(topic, payload).qos(1).retain()
}

#[test]
fn prefixes_are_mapped_both_ways_and_the_topics_qos_is_the_highest() {
    let (mut s, site, cloud) = pair(site(|bridge| {
        for topic in &mut bridge.topics {
            (topic.local_prefix, topic.remote_prefix, topic.qos) = ("l/".into(), "site7/".into(), QoS::AtLeastOnce);
        }
    }));
    s.at(site).watch("l/down/#");
    s.at(cloud).watch("site7/up/#");
    s.at(site).publish_all(["l/up/a/b", "l/up", "up/a"].map(|topic| Publish::new(topic, "1").qos(2)));
    s.at(cloud).publish_all(["site7/down/c", "site8/down/c"].map(|topic| Publish::new(topic, "2").qos(2)));
    s.advance(SECOND);
    let (up, down) = (s.at(cloud).watched(), s.at(site).watched());
    assert_eq!(texts(&up), ["site7/up/a/b=1", "site7/up=1"]);
    assert_eq!(texts(&down), ["l/down/c=2"]);
    assert!(up.iter().chain(&down).all(|message| message.qos == 1));
}

#[test]
fn a_line_that_swallows_bytes_and_then_breaks_loses_nothing_and_repeats_only_what_was_in_flight() {
    for version in Spoken::ALL {
        let (mut s, site, cloud) = pair(site(|bridge| (bridge.version, bridge.max_in_flight) = (Some(version), 10)));
        s.at(cloud).watch("up/#");
        s.at(site).publish_numbers("up/x", 0..50);
        s.cut(site, cloud, 5 * SECOND);
        s.publish_numbers("up/x", 50..100);
        s.advance(6 * SECOND);
        s.publish_numbers("up/x", 100..150);
        s.mend(site, cloud);
        s.publish_numbers("up/x", 150..200);
        s.advance_until(60 * SECOND, |s| s.waiting(QUEUE) == 0);
        let got = s.at(cloud).watched();
        assert_eq!(first_arrivals(&got), all(0..200));
        assert!(got.len() <= 210);
    }
}

#[test]
fn two_way_topics_do_not_echo_in_any_version() {
    for version in Spoken::ALL {
        let (mut s, site, cloud) = pair(two_way(version));
        [site, cloud].into_iter().for_each(|node| s.at(node).watch("cfg/#"));
        for (node, numbers) in [(site, 0..5), (cloud, 5..10), (cloud, 0..5)] {
            s.at(node).publish_numbers("cfg/x", numbers);
            s.advance(SECOND);
        }
        for node in [site, cloud] {
            assert_eq!(numbers(&s.at(node).watched()), [all(0..10), all(0..5)].concat(), "{version}");
        }
    }
}

#[test]
fn retained_values_cross_once_however_often_the_bridge_fails_or_restarts() {
    for version in Spoken::ALL {
        let (mut s, site, cloud) = pair(two_way(version));
        [site, cloud].into_iter().for_each(|node| s.at(node).watch("cfg/#"));
        // More than the remote sends at one go.
        s.at(site).publish_all((0..1500).map(|number| numbered(&format!("cfg/{number}"), number, 0).retain()));
        s.advance(SECOND);
        s.cut(site, cloud, Duration::ZERO);
        s.advance(1000 * SECOND);
        assert_eq!(s.waiting(QUEUE), 0);
        s.mend(site, cloud);
        s.advance(60 * SECOND);
        s.line(site, cloud).pipes.latency = 20 * MILLISECOND;
        s.restart(Halt::Kill);
        s.advance(5 * SECOND);
        for node in [site, cloud] {
            assert!(numbers(&s.at(node).watched()) == all(0..1500), "{version} at {node}");
        }
    }
}

#[test]
fn values_and_deletions_from_an_outage_cross_both_ways() {
    for version in [Spoken::V5, Spoken::V311] {
        let (mut s, site, cloud) = pair(two_way(version));
        s.at(site).publish_all(["cfg/a", "cfg/b", "cfg/c", "cfg/d"].map(|topic| value(topic, "old")));
        s.advance(SECOND);
        s.cut(site, cloud, Duration::ZERO);
        s.at(site).publish_all([value("cfg/a", ""), value("cfg/b", "").qos(0), value("cfg/e", "site").qos(0)]);
        s.at(cloud).publish_all([value("cfg/c", ""), value("cfg/d", "cloud")]);
        s.advance(5 * SECOND);
        s.at(site).restart(Halt::PowerCut);
        s.mend(site, cloud);
        s.advance(60 * SECOND);
        for node in [site, cloud] {
            assert_eq!(s.at(node).retained("#"), ["cfg/d=cloud", "cfg/e=site"], "{version} at {node}");
        }
    }
}

#[test]
fn values_from_before_the_bridge_cross_and_the_sites_win() {
    let (mut s, site, cloud) = pair(Settings { bridges: Vec::new(), ..two_way(Spoken::V5) });
    s.at(site).publish_all([value("cfg/a", "site"), value("cfg/b", "site")]);
    s.at(cloud).publish_all([value("cfg/b", "cloud"), value("cfg/c", "cloud")]);
    s.at(site).reload(|settings| *settings = two_way(Spoken::V5));
    s.advance(SECOND);
    for node in [site, cloud] {
        assert_eq!(s.at(node).retained("#"), ["cfg/a=site", "cfg/b=site", "cfg/c=cloud"]);
    }
}

#[test]
fn a_change_is_not_undone_by_the_values_that_a_repeated_subscription_brings() {
    let (mut s, site, cloud) = pair(two_way(Spoken::V311));
    s.at(site).publish_all([value("cfg/a", "old"), value("cfg/b", "old")]);
    s.advance(SECOND);
    s.line(site, cloud).pipes.latency = 100 * MILLISECOND;
    s.restart(Halt::Kill);
    s.advance_until(SECOND, |s| s.bridge().version.is_some());
    s.publish_all([value("cfg/a", "new"), value("cfg/b", "")]);
    s.advance(5 * SECOND);
    for node in [site, cloud] {
        assert_eq!(s.at(node).retained("#"), ["cfg/a=new"]);
    }
}

#[test]
fn a_hub_bridges_for_its_sites_also_while_quiesced() {
    let mut hub = site(|bridge| bridge.quiesced = true);
    hub.network.listeners.push(LinkSettings::default());
    let (mut s, hub, cloud) = pair(hub);
    let mut leaf = Settings { name: "leaf".into(), ..Settings::default() };
    leaf.network.connectors.push(ConnectorSettings { host: "site".into(), port: 0, ..Default::default() });
    let leaf = s.add_router(leaf);
    s.at(leaf).watch("down/#");
    s.at(cloud).watch("up/#");
    s.advance(3 * SECOND);
    s.at(leaf).publish_numbers("up/x", 0..10);
    s.at(hub).advance_until(5 * SECOND, |s| s.waiting(QUEUE) == 10);
    s.quiesce(false);
    s.advance(SECOND);
    s.at(cloud).publish_numbers("down/x", 10..20);
    s.advance(SECOND);
    assert_eq!((numbers(&s.at(cloud).watched()), numbers(&s.at(leaf).watched())), (all(0..10), all(10..20)));
}

#[test]
fn a_full_store_leaves_messages_with_the_remote() {
    for (version, qos) in [(Spoken::V5, 1), (Spoken::V5, 2), (Spoken::V311, 1), (Spoken::V311, 2)] {
        let mut settings = site(|bridge| bridge.version = Some(version));
        settings.store.max_bytes = Some(4 << 20);
        let (mut s, site, cloud) = pair(settings);
        s.at(site).watch("down/#");
        s.at(cloud).publish_all((0..200).map(|number| numbered("down/x", number, 40 << 10).qos(qos)));
        s.advance(30 * SECOND);
        assert!(s.at(cloud).waiting("spinetail$mqtt") >= 100);
        let mut got = Vec::new();
        for _ in 0..20 {
            got.extend(s.at(site).watched());
            s.advance(10 * SECOND);
        }
        assert_eq!(if qos == 2 { numbers(&got) } else { first_arrivals(&got) }, all(0..200), "{version}");
    }
}
