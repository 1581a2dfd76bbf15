//! Lends connections, and keeps those that come back in good order. No I/O happens under its lock.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::{Deref, DerefMut},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use super::{Client, Error, Fault, Session};
use crate::{
    config::{Config, Connection},
    lock,
};

/// An idle connection has this long to answer a ping, and twice the time that it took to open.
const PROBE_TIME: Duration = Duration::from_millis(500);

/// A [`Pool`] for each connection of a configuration. Clones share the pools.
///
/// ```
/// use spinetail_host::client::{Brokers, Fault};
/// use spinetail_host::config::Config;
///
/// let error = Brokers::new(&Config::default()).take("cloud").unwrap_err();
/// assert!(matches!(error.fault, Fault::NoSuchConnection));
/// ```
#[derive(Clone, Debug)]
pub struct Brokers {
    pools: BTreeMap<String, Pool>,
    home: Pool,
}

impl Brokers {
    /// Opens nothing yet.
    pub fn new(config: &Config) -> Self {
        let pools =
            config.connections.iter().map(|connection| (connection.name.clone(), Pool::new(connection.clone())));
        let pools = BTreeMap::from_iter(pools);
        let home = config.home_broker.as_ref().and_then(|name| pools.get(name)).cloned();
        Self { home: home.unwrap_or_else(|| Pool::new(config.local_connection())), pools }
    }

    /// A connection to the broker with this name.
    pub fn take(&self, name: &str) -> Result<Lease, Error> {
        let unknown = || Error { place: format!("connection {name:?}"), fault: Fault::NoSuchConnection };
        self.pools.get(name).ok_or_else(unknown)?.take()
    }

    /// A connection to the home broker, or else to [the router itself](Config::local_connection).
    pub fn home(&self) -> Result<Lease, Error> {
        self.home.take()
    }
}

/// The connections to one broker. Clones share them, and any thread may take one.
#[derive(Clone, Debug)]
pub struct Pool(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    connection: Connection,
    /// With the time when each came back, oldest first.
    idle: Mutex<VecDeque<(Instant, Pooled)>>,
}

#[derive(Debug)]
struct Pooled {
    client: Client,
    probe_time: Duration,
}

impl Pool {
    /// Opens nothing yet.
    pub fn new(connection: Connection) -> Self {
        Self(Arc::new(Shared { connection, idle: Mutex::default() }))
    }

    /// The connection that came back last, if it answers a ping, or else a new one. It never waits for another borrower.
    pub fn take(&self) -> Result<Lease, Error> {
        let pooled = self.reuse().map_or_else(|| self.open(), Ok)?;
        Ok(Lease { pooled: Some(pooled), pool: self.clone() })
    }

    /// Closes the connections that have expired, as taking and giving back also do, and counts those that are left.
    pub fn prune(&self) -> usize {
        let settings = self.0.connection.pool;
        let mut idle = lock(&self.0.idle);
        let expired = idle.partition_point(|(since, _)| settings.is_none_or(|pool| since.elapsed() > pool.expiry));
        let surplus = idle.len().saturating_sub(settings.map_or(0, |pool| pool.size));
        let (closing, left) = (Vec::from_iter(idle.drain(..expired.max(surplus))), idle.len());
        drop(idle);
        drop(closing);
        left
    }

    fn reuse(&self) -> Option<Pooled> {
        loop {
            self.prune();
            let (_, mut pooled) = lock(&self.0.idle).pop_back()?;
            match pooled.client.ping_within(pooled.probe_time) {
                Ok(()) if pooled.client.is_reusable() => return Some(pooled),
                Err(Error { fault: Fault::Timeout(_), .. }) => {
                    // Whatever has silenced it has had longer with the others, and asking each would take as long again.
                    let others = std::mem::take(&mut *lock(&self.0.idle));
                    drop(others);
                }
                _ => {}
            }
        }
    }

    fn open(&self) -> Result<Pooled, Error> {
        let start = Instant::now();
        let client = Client::connect(&self.0.connection, &Session::default())?;
        Ok(Pooled { client, probe_time: PROBE_TIME + 2 * start.elapsed() })
    }
}

/// A borrowed [`Client`]. Dropping it is [`give_back`](Self::give_back) with the result ignored.
#[derive(Debug)]
pub struct Lease {
    /// `None` only while it is being given back.
    pooled: Option<Pooled>,
    pool: Pool,
}

impl Lease {
    /// Flushes, and returns the connection to its pool. It is closed instead if that fails, or if it has subscribed: a
    /// broker may go on delivering after an unsubscribe, and the next borrower must get none of that.
    pub fn give_back(mut self) -> Result<(), Error> {
        self.release()
    }

    fn release(&mut self) -> Result<(), Error> {
        let Some(mut pooled) = self.pooled.take() else { return Ok(()) };
        pooled.client.flush()?;
        if pooled.client.is_reusable() {
            let mut idle = lock(&self.pool.0.idle);
            idle.push_back((Instant::now(), pooled));
        }
        self.pool.prune();
        Ok(())
    }
}

impl Deref for Lease {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.pooled.as_ref().expect("a lease has its client until it ends").client
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.pooled.as_mut().expect("a lease has its client until it ends").client
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !thread::panicking() {
            let _ = self.release();
        }
    }
}
