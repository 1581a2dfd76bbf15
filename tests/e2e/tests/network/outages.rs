//! Every acknowledged message arrives once and in order, whatever is down and for however long.

use std::time::Duration;

use spinetail_proto_routing::Frame;

use crate::prelude::*;

fn three_routers_carry_everything_through_kills_with_the_ends_never_up_together(binaries: [Binary; 3]) {
    let plans = [0, 1, 2].map(|index| Plan::new(["site", "relay", "cloud"][index], binaries[index]));
    let ([mut site, mut relay, mut cloud], links) = chain(plans);
    let publish = |site: &Node, numbers: std::ops::Range<usize>| {
        let message = |number: usize| Publish::new("up/t", number.to_string()).qos(1 + (number % 2) as u8);
        site.client(V5, "p").publish_all(numbers.map(message));
    };
    cloud.absent_subscriber(V311, "s", "up/#", 2);
    site.await_interest("cloud", 1);
    cloud.kill();
    publish(&site, 0..100);
    relay.kill();
    publish(&site, 100..200);
    site.kill_and_restart();
    publish(&site, 200..300);
    assert_eq!(site.queued("rt$cloud@site"), 300);

    relay.restart();
    links[0].await_tap("the relay taking over", |tap| tap.has_confirmed("299"));
    site.kill();
    relay.kill();
    cloud.restart();
    relay.restart();
    cloud.await_queued("s$mqtt", 300);
    cloud.kill_and_restart();
    let mut subscriber = cloud.resume(V311, "s");
    subscriber.expect(numbered(0..300));
    subscriber.disconnect();

    // The receipt goes back in stages too.
    let last = |tap: &Tap| {
        let ends =
            tap.frames().filter_map(|(_, it)| if let Frame::Transfer(_, it) = it { Some(it.last) } else { None });
        ends.last()
    };
    let end = links[0].tap(last);
    links[1].await_tap("the last receipt", |tap| {
        tap.frames().any(|(_, frame)| matches!(frame, Frame::Receipt(receipt) if receipt.applied == end))
    });
    cloud.stop();
    site.restart();
    site.await_queued("rt$cloud@site", 0);

    cloud.restart();
    site.await_routes(&["relay/cloud", "relay"]);
    let mut nodes = [site, relay, cloud];
    for victim in 0..3 {
        publish(&nodes[0], 300 + victim * 300..600 + victim * 300);
        nodes[victim].kill_and_restart();
    }
    nodes[0].await_queued("rt$cloud@site", 0);
    nodes[2].resume(V311, "s").expect(numbered(300..1200));
}

#[test]
fn from_tokio_over_mio_to_smol() {
    three_routers_carry_everything_through_kills_with_the_ends_never_up_together([TOKIO, MIO, SMOL]);
}

#[test]
fn from_mio_over_smol_to_tokio_on_three_threads_each() {
    let binaries = [MIO, SMOL, TOKIO].map(|binary| Binary { threads: Some(3), ..binary });
    three_routers_carry_everything_through_kills_with_the_ends_never_up_together(binaries);
}

#[test]
fn a_link_that_swallows_and_then_closes_loses_and_repeats_nothing_with_or_without_xa() {
    for xa in [r#"use-xa="true""#, r#"use-xa="false""#] {
        let (site, link, hub) = pair(Plan::new("site", SMOL).connector(xa), Plan::new("hub", TOKIO).listener(xa));
        let mut subscriber = hub.subscriber(V5, "s", "up/#", 1);
        site.await_interest("hub", 1);
        site.publish_numbered("up/t", 1, 0..50);
        link.swallow();
        site.publish_numbered("up/t", 1, 50..100);
        link.cut();
        site.publish_numbered("up/t", 1, 100..150);
        link.restore();
        site.publish_numbered("up/t", 1, 150..200);
        site.await_queued("rt$hub@site", 0);
        subscriber.expect(numbered(0..200));
    }
}

#[test]
fn messages_whose_receipt_was_lost_are_not_sent_again() {
    let (site, link, hub) = site_and_hub(MIO, SMOL);
    hub.absent_subscriber(V5, "s", "t", 2);
    site.await_interest("hub", 1);
    link.delay(Duration::from_millis(500));
    site.publish_numbered("t", 2, 0..1);
    link.await_tap("the confirmation", |tap| tap.has_confirmed("0"));
    link.cut();
    link.delay(Duration::ZERO);
    link.restore();
    site.await_queued("rt$hub@site", 0);
    hub.resume(V5, "s").expect(["0"]);
    assert_eq!(link.tap(Tap::payloads), ["0"]);
}

#[test]
fn messages_stranded_on_a_relay_that_never_returns_take_another_path() {
    let cloud = Plan::new("cloud", MIO).start();
    let (mut first, [onward]) = Plan::new("first", SMOL).join([&cloud]);
    let (second, _onward) = Plan::new("second", TOKIO).join([&cloud]);
    let (site, [to_first, to_second]) = Plan::new("site", SMOL).join([&first, &second]);
    let mut subscriber = cloud.subscriber(V5, "s", "t", 2);
    to_second.cut();
    site.await_routes(&["first/cloud", "first", "first/cloud/second"]);
    site.await_interest("cloud", 1);
    onward.swallow();
    site.publish_numbered("t", 2, 0..50);
    to_first.await_tap("the relay taking over", |tap| tap.has_confirmed("49"));
    first.kill();
    to_second.restore();
    site.publish_numbered("t", 2, 50..100);
    subscriber.expect(numbered(0..100));
}

#[test]
fn a_backlog_for_the_uplink_stays_on_disk() {
    backlog_for_an_uplink(MIO, 16 << 10, 128, 96 * MIB);
}
