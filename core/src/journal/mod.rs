//! The journal: what a record is, what it can say, and how records are committed in groups.
//!
//! `docs/store-format.md` describes the files.

mod entry;
mod files;
mod frame;
mod scan;
mod writer;

pub(crate) use entry::{Carried, Entry, Recipient, Stamp};
pub(crate) use files::FileIds;
pub use files::{FileId, FileName, ForeignFile};
pub(crate) use frame::{RecordBuffer, SECTOR};
pub(crate) use scan::{Found, Record, Scan};
pub(crate) use writer::{Batch, Journal, replace_file};

/// The version of the store's format that this release writes, and the newest that it reads.
pub(crate) const FORMAT_VERSION: u32 = 1;
/// The `format` file holds this, the version and a line end.
pub(crate) const FORMAT_PREFIX: &str = "spinetail store format ";
