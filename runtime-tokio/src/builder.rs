//! The configuration of an embedded broker, from code, from XML, or from both.

use std::{fmt, net::SocketAddr, num::NonZeroUsize, path::PathBuf, sync::Arc};

use spinetail_core::{Settings, is_router_name};
use spinetail_host::{
    Embedded, Runtime, Storage,
    config::{Config, ConfigError},
};

use crate::{Broker, Error, Login, RUNTIME};

const MAX_THREADS: usize = 1024;

/// A broker that has yet to start. It comes from [`Broker::in_memory`] or [`Broker::in_directory`].
///
/// Without XML it has no listener, no authentication, and the defaults for everything else. The other methods change
/// what the XML says, in the order of their calls. Any mistake is reported by [`start`](Self::start).
#[must_use = "a broker runs only after start"]
pub struct Builder {
    storage: Storage,
    base: Base,
    changes: Vec<Change>,
    has_grants: bool,
    has_logins: bool,
}

enum Base {
    Defaults,
    Xml(String),
    File(PathBuf),
}

/// Applied again at each reload.
type Change = Box<dyn Fn(&mut Config) -> Result<(), ConfigError> + Send>;

impl Builder {
    pub(crate) fn new(storage: Storage) -> Self {
        Self { storage, base: Base::Defaults, changes: Vec::new(), has_grants: false, has_logins: false }
    }

    /// Starts from the text of a `routerconfig.xml`, which can say everything that the program can be told.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), spinetail::Error> {
    /// let xml = r#"
    ///     <router name="edge">
    ///       <swiftlet name="sys$mqtt">
    ///         <listeners><listener name="devices" port="0"/></listeners>
    ///       </swiftlet>
    ///     </router>"#;
    /// let broker = spinetail::Broker::in_memory(16 << 20).xml(xml).start().await?;
    /// assert_eq!(broker.listeners()[0].name, "devices");
    /// # broker.shut_down().await }
    /// ```
    pub fn xml(self, text: impl Into<String>) -> Self {
        Self { base: Base::Xml(text.into()), ..self }
    }

    /// Starts from a `routerconfig.xml`. A broker with a data directory reads it again on `spinetail reload`.
    pub fn config_file(self, path: impl Into<PathBuf>) -> Self {
        Self { base: Base::File(path.into()), ..self }
    }

    /// Serves MQTT on `address`. With port 0 the system chooses, and [`Broker::local_addr`] tells.
    ///
    /// If there is a listener already, this moves the first one, as `spinetail run --listen` does.
    pub fn listen(self, address: impl Into<SocketAddr>) -> Self {
        let address = address.into();
        self.change(move |config| config.listen_on(address))
    }

    /// The number of threads that serve sockets, from 1 to 1,024. The default is 1.
    pub fn threads(self, count: usize) -> Self {
        self.change(move |config| {
            let threads = NonZeroUsize::new(count).filter(|_| count <= MAX_THREADS);
            let refuse = || ConfigError::new(format!("cannot serve with {count} threads; give 1 to {MAX_THREADS}"));
            config.threads = Some(threads.ok_or_else(refuse)?);
            Ok(())
        })
    }

    /// Turns authentication on, and adds a user who has the rights given by [`grant`](Self::grant). The password may be
    /// plain, or a hash from `spinetail passwd`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let broker = spinetail::Broker::in_memory(16 << 20).user("app", "secret").grant("#").start().await?;
    /// assert!(broker.client().login("app", "secret").publisher().await.is_ok());
    /// assert!(broker.client().login("app", "guess").publisher().await.is_err());
    /// # Ok(()) }
    /// ```
    pub fn user(self, name: impl Into<String>, password: impl Into<String>) -> Self {
        let (name, password) = (name.into(), password.into());
        Self { has_logins: true, ..self }.change(move |config| config.add_user(&name, &password))
    }

    /// Turns authentication on, and lets `decide` say who may connect.
    ///
    /// It is asked about every login, also those with a certificate or without a name, except for users who have a
    /// password in the configuration. A user that the XML lists keeps its group, account and hosts. Any other has the
    /// rights given by [`grant`](Self::grant).
    ///
    /// It runs on two to four threads of the broker's that serve nothing else, so it may block. A panic is a refusal.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # fn is_valid_token(device: &str, token: &[u8]) -> bool { (device, token) == ("pump-7", b"token") }
    /// let broker = spinetail::Broker::in_memory(16 << 20)
    ///     .authenticator(|login| login.password.is_some_and(|token| is_valid_token(login.user, token)))
    ///     .grant("devices/${user}/#")
    ///     .start()
    ///     .await?;
    ///
    /// let pump = broker.client().login("pump-7", "token").publisher().await?;
    /// assert!(pump.publish("devices/pump-7/flow", "12").await.is_ok());
    /// assert!(pump.publish("devices/pump-8/flow", "12").await.is_err());
    /// # Ok(()) }
    /// ```
    pub fn authenticator(self, decide: impl Fn(&Login<'_>) -> bool + Send + Sync + 'static) -> Self {
        let decide = Arc::new(decide);
        Self { has_logins: true, ..self }.change(move |config| {
            config.set_authenticator(Arc::clone(&decide) as _);
            Ok(())
        })
    }

    /// Lets the users of the group `public` publish, subscribe and keep a session under `filter`. A level may hold
    /// `${user}` or `${client}`. What is not granted is denied, and XML can make finer distinctions.
    pub fn grant(self, filter: impl Into<String>) -> Self {
        let filter = filter.into();
        Self { has_grants: true, ..self }.change(move |config| config.add_grant(&filter))
    }

    /// Changes the router's own [`Settings`]: its name, limits, timeouts, queue rules and so on. Listeners, connectors,
    /// bridges and forwarders also need sockets, so only XML can add or remove those.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), spinetail::Error> {
    /// let broker = spinetail::Broker::in_memory(16 << 20)
    ///     .settings(|settings| {
    ///         settings.name = "gateway".into();
    ///         settings.limits.sessions = 500;
    ///     })
    ///     .start()
    ///     .await?;
    /// # broker.shut_down().await }
    /// ```
    pub fn settings(self, change: impl Fn(&mut Settings) + Send + 'static) -> Self {
        self.change(move |config| {
            let before = with_sockets(&config.router);
            change(&mut config.router);
            let name = &config.router.name;
            if !is_router_name(name) {
                return Err(ConfigError::new(format!(
                    "{name:?} cannot be a router's name; give 1 to 255 bytes, without / + or #"
                )));
            }
            if with_sockets(&config.router) != before {
                let problem =
                    "settings cannot add, remove or rename a listener, connector, bridge or forwarder; use XML";
                return Err(ConfigError::new(problem));
            }
            Ok(())
        })
    }

    /// Takes the store, recovers what is in it and opens the ports. It all runs on threads of the broker's own.
    pub async fn start(self) -> Result<Broker, Error> {
        let (storage, has_config_file) = (self.storage.clone(), matches!(self.base, Base::File(_)));
        let runtime = Runtime { console: None, ..RUNTIME };
        Broker::start(Embedded { runtime, storage, has_config_file, configure: move || self.configure() }).await
    }

    fn change(mut self, change: impl Fn(&mut Config) -> Result<(), ConfigError> + Send + 'static) -> Self {
        self.changes.push(Box::new(change));
        self
    }

    fn configure(&self) -> Result<Config, ConfigError> {
        let mut config = match &self.base {
            Base::Defaults => {
                let router = Settings { listeners: Vec::new(), ..Settings::default() };
                Config { router, listeners: Vec::new(), ..Config::default() }
            }
            Base::Xml(text) => Config::from_xml(text)?,
            Base::File(path) => Config::load(path)?,
        };
        // The machine's other cores are the application's.
        config.threads.get_or_insert(NonZeroUsize::MIN);
        self.changes.iter().try_for_each(|change| change(&mut config))?;
        let access = &config.router.access;
        if self.has_grants && !access.enabled {
            return Err(ConfigError::new("grants restrict nobody until there is a user or an authenticator; add one"));
        }
        if self.has_logins && access.groups.iter().all(|group| group.grants.is_empty()) {
            return Err(ConfigError::new("no user has any rights; grant some topics, or all with grant(\"#\")"));
        }
        Ok(config)
    }
}

/// The names of the parts that the host has settings for too.
fn with_sockets(settings: &Settings) -> [Vec<String>; 5] {
    [
        settings.listeners.iter().map(|it| it.name.clone()).collect(),
        settings.network.listeners.iter().map(|it| it.name.clone()).collect(),
        settings.network.connectors.iter().map(|it| it.link.name.clone()).collect(),
        settings.bridges.iter().map(|it| it.name.clone()).collect(),
        settings.forwarders.iter().map(|it| it.name.clone()).collect(),
    ]
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("storage", &self.storage).finish_non_exhaustive()
    }
}
