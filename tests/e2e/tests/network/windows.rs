//! The scheduler opens a link in time windows.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::prelude::*;

/// The time of day in UTC, this many seconds from now.
fn time_in(seconds: i64) -> String {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64 + seconds;
    format!("{:02}:{:02}:{:02}", time / 3600 % 24, time / 60 % 60, time % 60)
}

fn schedule(connector: &str, start_in: i64, attributes: &str) -> String {
    format!(
        r#"<schedule name="{connector}" enabled="true" job-group="Routing" job-name="Routing Connector"
             time-expression="at {}" {attributes}>
             <parameters><parameter name="Connector Name" value="{connector}"/></parameters>
           </schedule>"#,
        time_in(start_in)
    )
}

fn scheduled(binary: Binary, schedules: &[String]) -> Plan {
    let schedules = format!("<schedules>{}</schedules>", schedules.concat());
    let site = Plan::new("site", binary).connector(r#"enabled="false""#);
    site.config(|config| config.swiftlet("sys$scheduler", "", &schedules))
}

#[test]
fn a_router_that_starts_inside_a_window_dials_only_that_connector() {
    let schedules = [
        schedule("c0", -7200, r#"max-runtime="1h""#),
        schedule("c1", -3600, r#"max-runtime="2h" date-from="2001-01-01" date-to="2001-12-31""#),
        schedule("c3", -3600, r#"max-runtime="2h""#),
    ];
    let hub = Plan::new("hub", TOKIO).start();
    let (site, links) = scheduled(SMOL, &schedules).join([&hub; 4]);
    site.await_routes(&["hub"]);
    assert_eq!(links.each_ref().map(Proxy::dials), [0, 0, 0, 1]);
}

#[test]
fn a_window_opens_carries_what_waited_and_closes() {
    let hub = Plan::new("hub", SMOL).start();
    let mut subscriber = hub.subscriber(V5, "s", "t", 1);
    let site = scheduled(MIO, &[schedule("c0", 3, r#"max-runtime="3s""#)]);
    let (site, _link) =
        site.child(r#"<static-routes><static-route name="hub"/></static-routes>"#).start_dialling([&hub]);
    site.publish_numbered("$router/hub/t", 1, 0..10);
    subscriber.expect(numbered(0..10));
    site.await_routes(&[]);
    site.publish(on("t"));
    assert_eq!(site.queued("rt$hub@site"), 1);
}
