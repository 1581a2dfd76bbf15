//! The directory that a backup fills.
//!
//! Its `format` file comes first and says that it is unfinished, and is replaced last. So wherever the copy is
//! interrupted, by a power cut too, no broker and no `store verify` takes it for a store.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use rustix::fs::OFlags;
use spinetail_core::{BackupFile, DiskOp, FileName, UNFINISHED_BACKUP};

use super::Directory;
use crate::error::Error;

const STEP_BYTES: u64 = 8 << 20;
const NEW_FORMAT: &str = "format.new";

#[derive(Debug, thiserror::Error)]
pub(crate) enum CopyError {
    #[error("{0:?} is not empty, and a backup overwrites nothing: give a new directory")]
    NotEmpty(PathBuf),
    #[error(
        "the backup needs {needed} bytes, and the volume of {path:?} has {free} free: make room, or choose another"
    )]
    NoRoom { path: PathBuf, needed: u64, free: u64 },
    #[error("cannot {action} {path:?} for the backup: {source}")]
    File { action: &'static str, path: PathBuf, source: io::Error },
}

/// Dropping it before it is finished removes what it has written, so that the next try finds the directory empty.
#[derive(Debug)]
pub(crate) struct StoreCopy {
    source: PathBuf,
    path: PathBuf,
    /// Holds the lock.
    directory: Directory,
    written: Vec<PathBuf>,
}

impl StoreCopy {
    /// Starts a copy of the store in `source`. Creates `path` if there is none.
    pub(crate) fn begin(source: &Path, path: &Path) -> Result<Self, Error> {
        match fs::read_dir(path).map(|mut entries| entries.next()) {
            Ok(Some(_)) => return Err(CopyError::NotEmpty(path.into()).into()),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(failed("use", path)(error).into()),
            _ => {}
        }
        let mut copy =
            Self { source: source.into(), path: path.into(), directory: Directory::claim(path)?, written: Vec::new() };
        fs::set_permissions(path, Permissions::from_mode(0o700)).map_err(failed("make private", path))?;
        let (mut marker, name) = copy.create(&FileName::Format.to_string())?;
        marker
            .write_all(UNFINISHED_BACKUP.as_bytes())
            .and_then(|()| marker.sync_all())
            .map_err(failed("write", &name))?;
        copy.sync()?;
        Ok(copy)
    }

    /// Filling the volume would also stop a broker that shares it.
    pub(crate) fn check_room(&self, needed: u64) -> Result<(), CopyError> {
        let mut measure = [DiskOp::Measure { total_bytes: 0, free_bytes: 0 }];
        match (self.directory.run(&mut measure), measure) {
            // Some network file systems state no size.
            (Ok(()), [DiskOp::Measure { total_bytes: 1.., free_bytes: free }]) if free < needed => {
                Err(CopyError::NoRoom { path: self.path.clone(), needed, free })
            }
            _ => Ok(()),
        }
    }

    /// Copies and syncs one file, and calls `progress` with the size of each piece.
    pub(crate) fn add(&mut self, file: &BackupFile, mut progress: impl FnMut(u64)) -> Result<(), CopyError> {
        let (from, path) = self.open_source(&file.name)?;
        let (mut to, _) = self.create(&file.name)?;
        let mut left = file.bytes;
        while left > 0 {
            let copied = io::copy(&mut (&from).take(left.min(STEP_BYTES)), &mut to).map_err(failed("copy", &path))?;
            if copied == 0 {
                return Err(failed("copy", &path)(io::Error::other("it has been cut short, so the store is damaged")));
            }
            left -= copied;
            progress(copied);
        }
        to.sync_all().map_err(failed("sync the copy of", &path))
    }

    /// Makes the copy a store.
    pub(crate) fn finish(mut self) -> Result<(), CopyError> {
        let format = FileName::Format.to_string();
        let (mut from, _) = self.open_source(&format)?;
        let (mut to, path) = self.create(NEW_FORMAT)?;
        io::copy(&mut from, &mut to).and_then(|_| to.sync_all()).map_err(failed("write", &path))?;
        self.sync()?;
        fs::rename(&path, self.path.join(format)).map_err(failed("rename", &path))?;
        self.written.clear();
        self.sync()
    }

    /// Root may be taking the backup, and must not be led to other files by the broker's user.
    fn open_source(&self, name: &str) -> Result<(File, PathBuf), CopyError> {
        let path = self.source.join(name);
        let open = || {
            name.parse::<FileName>().map_err(io::Error::other)?;
            File::options().read(true).custom_flags(OFlags::NOFOLLOW.bits() as i32).open(&path)
        };
        Ok((open().map_err(failed("open", &path))?, path))
    }

    fn create(&mut self, name: &str) -> Result<(File, PathBuf), CopyError> {
        let path = self.path.join(name);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        let file = file.map_err(failed("create", &path))?;
        self.written.push(path.clone());
        Ok((file, path))
    }

    fn sync(&self) -> Result<(), CopyError> {
        File::open(&self.path).and_then(|directory| directory.sync_all()).map_err(failed("sync", &self.path))
    }
}

impl Drop for StoreCopy {
    fn drop(&mut self) {
        // The marker goes last, and stays if anything else does.
        let _ = self.written.iter().rev().try_for_each(fs::remove_file);
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> CopyError {
    move |source| CopyError::File { action, path: path.into(), source }
}

#[cfg(test)]
mod tests {
    use spinetail_core::{Recovery, Settings};

    use super::*;

    const SEGMENT: &str = "0000000001-0000000000000002.segment";

    /// A store with a segment of six bytes, and a copy of it that has just begun.
    fn begun() -> (tempfile::TempDir, StoreCopy) {
        let scratch = tempfile::tempdir().unwrap();
        fs::write(scratch.path().join(SEGMENT), "abcdef").unwrap();
        let copy = StoreCopy::begin(scratch.path(), &scratch.path().join("copy")).unwrap();
        (scratch, copy)
    }

    fn file(name: &str, bytes: u64) -> BackupFile {
        BackupFile { name: name.into(), bytes }
    }

    #[test]
    fn a_copy_whose_process_died_is_not_opened_as_a_store() {
        let (scratch, mut copy) = begun();
        copy.add(&file(SEGMENT, 4), drop).unwrap();
        copy.written.clear();
        drop(copy);
        assert_eq!(fs::read(scratch.path().join("copy").join(SEGMENT)).unwrap(), b"abcd");

        let directory = Directory::inspect(&scratch.path().join("copy")).unwrap();
        let mut recovery = Recovery::new(Settings::default(), 0, directory.list().unwrap());
        let error = directory.recover(&mut recovery).unwrap_err().to_string();
        assert!(error.contains("a backup that was never finished"), "{error}");
    }

    #[test]
    fn a_copy_that_fails_leaves_its_directory_empty() {
        let (scratch, mut copy) = begun();
        let error = copy.add(&file(SEGMENT, 7), drop).unwrap_err().to_string();
        assert!(error.contains("cut short"), "{error}");
        drop(copy);
        assert_eq!(fs::read_dir(scratch.path().join("copy")).unwrap().count(), 0);
    }

    #[test]
    fn only_the_stores_own_files_are_read() {
        let (scratch, mut copy) = begun();
        let link = SEGMENT.replace("segment", "pack");
        fs::write(scratch.path().join("secret"), "x").unwrap();
        std::os::unix::fs::symlink("secret", scratch.path().join(&link)).unwrap();
        for name in ["secret", &link] {
            assert!(matches!(copy.add(&file(name, 1), drop), Err(CopyError::File { action: "open", .. })), "{name}");
        }
    }

    #[test]
    fn a_backup_larger_than_the_free_space_is_refused() {
        let (_scratch, copy) = begun();
        assert!(matches!(copy.check_room(u64::MAX), Err(CopyError::NoRoom { .. })));
    }
}
