//! The disk steps against a real directory, and lost sectors against a made-up medium.

use std::{fs, io, os::unix::fs::PermissionsExt};

use rustix::io::Errno;
use spinetail_core::{DiskOp, FileName};
use tempfile::TempDir;

use super::{Directory, descriptors::CAPACITY, read::fill};
use crate::error::Error;

fn claimed() -> (TempDir, Directory) {
    let temporary = TempDir::new().unwrap();
    let directory = Directory::claim(temporary.path()).unwrap();
    (temporary, directory)
}

fn segment(number: usize) -> FileName {
    format!("{number:010}-00000000000000ab.segment").parse().unwrap()
}

fn write(directory: &Directory, file: FileName, offset: u64, bytes: &[u8]) {
    directory.run(&mut [DiskOp::Write { file, offset, bytes: bytes.into() }, DiskOp::Sync { file }]).unwrap();
}

fn read(directory: &Directory, file: FileName, offset: u64, length: usize) -> Vec<u8> {
    let mut ops = [DiskOp::Read { file, offset, length, bytes: Vec::new() }];
    directory.run(&mut ops).unwrap();
    let [DiskOp::Read { bytes, .. }] = ops else { unreachable!() };
    bytes
}

#[test]
fn a_read_gives_what_the_file_has_of_its_range() {
    let (_temporary, directory) = claimed();
    write(&directory, segment(1), 0, b"abcdef");
    write(&directory, segment(1), 2, b"XY");
    assert_eq!(read(&directory, segment(1), 1, 4), b"bXYe");
    assert_eq!(read(&directory, segment(1), 4, usize::MAX), b"ef");
    assert_eq!(read(&directory, segment(1), u64::MAX, 9), b"");
    assert_eq!(read(&directory, segment(2), 0, 9), b"");
    assert_eq!(directory.list().unwrap(), [(segment(1), 6)]);
}

#[test]
fn both_names_of_a_rename_mean_the_right_file_afterwards() {
    let (_temporary, directory) = claimed();
    for (file, bytes) in [(segment(1), b"one"), (segment(2), b"two")] {
        write(&directory, file, 0, bytes);
        assert_eq!(read(&directory, file, 0, 9), bytes);
    }
    directory.run(&mut [DiskOp::Rename { from: segment(1), to: segment(2) }, DiskOp::SyncDirectory]).unwrap();
    assert_eq!(read(&directory, segment(1), 0, 9), b"");
    write(&directory, segment(1), 0, b"new");
    write(&directory, segment(2), 3, b"!");
    assert_eq!(read(&directory, segment(1), 0, 9), b"new");
    assert_eq!(read(&directory, segment(2), 0, 9), b"one!");
}

#[test]
fn a_removed_file_is_closed_and_its_name_starts_afresh() {
    let (_temporary, directory) = claimed();
    let file = segment(1);
    write(&directory, file, 0, b"old bytes");
    assert_eq!(read(&directory, file, 0, 3), b"old");
    directory.run(&mut [DiskOp::Remove { file }, DiskOp::Remove { file }]).unwrap();
    assert_eq!(directory.descriptors.len(), 0);
    write(&directory, file, 0, b"new");
    assert_eq!(read(&directory, file, 0, 9), b"new");
}

#[test]
fn many_files_share_few_descriptors() {
    let (_temporary, directory) = claimed();
    (0..2 * CAPACITY).for_each(|number| write(&directory, segment(number), 0, &[number as u8]));
    (0..2 * CAPACITY).for_each(|number| assert_eq!(read(&directory, segment(number), 0, 9), [number as u8]));
    assert_eq!(directory.descriptors.len(), CAPACITY);
}

#[test]
fn a_job_stops_at_its_first_failure_and_names_it() {
    let (_temporary, directory) = claimed();
    let late = DiskOp::Write { file: segment(2), offset: 0, bytes: vec![1] };
    let error = directory.run(&mut [DiskOp::SyncDirectory, DiskOp::Sync { file: segment(1) }, late]).unwrap_err();
    assert_eq!(error.step, 1);
    assert!(error.message.starts_with(&format!("cannot sync {}", segment(1))), "{error}");
    assert_eq!(directory.list().unwrap(), []);
}

#[test]
fn the_first_copy_of_a_damaged_file_is_kept() {
    let (temporary, directory) = claimed();
    let file = segment(1);
    let bytes: Vec<u8> = (0..1_500_000_u32).map(|at| (at % 251) as u8).collect();
    write(&directory, file, 0, &bytes);
    directory.run(&mut [DiskOp::SetAside { file }, DiskOp::SetAside { file: segment(2) }]).unwrap();
    write(&directory, file, 0, b"later");
    directory.run(&mut [DiskOp::SetAside { file }]).unwrap();
    assert!(fs::read(temporary.path().join(format!("{file}.damaged"))).unwrap() == bytes);
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 2);
    assert_eq!(directory.list().unwrap(), [(file, 1_500_000)]);
}

#[test]
fn the_volume_is_measured() {
    let (_temporary, directory) = claimed();
    let mut ops = [DiskOp::Measure { total_bytes: 0, free_bytes: 0 }];
    directory.run(&mut ops).unwrap();
    let [DiskOp::Measure { total_bytes, free_bytes }] = ops else { unreachable!() };
    assert!(0 < free_bytes && free_bytes <= total_bytes, "{free_bytes} of {total_bytes}");
}

#[test]
fn a_new_directory_and_its_files_are_private() {
    let temporary = TempDir::new().unwrap();
    let path = temporary.path().join("new/store");
    write(&Directory::claim(&path).unwrap(), FileName::Format, 0, b"x");
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(path.join("format")), mode(path)), (0o600, 0o700));
}

#[test]
fn a_directory_has_one_broker_or_only_readers() {
    let (temporary, broker) = claimed();
    assert!(matches!(Directory::claim(temporary.path()), Err(Error::InUse(_))));
    assert!(matches!(Directory::inspect(temporary.path()), Err(Error::InUse(_))));
    drop(broker);
    let _readers = [Directory::inspect(temporary.path()).unwrap(), Directory::inspect(temporary.path()).unwrap()];
    assert!(matches!(Directory::claim(temporary.path()), Err(Error::InUse(_))));
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn inspecting_creates_no_directory() {
    let temporary = TempDir::new().unwrap();
    let path = temporary.path().join("absent");
    assert!(matches!(Directory::inspect(&path), Err(Error::Directory { action: "open", .. })));
    assert!(!path.exists());
}

#[test]
fn a_lost_sector_reads_as_zeros_and_spares_its_neighbours() {
    let mut interrupted = false;
    let medium = |buffer: &mut [u8], at: u64| {
        interrupted = !interrupted;
        if interrupted {
            return Err(Errno::INTR.into());
        }
        buffer.fill(7);
        if at < 8192 && at + buffer.len() as u64 > 4096 { Err(Errno::IO.into()) } else { Ok(buffer.len()) }
    };
    let mut bytes = vec![9; 10_000];
    assert_eq!(fill(medium, 4000, &mut bytes).unwrap(), 10_000);
    assert!(bytes == [vec![7; 96], vec![0; 4096], vec![7; 5808]].concat());
}

#[test]
fn other_read_errors_are_not_taken_for_lost_sectors() {
    let error = fill(|_, _| Err(Errno::NOMEM.into()), 0, &mut [0; 8]).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::OutOfMemory);
}
