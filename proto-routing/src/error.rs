//! Why a link must end.

use alloc::string::String;

/// Every error ends its link, and no other. Text from the peer is quoted, so that it stays text in a log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum Error {
    #[error("the peer does not speak Spinetail's link protocol: check that the port belongs to a sys$routing listener")]
    Foreign,
    #[error("a frame of {length} bytes is over the limit of {limit}")]
    TooLarge { length: usize, limit: usize },
    #[error("a frame of type {kind} is malformed")]
    Malformed { kind: u8 },
    #[error("protocol error: {0}")]
    Protocol(&'static str),
    #[error("no common protocol version: one side speaks {} to {}, the other {} to {}", ours.0, ours.1, theirs.0, theirs.1)]
    NoCommonVersion { ours: (u16, u16), theirs: (u16, u16) },
    #[error("the challenge/response mechanisms differ: {ours:?} and {theirs:?}")]
    Mechanism { ours: String, theirs: String },
    #[error("only one side has a password")]
    PasswordMissing,
    #[error("wrong password")]
    WrongPassword,
    #[error("compressed data is corrupt, or inflates past its bound")]
    Compression,
}
