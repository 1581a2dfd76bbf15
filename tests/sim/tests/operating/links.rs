//! Links and the queues of other routers.

use std::sync::Arc;

use spinetail_sim::{
    Deflate,
    router::inspect::{Link, LinkState},
};

use super::*;

fn only_link(s: &mut Scenario) -> Link {
    let [link] = <[Link; 1]>::try_from(s.get::<Vec<Link>>(Query::Links)).expect("there should be one link");
    link
}

/// `site` dials `hub`, which wants `t`.
fn pair(change: impl Fn(&mut Settings)) -> (Scenario, [NodeId; 2]) {
    let mut routers = [router("hub", &[]), router("site", &["hub"])];
    routers[1].network.listeners.clear();
    routers.iter_mut().for_each(change);
    let (mut s, [hub, site]) = network(routers);
    s.at(hub).sleeper("sleeper", "t");
    (s, [hub, site])
}

#[test]
fn both_ends_count_the_same_messages_and_bytes_before_and_after_compression() {
    let (mut s, [hub, site]) = pair(|settings| {
        settings.network.compressor = Some(Arc::new(Deflate));
        settings.network.connectors.iter_mut().for_each(|connector| connector.link.compression = true);
    });
    s.at(site).publish_all("t", 0..100, 1000);
    s.advance(SECOND);
    let (near, far) = (only_link(&mut s), only_link(s.at(hub)));
    assert_eq!((near.router.as_deref(), near.connector.as_deref()), (Some("hub"), Some("to-hub")));
    assert_eq!((far.router.as_deref(), far.listener.as_deref()), (Some("site"), Some("in")));
    assert_eq!((near.state, near.compressed, near.backlog.messages), (LinkState::Up, true, 0));
    assert_eq!((near.traffic.sent.total, far.traffic.received.total), (100, 100));
    assert!((100_000..110_000).contains(&near.plain_bytes_sent) && near.traffic.bytes_sent.total < 20_000, "{near:?}");
    assert_eq!(
        near.plain_bytes_sent - near.traffic.bytes_sent.total,
        far.plain_bytes_received - far.traffic.bytes_received.total
    );
}

#[test]
fn a_link_that_is_cut_shows_why_since_when_and_how_far_behind_also_after_a_restart() {
    let (mut s, [hub, site]) = pair(|_| {});
    s.at(site).publish_all("t", 0..1, 10);
    s.advance(SECOND / 10);
    s.cut(hub, site, Duration::ZERO);
    s.advance(10 * SECOND);
    s.publish_all("t", 1..8, 10);
    s.advance(50 * SECOND);
    for _ in 0..2 {
        let link = only_link(s.at(site));
        assert_eq!((link.router.as_deref(), link.state, link.backlog.messages), (Some("hub"), LinkState::Down, 7));
        let seconds = |ms: Option<u64>| ms.unwrap() / 1000;
        assert!((60..80).contains(&seconds(link.last_contact_ms)) && link.last_error.is_some(), "{link:?}");
        assert_eq!(seconds(link.last_contact_ms) - seconds(link.backlog.oldest_ms), 10, "{link:?}");
        assert_eq!(s.inspect().status().links_down, 1);
        s.restart(Halt::Stop);
        s.advance_until(20 * SECOND, |s| only_link(s).last_error.is_some());
    }
    let missed = only_link(s.at(hub));
    assert_eq!((missed.state, missed.last_error.as_deref()), (LinkState::Down, Some("its connection was lost")));
    s.mend(hub, site);
    s.advance_until(60 * SECOND, |s| only_link(s.at(site)).backlog == Default::default());
    assert_eq!((only_link(&mut s).state, only_link(&mut s).last_error), (LinkState::Up, None));
}

#[test]
fn a_connector_is_turned_off_and_on_by_its_name() {
    let (mut s, [_, site]) = pair(|_| {});
    let set = |name: &str, enabled| Command::SetConnector { name: name.into(), enabled };
    assert!(matches!(s.at(site).command(set("hub", false)), Err(Refusal::NotFound(_))));
    s.command(set("to-hub", false)).unwrap();
    s.advance(60 * SECOND);
    assert_eq!((only_link(&mut s).state, s.inspect().status().links_down), (LinkState::Disabled, 0));
    s.command(set("to-hub", true)).unwrap();
    s.advance_until(SECOND, |s| only_link(s).state == LinkState::Up);
}

#[test]
fn the_destination_skips_what_was_purged_from_its_stream() {
    for (seed, halt) in [None, Some(Halt::PowerCut), Some(Halt::Stop)].into_iter().enumerate() {
        let (mut s, [hub, site]) = pair(|_| {});
        s.at(site).publish_all("t", 0..5, 10);
        s.advance(SECOND);
        // What is sent into the silence is in doubt when it is purged.
        s.cut(hub, site, 3 * SECOND);
        s.publish_all("t", 5..105 + seed, 1000);
        assert_eq!(numbers(&s.export("rt$hub@site", 30)), all(5..105 + seed));
        assert_eq!(s.purge("rt$hub@site"), Ok(100 + seed as u64));
        halt.into_iter().for_each(|halt| s.restart(halt));
        s.publish_all("t", 200..203, 10);
        s.mend(hub, site);
        s.advance_until(120 * SECOND, |s| s.queue("rt$hub@site").messages == 0);
        assert_eq!(s.at(hub).wake("sleeper"), [all(0..5), all(200..203)].concat());
    }
}

#[test]
fn a_relay_shows_the_messages_in_its_envelopes_and_their_origin_makes_up_for_a_purge() {
    let (mut s, [a, b, c]) = network([router("a", &["b"]), router("b", &[]), router("c", &["b"])]);
    s.at(c).sleeper("sleeper", "t");
    s.halt(Halt::Stop);
    s.at(a).publish_all("t", 0..40, 10);
    s.advance(SECOND);
    assert_eq!((s.at(b).queue("rt$c@b").messages, numbers(&s.export("rt$c@b", 3))), (40, all(0..40)));
    assert_eq!(s.purge("rt$c@b"), Ok(40));
    s.restart(Halt::PowerCut);
    assert_eq!(s.queue("rt$c@b").messages, 0);
    s.at(c).start();
    s.advance(120 * SECOND);
    assert_eq!(s.wake("sleeper"), all(0..40));
}

#[test]
fn messages_that_are_replayed_into_a_routers_queue_reach_its_subscribers() {
    let (mut s, [hub, site]) = pair(|_| {});
    s.at(site).sleeper("local", "u");
    s.publish_all("u", 0..3, 10);
    s.at(hub).sleeper("late", "u");
    let command = Command::Replay { queue: "local$mqtt".into(), into: Some("rt$hub@site".into()) };
    assert_eq!(s.at(site).command(command), Ok(3));
    assert_eq!(s.at(hub).wake("late"), all(0..3));
}
