//! `routes`, `queues` and `forget` ask the running router.

use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};

use crate::prelude::*;

fn routes_and_queues_show_the_running_router_and_fail_without_one(binary: Binary) {
    let (mut site, link, hub) = site_and_hub(binary, TOKIO);
    hub.absent_subscriber(V5, "s", "t", 1);
    site.await_interest("hub", 1);
    let [route] = &site.rows("routes")[..] else { panic!("not one route") };
    assert_eq!((&route["destination"], &route["hops"]), (&"hub".into(), &1.into()));
    site.command(&["routes"]).log().expect(&["hub", "1"]);
    isolate(&site, &link);
    site.command(&["routes"]).log().expect(&["hub", "away"]);
    site.publish_numbered("t", 1, 0..17);
    site.command(&["queues"]).log().expect(&["rt$hub@site", "17"]);
    site.kill();
    site.command(&["routes"]).expect_failure(&["running"]);
    site.restart();
    assert_eq!(site.queued("rt$hub@site"), 17);
}

on_every_binary!(routes_and_queues_show_the_running_router_and_fail_without_one);

#[test]
fn only_the_owner_may_open_the_socket() {
    let node = Plan::new("r", TOKIO).start();
    assert_eq!(node.rows("routes").len(), 0);
    let files = fs::read_dir(node.data_dir()).unwrap().map(|entry| entry.unwrap().metadata().unwrap());
    let modes = files.filter(|file| file.file_type().is_socket()).map(|file| file.permissions().mode() & 0o777);
    assert_eq!(Vec::from_iter(modes), [0o600]);
}

#[test]
fn forget_drops_what_waits_for_a_router_that_is_away_until_it_returns() {
    let (site, link, mut hub) = site_and_hub(SMOL, MIO);
    let mut subscriber = site.subscriber(V5, "s", "t", 1);
    hub.await_interest("site", 1);
    hub.command(&["forget", "site", "--yes"]).expect_failure(&["is up"]);
    hub.command(&["forget", "stranger", "--yes"]).expect_failure(&["known"]);
    isolate(&hub, &link);
    hub.publish_numbered("t", 1, 0..17);
    hub.command(&["forget", "site"]).expect_failure(&["--yes"]);
    assert_eq!(hub.queued("rt$site@hub"), 17);
    let mut forget = hub.command(&["forget", "site", "--yes"]);
    forget.expect_success();
    forget.log().expect(&["17"]);
    hub.kill_and_restart();
    hub.publish_numbered("t", 1, 17..20);
    assert_eq!(hub.queued("rt$site@hub"), 0);
    let mut routes = hub.command(&["routes"]);
    routes.expect_success();
    assert_eq!(routes.log().matching(&["site"]), [""; 0]);
    link.restore();
    hub.await_interest("site", 1);
    hub.publish_numbered("t", 1, 20..25);
    subscriber.expect(numbered(20..25));
}
