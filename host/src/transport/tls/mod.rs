//! TLS 1.2 and 1.3, through the interface of rustls that keeps no buffers of its own.

mod settings;
mod store;

use std::mem;

use rustls::{
    CertificateError, CommonState, InvalidMessage,
    client::UnbufferedClientConnection,
    server::UnbufferedServerConnection,
    unbuffered::{ConnectionState, EncodeError, EncodeTlsData, EncryptError, UnbufferedStatus},
};
use x509_cert::der::Decode;

pub use self::{
    settings::{ClientAuth, ClientTls, ServerTls},
    store::{Identity, Roots, Store, StoreError},
};
use super::TransportError;

/// The largest handshake message that rustls takes, and room for the records around it.
const MAX_UNFINISHED_BYTES: usize = 96 << 10;

/// More than sealing adds to this much of the application's bytes.
const OVERHEAD_PER_KIB: usize = 2;
const FIXED_OVERHEAD: usize = 64;

pub(super) struct Tls {
    side: Side,
    /// The start of a record or of a handshake message.
    unfinished: Vec<u8>,
    name: Name,
    has_ended: bool,
    has_failed: bool,
}

enum Side {
    Server(UnbufferedServerConnection),
    Client(UnbufferedClientConnection),
}

/// The name in the peer's certificate.
enum Name {
    Unwanted,
    Awaited,
    Known(String),
}

/// What to do once the records that have come are dealt with.
#[derive(Clone, Copy)]
enum Errand<'a> {
    Nothing,
    Send(&'a [u8]),
    Close,
}

enum Step {
    Again,
    PeerClosed,
    Done,
}

impl Tls {
    pub(super) fn accept(settings: &ServerTls) -> Result<Self, TransportError> {
        let connection = UnbufferedServerConnection::new(settings.config.clone()).map_err(explain)?;
        Ok(Self::new(Side::Server(connection), settings.use_certificate_name))
    }

    pub(super) fn connect(settings: &ClientTls) -> Result<Self, TransportError> {
        let connection = UnbufferedClientConnection::new(settings.config.clone(), settings.server_name.clone());
        Ok(Self::new(Side::Client(connection.map_err(explain)?), settings.use_certificate_name))
    }

    fn new(side: Side, wants_name: bool) -> Self {
        let name = if wants_name { Name::Awaited } else { Name::Unwanted };
        Self { side, unfinished: Vec::new(), name, has_ended: false, has_failed: false }
    }

    fn state(&self) -> &CommonState {
        match &self.side {
            Side::Server(connection) => connection,
            Side::Client(connection) => connection,
        }
    }

    pub(super) fn is_handshaking(&self) -> bool {
        !self.has_failed && self.state().is_handshaking()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(super) fn take_certified_name(&mut self) -> Option<String> {
        let Name::Known(name) = &mut self.name else { return None };
        let name = mem::take(name);
        self.name = Name::Unwanted;
        Some(name)
    }

    pub(super) fn receive(
        &mut self,
        wire: &mut [u8],
        plain: &mut Vec<u8>,
        outgoing: &mut Vec<u8>,
    ) -> Result<(), TransportError> {
        let (start, mut held) = (plain.len(), mem::take(&mut self.unfinished));
        let rest = if held.is_empty() {
            self.run(wire, Errand::Nothing, plain, outgoing).map(|used| wire[used..].to_vec())
        } else {
            held.extend_from_slice(wire);
            let used = self.run(&mut held, Errand::Nothing, plain, outgoing);
            used.map(|used| if used == 0 { held } else { held[used..].to_vec() })
        };
        // Bytes from a peer whose name is wanted must never pass without it, whatever follows them.
        self.learn_name().inspect_err(|_| plain.truncate(start))?;
        match rest? {
            _ if self.has_ended => {}
            rest if rest.len() <= MAX_UNFINISHED_BYTES => self.unfinished = rest,
            _ => {
                self.has_failed = true;
                return Err(TransportError::Tls("a handshake message is too long".into()));
            }
        }
        Ok(())
    }

    pub(super) fn send(&mut self, bytes: &[u8], outgoing: &mut Vec<u8>) -> Result<(), TransportError> {
        self.run_errand(Errand::Send(bytes), outgoing)
    }

    pub(super) fn close(&mut self, outgoing: &mut Vec<u8>) -> Result<(), TransportError> {
        self.run_errand(Errand::Close, outgoing)
    }

    fn run_errand(&mut self, errand: Errand<'_>, outgoing: &mut Vec<u8>) -> Result<(), TransportError> {
        if self.has_failed || self.is_handshaking() {
            return Ok(());
        }
        // rustls remembers places in an unfinished message, so it must be shown that message each time.
        let mut held = mem::take(&mut self.unfinished);
        let used = self.run(&mut held, errand, &mut Vec::new(), outgoing)?;
        held.drain(..used);
        self.unfinished = held;
        Ok(())
    }

    /// Gives how much of `input` is done with.
    fn run(
        &mut self,
        input: &mut [u8],
        errand: Errand<'_>,
        plain: &mut Vec<u8>,
        outgoing: &mut Vec<u8>,
    ) -> Result<usize, TransportError> {
        let mut used = 0;
        loop {
            let (discard, step) = self.step(&mut input[used..], errand, plain, outgoing);
            used += discard;
            match step {
                Ok(Step::Again) => {}
                Ok(Step::PeerClosed) => self.has_ended = true,
                Ok(Step::Done) => return Ok(used),
                Err(error) => {
                    self.has_failed = true;
                    // The alert that tells the peer why.
                    while self.state().wants_write() && self.step(&mut [], errand, plain, outgoing).1.is_ok() {}
                    return Err(error);
                }
            }
        }
    }

    fn step(
        &mut self,
        input: &mut [u8],
        errand: Errand<'_>,
        plain: &mut Vec<u8>,
        outgoing: &mut Vec<u8>,
    ) -> (usize, Result<Step, TransportError>) {
        match &mut self.side {
            Side::Server(connection) => {
                let UnbufferedStatus { discard, state } = connection.process_tls_records(input);
                (discard, state.map_err(explain).and_then(|state| act(state, errand, plain, outgoing)))
            }
            Side::Client(connection) => {
                let UnbufferedStatus { discard, state } = connection.process_tls_records(input);
                (discard, state.map_err(explain).and_then(|state| act(state, errand, plain, outgoing)))
            }
        }
    }

    fn learn_name(&mut self) -> Result<(), TransportError> {
        if matches!(self.name, Name::Awaited) && !self.state().is_handshaking() {
            let nameless = || TransportError::Tls("the certificate has no common name for use-certificate-name".into());
            self.name = match self.state().peer_certificates().and_then(<[_]>::first) {
                Some(certificate) => Name::Known(common_name(certificate).ok_or_else(nameless)?),
                None => Name::Unwanted,
            };
        }
        Ok(())
    }
}

fn act<Data>(
    state: ConnectionState<'_, '_, Data>,
    errand: Errand<'_>,
    plain: &mut Vec<u8>,
    outgoing: &mut Vec<u8>,
) -> Result<Step, TransportError> {
    match (state, errand) {
        (ConnectionState::ReadTraffic(mut traffic), _) => {
            while let Some(record) = traffic.next_record() {
                plain.extend_from_slice(record.map_err(explain)?.payload);
            }
        }
        (ConnectionState::EncodeTlsData(mut data), _) => encode(&mut data, outgoing)?,
        (ConnectionState::TransmitTlsData(data), _) => data.done(),
        (ConnectionState::PeerClosed, _) => return Ok(Step::PeerClosed),
        (ConnectionState::WriteTraffic(mut traffic), Errand::Send(bytes)) => {
            let room = bytes.len() + (bytes.len() >> 10) * OVERHEAD_PER_KIB + FIXED_OVERHEAD;
            return seal(room, outgoing, |room| traffic.encrypt(bytes, room));
        }
        (ConnectionState::WriteTraffic(mut traffic), Errand::Close) => {
            return seal(FIXED_OVERHEAD, outgoing, |room| traffic.queue_close_notify(room));
        }
        _ => return Ok(Step::Done),
    }
    Ok(Step::Again)
}

fn encode<Data>(data: &mut EncodeTlsData<'_, Data>, outgoing: &mut Vec<u8>) -> Result<(), TransportError> {
    let start = outgoing.len();
    loop {
        match data.encode(&mut outgoing[start..]) {
            Ok(_) => return Ok(()),
            Err(EncodeError::InsufficientSize(size)) => outgoing.resize(start + size.required_size, 0),
            Err(error) => return Err(TransportError::Tls(error.to_string())),
        }
    }
}

/// Lets `write` append to `outgoing`, in `room` bytes or as many more as it asks for.
fn seal(
    mut room: usize,
    outgoing: &mut Vec<u8>,
    mut write: impl FnMut(&mut [u8]) -> Result<usize, EncryptError>,
) -> Result<Step, TransportError> {
    let start = outgoing.len();
    loop {
        outgoing.resize(start + room, 0);
        let written = write(&mut outgoing[start..]);
        outgoing.truncate(start + *written.as_ref().unwrap_or(&0));
        match written {
            Ok(_) => return Ok(Step::Done),
            Err(EncryptError::InsufficientSize(size)) => room = size.required_size,
            Err(error) => return Err(TransportError::Tls(error.to_string())),
        }
    }
}

fn common_name(certificate: &[u8]) -> Option<String> {
    let certificate = x509_cert::Certificate::from_der(certificate).ok()?;
    let name = certificate.tbs_certificate().subject().common_name().ok()??;
    Some(name.value().into_owned()).filter(|name| !name.is_empty())
}

fn explain(error: rustls::Error) -> TransportError {
    use rustls::Error::{InvalidCertificate, InvalidMessage as Invalid, NoCertificatesPresented};
    let advice = match &error {
        Invalid(InvalidMessage::InvalidContentType) => "; the peer does not seem to speak TLS",
        InvalidCertificate(CertificateError::UnknownIssuer) => "; to trust it, put its issuer in the trust-store",
        InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => "; set server-name to one of its names",
        NoCertificatesPresented => "; this listener has client-auth=\"required\"",
        _ => "",
    };
    // A certificate's names are the peer's text.
    TransportError::Tls(error.to_string().replace(char::is_control, "?") + advice)
}
