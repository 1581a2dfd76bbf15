//! `backup`: has a running broker name the files of a consistent store, and copies them.
//!
//! This process does the copying, so the broker needs no right to the target, and does no work for it.

use std::{
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use spinetail_core::{BackupFile, BackupProgress, BackupStep};

use super::operate::Broker;
use crate::{
    control::{self, ControlError, Request, Response},
    disk::StoreCopy,
    error::Error,
};

const ASK_EVERY: Duration = Duration::from_millis(20);

#[derive(Debug, clap::Args)]
pub(super) struct Options {
    /// Where to put the copy: a new or empty directory
    #[arg(value_name = "DIR")]
    target: PathBuf,
    #[command(flatten)]
    broker: Broker,
}

/// The broker's promise to keep the files. It also ends by itself, should this process die.
struct Lease<'a> {
    source: &'a Path,
    id: u64,
}

fn ask(source: &Path, step: BackupStep) -> Result<BackupProgress, ControlError> {
    match control::ask(source, &Request::Backup { step })? {
        Response::Backup(progress) => Ok(progress),
        _ => Err(ControlError::Unexpected),
    }
}

impl<'a> Lease<'a> {
    fn begin(source: &'a Path) -> Result<Self, ControlError> {
        match ask(source, BackupStep::Begin)? {
            BackupProgress::Preparing { id } => Ok(Self { source, id }),
            _ => Err(ControlError::Unexpected),
        }
    }

    fn await_files(&self) -> Result<Vec<BackupFile>, ControlError> {
        loop {
            match ask(self.source, BackupStep::List { id: self.id })? {
                BackupProgress::Preparing { .. } => thread::sleep(ASK_EVERY),
                BackupProgress::Files(files) => return Ok(files),
                BackupProgress::Sound => return Err(ControlError::Unexpected),
            }
        }
    }

    fn copied(&self, files: usize) -> Result<(), ControlError> {
        ask(self.source, BackupStep::Copied { id: self.id, files }).map(drop)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let _ = self.copied(usize::MAX);
    }
}

pub(super) fn backup(Options { target, broker }: &Options) -> Result<(), Error> {
    let source = broker.directory()?;
    let lease = Lease::begin(source)?;
    let mut copy = StoreCopy::begin(source, target)?;
    let files = lease.await_files()?;
    let bytes = files.iter().fold(0, |sum: u64, file| sum.saturating_add(file.bytes));
    copy.check_room(bytes)?;

    // It is drawn only if standard error is a terminal.
    let style = ProgressStyle::with_template("{bar:40} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left");
    let bar =
        ProgressBar::new(bytes).with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear);
    for (index, file) in files.iter().enumerate() {
        copy.add(file, |bytes| bar.inc(bytes))?;
        lease.copied(index + 1)?;
    }
    copy.finish()?;
    drop(bar);

    broker.print(&json!({ "directory": target.to_string_lossy(), "bytes": bytes }), || {
        format!("backed up {} to {target:?}, which is itself a data directory", HumanBytes(bytes))
    })
}
