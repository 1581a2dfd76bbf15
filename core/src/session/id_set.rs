//! A set of packet ids that is small and quick for the runs in which clients use them.

use alloc::vec::Vec;

use crate::sparse::Blank;

#[derive(Debug, Default)]
pub(crate) struct IdSet {
    /// In order: a block of 64 ids, and a bit for each. No block is empty.
    blocks: Vec<(u16, u64)>,
}

impl Blank for IdSet {
    const BLANK: &Self = &Self { blocks: Vec::new() };
}

impl IdSet {
    #[inline]
    fn locate(&self, id: u16) -> (Result<usize, usize>, u64) {
        (self.blocks.binary_search_by_key(&(id / 64), |(block, _)| *block), 1 << (id % 64))
    }

    #[inline]
    pub(crate) fn contains(&self, id: u16) -> bool {
        matches!(self.locate(id), (Ok(index), bit) if self.blocks[index].1 & bit != 0)
    }

    #[inline]
    pub(crate) fn insert(&mut self, id: u16) {
        match self.locate(id) {
            (Ok(index), bit) => self.blocks[index].1 |= bit,
            (Err(index), bit) => self.blocks.insert(index, (id / 64, bit)),
        }
    }

    /// Tells whether the id was there.
    #[inline]
    pub(crate) fn remove(&mut self, id: u16) -> bool {
        let (Ok(index), bit) = self.locate(id) else { return false };
        let before = self.blocks[index].1;
        self.blocks[index].1 &= !bit;
        if before == bit {
            self.blocks.remove(index);
        }
        before & bit != 0
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = u16> {
        let ids = |&(block, bits): &(u16, u64)| {
            (0..64).filter(move |bit| bits >> bit & 1 != 0).map(move |bit| block * 64 + bit)
        };
        self.blocks.iter().flat_map(ids)
    }
}
