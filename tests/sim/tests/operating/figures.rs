//! Totals, rates and ages.

use spinetail_sim::{
    router::inspect::{Connection, Figure, Session, Subscription},
    wire::{Ack, AckKind, Property, ServerPacket},
};

use super::*;

fn by_name() -> Listing {
    Listing { sort: Some(Sort::Name), ..Listing::default() }
}

fn matched(s: &mut Scenario) -> Vec<(String, Figure)> {
    let page: Page<Subscription> = s.get(Query::Subscriptions { client_id: None, listing: by_name() });
    page.items.into_iter().map(|it| (format!("{} {}", it.client_id, it.filter), it.matched)).collect()
}

/// Publishes ten QoS 0 messages a second, each of seven bytes in all.
fn stream(s: &mut Scenario, client: Client, count: usize) {
    for _ in 0..count {
        s.publish(client, Publish::new("t", "x"));
        s.advance(SECOND / 10);
    }
}

#[test]
fn rates_follow_the_last_collect_interval_and_fall_to_nothing() {
    for (interval, rate) in [(Some(SECOND), 10.0), (Some(5 * SECOND), 10.0), (None, 0.0)] {
        let mut s = Scenario::new(Settings { collect_interval: interval, ..small() });
        let (from, to) = (s.client("from"), s.client("to"));
        s.subscribe(to, "t", 0);
        stream(&mut s, from, 120);
        let busy = Figure { total: 120, rate };
        let connections: Page<Connection> = s.get(Query::Connections(by_name()));
        let [from, to] = &connections.items[..] else { panic!("{connections:?}") };
        assert_eq!((from.traffic.received, from.traffic.sent, to.traffic.sent), (busy, Figure::default(), busy));
        assert_eq!((from.traffic.bytes_received.rate, from.connected_ms / 1000), (7.0 * rate, 12));
        let clients = s.inspect().status().clients;
        assert_eq!((clients.received, clients.sent, matched(&mut s)[0].1), (busy, busy, busy));
        assert_eq!(clients.bytes_received.total, from.traffic.bytes_received.total + to.traffic.bytes_received.total);

        s.advance(11 * SECOND);
        let idle = Figure { total: 120, rate: 0.0 };
        assert_eq!((matched(&mut s)[0].1, s.inspect().status().clients.received), (idle, idle));
    }
}

#[test]
fn a_session_adds_up_its_connections() {
    let mut s = Scenario::new(small());
    let mut client = s.resume("a");
    s.subscribe(client, "t", 0);
    for _ in 0..3 {
        stream(&mut s, client, 2);
        s.hang_up(client);
        client = s.resume("a");
    }
    stream(&mut s, client, 1);
    let session = s.get::<Page<Session>>(Query::Sessions(by_name())).items.remove(0);
    let connection = s.get::<Page<Connection>>(Query::Connections(by_name())).items.remove(0);
    assert_eq!((session.received.total, session.sent.total, connection.traffic.sent.total), (7, 7, 1));
}

#[test]
fn a_subscription_counts_from_when_it_was_made() {
    let mut s = Scenario::new(small());
    let (a, b) = (s.client("a"), s.client("b"));
    s.subscribe(a, "t", 0);
    s.subscribe(a, "other", 0);
    stream(&mut s, a, 15);
    for filter in ["t", "+", "$share/g/t"] {
        s.subscribe(b, filter, 0);
    }
    stream(&mut s, a, 3);
    let totals = Vec::from_iter(matched(&mut s).into_iter().map(|(name, figure)| format!("{name} {}", figure.total)));
    assert_eq!(totals, ["a t 18", "a other 0", "b t 3", "b + 3", "b $share/g/t 3"]);

    s.disconnect(a);
    s.disconnect(b);
    let c = s.client("c");
    s.subscribe(c, "u", 0);
    assert_eq!(matched(&mut s), [("c u".into(), Figure::default())]);
}

#[test]
fn an_idle_router_asks_for_no_turn_after_it_was_queried() {
    let mut s = Scenario::new(small());
    let client = s.client("a");
    s.subscribe(client, "t", 0);
    stream(&mut s, client, 3);
    matched(&mut s);
    s.ask(Query::Topics { parent: None, listing: by_name() }).unwrap();
    s.advance(100 * SECOND);
    let node = s.chosen();
    let deadline = s.world().operate(node, |router, now| router.poll_timeout().map(|at| at - now.monotonic));
    assert_eq!(deadline, Some(None));
}

#[test]
fn the_age_of_the_oldest_message_follows_the_consumer_and_outlasts_a_restart() {
    for halt in HALTS {
        let mut s = Scenario::new(small());
        s.sleeper("a", "t");
        assert_eq!(s.queue("a$mqtt").oldest_ms, None);
        for number in 0..10 {
            s.publish_all("t", number..number + 1, 10);
            s.advance(100 * SECOND);
        }
        assert_eq!(s.queue("a$mqtt").oldest_ms.unwrap() / 1000, 1000);

        let client = s.connect(Version::V5, Connect::new("a").persistent().with(Property::ReceiveMaximum(1)));
        for _ in 0..4 {
            let Some(ServerPacket::Publish(message)) = s.receive(client) else { panic!("a message should come") };
            s.send(client, &Ack::new(AckKind::PubAck, message.id));
        }
        s.advance(2 * SECOND);
        for _ in 0..3 {
            assert_eq!(s.queue("a$mqtt").oldest_ms.unwrap() / 1000, 602, "{halt:?}");
            s.restart(halt);
        }
    }
}

#[test]
fn the_status_counts_what_the_router_holds_and_how_long_a_sync_takes() {
    let mut s = with_dead_letters(5, 100, 0);
    s.sleeper("a", "t");
    s.disk().faults.latency = Duration::from_millis(10);
    s.publish_all("t", 0..40, 100);
    let client = s.client("b");
    s.publish(client, Publish::new("t", "kept").retain());
    s.advance(SECOND);
    let status = s.inspect().status();
    assert_eq!((status.ready, status.uptime_ms / 3_600_000, status.connections, status.sessions), (true, 1, 1, 2));
    assert_eq!((status.subscriptions, status.retained, status.queued_messages, status.dead_letters), (1, 1, 45, 5));
    assert_eq!((status.dropped.len(), status.dropped["absent"]), (DropReason::ALL.len(), 1));
    let store = status.store;
    assert!(store.syncs >= 45 && 5.0 < store.sync_ms && store.sync_ms <= store.sync_max_ms, "{store:?}");
    assert!(store.sync_max_ms <= 100.0 && store.sync_max_ms < store.sync_total_ms, "{store:?}");
}
