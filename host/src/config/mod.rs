//! Reads `routerconfig.xml` into a [`Config`]. `docs/configuration.md` is the reference for its users.
//!
//! Text becomes a tree with line numbers (`tree`), which serde reads (`de`) into the structs of each swiftlet
//! (`swiftlets`). Those structs are the whole schema: unknown names, bad values and duplicates are found for them.

mod connection;
mod console;
mod de;
mod error;
mod import;
mod in_code;
mod listener;
mod sources;
mod swiftlets;
mod tree;
mod values;
mod xor;

use std::{
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroUsize,
    path::Path,
};

use spinetail_core::{ListenerSettings, Settings};

pub use self::{
    connection::{Connection, PoolSettings},
    console::ConsoleSettings,
    error::ConfigError,
    import::{Import, Remark},
    listener::{Bind, Connector, Listener},
    sources::{NoSources, Sources},
};
use crate::schedule::Schedules;

/// Beyond this many, event loops would mostly wait for the one router.
const MAX_DEFAULT_LOOPS: usize = 16;

/// Everything that a configuration file decides. The default serves 127.0.0.1:1883.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// What the core is told.
    pub router: Settings,
    /// The sockets of `router.listeners`, in the same order. An embedded broker's last listener has none.
    pub listeners: Vec<Listener>,
    /// The sockets of `router.network.listeners`, in the same order.
    pub link_listeners: Vec<Listener>,
    /// The sockets of `router.network.connectors`, in the same order.
    pub connectors: Vec<Connector>,
    /// The passwords and hosts of `router.access.users`.
    pub users: crate::users::Users,
    /// The named connections to other brokers. Each of `router.bridges` has one of its name.
    pub connections: Vec<Connection>,
    /// The name of the connection that applications use unless they name another.
    pub home_broker: Option<String>,
    /// Where each of `router.forwarders` sends, in the same order.
    pub destinations: Vec<crate::forward::Destination>,
    /// When scheduled connectors are up. Their settings have `enabled: false`.
    pub schedules: Schedules,
    /// Where the console is served, if anywhere.
    pub console: Option<ConsoleSettings>,
    /// The number of event loops, where the file sets it.
    pub threads: Option<NonZeroUsize>,
    /// Whether listening sockets get `SO_REUSEADDR`.
    pub reuse_address: bool,
    /// Whether DNS may be asked about peers. If not, no access list holds a host name.
    pub resolve_host_names: bool,
    /// What to tell the operator at the start.
    pub notes: Vec<Note>,
}

/// One line for the operator about a configuration that is valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// Whether it is about a risk or a likely mistake.
    pub warning: bool,
    /// The line itself, free of control characters.
    pub text: String,
}

impl Note {
    fn info(text: &str) -> Self {
        Self { warning: false, text: error::one_line(text) }
    }

    fn warning(text: &str) -> Self {
        Self { warning: true, ..Self::info(text) }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            router: Settings::default(),
            listeners: vec![Listener { bind: Bind::Address(Ipv4Addr::LOCALHOST.into()), ..Listener::default() }],
            link_listeners: Vec::new(),
            connectors: Vec::new(),
            users: crate::users::Users::default(),
            connections: Vec::new(),
            home_broker: None,
            destinations: Vec::new(),
            schedules: Schedules::default(),
            console: None,
            threads: None,
            reuse_address: true,
            resolve_host_names: true,
            notes: Vec::new(),
        }
    }
}

impl Config {
    /// Reads a file. `${env:…}` comes from this process, and `${file:…}` is relative to the file's folder.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let machine = sources::Machine { folder: path.parent().unwrap_or(Path::new("")), roots: Default::default() };
        sources::read_text(path).and_then(|text| Self::parse(&text, &machine)).map_err(|error| error.in_file(path))
    }

    /// Reads the text of a file, and touches nothing but `sources`.
    ///
    /// ```
    /// use spinetail_host::config::{Config, NoSources};
    ///
    /// let error = Config::parse(r#"<router nmae="edge"/>"#, &NoSources).unwrap_err();
    /// assert_eq!(error.to_string(), r#"line 1: <router> has no attribute "nmae"; the nearest valid name is "name""#);
    /// ```
    pub fn parse(text: &str, sources: &dyn Sources) -> Result<Self, ConfigError> {
        swiftlets::read(tree::parse(text)?, sources)
    }

    /// How many threads serve sockets.
    pub(crate) fn event_loops(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_DEFAULT_LOOPS);
        self.threads.map_or_else(cores, NonZeroUsize::get)
    }

    /// Obeys `--listen`: moves the first listener to `address` with its access list and limits, or adds one if there
    /// is none. Fails, and changes nothing, if another listener has that port.
    pub fn listen_on(&mut self, address: SocketAddr) -> Result<(), ConfigError> {
        let first = self.listeners.first().cloned().unwrap_or_default();
        let moved = Listener { bind: Bind::Address(address.ip().to_canonical()), port: address.port(), ..first };
        let mqtt = self.listeners.iter().zip(self.router.listeners.iter().map(|settings| &settings.name)).skip(1);
        let links = self.link_listeners.iter().zip(self.router.network.listeners.iter().map(|link| &link.name));
        if let Some((_, other)) = mqtt.chain(links).find(|(other, _)| other.collides_with(&moved)) {
            return Err(ConfigError::new(format!(
                "--listen {address} moves the first listener to the port of listener {}; choose another port",
                error::quoted(other)
            )));
        }
        let outdated = match (self.listeners.first_mut(), self.router.listeners.first()) {
            (Some(first), Some(settings)) => {
                *first = moved;
                listener::loopback_note(&settings.name)
            }
            _ => {
                self.listeners = vec![moved];
                self.router.listeners = vec![ListenerSettings::default()];
                listener::no_listener_note()
            }
        };
        self.notes.retain(|note| *note != outdated);
        Ok(())
    }
}
