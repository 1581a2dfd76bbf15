//! The most recently used open files.
//!
//! All lanes share one cache, so a rename or removal on one lane cannot leave another with the wrong file. The lock is
//! never held over a system call, since closing a removed file can take as long as a sync.

use std::{
    fs::File,
    io,
    sync::{Arc, Mutex},
};

use spinetail_core::FileName;

use crate::lock;

pub(super) const CAPACITY: usize = 16;

/// What a file was opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Read,
    Write,
}

#[derive(Debug)]
struct Entry {
    name: FileName,
    purpose: Purpose,
    file: Arc<File>,
}

/// The least recently used comes first.
#[derive(Debug, Default)]
pub(super) struct Descriptors(Mutex<Vec<Entry>>);

impl Descriptors {
    pub(super) fn get_or_open(
        &self,
        name: FileName,
        purpose: Purpose,
        open: impl FnOnce() -> io::Result<File>,
    ) -> io::Result<Arc<File>> {
        let mut entries = lock(&self.0);
        if let Some(at) = entries.iter().rposition(|entry| entry.name == name && entry.purpose == purpose) {
            let file = Arc::clone(&entries[at].file);
            entries[at..].rotate_left(1);
            return Ok(file);
        }
        drop(entries);

        let file = Arc::new(open()?);
        let mut entries = lock(&self.0);
        let _evicted = (entries.len() == CAPACITY).then(|| entries.remove(0));
        entries.push(Entry { name, purpose, file: Arc::clone(&file) });
        drop(entries);
        Ok(file)
    }

    /// Closes the file, because its name is about to mean another or none.
    pub(super) fn forget(&self, name: FileName) {
        let _forgotten: Vec<Entry> = lock(&self.0).extract_if(.., |entry| entry.name == name).collect();
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        lock(&self.0).len()
    }
}
