//! `<router>` and its swiftlets. To add one, write a file with its structs and an `apply`, and put it in [`READ`].

mod accounts;
mod authentication;
mod bridge;
mod forwarding;
mod mgmt;
mod mqtt;
mod net;
mod queue_manager;
#[cfg(test)]
mod reference;
mod routing;
mod scheduler;
mod sockets;
mod store;
mod tls;
mod topic_manager;

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};

pub(super) use self::{
    authentication::{PUBLIC, grant_filter},
    bridge::MAX_CONNECTIONS,
};
use super::{
    Config, ConfigError, Note, Sources,
    de::{Context, Ignored, expect_tag},
    error::{nearest, quoted},
    tree::{Attribute, Element},
    values::RouterName,
};

type Apply = fn(Swiftlet<'_>, &mut Draft) -> Result<(), ConfigError>;

/// Applied in this order, whatever the file's, so that each may rely on those before it.
const READ: &[(&str, Apply)] = &[
    ("sys$net", net::apply),
    ("sys$accounts", accounts::apply),
    ("sys$authentication", authentication::apply),
    ("sys$store", store::apply),
    ("sys$queuemanager", queue_manager::apply),
    ("sys$mqtt", mqtt::apply),
    ("sys$routing", routing::apply),
    ("sys$topicmanager", topic_manager::apply),
    ("sys$scheduler", scheduler::apply),
    ("sys$bridge", bridge::apply),
    ("sys$forwarding", forwarding::apply),
    ("sys$mgmt", mgmt::apply),
];

/// SwiftMQ's other swiftlets. Nothing inside them is looked at.
const IGNORED: &[&str] = &[
    "sys$accounting",
    "sys$amqp",
    "sys$deploy",
    "sys$jac",
    "sys$jms",
    "sys$jndi",
    "sys$log",
    "sys$monitor",
    "sys$streams",
    "sys$threadpool",
    "sys$timer",
    "sys$trace",
    "sys$xa",
];

/// SwiftMQ's extension swiftlets are Java plug-ins, and are ignored too.
const EXTENSION_PREFIX: &str = "xt$";

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Router {
    name: Option<RouterName>,
    _kernelpath: Ignored,
    _memory_collect_interval: Ignored,
    _release: Ignored,
    _startorder: Ignored,
    _use_smart_tree: Ignored,
}

/// The configuration so far, and what one swiftlet leaves for a later one.
#[derive(Default)]
struct Draft {
    config: Config,
    /// Whether the file gives the router a name.
    is_named: bool,
    max_chunk_bytes: Option<u64>,
    ports: sockets::Ports,
    groups: authentication::Groups,
    /// Whether authentication is a guard that opens MQTT listeners to the network.
    logins_guard: bool,
    /// As they are written, which is the form for messages.
    connector_names: Vec<String>,
}

impl Draft {
    /// One file may serve every router of a network, so a `part` that names this router is passed over, not refused.
    fn is_other_router(&mut self, name: &str, part: &str) -> bool {
        let is_other = name != self.config.router.name;
        if !is_other {
            self.config.notes.push(Note::info(&format!("the {part} for this router itself has no effect")));
        }
        is_other
    }
}

/// One swiftlet, which the file may or may not have.
struct Swiftlet<'a> {
    name: &'a str,
    element: Option<&'a Element>,
    context: &'a Context<'a>,
}

impl Swiftlet<'_> {
    fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, ConfigError> {
        #[cfg(test)]
        reference::record::<T>(self.name);
        self.element.map(|element| self.context.read(element, self.name)).transpose()
    }
}

pub(super) fn read(mut root: Element, sources: &dyn Sources) -> Result<Config, ConfigError> {
    expect_tag(&root, &["router"])?;
    let context = Context::new(sources);
    let children = std::mem::take(&mut root.children);
    let router: Router = context.read(&root, "router")?;
    let mut swiftlets = by_name(children, &context)?;

    let mut draft = Draft { is_named: router.name.is_some(), ..Draft::default() };
    if let Some(RouterName(name)) = &router.name {
        draft.config.router.name.clone_from(name);
    }
    for (name, apply) in READ {
        apply(
            Swiftlet { name, element: swiftlets.remove(*name).as_ref().map(|s| &s.1), context: &context },
            &mut draft,
        )?;
    }
    if router.name.is_none() && draft.config.router.network.has_links() {
        let problem = "a router with links needs a name that no other router has; write <router name=\"…\">";
        return Err(ConfigError::at(root.line, problem));
    }
    swiftlets.values().for_each(|(name, _)| context.ignore(&name.written));

    let ignored = Vec::from_iter(context.ignored.take());
    if !ignored.is_empty() {
        draft.config.notes.insert(0, Note::info(&format!("ignored, with no meaning here: {}", ignored.join(", "))));
    }
    Ok(draft.config)
}

/// Checks the swiftlets' names, and takes each `name` attribute off its element.
fn by_name(
    children: Vec<Element>,
    context: &Context<'_>,
) -> Result<BTreeMap<String, (Attribute, Element)>, ConfigError> {
    let known = || READ.iter().map(|(name, _)| *name).chain(IGNORED.iter().copied());
    let mut swiftlets = BTreeMap::<String, (Attribute, Element)>::new();
    for mut element in children {
        expect_tag(&element, &["swiftlet"])?;
        let Some(attribute) = element.attributes.extract_if(.., |attribute| attribute.name == "name").next() else {
            let found = element.attributes.first().map(|first| format!(" (it has {})", quoted(&first.name)));
            let problem = format!("in <swiftlet>, the attribute \"name\" is missing{}", found.unwrap_or_default());
            return Err(ConfigError::at(element.line, problem));
        };
        let name = context.value(&attribute)?.trim().to_ascii_lowercase();
        if !name.starts_with(EXTENSION_PREFIX) && !known().any(|known| known == name) {
            return Err(attribute.error(format!("there is no such swiftlet; {}", nearest(&attribute.written, known()))));
        }
        if let Some((first, _)) = swiftlets.get(&name) {
            return Err(
                attribute.error(format!("this swiftlet is already given on line {}; merge the two", first.line))
            );
        }
        swiftlets.insert(name, (attribute, element));
    }
    Ok(swiftlets)
}
