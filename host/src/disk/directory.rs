//! A locked data directory, and each [`DiskOp`] on it.
//!
//! The lock is on the directory itself, so taking it writes nothing and no crash can leave it behind. Files are named
//! relative to that descriptor, so they are always in the directory that is locked.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::{
    fs::{AtFlags, Mode, OFlags},
    io::retry_on_intr,
};
use spinetail_core::{DiskError, DiskOp, FileName, Recovery};

use super::{
    descriptors::{Descriptors, Purpose},
    read::read_range,
};
use crate::error::Error;

const COPY_STEP_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct Directory {
    path: PathBuf,
    handle: File,
    pub(super) descriptors: Descriptors,
}

impl Directory {
    /// Takes the directory for a broker, and creates it if there is none.
    pub(crate) fn claim(path: &Path) -> Result<Self, Error> {
        create_durably(path).map_err(failed("create", path))?;
        Self::lock(path, File::try_lock)
    }

    /// Takes the directory for reading, which keeps a broker out.
    pub(crate) fn inspect(path: &Path) -> Result<Self, Error> {
        Self::lock(path, File::try_lock_shared)
    }

    fn lock(path: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<Self, Error> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let opened = retry_on_intr(|| rustix::fs::open(path, flags, Mode::empty()));
        let handle = File::from(opened.map_err(io::Error::from).map_err(failed("open", path))?);
        match try_lock(&handle) {
            Ok(()) => Ok(Self { path: path.into(), handle, descriptors: Descriptors::default() }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(path.into())),
            Err(TryLockError::Error(error)) => Err(failed("lock", path)(error)),
        }
    }

    /// The store's files with their lengths, in order. Other files are left out.
    pub(crate) fn list(&self) -> Result<Vec<(FileName, u64)>, Error> {
        let list = || {
            let mut files = Vec::new();
            for entry in fs::read_dir(&self.path)? {
                let entry = entry?;
                if let Some(name) = entry.file_name().to_str().and_then(|name| name.parse().ok()) {
                    files.push((name, fs::metadata(entry.path())?.len()));
                }
            }
            files.sort_unstable();
            Ok(files)
        };
        list().map_err(failed("list", &self.path))
    }

    /// Does all the reading that `recovery` asks for.
    pub(crate) fn recover(&self, recovery: &mut Recovery) -> Result<(), Error> {
        while let Some(mut job) = recovery.poll_disk() {
            let result = self.run(&mut job.ops);
            recovery.handle_disk(job, result).map_err(|source| Error::Store { path: self.path.clone(), source })?;
        }
        Ok(())
    }

    /// Runs the steps of a job, up to the first that fails.
    pub(crate) fn run(&self, ops: &mut [DiskOp]) -> Result<(), DiskError> {
        ops.iter_mut().enumerate().try_for_each(|(step, op)| {
            self.apply(op).map_err(|error| DiskError {
                step,
                message: format!("cannot {} in {:?}: {error}", describe(op), self.path),
            })
        })
    }

    fn apply(&self, op: &mut DiskOp) -> io::Result<()> {
        match op {
            DiskOp::Write { file, offset, bytes } => {
                self.cached(*file, Purpose::Write, OFlags::WRONLY | OFlags::CREATE)?.write_all_at(bytes, *offset)
            }
            DiskOp::Sync { file } => self.cached(*file, Purpose::Write, OFlags::WRONLY)?.sync_data(),
            DiskOp::SyncDirectory => self.handle.sync_all(),
            DiskOp::Rename { from, to } => {
                self.descriptors.forget(*from);
                self.descriptors.forget(*to);
                self.rename(&from.to_string(), &to.to_string())
            }
            DiskOp::Remove { file } => {
                self.descriptors.forget(*file);
                self.remove(&file.to_string())
            }
            DiskOp::SetAside { file } => self.set_aside(*file),
            DiskOp::Read { file, offset, length, bytes } => match self.readable(*file)? {
                Some(file) => read_range(&file, *offset, *length, bytes),
                None => Ok(()),
            },
            DiskOp::Measure { total_bytes, free_bytes } => {
                let volume = retry_on_intr(|| rustix::fs::fstatvfs(&self.handle))?;
                *total_bytes = volume.f_blocks.saturating_mul(volume.f_frsize);
                *free_bytes = volume.f_bavail.saturating_mul(volume.f_frsize);
                Ok(())
            }
        }
    }

    fn set_aside(&self, name: FileName) -> io::Result<()> {
        let copy = format!("{name}.damaged");
        let exists = unless_missing(self.open(&copy, OFlags::RDONLY))?.is_some();
        let Some(original) = self.readable(name)?.filter(|_| !exists) else { return Ok(()) };

        // The copy gets its name only when whole, or half of one would stand in the way of the next attempt.
        let partial = format!("{copy}.partial");
        let write = || {
            let mut target = self.open(&partial, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)?;
            let mut bytes = Vec::new();
            for offset in (0..original.metadata()?.len()).step_by(COPY_STEP_BYTES) {
                read_range(&original, offset, COPY_STEP_BYTES, &mut bytes)?;
                target.write_all(&bytes)?;
            }
            target.sync_data()?;
            self.rename(&partial, &copy)
        };
        write().inspect_err(|_| drop(self.remove(&partial)))
    }

    fn readable(&self, name: FileName) -> io::Result<Option<Arc<File>>> {
        unless_missing(self.cached(name, Purpose::Read, OFlags::RDONLY))
    }

    fn cached(&self, name: FileName, purpose: Purpose, flags: OFlags) -> io::Result<Arc<File>> {
        self.descriptors.get_or_open(name, purpose, || self.open(&name.to_string(), flags))
    }

    fn open(&self, name: &str, flags: OFlags) -> io::Result<File> {
        let private = Mode::RUSR | Mode::WUSR;
        Ok(retry_on_intr(|| rustix::fs::openat(&self.handle, name, flags | OFlags::CLOEXEC, private))?.into())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        Ok(retry_on_intr(|| rustix::fs::renameat(&self.handle, from, &self.handle, to))?)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let removed = retry_on_intr(|| rustix::fs::unlinkat(&self.handle, name, AtFlags::empty()));
        unless_missing(removed.map_err(io::Error::from)).map(drop)
    }
}

/// Creates what is missing of `path`, and syncs each parent: a synced file is lost all the same if its directory is.
fn create_durably(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    if missing > 0 {
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
    }
    path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Directory { action, path: path.into(), source }
}

fn describe(op: &DiskOp) -> String {
    match op {
        DiskOp::Write { file, .. } => format!("write {file}"),
        DiskOp::Sync { file } => format!("sync {file}"),
        DiskOp::SyncDirectory => "sync the names of the files".into(),
        DiskOp::Rename { from, to } => format!("rename {from} to {to}"),
        DiskOp::Remove { file } => format!("remove {file}"),
        DiskOp::SetAside { file } => format!("copy {file} to {file}.damaged"),
        DiskOp::Read { file, .. } => format!("read {file}"),
        DiskOp::Measure { .. } => "measure the free space".into(),
    }
}
