//! Who would get a message, and which grant decides.

use spinetail_sim::router::{
    AccessSettings, BridgeSettings, BridgeTopic, Direction, ForwarderSettings, Grant, GroupSettings, UserSettings,
    inspect::{Explanation, Recipient},
};

use super::*;

fn explain(topic: &str, user: Option<&str>) -> Query {
    Query::Explain { topic: topic.into(), user: user.map(String::from), client_id: Some("c1".into()) }
}

fn recipients(s: &mut Scenario, topic: &str) -> Vec<String> {
    let explanation: Explanation = s.get(explain(topic, None));
    assert_eq!(explanation.total, explanation.recipients.len() as u64);
    let show = |Recipient { kind, name, queue, filters, online, path, withheld, .. }| {
        let (state, withheld) = (if online { "on" } else { "off" }, withheld.unwrap_or_default());
        format!("{kind:?} {name} {queue} {} {state} {}{withheld}", filters.join(","), path.join(">")).trim().to_owned()
    };
    explanation.recipients.into_iter().map(show).collect()
}

#[test]
fn every_kind_of_recipient_is_named_with_its_filters_and_its_path() {
    let (local_prefix, remote_prefix) = Default::default();
    let qos = spinetail_proto_mqtt::QoS::AtLeastOnce;
    let topics =
        vec![BridgeTopic { filter: "t/#".into(), direction: Direction::Out, qos, local_prefix, remote_prefix }];
    let first = Settings {
        bridges: vec![BridgeSettings { name: "cloud".into(), host: "cloud".into(), topics, ..Default::default() }],
        forwarders: vec![ForwarderSettings { name: "rest".into(), filter: Some("+/x".into()), ..Default::default() }],
        ..router("a", &["b"])
    };
    let (mut s, [a, b, c]) = network([first, router("b", &[]), router("c", &["b"])]);
    s.at(c).sleeper("far", "t/+");
    s.at(b).sleeper("member", "$share/g/t/x");
    s.at(a).sleeper("away", "$share/g/t/x");
    let client = s.client("here");
    ["t/x", "#", "u"].iter().for_each(|filter| s.subscribe(client, filter, 1));
    assert_eq!(
        recipients(&mut s, "t/x"),
        [
            "Router b rt$b@a $share/g/t/x on b",
            "Router c rt$c@a t/+ on b>c",
            "Bridge cloud bridge$cloud t/# off",
            "Forwarder rest route$rest +/x on",
            "Shared $share/g/t/x $share/g/t/x t/x off",
            "Session here tmp$here #,t/x on",
        ]
    );
    assert_eq!(recipients(&mut s, "$router/c/v"), ["Router c rt$c@a $router/c/v on b>c"]);
    assert_eq!(recipients(&mut s, "$router/a/u"), ["Session here tmp$here #,u on"]);
    let unknown = "Router z unroutable  off router \"z\" is not known, and has no static route";
    assert_eq!(recipients(&mut s, "$router/z/v"), [unknown]);
    assert!(s.queues().iter().all(|queue| queue.messages == 0 && queue.name != "unroutable"));
    assert!(matches!(s.ask(explain("t/#", None)), Err(Refusal::Invalid(_))));
}

#[test]
fn the_grant_that_allows_or_denies_is_named() {
    let all =
        |filter: &str| Grant { filter: filter.into(), deny: false, publish: true, subscribe: true, durable: true };
    let grants = vec![
        all("plant/#"),
        all("own/${client}"),
        Grant { publish: false, ..all("plant/status") },
        Grant { deny: true, ..all("plant/secret") },
    ];
    let user = |name: &str, account: Option<&str>| UserSettings {
        name: name.into(),
        group: "staff".into(),
        account: account.map(String::from),
        ..Default::default()
    };
    let access = AccessSettings {
        enabled: true,
        users: vec![user("reader", None), user("tenant", Some("acme"))],
        groups: vec![GroupSettings { name: "staff".into(), grants, ..Default::default() }],
        ..Default::default()
    };
    let mut s = Scenario::new(Settings { access, ..small() });
    for (topic, user, allowed, reason) in [
        ("plant/x", "reader", [true; 3], r#"the grant "plant/#" allows it"#),
        ("$router/b/plant/x", "reader", [true, false, false], r#"the grant "plant/#" allows it"#),
        ("own/c1", "reader", [true; 3], r#"the grant "own/${client}" allows it"#),
        ("plant/secret", "reader", [false; 3], r#"the grant "plant/secret" denies it"#),
        (
            "plant/status",
            "reader",
            [false, true, true],
            r#""plant/status" leaves it out, which takes it from "plant/#""#,
        ),
        ("own/c2", "reader", [false; 3], r#"in group "staff", no grant matches the topic"#),
        ("plant/x", "tenant", [false; 3], r#"the topic is outside the account "acme""#),
    ] {
        let Explanation { permissions, .. } = s.get(explain(topic, Some(user)));
        assert_eq!(Vec::from_iter(permissions.iter().map(|it| it.allowed)), allowed, "{topic}");
        assert!(permissions[0].right == "publish" && permissions[0].reason.ends_with(reason), "{permissions:?}");
    }
    assert!(matches!(s.ask(explain("t", Some("nobody"))), Err(Refusal::NotFound(_))));
}
