//! Networks of real processes on loopback. The three runtimes take turns in each role.

mod addressing;
mod commands;
mod example;
mod flow;
mod links;
mod messages;
mod outages;
mod refusals;
mod restores;
mod retained;
mod routes;
mod shared_subscriptions;
mod windows;

/// What most of these tests need.
mod prelude {
    pub(crate) use spinetail_e2e::network::*;
    pub(crate) use spinetail_e2e::prelude::*;
    pub(crate) use spinetail_e2e::store::{MIB, Stream, eventually};

    /// A site that dials a hub, with nothing else configured.
    pub(crate) fn site_and_hub(site: Binary, hub: Binary) -> (Node, Proxy, Node) {
        pair(Plan::new("site", site), Plan::new("hub", hub))
    }

    /// Cuts the only link of `node`, and waits until it knows.
    pub(crate) fn isolate(node: &Node, link: &Proxy) {
        link.cut();
        node.await_routes(&[]);
    }

    /// A QoS 1 message whose payload is its topic.
    pub(crate) fn on(topic: &str) -> Publish {
        Publish::new(topic, topic).qos(1)
    }
}
