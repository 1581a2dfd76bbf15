//! Certificates and keys from PEM, PKCS#12 and JKS files. A file's first bytes tell which it is.

use std::{fmt, sync::Arc};

use p12_keystore::Pkcs12Archive;
use ring::digest::{self, SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN};
use rustls::{
    InconsistentKeys, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use super::settings::PROVIDER;

const JKS_START: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const JCEKS_START: [u8; 4] = [0xce, 0xce, 0xce, 0xce];
/// Java puts this between the password and the contents in a store's checksum.
const JKS_SALT: &[u8] = b"Mighty Aphrodite";

/// Why a file gives no identity or roots. The message is to follow the file's name, and holds nothing from the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what it means")]
pub enum StoreError {
    #[error("the password is wrong, or this {0} file is damaged")]
    Locked(&'static str),
    #[error("this PEM file is damaged")]
    DamagedPem,
    #[error("this is a JCEKS file; convert it with keytool -importkeystore -deststoretype PKCS12")]
    Jceks,
    #[error("it holds no certificate; give a PEM, PKCS#12 or JKS file that has one")]
    NoCertificate,
    #[error("it holds no private key that can be read; a PEM key must not be encrypted")]
    NoKey,
    #[error("it holds {0} private keys; give a file with one")]
    SeveralKeys(usize),
    #[error("the private key does not belong to the certificate, which must come first in its file")]
    Mismatch,
    #[error(
        "it cannot be used, for TLS needs X.509 version 3 and an RSA (2048 bits or more), P-256, P-384 or Ed25519 key: {0}"
    )]
    Unusable(String),
}

/// What one file holds.
pub struct Store {
    /// The certificate of the key comes first.
    certificates: Vec<CertificateDer<'static>>,
    keys: Vec<PrivateKeyDer<'static>>,
}

/// A private key, with the chain of certificates that is shown for it.
#[derive(Clone)]
pub struct Identity(pub(super) Arc<CertifiedKey>);

/// The authorities that are trusted.
#[derive(Clone)]
pub struct Roots(pub(super) Arc<RootCertStore>);

impl Store {
    /// Reads a file's contents. PEM has no password.
    pub fn read(bytes: &[u8], password: &str) -> Result<Self, StoreError> {
        match bytes {
            _ if bytes.starts_with(&JKS_START) => Self::from_jks(bytes, password).ok_or(StoreError::Locked("JKS")),
            _ if bytes.starts_with(&JCEKS_START) => Err(StoreError::Jceks),
            // An ASN.1 sequence with a long or open length, which no text begins with.
            [0x30, 0x80..=0x84, ..] => match x509_cert::der::Decode::from_der(bytes) {
                Ok::<x509_cert::Certificate, _>(_) => {
                    Ok(Self { certificates: vec![bytes.to_vec().into()], keys: Vec::new() })
                }
                Err(_) => Self::from_pkcs12(bytes, password).ok_or(StoreError::Locked("PKCS#12")),
            },
            _ => Self::from_pem(bytes).ok_or(StoreError::DamagedPem),
        }
    }

    /// For a library that has a TLS of its own.
    pub(crate) fn certificates_as_pem(&self) -> String {
        self.certificates.iter().map(|certificate| pem("CERTIFICATE", certificate)).collect()
    }

    /// The same for its keys.
    pub(crate) fn keys_as_pem(&self) -> String {
        let label = |key: &PrivateKeyDer<'_>| match key {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        self.keys.iter().map(|key| pem(label(key), key.secret_der())).collect()
    }

    fn from_pem(bytes: &[u8]) -> Option<Self> {
        let certificates = CertificateDer::pem_slice_iter(bytes).collect::<Result<_, _>>().ok()?;
        Some(Self { certificates, keys: PrivateKeyDer::pem_slice_iter(bytes).collect::<Result<_, _>>().ok()? })
    }

    fn from_pkcs12(bytes: &[u8], password: &str) -> Option<Self> {
        let Pkcs12Archive { keys, mut certs, .. } = Pkcs12Archive::from_pkcs12(bytes, password).ok()?;
        if let Some(id) = keys.first().and_then(|key| key.local_key_id.as_ref()) {
            certs.sort_by_key(|bag| bag.local_key_id.as_ref() != Some(&id.0));
        }
        Some(Self {
            certificates: certs.iter().map(|bag| bag.cert.as_der().to_vec().into()).collect(),
            keys: keys.iter().map(|bag| PrivatePkcs8KeyDer::from(bag.key.as_der().to_vec()).into()).collect(),
        })
    }

    fn from_jks(bytes: &[u8], password: &str) -> Option<Self> {
        let password: Vec<u8> = password.chars().map(|c| u8::try_from(c).ok()).collect::<Option<_>>()?;
        // The library allocates by the lengths in the file before it looks at the checksum, so that is done first.
        let (contents, checksum) = bytes.split_last_chunk::<SHA1_OUTPUT_LEN>()?;
        let wide: Vec<u8> = password.iter().flat_map(|byte| [0, *byte]).collect();
        if digest::digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&wide, JKS_SALT, contents].concat()).as_ref() != checksum {
            return None;
        }
        let mut file = jks::KeyStore::new();
        file.load(bytes, &password).ok()?;
        let mut aliases = file.aliases();
        aliases.sort_by_key(|alias| (!file.is_private_key_entry(alias), alias.clone()));
        let mut store = Self { certificates: Vec::new(), keys: Vec::new() };
        for alias in &aliases {
            if file.is_private_key_entry(alias) {
                let entry = file.get_private_key_entry(alias, &password).ok()?;
                store.keys.push(PrivatePkcs8KeyDer::from(entry.private_key).into());
                store.certificates.extend(entry.certificate_chain.into_iter().map(|it| it.content.into()));
            } else {
                store.certificates.push(file.get_trusted_certificate_entry(alias).ok()?.certificate.content.into());
            }
        }
        Some(store)
    }
}

fn pem(label: &str, der: &[u8]) -> String {
    let lines = der.chunks(48).map(|line| base64::Engine::encode(&base64::prelude::BASE64_STANDARD, line) + "\n");
    format!("-----BEGIN {label}-----\n{}-----END {label}-----\n", String::from_iter(lines))
}

impl Identity {
    /// Pairs the certificates of one store with the key of another, or of the same.
    pub fn new(certificates: &Store, key: &Store) -> Result<Self, StoreError> {
        let key = match &key.keys[..] {
            _ if certificates.certificates.is_empty() => return Err(StoreError::NoCertificate),
            [] => return Err(StoreError::NoKey),
            [key] => key.clone_key(),
            keys => return Err(StoreError::SeveralKeys(keys.len())),
        };
        match CertifiedKey::from_der(certificates.certificates.clone(), key, &PROVIDER) {
            Ok(pair) => Ok(Self(Arc::new(pair))),
            Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => Err(StoreError::Mismatch),
            Err(error) => Err(StoreError::Unusable(error.to_string())),
        }
    }
}

impl Roots {
    /// Every certificate in `store`.
    pub fn new(store: &Store) -> Result<Self, StoreError> {
        let mut roots = RootCertStore::empty();
        for certificate in &store.certificates {
            roots.add(certificate.clone()).map_err(|error| StoreError::Unusable(error.to_string()))?;
        }
        if roots.is_empty() { Err(StoreError::NoCertificate) } else { Ok(Self(Arc::new(roots))) }
    }

    /// Those of the operating system, or of `SSL_CERT_FILE` and `SSL_CERT_DIR`, if there are any. This reads files.
    pub(crate) fn of_the_system() -> Option<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        (!roots.is_empty()).then(|| Self(Arc::new(roots)))
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        other.0.roots.iter().all(|root| self.0.roots.contains(root))
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

impl PartialEq for Roots {
    fn eq(&self, other: &Self) -> bool {
        self.includes(other) && other.includes(self)
    }
}

impl Eq for Identity {}

impl Eq for Roots {}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Identity({} certificates)", self.0.cert.len())
    }
}

impl fmt::Debug for Roots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Roots({})", self.0.len())
    }
}
