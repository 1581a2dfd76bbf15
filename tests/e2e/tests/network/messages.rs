//! Which messages cross, and what crosses with them.

use crate::prelude::*;

#[test]
fn a_message_crosses_once_and_only_towards_routers_that_want_it() {
    let hub = Plan::new("hub", SMOL).start();
    let [(site, [up]), (east, [to_east]), (west, [to_west])] =
        [("site", TOKIO), ("east", MIO), ("west", TOKIO)].map(|(name, binary)| Plan::new(name, binary).join([&hub]));
    let mut easterners = ["east/#", "+/1"].map(|filter| east.subscriber(V5, filter, filter, 1));
    let mut westerner = west.subscriber(V311, "s", "west", 1).subscribed("end", 1);
    site.await_interest("east", 2);
    site.await_interest("west", 2);
    site.client(V5, "p").publish_all(["nobody", "east/1", "west"].map(on));
    easterners.iter_mut().for_each(|subscriber| assert_eq!(subscriber.consume().text(), "east/1"));
    assert_eq!(westerner.consume().text(), "west");
    westerner.unsubscribe(&["west"]);
    site.await_interest("west", 1);
    site.client(V5, "p").publish_all(["west", "end"].map(on));
    westerner.expect(["end"]);
    assert_eq!(to_east.tap(Tap::payloads), ["east/1"]);
    assert_eq!(to_west.tap(Tap::payloads), ["west", "end"]);
    assert_eq!(up.tap(Tap::payloads).len(), 3);
}

#[test]
fn properties_cross_and_the_wait_counts_towards_expiry() {
    let (site, link, hub) = site_and_hub(MIO, TOKIO);
    let mut subscriber = hub.subscriber(V5, "s", "#", 2);
    site.await_interest("hub", 1);
    let properties = vec![
        Property::PayloadFormat(1),
        Property::ContentType("text/plain".into()),
        Property::ResponseTopic("answers/7".into()),
        Property::CorrelationData(vec![0, 0xff]),
        Property::user("z", "1"),
        Property::user("a", ""),
    ];
    for qos in 0..3 {
        let sent = Publish { properties: properties.clone(), ..on("t").qos(qos) };
        site.publish(sent.clone());
        let mut received = subscriber.consume().id(0);
        received.properties.sort_by_key(Property::id);
        assert_eq!(received, sent);
    }
    isolate(&site, &link);
    site.publish(on("brief").with(Property::MessageExpiry(1)));
    site.publish(on("lasting").with(Property::MessageExpiry(300)));
    site.let_time_pass(2);
    link.restore();
    let message = subscriber.expect_one();
    assert_eq!(message.topic, "lasting");
    assert!((240..=298).contains(&find_property!(message, MessageExpiry).unwrap()), "{message:?}");
}

#[test]
fn qos_0_is_not_stored_for_a_router_that_is_away() {
    let (site, link, hub) = site_and_hub(TOKIO, SMOL);
    let mut subscriber = hub.subscriber(V5, "s", "#", 1);
    site.await_interest("hub", 1);
    isolate(&site, &link);
    site.client(V5, "p").publish_all([on("lost").qos(0), on("kept")]);
    assert_eq!(site.queued("rt$hub@site"), 1);
    link.restore();
    subscriber.expect(["kept"]);
    site.log().expect(&["dropped 1 messages", "no route"]);
}

#[test]
fn a_will_crosses() {
    let (site, _link, hub) = site_and_hub(SMOL, MIO);
    let mut subscriber = hub.subscriber(V311, "s", "state/+", 1);
    site.await_interest("hub", 1);
    site.connect(V311, Connect::new("device").will(Will::new("state/device", "gone").qos(1))).vanish();
    subscriber.expect(["gone"]);
}

#[test]
fn a_static_subscription_queues_for_a_router_that_has_never_connected() {
    let subscriptions = r#"<static-remote-router-subscriptions><static-remote-router-subscription name="site">
          <static-topic-subscriptions><static-topic-subscription name="down"/></static-topic-subscriptions>
        </static-remote-router-subscription></static-remote-router-subscriptions>"#;
    let mut hub = Plan::new("hub", MIO).config(|config| config.swiftlet("sys$topicmanager", "", subscriptions)).start();
    hub.client(V5, "p").publish_all(["down/1", "other", "down/2/x"].map(on));
    hub.kill_and_restart();
    assert_eq!(hub.queued("rt$site@hub"), 2);
    let link = hub.proxy();
    link.cut();
    let site = Plan::new("site", TOKIO).dials(link.address()).start();
    let mut subscriber = site.subscriber(V5, "s", "#", 1);
    link.restore();
    subscriber.expect(["down/1", "down/2/x"]);
}

#[test]
fn an_announce_filter_keeps_topics_from_the_routers_that_it_names_in_both_directions() {
    let filter = |routers, kind, topic| {
        let topics = format!("<topic-filters>{}</topic-filters>", entries("topic-name-filter", &[topic]));
        format!(
            r#"<router-name-filter name="{kind}" routername="{routers}" filter-type="{kind}">{topics}</router-name-filter>"#
        )
    };
    let filters = [filter("guest%", "include", "open"), filter("partner", "exclude", "secret/#")].concat();
    let filters = format!("<announce-filters>{filters}</announce-filters>");
    let hub = Plan::new("hub", TOKIO).config(|config| config.swiftlet("sys$topicmanager", "", &filters)).start();
    let topics = ["secret/1", "plain/1", "open/1"];
    for (name, binary, passed) in
        [("guest1", SMOL, &topics[2..]), ("partner", MIO, &topics[1..]), ("own", MIO, &topics)]
    {
        let (other, [link]) = Plan::new(name, binary).join([&hub]);
        for (from, to) in [(&hub, &other), (&other, &hub)] {
            let mut subscriber = to.subscriber(V5, "s", "#", 1);
            from.await_interest(to.name(), 1);
            from.client(V5, "p").publish_all(topics.map(on));
            subscriber.expect(passed);
            subscriber.disconnect();
            from.await_interest(to.name(), 0);
        }
        assert_eq!(link.tap(Tap::payloads), passed.repeat(2));
    }
}
