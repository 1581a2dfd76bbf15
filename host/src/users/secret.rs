//! A stored password: plain, an Argon2 hash in the PHC format, or one of Mosquitto's two SHA-512 hashes.

use std::{io, num::NonZeroU32, str::FromStr, sync::Arc};

use argon2::{Algorithm, Argon2, Params, PasswordHash, PasswordHasher, Version};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use ring::{
    digest::{SHA256, SHA512, SHA512_OUTPUT_LEN, digest},
    pbkdf2,
};
use subtle::ConstantTimeEq;

/// With the number of threads, this bounds the memory of all checks.
const MAX_KIB: u32 = 256 << 10;
const MAX_PASSES: u32 = 64;
/// About as much work as the dearest Argon2 hash.
const MAX_ITERATIONS: u32 = 10_000_000;

#[derive(Clone, PartialEq)]
pub(crate) struct Secret {
    text: Arc<str>,
    hash: Option<Arc<Hash>>,
}

#[derive(PartialEq)]
struct Hash {
    function: Function,
    salt: Vec<u8>,
    output: Vec<u8>,
}

#[derive(PartialEq)]
enum Function {
    Argon2(Algorithm, Version, Params),
    /// Mosquitto's `$6$`, of the password and then the salt. It is not crypt's hash of that name.
    Sha512,
    /// Mosquitto's `$7$`, with HMAC-SHA-512.
    Pbkdf2(NonZeroU32),
}

impl Secret {
    pub(crate) fn is_hash(&self) -> bool {
        self.hash.is_some()
    }

    /// The work of one check. A kibibyte of one Argon2 pass is taken to cost as much as an iteration of PBKDF2.
    pub(super) fn cost(&self) -> u64 {
        self.hash.as_ref().map_or(0, |hash| match &hash.function {
            Function::Argon2(.., params) => u64::from(params.m_cost()) * u64::from(params.t_cost()),
            Function::Sha512 => 1,
            Function::Pbkdf2(iterations) => iterations.get().into(),
        })
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// The time taken does not tell how near `password` was.
    pub(super) fn verify(&self, password: &[u8]) -> bool {
        let Some(Hash { function, salt, output }) = self.hash.as_deref() else {
            return digest(&SHA256, password).as_ref().ct_eq(digest(&SHA256, self.as_bytes()).as_ref()).into();
        };
        match function {
            Function::Argon2(algorithm, version, params) => {
                let (argon2, mut found) = (Argon2::new(*algorithm, *version, params.clone()), vec![0; output.len()]);
                argon2.hash_password_into(password, salt, &mut found).is_ok() && found.ct_eq(output).into()
            }
            Function::Sha512 => digest(&SHA512, &[password, salt].concat()).as_ref().ct_eq(output).into(),
            Function::Pbkdf2(iterations) => {
                pbkdf2::verify(pbkdf2::PBKDF2_HMAC_SHA512, *iterations, salt, password, output).is_ok()
            }
        }
    }
}

impl FromStr for Secret {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hash = if text.starts_with("$argon2") {
            argon2_hash(text).ok_or("this is not a whole Argon2 hash; make one with `spinetail passwd`")?
        } else if text.starts_with("$6$") || text.starts_with("$7$") {
            sha512_hash(text)
                .ok_or("this is not a whole hash from mosquitto_passwd; make one with `spinetail passwd`")?
        } else {
            return Ok(Self { text: text.into(), hash: None });
        };
        match &hash.function {
            Function::Argon2(.., params) if params.m_cost() > MAX_KIB || params.t_cost() > MAX_PASSES => {
                Err("a hash may ask for 256 MiB and 64 passes at most; make one with `spinetail passwd`")
            }
            Function::Pbkdf2(iterations) if iterations.get() > MAX_ITERATIONS => {
                Err("a hash may ask for 10000000 iterations at most; make one with `spinetail passwd`")
            }
            _ => Ok(Self { text: text.into(), hash: Some(Arc::new(hash)) }),
        }
    }
}

/// Every hash ends in `$SALT$OUTPUT`. Gives what comes before, and those two.
fn split<'a>(text: &'a str, base64: &impl Engine) -> Option<(&'a str, Vec<u8>, Vec<u8>)> {
    let (rest, output) = text.rsplit_once('$')?;
    let (head, salt) = rest.rsplit_once('$')?;
    Some((head, base64.decode(salt).ok().filter(|salt| salt.len() >= 8)?, base64.decode(output).ok()?))
}

/// The library reads only the head, because it takes salts of up to 48 bytes, and Mosquitto's have 64.
fn argon2_hash(text: &str) -> Option<Hash> {
    let (head, salt, output) =
        split(text, &STANDARD_NO_PAD).filter(|(.., output)| (10..=64).contains(&output.len()))?;
    let head = PasswordHash::new(head).ok().filter(|head| head.salt.is_none())?;
    let algorithm = Algorithm::try_from(head.algorithm.as_str()).ok()?;
    let version = head.version.map(Version::try_from).transpose().ok()?.unwrap_or_default();
    let stated = Params::try_from(&head).ok()?;
    let params = Params::new(stated.m_cost(), stated.t_cost(), stated.p_cost(), Some(output.len())).ok()?;
    Some(Hash { function: Function::Argon2(algorithm, version, params), salt, output })
}

fn sha512_hash(text: &str) -> Option<Hash> {
    let (head, salt, output) = split(text, &STANDARD).filter(|(.., output)| output.len() == SHA512_OUTPUT_LEN)?;
    let function =
        if head == "$6" { Function::Sha512 } else { Function::Pbkdf2(head.strip_prefix("$7$")?.parse().ok()?) };
    Some(Hash { function, salt, output })
}

/// Argon2id with a fresh salt, 19 MiB and two passes.
pub(crate) fn hash(password: &[u8]) -> io::Result<String> {
    let hash: Result<PasswordHash, _> = Argon2::default().hash_password(password);
    hash.map(|hash| hash.to_string()).map_err(|error| io::Error::other(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of `right`: two from `mosquitto_passwd`, and one from libargon2 with the parameters of Mosquitto 2.1.
    const HASHES: [&str; 3] = [
        "$6$SKb9AvyFwCoyv96Y$XMR8nEPgKiV8RSdMyCvScf33dAUrLT4wz1yrutbvok7lWHXnwwBvBDpJQaXRnwJ1ORyxHURvo2QG+rEy\
         Mbejzg==",
        "$7$101$gKpsMcxigXJrHamM$B0uMBgRZGY7HRK2JiA5gfTox5e8ZyaYUnPclAwV68yc7gZXDiGqWzWjS6/68HvGq5M35CuwXZCeJ\
         pqzVsNYxjw==",
        "$argon2id$v=19$m=47104,t=1,p=1$3OKu8zS/qF42wF/mXq986VsCP4jyHhtwFR7LCHfx+xG223v3IgC5yxuNi2GkjSATZWcQm\
         zxuN6qFSi768lXq5A$za4ubFzFjZucAzNdqzMzE3ipnsU10WktzXr1QQG2ffDMg36Q5fnge1rmYBiJNWa8tImuwzx8XIsDep0fSX\
         Zlug",
    ];

    #[test]
    fn each_of_mosquittos_hashes_takes_its_password_and_no_other() {
        for text in HASHES {
            let secret: Secret = text.parse().unwrap();
            assert!(secret.verify(b"right"), "{text}");
            assert!(!secret.verify(b"righ") && !secret.verify(text.as_bytes()), "{text}");
        }
    }

    #[test]
    fn a_broken_or_too_dear_hash_is_not_taken_for_a_plain_password() {
        let iterations = |count| HASHES[1].replace("$101$", count);
        let cut = HASHES.map(|text| text[..text.len() - 80].to_owned());
        for text in cut.into_iter().chain(["$0$", "$10000001$", "$"].map(iterations)) {
            assert!(text.parse::<Secret>().is_err(), "{text}");
        }
    }
}
