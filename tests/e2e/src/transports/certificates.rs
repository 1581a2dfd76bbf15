//! A certificate authority that lasts for one test.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion};

/// A client's end of TLS. The handshake happens with the first read or write.
pub type TlsStream = StreamOwned<ClientConnection, TcpStream>;

/// Issues certificates.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate for 127.0.0.1 and `localhost`, and its key.
pub struct Pair {
    /// The certificate.
    pub certificate: rcgen::Certificate,
    /// Its key.
    pub key: KeyPair,
}

fn params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new(["127.0.0.1".into(), "localhost".into()]).expect("valid names");
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

impl Authority {
    /// A new one, which nothing trusts yet.
    pub fn new(name: &str) -> Self {
        let mut params = params(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().expect("a key")).expect("a certificate"))
    }

    /// Its own certificate, for a trust store.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A pair with this common name.
    pub fn issue(&self, name: &str) -> Pair {
        let key = KeyPair::generate().expect("a key");
        Pair { certificate: params(name).signed_by(&key, &self.0).expect("a certificate"), key }
    }

    /// Starts TLS with a server that this vouches for.
    pub fn connect(&self, socket: TcpStream, pair: Option<&Pair>) -> TlsStream {
        self.connect_with(rustls::ALL_VERSIONS, socket, pair)
    }

    /// Like [`connect`](Self::connect), offering only `versions`.
    #[allow(deprecated, reason = "the provider lacks post-quantum key exchange, as the broker's does")]
    pub fn connect_with(
        &self,
        versions: &[&'static SupportedProtocolVersion],
        socket: TcpStream,
        pair: Option<&Pair>,
    ) -> TlsStream {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).expect("a root");
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let builder = builder.with_protocol_versions(versions).expect("known versions").with_root_certificates(roots);
        let config = match pair {
            None => builder.with_no_client_auth(),
            Some(Pair { certificate, key }) => builder
                .with_client_auth_cert(
                    vec![certificate.der().clone()],
                    PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
                )
                .expect("a matching pair"),
        };
        let name = "127.0.0.1".try_into().expect("an address");
        StreamOwned::new(ClientConnection::new(Arc::new(config), name).expect("a client"), socket)
    }
}

impl Pair {
    /// Writes `NAME.crt` and `NAME.key`.
    pub fn write(&self, directory: &Path, name: &str) {
        for (extension, text) in [("crt", self.certificate.pem()), ("key", self.key.serialize_pem())] {
            fs::write(directory.join(name).with_extension(extension), text).expect("a writable directory");
        }
    }
}
