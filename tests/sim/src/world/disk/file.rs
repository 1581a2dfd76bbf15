//! One file: the bytes that a process sees, and how the medium differs from them.

use std::collections::BTreeMap;

use crate::random::Random;

/// The unit that the medium writes, loses or garbles.
pub const SECTOR_BYTES: usize = 4096;

/// A sector whose latest bytes are only in the page cache.
#[derive(Debug)]
struct Unsynced {
    /// What the medium holds. Missing bytes are zeros.
    stored: Vec<u8>,
    /// A sync would write it. After a failed sync it would not.
    dirty: bool,
}

#[derive(Debug, Default)]
pub(super) struct File {
    pub(super) bytes: Vec<u8>,
    synced_length: usize,
    unsynced: BTreeMap<usize, Unsynced>,
}

impl File {
    pub(super) fn synced(bytes: Vec<u8>) -> Self {
        Self { synced_length: bytes.len(), bytes, unsynced: BTreeMap::new() }
    }

    fn sector(&mut self, index: usize) -> &mut [u8] {
        let length = self.bytes.len();
        &mut self.bytes[(index * SECTOR_BYTES).min(length)..((index + 1) * SECTOR_BYTES).min(length)]
    }

    pub(super) fn write(&mut self, offset: usize, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let end = offset + bytes.len();
        for index in offset / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES) {
            let stored = self.unsynced.remove(&index).map_or_else(|| self.sector(index).to_vec(), |old| old.stored);
            self.unsynced.insert(index, Unsynced { stored, dirty: true });
        }
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[offset..end].copy_from_slice(bytes);
    }

    pub(super) fn sync(&mut self) {
        self.unsynced.retain(|_, sector| !sector.dirty);
        self.synced_length = self.bytes.len();
    }

    pub(super) fn fail_sync(&mut self, random: &mut Random) {
        let written = random.pick(&[0.0, 0.5]);
        self.unsynced.retain(|_, sector| !(std::mem::take(&mut sector.dirty) && random.chance(written)));
    }

    pub(super) fn cut_power(&mut self, random: &mut Random) {
        let (kept, garbled) = (random.pick(&[0.0, 0.5, 0.9, 1.0]), random.pick(&[0.0, 0.3]));
        for (index, Unsynced { mut stored, dirty }) in std::mem::take(&mut self.unsynced) {
            let sector = self.sector(index);
            if dirty && random.chance(kept) {
                continue;
            } else if dirty && random.chance(garbled) {
                // Most batches are short, so garbage must often start near the front to hit one.
                let from = random.within(0..=sector.len() - 1) >> random.within(0..=12);
                random.fill(&mut sector[from..]);
            } else {
                stored.resize(sector.len(), 0);
                sector.copy_from_slice(&stored);
            }
        }
        let between = random.within(self.synced_length..=self.bytes.len());
        self.synced_length = random.pick(&[self.synced_length, between, self.bytes.len(), self.bytes.len()]);
        self.bytes.truncate(self.synced_length);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// What power cuts make of a synced sector of ones after `change`: its one byte value, or `None` for garbage.
    fn outcomes(change: impl Fn(&mut File, &mut Random)) -> BTreeSet<Option<u8>> {
        let outcome = |seed| {
            let (mut file, mut random) = (File::synced(vec![1; SECTOR_BYTES]), Random::new(seed));
            file.write(0, &[2; SECTOR_BYTES]);
            change(&mut file, &mut random);
            assert_eq!(file.bytes, [2; SECTOR_BYTES]);
            file.cut_power(&mut random);
            file.bytes.iter().all(|byte| *byte == file.bytes[0]).then_some(file.bytes[0])
        };
        (0..200).map(outcome).collect()
    }

    #[test]
    fn an_unsynced_sector_is_kept_lost_or_garbled_and_a_synced_one_is_kept() {
        assert_eq!(outcomes(|_, _| {}), [None, Some(1), Some(2)].into());
        assert_eq!(outcomes(|file, _| file.sync()), [Some(2)].into());
    }

    #[test]
    fn after_a_failed_sync_only_a_new_write_makes_a_sector_safe() {
        let retry = |rewrite: bool| {
            outcomes(move |file, random| {
                file.fail_sync(random);
                if rewrite {
                    file.write(0, &[2; SECTOR_BYTES]);
                }
                file.sync();
            })
        };
        assert_eq!(retry(false), [Some(1), Some(2)].into());
        assert_eq!(retry(true), [Some(2)].into());
    }
}
