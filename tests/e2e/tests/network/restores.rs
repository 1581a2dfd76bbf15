//! A router that is wiped, or put back to a copy of its directory, costs only what it alone held.

use crate::prelude::*;

#[test]
fn new_messages_of_a_restored_or_wiped_origin_are_not_taken_for_repeats() {
    let (mut site, link, hub) = site_and_hub(TOKIO, SMOL);
    let mut subscriber = hub.subscriber(V5, "s", "t", 2);
    site.await_interest("hub", 1);
    isolate(&site, &link);
    // These are in the copy, and must not arrive again when it is restored.
    site.publish_numbered("t", 2, 0..20);
    let copy = site.back_up();
    link.restore();
    site.publish_numbered("t", 2, 20..50);
    numbered(0..50).for_each(|text| assert_eq!(subscriber.consume().text(), text));
    for (files, numbers) in [(&copy[..], 50..60), (&[], 60..70)] {
        site.restore(files);
        site.await_interest("hub", 1);
        site.publish_numbered("t", 2, numbers.clone());
        numbered(numbers).for_each(|text| assert_eq!(subscriber.consume().text(), text));
    }
    subscriber.expect_nothing();
}

#[test]
fn a_restored_or_wiped_destination_announces_what_it_now_wants_and_gets_it() {
    let (site, _link, mut hub) = site_and_hub(SMOL, MIO);
    hub.absent_subscriber(V5, "s", "t", 2);
    let copy = hub.back_up();
    hub.absent_subscriber(V5, "newer", "other", 2);
    site.await_interest("hub", 2);
    site.publish_numbered("t", 2, 0..10);
    site.await_queued("rt$hub@site", 0);

    hub.restore(&copy);
    site.publish_numbered("t", 2, 10..20);
    site.await_interest("hub", 1);
    hub.resume(V5, "s").expect(numbered(10..20));

    hub.restore(&[]);
    site.await_interest("hub", 0);
    let mut subscriber = hub.subscriber(V5, "s", "t", 2);
    site.await_interest("hub", 1);
    site.publish_numbered("t", 2, 20..30);
    subscriber.expect(numbered(20..30));
}

#[test]
fn what_a_wiped_relay_held_is_sent_again_by_its_origin() {
    let ([site, mut relay, cloud], links) =
        chain([("site", MIO), ("relay", TOKIO), ("cloud", SMOL)].map(|(name, binary)| Plan::new(name, binary)));
    let mut subscriber = cloud.subscriber(V5, "s", "t", 2);
    site.await_interest("cloud", 1);
    isolate(&cloud, &links[1]);
    site.publish_numbered("t", 2, 0..50);
    links[0].await_tap("the relay taking over", |tap| tap.has_confirmed("49"));
    relay.restore(&[]);
    links[1].restore();
    subscriber.expect(numbered(0..50));
}

#[test]
fn a_router_restored_from_a_live_backup_rejoins_and_numbers_new_messages_afresh_in_both_directions() {
    let (mut site, link, hub) = site_and_hub(MIO, TOKIO);
    let mut subscriber = hub.subscriber(V5, "s", "up", 2);
    site.absent_subscriber(V5, "s", "down", 2);
    site.await_interest("hub", 1);
    hub.await_interest("site", 1);
    hub.publish_numbered("down", 2, 0..10);
    hub.await_queued("rt$site@hub", 0);
    isolate(&site, &link);
    site.publish_numbered("up", 2, 0..20);
    site.command(&["backup", "copy"]).expect_success();

    // The original goes on in the same epoch, with numbers that the copy will use again.
    link.restore();
    site.publish_numbered("up", 2, 20..50);
    numbered(0..50).for_each(|text| assert_eq!(subscriber.consume().text(), text));
    hub.publish_numbered("down", 2, 10..20);
    hub.await_queued("rt$site@hub", 0);

    let copied = std::fs::read_dir(site.setup().dir().join("copy")).unwrap().map(Result::unwrap);
    let read = |file: std::fs::DirEntry| (site.data_dir().join(file.file_name()), std::fs::read(file.path()).unwrap());
    let files: Vec<_> = copied.map(read).collect();
    site.restore(&files);
    site.publish_numbered("up", 2, 50..60);
    subscriber.expect(numbered(50..60));
    hub.publish_numbered("down", 2, 20..30);
    site.resume(V5, "s").expect(numbered(0..10).chain(numbered(20..30)));
}
