//! Connections that fall silent.

use std::thread;
use std::time::{Duration, Instant};

use spinetail_e2e::prelude::*;

fn a_silent_client_is_closed_after_one_and_a_half_keepalives(binary: Binary) {
    let broker = binary.start();
    let mut watcher = broker.subscriber(V5, "watcher", "will", 0);
    let mut unlimited = broker.client(V311, "unlimited");
    let start = Instant::now();
    let connect = |version| Connect::new(format!("{version:?}")).keep_alive(1).will(Will::new("will", "silent"));
    let silent = Version::ALL.map(|version| broker.connect(version, connect(version)));
    // The broker's own clock bounds the wait from above, however slow the machine is.
    let too_late = Will::new("will", "too late").with(Property::WillDelay(2));
    broker.connect(V5, Connect::new("alarm").persistent().will(too_late)).vanish();

    for mut client in silent {
        assert_eq!(watcher.receive().text(), "silent");
        assert!(start.elapsed() >= Duration::from_millis(1490), "closed after {:?}", start.elapsed());
        client.expect_closed(0x8d);
    }
    broker.log().expect(&[r#""V311""#, "closed: "]);
    unlimited.ping();
}

fn any_packet_from_the_client_keeps_it_alive_but_none_to_it(binary: Binary) {
    let broker = binary.start();
    let mut pinger = broker.connect(V311, Connect::new("pinger").keep_alive(2));
    let mut publisher = broker.connect(V5, Connect::new("publisher").keep_alive(2));
    let mut listener = broker.connect(V311, Connect::new("listener").keep_alive(2)).subscribed("t", 0);
    loop {
        pinger.ping();
        publisher.send(Publish::new("t", "tick"));
        if listener.packet().is_none() {
            break;
        }
        thread::sleep(Duration::from_millis(100));
    }
    pinger.ping();
    publisher.ping();
}

fn idle_timeout_closes_clients_whose_keepalive_would_allow_more(binary: Binary) {
    let broker = binary.start_with(Config::default().template(r#"idle-timeout="1000""#));
    let start = Instant::now();
    let mut clients = [(V311, 0), (V5, 0), (V31, 600), (V5, 600)].map(|(version, seconds)| {
        broker.connect(version, Connect::new(format!("{version:?} {seconds}")).keep_alive(seconds))
    });
    for client in &mut clients {
        client.expect_closed(0x8d);
        assert!(start.elapsed() >= Duration::from_millis(990), "closed after {:?}", start.elapsed());
    }
}

fn a_connection_that_never_completes_its_connect_is_closed(binary: Binary) {
    let broker = binary.start_with(Config::default().net(r#"zombi-connection-timeout="1000""#));
    let mut proper = broker.client(V311, "proper");
    let start = Instant::now();
    let mut silent = broker.open(V311);
    let mut trickling = broker.open(V311);
    // It keeps sending, which must not put off its deadline.
    let connect = Connect::new("x".repeat(1000)).encode(V311);
    let all_sent = connect.into_iter().all(|byte| {
        thread::sleep(Duration::from_millis(8));
        trickling.try_send(vec![byte]).is_ok() && broker.log().matching(&["closed: "]).len() < 2
    });
    assert!(!all_sent);
    trickling.expect_end();
    silent.expect_end();
    assert!(start.elapsed() >= Duration::from_millis(990), "closed after {:?}", start.elapsed());
    proper.ping();
}

on_every_binary!(
    a_silent_client_is_closed_after_one_and_a_half_keepalives,
    any_packet_from_the_client_keeps_it_alive_but_none_to_it,
    idle_timeout_closes_clients_whose_keepalive_would_allow_more,
    a_connection_that_never_completes_its_connect_is_closed,
);
also_with_threads!(a_silent_client_is_closed_after_one_and_a_half_keepalives);
