//! Endpoints that are slow, down, silent or choosy.

use std::time::{Duration, Instant};

use crate::prelude::*;

fn every_message_gets_through_an_endpoint_that_fails_in_every_way(binary: Binary) {
    let turn = AtomicUsize::new(0);
    let (endpoint, is_cured) = until_cured(move |_| match turn.fetch_add(1, SeqCst) % 6 {
        0 => {
            std::thread::sleep(Duration::from_millis(100));
            Answer::Status(200)
        }
        1 => Answer::Status(503),
        2 | 3 => Answer::Close,
        4 => Answer::Never,
        _ => Answer::ThenClose,
    });
    // With no redeliveries, any failure that counted would cost a message.
    let route = endpoint.route("hook", r#"topic-filter="evt/#" timeout="1000" maximum-redeliveries="0""#);
    let broker = binary.start_with(with_routes("", &[&route]));
    publish(&broker, "evt/x", numbered(0..200));
    await_status(&broker, "hook", |row| row["retries"].as_u64() >= Some(6) && row["messages"].as_u64() > Some(100));
    is_cured.store(true, SeqCst);
    let row = await_status(&broker, "hook", |row| row["messages"] == 0 && row["last_error"].is_null());
    assert_eq!((&row["delivered"]["total"], &row["dead_letters"]), (&200.into(), &0.into()));
    let mut bodies = endpoint.await_bodies(200);
    bodies.dedup();
    assert_eq!(bodies, texts(0..200));
}

fn a_silent_endpoint_holds_up_neither_clients_nor_other_routes_nor_a_stop(binary: Binary) {
    let (silent, healthy) = (Endpoint::new(|_| Answer::Never), Endpoint::healthy());
    let routes = [silent.route("silent", r#"topic-filter="evt/#" timeout="300000""#), healthy.route("well", "")];
    let config = with_routes("", &[&routes[0], &routes[1]]);
    let mut broker = binary.start_with(config.queue_controller(r#"predicate="route$silent" max-size="8000""#));
    let mut subscriber = broker.subscriber(V5, "s1", "evt/x", 1);
    let connect = |number| broker.connect(V5, Connect::new(format!("c{number}")).keep_alive(2));
    let mut clients = Vec::from_iter((0..50).map(connect));
    for (number, client) in clients.iter_mut().enumerate() {
        client.publish(Publish::new("evt/x", number.to_string()).qos(1));
        client.ping();
    }
    subscriber.expect(numbered(0..50));
    assert_eq!(healthy.await_bodies(50), texts(0..50));
    await_status(&broker, "silent", |row| row["messages"] == 50);
    await_status(&broker, "well", |row| row["messages"] == 0);

    let mut publisher = broker.client(V5, "p");
    let reasons = Vec::from_iter((0..20).map(|_| publisher.try_publish(Publish::new("evt/y", [0; 1000]).qos(1))));
    assert_eq!((reasons[0], reasons[19]), (0, 0x97), "the queue grows up to its limit");
    broker.stop();
}

on_every_binary!(
    every_message_gets_through_an_endpoint_that_fails_in_every_way,
    a_silent_endpoint_holds_up_neither_clients_nor_other_routes_nor_a_stop,
);

#[test]
fn refused_credentials_redirects_and_overload_cost_no_message() {
    let (elsewhere, turn) = (Endpoint::healthy(), AtomicUsize::new(0));
    let location = format!("Location: http://{}/", elsewhere.address());
    let endpoint =
        Endpoint::new(move |_| match [401, 403, 302, 307, 408, 429, 502, 504].get(turn.fetch_add(1, SeqCst)) {
            Some(status) => Answer::With(*status, location.clone()),
            None => Answer::Status(200),
        });
    let route = endpoint.route("hook", r#"maximum-redeliveries="0" maximum-redelivery-delay="20""#);
    let broker = TOKIO.start_with(with_routes("", &[&route]));
    publish(&broker, "t", ["m"]);
    assert_eq!(endpoint.await_bodies(1), ["m"]);
    assert_eq!((endpoint.count(), elsewhere.connections()), (9, 0));
}

#[test]
fn retry_after_is_obeyed() {
    let (endpoint, is_cured) = until_cured(|_| Answer::With(429, "Retry-After: 2".into()));
    let (broker, started) = (MIO.start_with(with_routes("", &[&endpoint.route("hook", "")])), Instant::now());
    publish(&broker, "t", ["m"]);
    await_error(&broker, "hook", "429");
    is_cured.store(true, SeqCst);
    endpoint.await_taken(1);
    assert!(started.elapsed() >= Duration::from_millis(1990));
}

#[test]
fn a_stale_connection_uses_up_no_try_even_where_every_failure_counts() {
    let latest = AtomicUsize::new(usize::MAX);
    let endpoint = Endpoint::new(move |request| match latest.swap(request.connection, SeqCst) == request.connection {
        true => Answer::Close,
        false => Answer::Status(200),
    });
    let route = endpoint.route("hook", r#"on-exhausted="discard" maximum-redeliveries="0""#);
    let broker = SMOL.start_with(with_routes("", &[&route]));
    publish(&broker, "t", numbered(0..10));
    assert_eq!(endpoint.await_bodies(10), texts(0..10));
}

#[test]
fn only_the_guilty_message_of_a_batch_becomes_a_dead_letter_and_it_can_be_replayed() {
    let (endpoint, is_cured) =
        until_cured(|request| Answer::Status(if request.body.contains("poison") { 422 } else { 200 }));
    let more = r#"batch-size="10" enabled="false" maximum-redeliveries="0""#;
    let route = endpoint.route("hook", more).replace("none", "json");
    let broker = TOKIO.start_with(with_routes("", &[&route]));
    publish(&broker, "t", ["a", "b", "poison", "c", "d"]);
    command(&broker, &["forwarder", "enable", "hook"]);
    await_status(&broker, "hook", |row| row["messages"] == 0 && row["dead_letters"] == 1);
    broker.log().expect(&["dead$hook", "422", "said"]);
    is_cured.store(true, SeqCst);
    command(&broker, &["replay", "dead$hook"]);
    let payloads = |body: &String| {
        let batch: Vec<serde_json::Value> = serde_json::from_str(body).unwrap();
        Vec::from_iter(batch.iter().map(|message| message["payload"].as_str().unwrap())).join(",")
    };
    assert_eq!(Vec::from_iter(endpoint.await_bodies(4).iter().map(payloads)), ["a", "b", "c,d", "poison"]);
}

#[test]
fn a_route_that_discards_counts_outages_and_logs_what_it_drops() {
    let endpoint = Endpoint::new(|request| Answer::Status(if request.body == "lost" { 503 } else { 200 }));
    let broker = MIO.start_with(with_routes("", &[&endpoint.route("hook", r#"on-exhausted="discard""#)]));
    publish(&broker, "t", ["lost", "kept"]);
    assert_eq!((endpoint.await_bodies(1), endpoint.count()), (vec!["kept".into()], 7));
    broker.log().expect(&["discarded message", "503"]);
}
