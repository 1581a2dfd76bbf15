//! A disk that fails or stalls holds up only what needs it.

use spinetail_sim::{
    Halt,
    router::Lane,
    wire::{Ack, AckKind, PingReq, ServerPacket},
};

use super::*;

#[test]
fn a_failed_sync_is_never_acknowledged_and_later_messages_are_safe() {
    for seed in 0..20 {
        let mut s = Scenario::with_seed(small_segments(), seed);
        s.sleeper(Version::V5, "s1");
        let publisher = s.publisher();
        s.publish_all(publisher, "s1", 0..3, 100);
        s.disk().faults.failed_sync = 1.0;
        assert_eq!(s.publish(publisher, numbered("s1", 3, 10_000)), None);
        assert!(s.is_closed(publisher));
        assert!(s.logged(|event| matches!(event, Event::DiskFailed(_))));
        let publisher = s.publisher();
        assert_eq!(s.publish(publisher, numbered("s1", 4, 100)), Some(QUOTA_EXCEEDED));

        s.disk().faults.failed_sync = 0.0;
        s.advance(3 * SECOND);
        s.publish_all(publisher, "s1", 5..8, 100);
        s.restart(Halt::PowerCut);
        let got = s.wake("s1");
        assert!(got == [0, 1, 2, 5, 6, 7] || got == [0, 1, 2, 3, 5, 6, 7], "{got:?}");
        assert!(!s.logged(|event| matches!(event, Event::Damage { .. })));
    }
}

#[test]
fn clean_traffic_flows_while_the_disk_is_stalled() {
    let mut s = Scenario::new(Settings::default());
    s.sleeper(Version::V5, "s1");
    let waiting = s.connect(Version::V5, Connect::new("waiting").keep_alive(2));
    s.disk().faults.stalled = &[Lane::Commit, Lane::Read, Lane::Upkeep];
    s.send(waiting, &numbered("s1", 0, 8).id(9));

    let (publisher, live) = (s.publisher(), s.connect(Version::V311, Connect::new("live")));
    s.subscribe(live, "live", 2);
    for number in 0..30 {
        let qos = number as u8 % 3;
        assert_eq!(s.publish(publisher, numbered("live", number, 100).qos(qos)), (qos > 0).then_some(0));
        assert_eq!(numbers(&s.consume(live)), [number]);
        s.send(waiting, &PingReq);
        s.expect(waiting, ServerPacket::PingResp);
    }
    s.disk().faults.stalled = &[];
    s.expect(waiting, ServerPacket::Ack(Ack::new(AckKind::PubAck, 9)));
}

#[test]
fn a_backlog_that_cannot_be_read_arrives_once_it_can() {
    let mut s = Scenario::new(small_segments());
    s.sleeper(Version::V5, "s1");
    let publisher = s.publisher();
    s.publish_all(publisher, "s1", 0..200, 1024);
    s.disk().faults.failed_read = 1.0;
    let client = s.connect(Version::V5, Connect::new("s1").persistent());
    let mut got = s.consume(client);
    assert!(got.len() < 200 && s.logged(|event| matches!(event, Event::DiskFailed(_))));
    s.disk().faults.failed_read = 0.0;
    s.advance(3 * SECOND);
    got.extend(s.consume(client));
    assert_eq!(numbers(&got), all(0..200));
}
