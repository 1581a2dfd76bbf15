//! Decides which accepted sockets stay open. A refused one is closed before anything is read from it.

use std::{
    net::{SocketAddr, TcpStream},
    sync::Arc,
};

use super::{Arrival, ListenerId, OPEN_FILES_PER_CONNECTOR, names::NamePool};
use crate::{
    access::Verdict,
    config::Config,
    process::{log::Throttle, open_files::SocketBudget},
};

static DENIED: Throttle = Throttle::new();
static OVERLOADED: Throttle = Throttle::new();

pub(crate) struct Gate {
    config: Arc<Config>,
    budget: SocketBudget,
    /// Started by the first peer that needs it.
    names: Option<NamePool>,
    admit: Arc<dyn Fn(Arrival) + Send + Sync>,
}

impl Gate {
    /// `admit` is given each socket that passes, on any thread.
    pub(crate) fn new(
        config: Arc<Config>,
        budget: SocketBudget,
        admit: impl Fn(Arrival) + Send + Sync + 'static,
    ) -> Self {
        Self { config, budget, names: None, admit: Arc::new(admit) }
    }

    pub(crate) fn config(&self) -> &Arc<Config> {
        &self.config
    }

    pub(crate) fn reconfigure(&mut self, config: Arc<Config>) {
        // A listener on loopback has a socket for each kind of address.
        let files = |it: &Config| {
            2 * ListenerId::all(it).count() + OPEN_FILES_PER_CONNECTOR * super::Endpoint::diallers(it).count()
        };
        self.budget.reserve(files(&self.config), files(&config));
        self.config = config;
    }

    pub(crate) fn screen(&mut self, listener: ListenerId, socket: TcpStream, mut peer: SocketAddr) {
        // A dual-stack socket shows an IPv4 peer as an IPv6 address.
        peer.set_ip(peer.ip().to_canonical());
        let rules = listener.rules(&self.config);
        // A load balancer's client is judged once the header has named it.
        let verdict = if rules.is_proxy(peer.ip()) { Verdict::Allow } else { rules.access.check(peer.ip()) };
        if matches!(verdict, Verdict::Deny) {
            return log_denial(&self.config, listener, peer);
        }
        let Some(permit) = self.budget.take() else {
            return OVERLOADED.warn(format_args!(
                "refused {peer}: the limit on open files allows {} connections; raise it, as with ulimit -n",
                self.budget.capacity()
            ));
        };
        // These fail only if the peer has gone already.
        if socket.set_nonblocking(true).and_then(|()| socket.set_nodelay(rules.no_delay)).is_err() {
            return;
        }
        let arrival = Arrival { socket, peer, listener, config: Arc::clone(&self.config), permit };
        match verdict {
            Verdict::Allow => (self.admit)(arrival),
            _ => self.check_names(arrival),
        }
    }

    fn check_names(&mut self, arrival: Arrival) {
        let peer = arrival.peer;
        let pool = match &mut self.names {
            Some(pool) => pool,
            none => {
                let admit = Arc::clone(&self.admit);
                let check = move |arrival: Arrival| {
                    if arrival.listener.rules(&arrival.config).access.check_names(arrival.peer.ip()) {
                        admit(arrival);
                    } else {
                        log_denial(&arrival.config, arrival.listener, arrival.peer);
                    }
                };
                match NamePool::start(self.budget.capacity(), check) {
                    Ok(pool) => none.insert(pool),
                    Err(error) => return OVERLOADED.warn(format_args!("refused {peer}: {error}")),
                }
            }
        };
        if !pool.submit(arrival) {
            OVERLOADED.warn(format_args!("refused {peer}: too many host name look-ups are waiting; check the DNS"));
        }
    }
}

fn log_denial(config: &Config, listener: ListenerId, peer: SocketAddr) {
    let name = listener.name(config);
    DENIED.warn(format_args!("refused {peer}: denied by the host access list of listener {name:?}"));
}
