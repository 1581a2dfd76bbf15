//! A password as the configuration holds it: plain, or an Argon2 hash in the PHC string format.

use std::{io, str::FromStr, sync::Arc};

use argon2::{Algorithm, Argon2, Params, PasswordHash, PasswordHasher, PasswordVerifier, Version};
use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

/// With the number of threads, this bounds the memory of all checks.
const MAX_KIB: u32 = 256 << 10;
const MAX_PASSES: u32 = 64;

#[derive(Clone, PartialEq)]
pub(crate) struct Secret {
    text: Arc<str>,
    cost: u64,
}

impl Secret {
    /// The work of one check, in kibibytes times passes. It is 0 for a plain password.
    pub(super) fn cost(&self) -> u64 {
        self.cost
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// The time taken does not tell how near `password` was.
    pub(super) fn verify(&self, password: &[u8]) -> bool {
        match self.cost {
            0 => digest(&SHA256, password).as_ref().ct_eq(digest(&SHA256, self.as_bytes()).as_ref()).into(),
            _ => Argon2::default().verify_password(password, &*self.text).is_ok(),
        }
    }
}

impl FromStr for Secret {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if !text.starts_with("$argon2") {
            return Ok(Self { text: text.into(), cost: 0 });
        }
        let params = parameters(text).ok_or("this is not a whole Argon2 hash; make one with `spinetail passwd`")?;
        if params.m_cost() > MAX_KIB || params.t_cost() > MAX_PASSES {
            return Err("a hash may ask for 256 MiB and 64 passes at most; make one with `spinetail passwd`");
        }
        Ok(Self { text: text.into(), cost: u64::from(params.m_cost()) * u64::from(params.t_cost()) })
    }
}

fn parameters(text: &str) -> Option<Params> {
    let hash = PasswordHash::new(text).ok().filter(|hash| hash.salt.is_some() && hash.hash.is_some())?;
    Algorithm::try_from(hash.algorithm.as_str()).ok()?;
    hash.version.map(Version::try_from).transpose().ok()?;
    Params::try_from(&hash).ok()
}

/// Argon2id with a fresh salt, 19 MiB and two passes.
pub(crate) fn hash(password: &[u8]) -> io::Result<String> {
    let hash: Result<PasswordHash, _> = Argon2::default().hash_password(password);
    hash.map(|hash| hash.to_string()).map_err(|error| io::Error::other(error.to_string()))
}
