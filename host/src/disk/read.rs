//! Reading from a medium that may have lost sectors. A lost sector costs its own bytes and no others.

use std::{fs::File, io, os::unix::fs::FileExt};

use rustix::io::Errno;

/// The kernel reads whole pages, so nothing smaller can be saved.
const SECTOR_BYTES: u64 = 4096;

/// Sets `bytes` to what the file has of the range, with zeros for lost sectors.
pub(super) fn read_range(file: &File, offset: u64, length: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    // The length may come from a damaged record, so only the file's own size is trusted with an allocation.
    let available = usize::try_from(file.metadata()?.len().saturating_sub(offset)).unwrap_or(usize::MAX);
    bytes.resize(length.min(available), 0);
    let filled = fill(|buffer, at| file.read_at(buffer, at), offset, bytes)?;
    bytes.truncate(filled);
    Ok(())
}

/// Fills `bytes` as far as the file goes, and gives that length.
pub(super) fn fill(
    mut read_at: impl FnMut(&mut [u8], u64) -> io::Result<usize>,
    offset: u64,
    bytes: &mut [u8],
) -> io::Result<usize> {
    let mut filled = 0;
    let mut by_sector = false;
    while filled < bytes.len() {
        let at = offset + filled as u64;
        let sector_end = filled + (SECTOR_BYTES - at % SECTOR_BYTES) as usize;
        let end = if by_sector { sector_end.min(bytes.len()) } else { bytes.len() };
        match read_at(&mut bytes[filled..end], at) {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) => match Errno::from_io_error(&error) {
                Some(Errno::INTR) => {}
                Some(Errno::IO) if by_sector => {
                    bytes[filled..end].fill(0);
                    filled = end;
                }
                Some(Errno::IO) => by_sector = true,
                _ => return Err(error),
            },
        }
    }
    Ok(filled)
}
