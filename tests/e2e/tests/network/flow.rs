//! How much a link carries, and how fast.

use std::time::{Duration, Instant};

use spinetail_proto_routing::Frame;

use crate::prelude::*;

/// Drains a backlog of 300 KiB over a link with this delay.
fn drain(site: Plan, hub: Plan, delay_ms: u64) -> Proxy {
    let (site, link, hub) = pair(site, hub);
    let mut subscriber = hub.subscriber(V5, "s", "t", 1);
    site.await_interest("hub", 1);
    isolate(&site, &link);
    Stream::new("t").publish(&mut site.client(V5, "p"), 0..300);
    link.delay(Duration::from_millis(delay_ms));
    link.restore();
    Stream::new("t").consume(&mut subscriber, 0..300);
    link
}

/// The most messages in one transfer, and the most transfers that were unconfirmed.
fn peaks(tap: &Tap) -> (usize, u64) {
    let (mut sent, mut confirmed, mut peaks) = (0, 0, (0, 0));
    for (_, frame) in tap.frames() {
        match frame {
            Frame::Hello { .. } => (sent, confirmed) = (0, 0),
            Frame::Confirm { transfers } => confirmed = transfers,
            Frame::Transfer(envelope, _) => {
                sent += 1;
                peaks = (envelope.messages().count().max(peaks.0), (sent - confirmed).max(peaks.1));
            }
            _ => {}
        }
    }
    peaks
}

#[test]
fn the_receivers_stated_transaction_and_window_sizes_are_obeyed() {
    let site = Plan::new("site", TOKIO).connector(r#"inbound-transaction-size="1" inbound-window-size="1""#);
    let hub = Plan::new("hub", MIO).listener(r#"inbound-transaction-size="7" inbound-window-size="3""#);
    assert_eq!(drain(site, hub, 20).tap(peaks), (7, 3));
}

#[test]
fn unstated_sizes_put_more_than_200_messages_in_flight() {
    let link = drain(Plan::new("site", SMOL), Plan::new("hub", TOKIO), 200);
    let before_any_confirmation = |tap: &Tap| -> usize {
        let frames = tap.frames().take_while(|(_, frame)| !matches!(frame, Frame::Confirm { .. }));
        frames.map(|(_, frame)| if let Frame::Transfer(it, _) = frame { it.messages().count() } else { 0 }).sum()
    };
    assert_eq!(link.tap(before_any_confirmation), 300);
}

#[test]
fn compression_that_one_side_asks_for_gains_from_earlier_messages() {
    // Deflate finds next to nothing in one of these alone.
    let payload = Vec::from_iter((0..=255u8).map(|byte| byte.wrapping_mul(167)));
    let bytes_with = |attributes: &str| {
        let (site, link, hub) = pair(Plan::new("site", MIO), Plan::new("hub", SMOL).listener(attributes));
        let (mut publisher, mut subscriber) = (site.client(V5, "p"), hub.subscriber(V5, "s", "t", 1));
        site.await_interest("hub", 1);
        for _ in 0..50 {
            publisher.publish(Publish::new("t", &payload[..]).qos(1));
            assert_eq!(subscriber.consume().payload, payload);
        }
        let bytes = link.tap(|tap| tap.bytes(End::Dialler));
        let large = Stream { topic: "t", bytes: MIB, qos: 1 };
        large.publish(&mut publisher, 0..2);
        large.consume(&mut subscriber, 0..2);
        bytes
    };
    let (plain, compressed) = (bytes_with(""), bytes_with(r#"use-compression="true""#));
    assert!(plain > 50 * 256 && compressed < plain / 4, "{plain} bytes became {compressed}");
}

#[test]
fn a_bandwidth_cap_holds_in_both_directions() {
    let (site, _link, hub) =
        pair(Plan::new("site", SMOL).connector(r#"max-bandwidth="100000""#), Plan::new("hub", MIO));
    for (from, to) in [(&site, &hub), (&hub, &site)] {
        let (stream, mut subscriber) = (Stream::new(to.name()), to.subscriber(V5, "s", to.name(), 1));
        from.await_interest(to.name(), 1);
        let start = Instant::now();
        stream.publish(&mut from.client(V5, "p"), 0..120);
        stream.consume(&mut subscriber, 0..120);
        assert!(start.elapsed() >= Duration::from_secs(1), "120 KiB crossed in {:?}", start.elapsed());
    }
}

#[test]
fn a_message_too_large_for_a_router_on_its_path_is_unroutable_and_blocks_nothing() {
    let relay = Plan::new("relay", TOKIO).config(|config| config.net(r#"max-chunk-size="4096""#));
    let ([site, _relay, cloud], _links) = chain([Plan::new("site", MIO), relay, Plan::new("cloud", SMOL)]);
    let mut subscriber = cloud.subscriber(V5, "s", "#", 1);
    site.await_interest("cloud", 1);
    site.client(V5, "p").publish_all([on("before"), Publish::new("large", [0; 5000]).qos(1), on("after")]);
    subscriber.expect(["before", "after"]);
    site.log().expect(&[r#""cloud""#, "unroutable", "large"]);
    site.await_queued("unroutable", 1);
    site.await_queued("rt$cloud@site", 0);
}

#[test]
fn inbound_flow_control_slows_a_sender_that_feeds_a_growing_queue() {
    let hub = Plan::new("hub", TOKIO).routing(r#"inbound-flow-control-enabled="true""#);
    let (site, _link, hub) = pair(Plan::new("site", MIO), hub.listener(r#"inbound-window-size="4""#));
    hub.absent_subscriber(V5, "s", "t", 1);
    site.await_interest("hub", 1);
    let (stream, start) = (Stream { topic: "t", bytes: 64 << 10, qos: 1 }, Instant::now());
    stream.publish(&mut site.client(V5, "p"), 0..96);
    hub.await_queued("s$mqtt", 96);
    assert!(start.elapsed() >= Duration::from_millis(1500), "6 MiB crossed in {:?}", start.elapsed());
    stream.consume(&mut hub.resume(V5, "s"), 0..96);
}

#[test]
fn a_full_receiver_pauses_the_link_and_loses_nothing() {
    let hub = Plan::new("hub", SMOL).config(|config| config.swiftlet("sys$store", r#"max-size="2097152""#, ""));
    let (site, link, hub) = pair(Plan::new("site", TOKIO), hub);
    hub.absent_subscriber(V5, "s", "t", 1);
    site.await_interest("hub", 1);
    Stream::new("t").publish(&mut site.client(V5, "p"), 0..3000);
    link.await_tap("a pause", |tap| tap.frames().any(|(_, frame)| frame == Frame::Pause));
    assert!(site.queued("rt$hub@site") > 900);
    Stream::new("t").consume(&mut hub.resume(V5, "s"), 0..3000);
    assert_eq!(link.dials(), 1);
}

#[test]
fn a_capped_routing_queue_follows_its_policy_and_drains_after_a_restart() {
    for (overflow, binary) in [("refuse", MIO), ("drop-oldest", SMOL)] {
        let limit = format!(r#"predicate="rt$%" max-size="1000000" overflow="{overflow}""#);
        let site = Plan::new("site", binary).config(|config| config.queue_controller(&limit));
        let (mut site, link, hub) = pair(site, Plan::new("hub", TOKIO));
        let (stream, mut subscriber) = (Stream { topic: "t", bytes: 20_000, qos: 1 }, hub.subscriber(V5, "s", "t", 1));
        site.await_interest("hub", 1);
        isolate(&site, &link);
        let mut publisher = site.client(V5, "p");
        let accepted = (0..100).filter(|number| publisher.try_publish(stream.message(*number)) == 0).count();
        site.log().expect(if overflow == "refuse" {
            &["rt$hub@site", "is full"]
        } else {
            &["dropped", "at its limit"]
        });
        site.stop();
        site.restart();
        let kept = site.queued("rt$hub@site") as usize;
        assert!((45..=50).contains(&kept), "{kept}");
        assert_eq!(accepted, if overflow == "refuse" { kept } else { 100 });
        link.restore();
        stream.consume(&mut subscriber, accepted - kept..accepted);
        site.await_queued("rt$hub@site", 0);
        stream.publish(&mut site.client(V5, "p"), 100..110);
        stream.consume(&mut subscriber, 100..110);
    }
}
