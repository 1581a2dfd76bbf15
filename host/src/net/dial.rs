//! Outgoing connections. Each connector and bridge has a thread, so one that is stuck holds up nothing else.

use std::{
    collections::HashMap,
    io,
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    time::{Duration, Instant},
};

use spinetail_core::Dial;

use super::Endpoint;
use crate::{config::Config, lock, process::spawn};

/// Kept from clients for each connector or bridge: its connection, an old one that lingers, and the resolver's file and socket.
pub(crate) const OPEN_FILES_PER_CONNECTOR: usize = 4;

/// A non-blocking socket with its peer, or the cause for the log.
pub(crate) type Dialed = Result<(TcpStream, SocketAddr), String>;

type Addresses = io::Result<Vec<SocketAddr>>;

/// A dial, with whose it is.
#[derive(Debug)]
pub(crate) struct Order {
    pub(crate) dial: Dial,
    pub(crate) endpoint: Endpoint,
    /// The one that `endpoint` belongs to.
    pub(crate) config: Arc<Config>,
}

impl Order {
    pub(crate) fn new(dial: Dial, config: &Arc<Config>) -> Self {
        Self { endpoint: Endpoint::of_dial(dial.target), dial, config: Arc::clone(config) }
    }
}

/// The way to each connector's thread, which starts with its first dial.
pub(crate) struct Dialers {
    /// By the endpoint's kind and name.
    threads: Mutex<HashMap<(&'static str, String), Thread>>,
    done: Arc<dyn Fn(Order, Dialed) + Send + Sync>,
}

/// It serves one host and port, so that an unfinished look-up is never taken for another's, and ends once dropped.
struct Thread {
    place: (String, u16),
    orders: Sender<Order>,
}

impl Dialers {
    /// `done` is called once for each dial, on any thread.
    pub(crate) fn new(done: impl Fn(Order, Dialed) + Send + Sync + 'static) -> Self {
        Self { threads: Mutex::default(), done: Arc::new(done) }
    }

    pub(crate) fn submit(&self, order: Order) {
        let key = (order.endpoint.kind(), order.endpoint.name(&order.config).to_owned());
        let (place, mut threads) = ((order.dial.host.clone(), order.dial.port), lock(&self.threads));
        if threads.get(&key).is_none_or(|thread| thread.place != place) {
            let ((orders, received), done) = (mpsc::channel::<Order>(), Arc::clone(&self.done));
            let mut dialer = Dialer { no_delay: true, resolve, look_up: None };
            let work = move || {
                for order in received {
                    dialer.no_delay = order.endpoint.no_delay(&order.config);
                    let result = dialer.dial(&order.dial.host, order.dial.port, order.dial.timeout);
                    done(order, result);
                }
            };
            if let Err(error) = spawn("dial", work) {
                return (self.done)(order, Err(error.to_string()));
            }
            threads.insert(key.clone(), Thread { place, orders });
        }
        threads[&key].orders.send(order).expect("a connector's thread runs until its sender is dropped");
    }

    /// Lets the threads of other connectors end.
    pub(crate) fn keep_only_those_of(&self, config: &Config) {
        let is_there = |kind, name: &str| Endpoint::all(config).any(|it| it.kind() == kind && it.name(config) == name);
        lock(&self.threads).retain(|(kind, name), _| is_there(*kind, name));
    }
}

struct Dialer {
    no_delay: bool,
    resolve: fn(&str, u16) -> Addresses,
    /// A look-up cannot be interrupted. One that outlasts its dial serves the next, so that they do not pile up.
    look_up: Option<Receiver<Addresses>>,
}

impl Dialer {
    fn dial(&mut self, host: &str, port: u16, timeout: Duration) -> Dialed {
        let start = Instant::now();
        let addresses =
            self.addresses(host, port, timeout).map_err(|error| format!("cannot resolve {host:?}: {error}"))?;
        let mut failures = Vec::new();
        for (tried, address) in addresses.iter().enumerate() {
            // An address that swallows packets must leave time for the others.
            let share = timeout.saturating_sub(start.elapsed()) / (addresses.len() - tried) as u32;
            match self.connect(address, share.max(Duration::from_millis(1))) {
                Ok(socket) => return Ok((socket, *address)),
                Err(error) => failures.push(format!("{address}: {error}")),
            }
        }
        Err(format!("cannot connect to {host:?} at {}", failures.join("; nor at ")))
    }

    fn addresses(&mut self, host: &str, port: u16, timeout: Duration) -> Addresses {
        if let Ok(address) = host.parse() {
            return Ok(vec![SocketAddr::new(address, port)]);
        }
        let look_up = match self.look_up.take() {
            Some(unfinished) => unfinished,
            None => {
                let ((sender, answer), host, resolve) = (mpsc::channel(), host.to_owned(), self.resolve);
                spawn("resolve", move || drop(sender.send(resolve(&host, port)))).map_err(io::Error::other)?;
                answer
            }
        };
        match look_up.recv_timeout(timeout) {
            Ok(Ok(addresses)) if addresses.is_empty() => Err(io::Error::other("it has no address")),
            Ok(answer) => answer,
            Err(error) => {
                self.look_up = (error == RecvTimeoutError::Timeout).then_some(look_up);
                Err(io::Error::other(format!("no answer within {} ms; check the DNS", timeout.as_millis())))
            }
        }
    }

    fn connect(&self, address: &SocketAddr, timeout: Duration) -> io::Result<TcpStream> {
        let socket = TcpStream::connect_timeout(address, timeout)?;
        // Where nothing listens on a local port, the system may choose that very port for this end.
        if socket.local_addr()? == *address {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        socket.set_nonblocking(true)?;
        socket.set_nodelay(self.no_delay)?;
        Ok(socket)
    }
}

fn resolve(host: &str, port: u16) -> Addresses {
    (host, port).to_socket_addrs().map(Iterator::collect)
}

#[cfg(test)]
mod tests {
    use std::{
        net::TcpListener,
        sync::{
            Barrier,
            atomic::{AtomicUsize, Ordering},
        },
    };

    use socket2::{Domain, Socket, Type};

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(30);

    /// Has its port, and refuses connections.
    fn closed_port() -> (Socket, SocketAddr) {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
        let address = socket.local_addr().unwrap().as_socket().unwrap();
        (socket, address)
    }

    /// Takes the name for a list of addresses.
    fn listed(host: &str, _: u16) -> Addresses {
        Ok(host.split(' ').map(|address| address.parse().unwrap()).collect())
    }

    #[test]
    fn each_address_is_tried_and_each_failure_is_named() {
        let ((_held, closed), listener) = (closed_port(), TcpListener::bind("127.0.0.1:0").unwrap());
        let open = listener.local_addr().unwrap();
        let mut dialer = Dialer { no_delay: true, resolve: listed, look_up: None };
        let (socket, peer) = dialer.dial(&format!("{closed} {open}"), 0, PATIENCE).unwrap();
        assert_eq!((peer, socket.nodelay().unwrap()), (open, true));
        let cause = dialer.dial(&format!("{closed} {closed}"), 0, PATIENCE).unwrap_err();
        assert_eq!(cause.matches(&format!("at {closed}: ")).count(), 2, "{cause}");
    }

    #[test]
    fn a_silent_resolver_fails_the_dial_and_is_asked_again_only_when_it_has_answered() {
        static ANSWER: Barrier = Barrier::new(2);
        static ASKED: AtomicUsize = AtomicUsize::new(0);
        let resolve = |host: &str, port| {
            if ASKED.fetch_add(1, Ordering::Relaxed) == 0 {
                ANSWER.wait();
            }
            listed(host, port)
        };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let mut dialer = Dialer { no_delay: false, resolve, look_up: None };
        for _ in 0..3 {
            assert!(dialer.dial(&host, 0, Duration::from_millis(1)).unwrap_err().contains("no answer within 1 ms"));
        }
        ANSWER.wait();
        for asked in [1, 2] {
            dialer.dial(&host, 0, PATIENCE).unwrap();
            assert_eq!(ASKED.load(Ordering::Relaxed), asked);
        }
    }
}
