//! Mutual challenge/response. Each side proves its password over both hellos, and over its own role.
//!
//! The hellos hold fresh nonces, so no proof can be replayed, and all that was negotiated, so nothing can be
//! downgraded. The role keeps one side's proof from being reflected as the other's.

use alloc::{sync::Arc, vec::Vec};
use core::fmt;

use hmac::{Hmac, Mac};
use sha2::Sha256;

use crate::{Error, handshake::Role};

/// A way to prove a password without sending it. Both ends of a link must use the same one.
pub trait Mechanism: fmt::Debug + Send + Sync {
    /// Names it in the handshake. It must not be empty.
    fn name(&self) -> &str;

    /// The response to `challenge`, of at most 2,048 bytes.
    fn respond(&self, password: &[u8], challenge: &[u8]) -> Vec<u8>;

    /// Whether `response` is right. The time taken must not tell how near it was.
    fn verify(&self, password: &[u8], challenge: &[u8], response: &[u8]) -> bool;
}

/// HMAC-SHA-256, with the password as its key.
#[derive(Clone, Copy, Debug, Default)]
pub struct HmacSha256;

impl HmacSha256 {
    fn mac(password: &[u8], challenge: &[u8]) -> Option<Hmac<Sha256>> {
        Hmac::new_from_slice(password).ok().map(|mac: Hmac<Sha256>| mac.chain_update(challenge))
    }
}

impl Mechanism for HmacSha256 {
    fn name(&self) -> &str {
        "hmac-sha256"
    }

    fn respond(&self, password: &[u8], challenge: &[u8]) -> Vec<u8> {
        Self::mac(password, challenge).map(|mac| mac.finalize().into_bytes().to_vec()).unwrap_or_default()
    }

    fn verify(&self, password: &[u8], challenge: &[u8], response: &[u8]) -> bool {
        Self::mac(password, challenge).is_some_and(|mac| mac.verify_slice(response).is_ok())
    }
}

/// A secret that shows in no debug output.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(pub Vec<u8>);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}

/// One side's challenge and response. Without a password, both proofs are empty.
#[derive(Debug)]
pub struct Challenge {
    mechanism: Arc<dyn Mechanism>,
    password: Option<Password>,
    /// Both hello frames, the dialler's first.
    transcript: Vec<u8>,
}

impl Challenge {
    /// Starts with an empty transcript.
    pub fn new(mechanism: Arc<dyn Mechanism>, password: Option<Password>) -> Self {
        Self { mechanism, password, transcript: Vec::new() }
    }

    /// What this side says in its hello.
    pub(crate) fn mechanism(&self) -> &str {
        self.password.as_ref().map_or("", |_| self.mechanism.name())
    }

    /// Checks what the other side said in its hello.
    pub(crate) fn check_mechanism(&self, theirs: &str) -> Result<(), Error> {
        match self.mechanism() {
            ours if ours == theirs => Ok(()),
            ours if ours.is_empty() || theirs.is_empty() => Err(Error::PasswordMissing),
            ours => Err(Error::Mechanism { ours: ours.into(), theirs: theirs.into() }),
        }
    }

    /// Adds a hello frame, with its length.
    pub(crate) fn witness(&mut self, frame: &[u8]) {
        self.transcript.extend_from_slice(frame);
    }

    fn for_role(&self, role: Role) -> Vec<u8> {
        let label: &[u8] = if role == Role::Dialler { b"spinetail dialler\0" } else { b"spinetail listener\0" };
        [label, &self.transcript].concat()
    }

    /// The proof of this side, which has `role`.
    pub(crate) fn prove(&self, role: Role) -> Vec<u8> {
        self.password
            .as_ref()
            .map(|password| self.mechanism.respond(&password.0, &self.for_role(role)))
            .unwrap_or_default()
    }

    /// Checks the proof of the other side, which has `role`.
    pub(crate) fn verify(&self, role: Role, proof: &[u8]) -> Result<(), Error> {
        match &self.password {
            Some(password) if self.mechanism.verify(&password.0, &self.for_role(role), proof) => Ok(()),
            None if proof.is_empty() => Ok(()),
            _ => Err(Error::WrongPassword),
        }
    }
}
