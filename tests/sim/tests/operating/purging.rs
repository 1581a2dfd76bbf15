//! Purging queues, disconnecting clients and deleting sessions.

use spinetail_sim::{
    router::inspect::StoreState,
    wire::{Ack, AckKind, Disconnect, ServerPacket, Will},
};

use super::*;

const ADMINISTRATIVE_ACTION: u8 = 0x98;

fn delete(client_id: &str) -> Command {
    Command::DeleteSession { client_id: client_id.into() }
}

#[test]
fn a_purge_is_counted_outlasts_any_halt_and_spares_other_queues() {
    for (seed, halt) in (0..12).zip(HALTS.into_iter().cycle()) {
        let mut s = Scenario::with_seed(small(), seed);
        s.sleeper("a", "t");
        s.sleeper("b", "t");
        s.publish_all("t", 0..200, 1000);
        assert_eq!((s.purge("a$mqtt"), s.dropped(DropReason::Purged)), (Ok(200), 200));
        s.restart(halt);
        s.publish_all("t", 200..203, 10);
        assert_eq!((s.wake("a"), s.wake("b")), (all(200..203), all(0..203)));
        assert_eq!(s.dropped(DropReason::Damaged), 0);
    }
}

#[test]
fn messages_in_flight_are_purged_too_and_their_exchanges_end_cleanly() {
    for (qos, halt) in [1, 2].into_iter().flat_map(|qos| [(qos, None), (qos, Some(Halt::PowerCut))]) {
        let mut s = Scenario::new(small());
        let (client, publisher) = (s.resume("a"), s.client("p"));
        s.subscribe(client, "t", 2);
        s.publish(publisher, numbered("t", 0, 0).qos(qos));
        let Some(ServerPacket::Publish(sent)) = s.receive(client) else { panic!("it should be sent") };
        assert_eq!(s.purge("a$mqtt"), Ok(1));
        s.hang_up(client);
        halt.into_iter().for_each(|halt| s.restart(halt));

        let client = s.resume("a");
        let release = (qos == 2).then(|| ServerPacket::Ack(Ack::new(AckKind::PubRel, sent.id)));
        assert_eq!(s.receive(client), release);
        s.publish_all("t", 1..2, 0);
        assert_eq!(Vec::from_iter(s.consume(client).iter().map(Publish::text)), ["#000001"]);
        assert_eq!((s.dropped(DropReason::Damaged), s.queue("a$mqtt").messages), (0, 0));
    }
}

#[test]
fn a_connected_client_goes_on_after_a_purge() {
    for (connect, queue) in [(Connect::new("a"), "tmp$a"), (Connect::new("a").persistent(), "a$mqtt")] {
        let mut s = Scenario::new(small());
        let client = s.connect(Version::V5, connect.with(spinetail_sim::wire::Property::ReceiveMaximum(2)));
        s.subscribe(client, "t", 1);
        s.publish_all("t", 0..10, 0);
        s.purge(queue).unwrap();
        s.publish_all("t", 10..13, 0);
        assert_eq!(Vec::from_iter(s.consume(client).iter().map(|it| number(&it.payload))), [0, 1, 10, 11, 12]);
    }
}

#[test]
fn what_a_shared_subscription_had_lent_does_not_come_back_after_a_purge() {
    let mut s = Scenario::new(small());
    let member = s.resume("a");
    s.subscribe(member, "$share/g/t", 1);
    s.publish_all("t", 0..5, 0);
    assert_eq!(s.purge("$share/g/t"), Ok(5));
    s.hang_up(member);
    s.publish_all("t", 5..7, 0);
    assert_eq!(s.wake("a"), [5, 6]);
}

#[test]
fn purged_dead_letters_leave_no_queue() {
    let mut s = with_dead_letters(5, 10, 0);
    assert_eq!((s.purge("dead$late"), s.queues()), (Ok(5), vec![]));
    s.restart(Halt::PowerCut);
    assert_eq!(s.queues(), []);
}

#[test]
fn a_purge_makes_a_full_store_ready_again() {
    let mut s = Scenario::new(Settings {
        store: spinetail_sim::router::StoreSettings { max_bytes: Some(2 << 20), ..small().store },
        ..small()
    });
    let client = s.client("p");
    for name in ["a", "b", "c", "d", "e", "f"] {
        s.sleeper(name, name);
        while s.publish(client, numbered(name, 0, 4000)) == Some(0) {}
    }
    let status = s.inspect().status();
    assert_eq!((status.ready, status.store.state, status.store.limit_bytes), (false, StoreState::Full, 2 << 20));
    s.purge("a$mqtt").unwrap();
    s.advance_until(10 * SECOND, |s| s.inspect().status().ready);
    assert!(s.inspect().store().disk_bytes < 1 << 20);
    assert_eq!(s.publish(client, numbered("a", 0, 4000)), Some(0));
}

#[test]
fn a_purge_that_the_disk_fails_to_store_says_so() {
    let mut s = with_dead_letters(5, 10, 0);
    s.disk().faults.failed_sync = 1.0;
    assert!(matches!(s.purge("dead$late"), Err(Refusal::Unavailable(_))));
    let status = s.inspect().status();
    assert_eq!(
        (status.ready, status.store.state, status.store.last_error.is_some()),
        (false, StoreState::Failing, true)
    );
    s.disk().faults.failed_sync = 0.0;
    s.advance_until(10 * SECOND, |s| s.inspect().status().ready);
}

#[test]
fn a_disconnected_client_is_told_why_leaves_its_will_and_keeps_its_session() {
    let mut s = Scenario::new(small());
    s.sleeper("monitor", "gone");
    let client = s.connect(Version::V5, Connect::new("a").persistent().will(Will::new("gone", "#000007").qos(1)));
    let disconnect = Command::Disconnect { client_id: "a".into() };
    assert_eq!(s.command(disconnect.clone()), Ok(0));
    s.expect(client, ServerPacket::Disconnect(Disconnect::new(ADMINISTRATIVE_ACTION)));
    assert!(matches!(s.command(disconnect), Err(Refusal::Conflict(_))));
    assert_eq!((s.wake("monitor"), s.queue("a$mqtt").messages), (vec![7], 0));
}

#[test]
fn a_deleted_session_stays_deleted_whether_or_not_its_client_was_there() {
    for (seed, is_connected) in (0..8).map(|seed| (seed, seed % 2 == 0)) {
        let mut s = Scenario::with_seed(small(), seed);
        s.sleeper("a", "t");
        let client = is_connected.then(|| s.resume("a"));
        s.publish_all("t", 0..30, 10);
        assert_eq!(s.command(delete("a")), Ok(30));
        assert_eq!((s.dropped(DropReason::Purged), s.dropped(DropReason::SessionEnded)), (30, 0));
        assert!(client.is_none_or(|client| s.is_closed(client)));
        s.restart(Halt::PowerCut);
        assert!(matches!(s.command(delete("a")), Err(Refusal::NotFound(_))));
        assert_eq!((s.queues(), s.inspect().status().subscriptions), (vec![], 0));
    }
}

#[test]
fn deleting_the_last_member_of_a_shared_subscription_keeps_its_messages_as_dead_letters() {
    let mut s = Scenario::new(small());
    s.sleeper("a", "$share/g/t");
    s.publish_all("t", 0..3, 10);
    assert_eq!(s.command(delete("a")), Ok(0));
    s.sleeper("b", "$share/g/t");
    assert_eq!((s.replay("dead$$share/g/t"), s.wake("b")), (Ok(3), all(0..3)));
}
