//! Listening sockets, in two steps: bound before recovery so that a taken port fails at once, and opened after it.

use std::{
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    os::fd::{AsFd, BorrowedFd},
};

use rustix::net::sockopt::set_socket_reuseport;
use socket2::{Domain, SockRef, Socket, Type};

use super::ListenerId;
use crate::{
    config::{Bind, Config, Listener},
    error::Error,
};

/// A fleet reconnects all at once. The kernel lowers this to its own limit.
const BACKLOG: i32 = 65_535;

/// The sockets of one listener.
#[derive(Debug)]
pub(crate) struct Bound {
    id: ListenerId,
    name: String,
    sockets: Vec<(Socket, SocketAddr)>,
}

/// An address that a listener is bound to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListenerAddress {
    /// The listener's name.
    pub name: String,
    /// Whether it is for other routers, and not for MQTT clients.
    pub is_for_links: bool,
    /// With the port that the system chose, if it was 0.
    pub address: SocketAddr,
}

/// The sockets of every listener, once they are open.
pub(crate) type Listening = Vec<(ListenerId, Vec<TcpListener>)>;

impl Bound {
    pub(crate) fn new(id: ListenerId, config: &Config) -> Result<Self, Error> {
        Self::sharing(id, config, false)
    }

    /// Opens the `wanted` listeners while the `leaving` sockets are still open, so that a failure costs nothing.
    ///
    /// A listener may move to other addresses on the same port. For that moment, both sockets let the port be shared.
    pub(crate) fn open_beside(
        leaving: &[BorrowedFd<'_>],
        wanted: impl Iterator<Item = ListenerId>,
        config: &Config,
    ) -> Result<Listening, Error> {
        // Where a port cannot be shared, the bind fails and says so.
        let share = |socket: BorrowedFd<'_>, on| _ = set_socket_reuseport(socket, on);
        let port = |socket| SockRef::from(socket).local_addr().ok()?.as_socket().map(|address| address.port());
        let ports: Vec<_> = leaving.iter().filter_map(port).collect();
        leaving.iter().for_each(|socket| share(*socket, true));
        let bound = wanted.map(|id| Self::sharing(id, config, ports.contains(&id.rules(config).port)));
        let listening: Result<Listening, _> =
            bound.collect::<Result<Vec<_>, _>>().and_then(|bound| bound.into_iter().map(Self::listen).collect());
        let opened = listening.iter().flatten().flat_map(|(_, sockets)| sockets).map(AsFd::as_fd);
        leaving.iter().copied().chain(opened).for_each(|socket| share(socket, false));
        listening
    }

    fn sharing(id: ListenerId, config: &Config, share_port: bool) -> Result<Self, Error> {
        let name = id.name(config);
        let sockets = bind_all(name, id.rules(config), config.reuse_address, share_port)?;
        Ok(Self { id, name: name.into(), sockets })
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = ListenerAddress> {
        let is_for_links = matches!(self.id, ListenerId::Link(_));
        self.sockets.iter().map(move |&(_, address)| ListenerAddress { name: self.name.clone(), is_for_links, address })
    }

    /// Lets peers connect, and logs where.
    pub(crate) fn listen(self) -> Result<(ListenerId, Vec<TcpListener>), Error> {
        for (socket, address) in &self.sockets {
            socket.listen(BACKLOG).map_err(failed(&self.name, *address))?;
        }
        let addresses: Vec<_> = self.sockets.iter().map(|(_, address)| address.to_string()).collect();
        let purpose = match self.id {
            ListenerId::Mqtt(_) => "listening",
            ListenerId::Link(_) => "listening for links",
        };
        tracing::info!("{purpose} on {} (listener {:?})", addresses.join(" and "), self.name);
        Ok((self.id, self.sockets.into_iter().map(|(socket, _)| socket.into()).collect()))
    }
}

/// Opens sockets that no event loop serves, in one step. Gives the address of the first too.
pub(crate) fn open(name: &str, rules: &Listener, reuse_address: bool) -> Result<(Vec<TcpListener>, SocketAddr), Error> {
    let sockets = bind_all(name, rules, reuse_address, false)?;
    let first = sockets[0].1;
    let listen =
        |(socket, address): (Socket, _)| socket.listen(BACKLOG).map(|()| socket.into()).map_err(failed(name, address));
    Ok((sockets.into_iter().map(listen).collect::<Result<_, _>>()?, first))
}

/// Gives at least one socket.
fn bind_all(
    name: &str,
    rules: &Listener,
    reuse_address: bool,
    share_port: bool,
) -> Result<Vec<(Socket, SocketAddr)>, Error> {
    let port = rules.port;
    let bind = |address| bind(address, reuse_address, share_port);
    let required = |address| bind(address).map_err(failed(name, address));
    // Machines lack IPv6 in many ways, but another program on our port is an error on any.
    let optional = |address| match bind(address) {
        Err(error) if error.kind() == ErrorKind::AddrInUse && port != 0 => Err(failed(name, address)(error)),
        result => Ok(result.ok()),
    };
    Ok(match &rules.bind {
        Bind::Address(address) => vec![required((*address, port).into())?],
        Bind::Loopback => {
            let first = required((Ipv4Addr::LOCALHOST, port).into())?;
            let second = optional((Ipv6Addr::LOCALHOST, first.1.port()).into())?;
            [first].into_iter().chain(second).collect()
        }
        Bind::All => match optional((Ipv6Addr::UNSPECIFIED, port).into())? {
            Some(both) => vec![both],
            None => vec![required((Ipv4Addr::UNSPECIFIED, port).into())?],
        },
    })
}

/// Gives the address too, with the port that the system chose if it was 0.
fn bind(address: SocketAddr, reuse_address: bool, share_port: bool) -> io::Result<(Socket, SocketAddr)> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(reuse_address)?;
    if share_port {
        set_socket_reuseport(&socket, true)?;
    }
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    let bound = socket.local_addr()?.as_socket().unwrap_or(address);
    Ok((socket, bound))
}

fn failed(listener: &str, address: SocketAddr) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Listen { listener: listener.into(), address, source }
}
