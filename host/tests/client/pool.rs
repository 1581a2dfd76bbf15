//! What a pool keeps, and what it lends.

use std::{collections::HashSet, thread, time::Duration};

use spinetail_host::{
    client::{Brokers, Lease, Message, Pool, QoS, Version},
    config::{Config, Connection, PoolSettings},
};

use crate::mock::*;

fn pool(broker: &Mock, size: usize, expiry: Duration) -> Pool {
    Pool::new(Connection { pool: Some(PoolSettings { size, expiry }), ..broker.connection() })
}

/// Which of the broker's connections this is.
fn number(lease: &mut Lease, broker: &Mock) -> usize {
    lease.publish(&Message::new("t", "").qos(QoS::AtLeastOnce)).unwrap();
    broker.next(PUBLISH).connection
}

#[test]
fn a_connection_that_was_given_back_is_lent_again_after_a_ping() {
    let broker = Mock::new(Heard::usual);
    let pool = pool(&broker, 20, PATIENCE);
    pool.take().unwrap().give_back().unwrap();
    pool.take().unwrap().publish(&Message::new("t", "")).unwrap();
    assert_eq!(broker.kinds_until(PUBLISH), [CONNECT, PINGREQ, PUBLISH]);
}

#[test]
fn the_size_limits_only_idle_connections_and_the_oldest_is_closed() {
    let broker = Mock::new(Heard::usual);
    let pool = pool(&broker, 2, PATIENCE);
    let [first, second, third] = [(); 3].map(|()| pool.take().unwrap());
    drop([second, first, third]);
    assert_eq!((broker.next(DISCONNECT).connection, pool.prune()), (1, 2));
    assert_eq!([(); 3].map(|()| pool.take().unwrap()).map(|mut lease| number(&mut lease, &broker)), [2, 0, 3]);
}

#[test]
fn an_expired_connection_is_closed_and_not_lent() {
    let (broker, expiry) = (Mock::new(Heard::usual), Duration::from_millis(50));
    let pool = pool(&broker, 20, expiry);
    drop(pool.take().unwrap());
    thread::sleep(2 * expiry);
    assert_eq!(number(&mut pool.take().unwrap(), &broker), 1);
}

#[test]
fn without_pooling_each_connection_is_closed_at_once() {
    let broker = Mock::new(Heard::usual);
    let pool = Pool::new(Connection { pool: None, ..broker.connection() });
    drop(pool.take().unwrap());
    assert_eq!(broker.kinds_until(CLOSED), [CONNECT, DISCONNECT, CLOSED]);
}

#[test]
fn connections_that_were_closed_or_fell_silent_in_the_pool_are_not_lent() {
    for answer in [None, Some(vec![])] {
        let is_silent = answer.is_some();
        let broker = Mock::new(move |heard| if heard.kind == PINGREQ { answer.clone() } else { heard.usual() });
        let pool = pool(&broker, 20, PATIENCE);
        drop([(); 3].map(|()| pool.take().unwrap()));
        pool.take().unwrap().publish(&Message::new("t", "")).unwrap();
        let heard = broker.until(PUBLISH);
        assert_eq!(heard.last().unwrap().connection, 3);
        assert_eq!(heard.iter().filter(|heard| heard.kind == PINGREQ).count(), if is_silent { 1 } else { 3 });
    }
}

#[test]
fn neither_a_subscription_nor_a_message_reaches_the_next_borrower() {
    // The second connection is sent a message that nobody asked for, as by a broker that subscribes its clients itself.
    let broker = Mock::new(|heard| match heard.kind {
        PINGREQ if heard.connection == 1 => Some(b"\x30\x05\0\x01t\0x\xd0\0".into()),
        _ => heard.usual(),
    });
    let pool = pool(&broker, 20, PATIENCE);
    pool.take().unwrap().subscribe("t", QoS::AtMostOnce).unwrap();
    assert_eq!(number(&mut pool.take().unwrap(), &broker), 1);
    let mut lease = pool.take().unwrap();
    assert_eq!((number(&mut lease, &broker), lease.receive(Duration::ZERO).unwrap()), (2, None));
}

#[test]
fn giving_back_reports_a_refusal_that_the_next_borrower_never_sees() {
    let broker = Mock::new(|heard| match heard.kind {
        PUBLISH if heard.connection == 0 => Some([&[0x40, 3][..], &heard.id(), &[0x97]].concat()),
        _ => heard.usual(),
    });
    let pool = pool(&broker, 20, PATIENCE);
    let mut lease = pool.take().unwrap();
    lease.send(&Message::new("t", "").qos(QoS::AtLeastOnce)).unwrap();
    assert!(lease.give_back().unwrap_err().to_string().contains("quota exceeded"));
    broker.next(CLOSED);
    assert_eq!(number(&mut pool.take().unwrap(), &broker), 1);
}

#[test]
fn client_ids_differ_across_threads_and_pools_and_fit_mqtt_3_1() {
    let broker = Mock::new(Heard::usual);
    let connection =
        Connection { client_id: "site-ü.cloud".into(), version: Some(Version::V31), ..broker.connection() };
    let pools = [(); 2].map(|()| Pool::new(connection.clone()));
    let _leases = thread::scope(|scope| {
        [0, 1, 0, 1, 0, 1]
            .map(|at| &pools[at])
            .map(|pool| scope.spawn(|| pool.take()))
            .map(|thread| thread.join().unwrap())
    });
    let ids = HashSet::<_>::from_iter((0..6).map(|_| broker.next(CONNECT).body[14..].to_vec()));
    assert!(ids.len() == 6 && ids.iter().all(|id| id.starts_with(b"site--") && id.len() == 22), "{ids:?}");
}

#[test]
fn the_home_broker_shares_the_pool_of_its_name() {
    let broker = Mock::new(Heard::usual);
    let connections = vec![Connection { name: "hub".into(), ..broker.connection() }];
    let brokers = Brokers::new(&Config { connections, home_broker: Some("hub".into()), ..Config::default() });
    drop(brokers.take("hub").unwrap());
    assert_eq!(number(&mut brokers.home().unwrap(), &broker), 0);
}
