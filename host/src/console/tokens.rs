//! The console's two tokens. Each is a file in the data directory that only its owner can read, and is never logged.

use std::{
    fmt,
    fs::{self, File, OpenOptions},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use subtle::ConstantTimeEq;

const RANDOM_BYTES: usize = 32;
/// For a token that an operator has put there. Nothing slows down guessing, so it must be long.
const LENGTHS: std::ops::RangeInclusive<usize> = 32..=256;

/// What the holder of a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Reads names and figures, but no payload, and changes nothing.
    ReadOnly,
    /// Everything.
    Admin,
}

/// The tokens of one broker.
pub struct Tokens {
    admin: String,
    read_only: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenError {
    #[error("cannot {action} the console's token {path:?}: {source}")]
    File { action: &'static str, path: PathBuf, source: io::Error },
    #[error(
        "the console's token in {0:?} must be 32 to 256 letters, digits, - or _: remove the file, and the next start \
         makes a new one"
    )]
    Malformed(PathBuf),
    #[error("the console's two tokens in {0:?} are the same: remove one, and the next start makes a new one")]
    Same(PathBuf),
}

impl Role {
    fn file(self, directory: &Path) -> PathBuf {
        directory.join(match self {
            Self::ReadOnly => "console-read-only.token",
            Self::Admin => "console-admin.token",
        })
    }

    /// Reads this role's token.
    pub(crate) fn token(self, directory: &Path) -> Result<String, TokenError> {
        let (path, mut bytes) = (self.file(directory), Vec::new());
        File::open(&path)
            .and_then(|file| file.take(2 * *LENGTHS.end() as u64).read_to_end(&mut bytes))
            .map_err(|source| TokenError::File { action: "read", path: path.clone(), source })?;
        let is_valid = |token: &&str| {
            LENGTHS.contains(&token.len()) && token.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        let token = str::from_utf8(bytes.trim_ascii()).ok().filter(is_valid);
        token.map(String::from).ok_or(TokenError::Malformed(path))
    }

    fn token_or_new(self, directory: &Path) -> Result<String, TokenError> {
        match self.token(directory) {
            Err(TokenError::File { path, source, .. }) if source.kind() == ErrorKind::NotFound => {
                create(&path).map_err(|source| TokenError::File { action: "write", path, source })
            }
            result => result,
        }
    }
}

/// The file gets its name only when whole, so a power cut cannot leave a short token.
fn create(path: &Path) -> io::Result<String> {
    let mut random = [0; RANDOM_BYTES];
    getrandom::fill(&mut random)?;
    let (token, partial) = (URL_SAFE_NO_PAD.encode(random), path.with_extension("partial"));
    // A leftover could have a wider mode. If it cannot be removed, it cannot be created either, which says why.
    let _ = fs::remove_file(&partial);
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&partial)?;
    writeln!(file, "{token}")?;
    file.sync_all()?;
    fs::rename(&partial, path)?;
    Ok(token)
}

impl Tokens {
    /// Reads them, and makes those that are missing. The caller must hold the directory's lock.
    pub(super) fn open(directory: &Path) -> Result<Self, TokenError> {
        let (admin, read_only) = (Role::Admin.token_or_new(directory)?, Role::ReadOnly.token_or_new(directory)?);
        if admin == read_only { Err(TokenError::Same(directory.into())) } else { Ok(Self { admin, read_only }) }
    }

    /// Whose token this is. The time taken tells nothing about how much of it was right.
    pub fn role(&self, offered: &[u8]) -> Option<Role> {
        let matches = |token: &str| bool::from(token.as_bytes().ct_eq(offered));
        let (is_admin, is_read_only) = (matches(&self.admin), matches(&self.read_only));
        is_admin.then_some(Role::Admin).or(is_read_only.then_some(Role::ReadOnly))
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_token_gives_its_role() {
        let directory = tempfile::tempdir().unwrap();
        let tokens = Tokens::open(directory.path()).unwrap();
        for role in [Role::Admin, Role::ReadOnly] {
            let token = role.token(directory.path()).unwrap();
            assert_eq!(tokens.role(token.as_bytes()), Some(role));
            for wrong in ["", &token[1..], &token[..token.len() - 1], &format!("{token}a")] {
                assert_eq!(tokens.role(wrong.as_bytes()), None);
            }
        }
    }

    #[test]
    fn a_weak_token_is_refused_and_left_in_place() {
        let directory = tempfile::tempdir().unwrap();
        let file = Role::Admin.file(directory.path());
        for weak in ["", "\n", "secret", &"a b".repeat(20), &"a".repeat(5000)] {
            fs::write(&file, weak).unwrap();
            assert!(matches!(Tokens::open(directory.path()), Err(TokenError::Malformed(_))), "{weak:?}");
            assert_eq!(fs::read_to_string(&file).unwrap(), weak);
        }
    }

    #[test]
    fn one_token_cannot_serve_both_roles() {
        let directory = tempfile::tempdir().unwrap();
        for role in [Role::Admin, Role::ReadOnly] {
            fs::write(role.file(directory.path()), "a".repeat(32)).unwrap();
        }
        assert!(matches!(Tokens::open(directory.path()), Err(TokenError::Same(_))));
    }
}
