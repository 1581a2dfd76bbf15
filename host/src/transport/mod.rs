//! What may lie between a socket and MQTT or a link: TLS, WebSocket and the PROXY protocol. Nothing here does I/O.
//!
//! Both ends of a connection are a [`Transport`], which is driven in the same way from an event loop or from a
//! blocking client: give it what the socket has read, give it what the application sends, and write what it has.
//!
//! ```
//! use spinetail_host::transport::{ClientTransport, Origins, ServerTransport, Target};
//!
//! let target = Target { host: "broker.example.com".into(), path: "/mqtt".into() };
//! let mut client = ClientTransport { tls: None, websocket: Some(target) }.connect()?;
//! let mut server = ServerTransport { tls: None, websocket: Some(Origins::Any) }.accept()?;
//! client.send(b"hello")?;
//! let mut heard = Vec::new();
//! while heard.is_empty() {
//!     server.receive(&mut client.take_outgoing(), &mut heard)?;
//!     client.receive(&mut server.take_outgoing(), &mut Vec::new())?;
//! }
//! assert_eq!(heard, b"hello");
//! # Ok::<(), spinetail_host::transport::TransportError>(())
//! ```

pub mod proxy;
mod tls;
mod websocket;

use std::mem;

use self::{tls::Tls, websocket::WebSocket};
pub use self::{
    tls::{ClientAuth, ClientTls, Identity, Roots, ServerTls, Store, StoreError},
    websocket::{Origins, Target},
};

/// Why a connection cannot go on. The text is for the log, and quotes whatever the peer has said.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransportError {
    /// The handshake or a record was refused, by either end.
    #[error("TLS failed: {0}")]
    Tls(String),
    /// The upgrade or a frame was refused.
    #[error("WebSocket failed: {0}")]
    WebSocket(String),
    /// A load balancer did not begin as it must.
    #[error("the load balancer sent no valid PROXY header: {0}")]
    Proxy(String),
}

/// The layers of the connections that a listener accepts. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServerTransport {
    /// TLS, next to the socket.
    pub tls: Option<ServerTls>,
    /// WebSocket, with the pages that may open one.
    pub websocket: Option<Origins>,
}

/// The layers of the connections that are dialled to one server. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClientTransport {
    /// TLS, next to the socket.
    pub tls: Option<ClientTls>,
    /// WebSocket, with what to ask for.
    pub websocket: Option<Target>,
}

impl ServerTransport {
    /// Whether the bytes on the socket are the application's own.
    pub(crate) fn is_plain(&self) -> bool {
        self.tls.is_none() && self.websocket.is_none()
    }

    /// The server's end of a new connection.
    pub fn accept(&self) -> Result<Transport, TransportError> {
        let tls = self.tls.as_ref().map(Tls::accept).transpose()?;
        Ok(Transport::new(tls, self.websocket.clone().map(WebSocket::accept)))
    }

    /// Whether every peer that `old` has let in would be let in by this too.
    pub(crate) fn honours(&self, old: &Self) -> bool {
        honours(&self.tls, &old.tls, ServerTls::honours) && honours(&self.websocket, &old.websocket, Origins::includes)
    }
}

impl ClientTransport {
    /// Whether the bytes on the socket are the application's own.
    pub(crate) fn is_plain(&self) -> bool {
        self.tls.is_none() && self.websocket.is_none()
    }

    /// The client's end of a new connection, with its first bytes ready in [`Transport::outgoing`].
    pub fn connect(&self) -> Result<Transport, TransportError> {
        let tls = self.tls.as_ref().map(Tls::connect).transpose()?;
        let mut transport = Transport::new(tls, self.websocket.as_ref().map(WebSocket::connect).transpose()?);
        transport.receive(&mut [], &mut Vec::new())?;
        Ok(transport)
    }

    /// Whether every server that `old` has trusted would be trusted by this too.
    pub(crate) fn honours(&self, old: &Self) -> bool {
        honours(&self.tls, &old.tls, ClientTls::honours) && self.websocket == old.websocket
    }
}

fn honours<T>(new: &Option<T>, old: &Option<T>, both: impl FnOnce(&T, &T) -> bool) -> bool {
    new.as_ref().zip(old.as_ref()).map_or(new.is_none() && old.is_none(), |(new, old)| both(new, old))
}

/// One end of a connection. An idle one owns no buffer.
pub struct Transport {
    tls: Option<Box<Tls>>,
    websocket: Option<WebSocket>,
    /// What was sent before the handshakes had ended.
    early: Vec<u8>,
    outgoing: Vec<u8>,
    /// How much of `outgoing` the socket has taken.
    written: usize,
    /// Closed by this end, or failed: nothing more is sent or received.
    is_shut: bool,
}

impl Transport {
    fn new(tls: Option<Tls>, websocket: Option<WebSocket>) -> Self {
        Self { tls: tls.map(Box::new), websocket, early: Vec::new(), outgoing: Vec::new(), written: 0, is_shut: false }
    }

    /// Takes all of `wire`, which it may overwrite, and appends the application's bytes to `plain`.
    ///
    /// After an error, `plain` has what came before the fault, and [`outgoing`](Self::outgoing) tells the peer why.
    pub fn receive(&mut self, wire: &mut [u8], plain: &mut Vec<u8>) -> Result<(), TransportError> {
        if self.is_shut {
            return Ok(());
        }
        let start = plain.len();
        let decrypted = match &mut self.tls {
            Some(tls) => tls.receive(wire, plain, &mut self.outgoing),
            None => {
                plain.extend_from_slice(wire);
                Ok(())
            }
        };
        let unframed = self.websocket.as_mut().map_or(Ok(()), |websocket| websocket.receive(plain, start));
        decrypted.and(unframed).and_then(|()| self.send_owed()).inspect_err(|_| self.close())
    }

    /// Adds the application's bytes to [`outgoing`](Self::outgoing), or keeps them until the handshakes have ended. They
    /// are copied, so a caller with much to send gives a part each time that `outgoing` has drained.
    ///
    /// `length` is that of all `chunks` together.
    pub fn send_chunks<'a>(
        &mut self,
        chunks: impl Iterator<Item = &'a [u8]>,
        length: usize,
    ) -> Result<(), TransportError> {
        if self.is_shut || length == 0 {
            return Ok(());
        }
        if !self.is_open() {
            chunks.for_each(|chunk| self.early.extend_from_slice(chunk));
            return Ok(());
        }
        let mut bytes = Vec::with_capacity(length + websocket::MAX_HEADER_BYTES);
        match &self.websocket {
            Some(websocket) => websocket.send(chunks, length, &mut bytes)?,
            None => chunks.for_each(|chunk| bytes.extend_from_slice(chunk)),
        }
        self.emit(bytes)
    }

    /// Like [`send_chunks`](Self::send_chunks), for bytes that lie together.
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), TransportError> {
        self.send_chunks([bytes].into_iter(), bytes.len())
    }

    /// Adds each layer's last words to [`outgoing`](Self::outgoing). A second call does nothing.
    pub fn close(&mut self) {
        if mem::replace(&mut self.is_shut, true) {
            return;
        }
        self.early = Vec::new();
        // A layer that cannot say goodbye has failed already, and the end of the socket says enough.
        if let Some(Ok(farewell)) = self.websocket.as_mut().map(WebSocket::close) {
            let _ = self.emit(farewell);
        }
        if let Some(tls) = &mut self.tls {
            let _ = tls.close(&mut self.outgoing);
        }
    }

    /// The bytes to write to the socket.
    pub fn outgoing(&self) -> &[u8] {
        &self.outgoing[self.written..]
    }

    /// Forgets the first `written` bytes of [`outgoing`](Self::outgoing), which may then have others.
    pub fn advance(&mut self, written: usize) {
        self.written += written;
        if self.written >= self.outgoing.len() {
            (self.outgoing, self.written) = (Vec::new(), 0);
            if !self.is_shut && self.send_owed().is_err() {
                self.close();
            }
        }
    }

    /// All of [`outgoing`](Self::outgoing), for a caller whose writes block until they are complete.
    pub fn take_outgoing(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        while !self.outgoing().is_empty() {
            bytes.extend_from_slice(self.outgoing());
            self.advance(self.outgoing().len());
        }
        bytes
    }

    /// Whether every handshake has ended well.
    pub fn is_open(&self) -> bool {
        !self.is_in_tls_handshake() && self.websocket.as_ref().is_none_or(WebSocket::is_open)
    }

    /// Whether the next bytes may cost a signature, which takes as long as thousands of messages.
    pub(crate) fn is_in_tls_handshake(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.is_handshaking())
    }

    /// Whether the peer has said that it sends no more.
    pub fn has_ended(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.has_ended())
            || self.websocket.as_ref().is_some_and(WebSocket::has_ended)
    }

    /// The common name in the peer's verified certificate, where the settings ask for it. It is given once, before or
    /// with the peer's first bytes.
    pub fn take_certified_name(&mut self) -> Option<String> {
        self.tls.as_mut()?.take_certified_name()
    }

    /// Sends what has been waiting for a handshake to end, or for the socket to drain.
    fn send_owed(&mut self) -> Result<(), TransportError> {
        if self.is_in_tls_handshake() {
            return Ok(());
        }
        let is_drained = self.outgoing().is_empty();
        if let Some(owed) = self.websocket.as_mut().map(|websocket| websocket.take_owed(is_drained)) {
            self.emit(owed?)?;
        }
        if self.is_open() && !self.early.is_empty() {
            let early = mem::take(&mut self.early);
            self.send(&early)?;
        }
        Ok(())
    }

    fn emit(&mut self, bytes: Vec<u8>) -> Result<(), TransportError> {
        match &mut self.tls {
            _ if bytes.is_empty() => {}
            Some(tls) => tls.send(&bytes, &mut self.outgoing)?,
            None if self.outgoing.is_empty() => self.outgoing = bytes,
            None => self.outgoing.extend(bytes),
        }
        Ok(())
    }
}
