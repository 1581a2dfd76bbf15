//! The configuration of a router with one link listener, and any number of connectors.

use std::net::SocketAddr;

use super::{Node, Proxy};
use crate::{Binary, Config, Setup};

/// A router that has not started. Attributes and children are given as XML text.
#[derive(Clone, Debug)]
pub struct Plan {
    name: String,
    binary: Binary,
    config: Config,
    routing: String,
    children: String,
    listener: String,
    hosts: String,
    connector: String,
    targets: Vec<SocketAddr>,
}

/// An empty `element` for each of the `names`.
pub fn entries(element: &str, names: &[&str]) -> String {
    names.iter().map(|name| format!(r#"<{element} name="{name}"/>"#)).collect()
}

impl Plan {
    /// A router that listens on a free port, and dials nobody.
    pub fn new(name: &str, binary: Binary) -> Self {
        let [routing, children, listener, hosts, connector] = Default::default();
        let config = Config::default().name(name);
        Self { name: name.into(), binary, config, routing, children, listener, hosts, connector, targets: Vec::new() }
    }

    /// Changes the rest of the configuration.
    pub fn config(self, change: impl FnOnce(Config) -> Config) -> Self {
        Self { config: change(self.config), ..self }
    }

    /// Sets the attributes of `sys$routing`.
    pub fn routing(self, attributes: &str) -> Self {
        Self { routing: attributes.into(), ..self }
    }

    /// Adds a child to `sys$routing`.
    pub fn child(self, xml: &str) -> Self {
        Self { children: self.children + xml, ..self }
    }

    /// Sets the attributes of the listener.
    pub fn listener(self, attributes: &str) -> Self {
        Self { listener: attributes.into(), ..self }
    }

    /// Sets the listener's host access list.
    pub fn hosts(self, hosts: &[&str]) -> Self {
        Self { hosts: entries("host-access-entry", hosts), ..self }
    }

    /// Sets the attributes of every connector. Unless they say otherwise, it dials again each second.
    pub fn connector(self, attributes: &str) -> Self {
        Self { connector: attributes.into(), ..self }
    }

    /// Adds a connector. They are named `c0`, `c1` and so on.
    pub fn dials(mut self, address: SocketAddr) -> Self {
        assert!(address.ip().is_loopback(), "tests talk only to loopback, not to {address}");
        self.targets.push(address);
        self
    }

    /// Writes the configuration.
    pub fn setup(self) -> Setup {
        let Self { children, listener, hosts, connector, .. } = self;
        let unless_stated =
            |name: &str, value| if connector.contains(name) { String::new() } else { format!(r#"{name}="{value}""#) };
        let defaults = [unless_stated("hostname", "127.0.0.1"), unless_stated("retry-time", "1000")].join(" ");
        let connectors: String = (self.targets.iter().map(SocketAddr::port).enumerate())
            .map(|(index, port)| format!(r#"<connector name="c{index}" port="{port}" {defaults} {connector}/>"#))
            .collect();
        let children = format!(
            r#"<listeners>
                 <listener name="links" bindaddress="127.0.0.1" port="0" {listener}>
                   <host-access-list>{hosts}</host-access-list>
                 </listener>
               </listeners>
               <connectors>{connectors}</connectors>{children}"#
        );
        self.binary.setup().env("TZ", "UTC").config(self.config.swiftlet("sys$routing", &self.routing, &children))
    }

    /// Starts the router, and waits until it listens.
    pub fn start(self) -> Node {
        Node::new(self.name.clone(), self.setup().start())
    }

    /// Starts the router with a connector to each of `others`, and does not wait for the links.
    pub fn start_dialling<const N: usize>(self, others: [&Node; N]) -> (Node, [Proxy; N]) {
        let links = others.map(Node::proxy);
        (links.iter().fold(self, |plan, link| plan.dials(link.address())).start(), links)
    }

    /// Likewise, and waits until the links are up.
    #[track_caller]
    pub fn join<const N: usize>(self, others: [&Node; N]) -> (Node, [Proxy; N]) {
        let (node, links) = self.start_dialling(others);
        for other in others {
            node.log().expect(&[&format!("to router {:?}", other.name()), "is up"]);
            other.log().expect(&[&format!("to router {:?}", node.name()), "is up"]);
        }
        (node, links)
    }
}

/// Two linked routers, of which the first dials.
#[track_caller]
pub fn pair(dialler: Plan, listener: Plan) -> (Node, Proxy, Node) {
    let listener = listener.start();
    let (dialler, [link]) = dialler.join([&listener]);
    (dialler, link, listener)
}

/// Routers of which each dials the next, and their links in that order.
#[track_caller]
pub fn chain<const N: usize>(plans: [Plan; N]) -> ([Node; N], Vec<Proxy>) {
    let (mut nodes, mut links) = (Vec::new(), Vec::new());
    for plan in plans.into_iter().rev() {
        let Some(next) = nodes.first() else {
            nodes.push(plan.start());
            continue;
        };
        let (node, [link]) = plan.join([next]);
        nodes.insert(0, node);
        links.insert(0, link);
    }
    (nodes.try_into().expect("a node for each plan"), links)
}
