//! Which messages a forwarder takes.

use spinetail_sim::router::{AccountSettings, Domain};

use super::*;

const TOPICS: &str = "top/d acme/d acmes/d kid/d shy/d grandkid/d rival/d loose/d acme/e/x \
    $LOG/acme/d $LOG/kid/d $LOG/rival/d $EDC/acme/d/MQTT/BIRTH $EDC/acme/d/CONF $EDC/rival/d/MQTT/DC";

/// The topics that reach the forwarder's destination, while another forwarder takes all that it can.
fn taken(account: Option<&str>, forwardable: bool, domain: Option<Domain>, filter: Option<&str>) -> String {
    let tree = [
        ("top", None, false),
        ("acme", Some("top"), false),
        ("rival", Some("top"), true),
        ("kid", Some("acme"), true),
        ("shy", Some("acme"), false),
        ("grandkid", Some("shy"), true),
    ];
    let (account, filter) = (account.map(Into::into), filter.map(Into::into));
    let forwarders = vec![
        ForwarderSettings { account, forwardable, domain, filter, ..ForwarderSettings::default() },
        ForwarderSettings { name: "other".into(), forwardable: true, ..ForwarderSettings::default() },
    ];
    let mut settings = Settings { forwarders, ..Settings::default() };
    settings.access.accounts = Vec::from(tree.map(|(name, parent, route_service)| AccountSettings {
        name: name.into(),
        parent: parent.map(Into::into),
        route_service,
    }));
    let mut scenario = Scenario::new(settings);
    let publisher = scenario.connect(Version::V5, Connect::new("publisher"));
    TOPICS.split(' ').for_each(|topic| _ = scenario.publish(publisher, Publish::new(topic, topic).qos(1)));
    let mut tries = scenario.send_for(100, |_| Outcome::Delivered);
    tries.retain(|it| it.forwarder == "route");
    delivered(&tries).join(" ")
}

#[test]
fn a_tenant_gets_only_its_own_messages_whatever_its_filter() {
    assert_eq!(taken(Some("acme"), false, None, None), "acme/d acme/e/x");
    assert_eq!(taken(Some("acme"), false, None, Some("+/d")), "acme/d");
    assert_eq!(taken(Some("acme"), true, None, Some("rival/#")), "");
    assert_eq!(taken(Some("acme"), false, None, Some("$LOG/#")), "$LOG/acme/d");
}

#[test]
fn a_forwardable_route_runs_for_each_descendant_with_the_route_service() {
    assert_eq!(taken(Some("acme"), true, None, Some("+/d")), "acme/d kid/d grandkid/d");
    assert_eq!(taken(None, true, None, None), "top/d acmes/d kid/d grandkid/d rival/d loose/d");
}

#[test]
fn the_root_has_the_topics_that_are_no_other_accounts() {
    assert_eq!(taken(None, false, None, None), "top/d acmes/d loose/d");
    assert_eq!(taken(Some("top"), false, None, Some("#")), "top/d acmes/d loose/d");
}

#[test]
fn a_domain_and_a_filter_must_both_hold() {
    assert_eq!(taken(Some("acme"), true, Some(Domain::Log), None), "$LOG/acme/d $LOG/kid/d");
    assert_eq!(taken(Some("acme"), true, Some(Domain::Log), Some("kid/#")), "$LOG/kid/d");
    assert_eq!(taken(Some("acme"), true, Some(Domain::Lifecycle), None), "$EDC/acme/d/MQTT/BIRTH");
    assert_eq!(taken(Some("acme"), true, Some(Domain::Telemetry), Some("$LOG/#")), "");
}

#[test]
fn a_backlog_does_not_follow_its_route_to_another_account() {
    let route = |account: &str| ForwarderSettings { account: Some(account.into()), ..ForwarderSettings::default() };
    let mut scenario = start([route("acme")]);
    scenario.publish_acknowledged([Publish::new("acme/d", "secret").qos(1)]);
    let settings = Settings { forwarders: vec![route("rival")], ..Settings::default() };
    scenario.router(|router, now| router.reconfigure(now, settings));
    scenario.publish_acknowledged([Publish::new("rival/d", "own").qos(1)]);
    assert_eq!(delivered(&scenario.send_for(100, |_| Outcome::Delivered)), ["own"]);
    assert_eq!(scenario.queued("dead$route"), 1);
}
