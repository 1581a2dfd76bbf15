//! The topic aliases of one connection. Each direction has its own.

use alloc::borrow::ToOwned;
use alloc::boxed::Box;
use alloc::vec::Vec;

use crate::Error;

/// The aliases that the client has defined.
#[derive(Debug, Default)]
pub(super) struct ReceivedAliases {
    /// Indexed by alias. An undefined one is empty, which no topic is.
    topics: Vec<Vec<u8>>,
}

impl ReceivedAliases {
    pub(super) fn bytes(&self) -> usize {
        self.topics.iter().map(Vec::capacity).sum()
    }

    /// The topic of a PUBLISH with this alias. If it names a topic, the alias means that from now on.
    #[inline]
    pub(super) fn resolve<'a>(&'a mut self, alias: u16, topic: &'a [u8]) -> Result<&'a [u8], Error> {
        let index = usize::from(alias);
        if topic.is_empty() {
            let known = self.topics.get(index).filter(|known| !known.is_empty());
            return known.map(Vec::as_slice).ok_or(Error::UnknownAlias(alias));
        }
        if self.topics.len() <= index {
            self.topics.resize_with(index + 1, Vec::new);
        }
        topic.clone_into(&mut self.topics[index]);
        Ok(topic)
    }
}

/// The most bytes of topics that are remembered for one client. Publishers choose the topics, and must not be able to
/// make each subscriber hold megabytes.
const MAX_ASSIGNED_BYTES: usize = 32 * 1024;

/// The aliases given to the client: first come, first served, and never taken back.
///
/// A sorted list needs no random seed, and no choice of topics makes it slower than a binary search.
#[derive(Debug, Default)]
pub(super) struct AssignedAliases {
    sorted: Vec<Assigned>,
    bytes: usize,
}

#[derive(Debug)]
struct Assigned {
    digest: u64,
    topic: Box<[u8]>,
    alias: u16,
}

pub(super) enum Lookup {
    Known(u16),
    /// The alias that the topic would get, and its place in the list.
    Free {
        alias: u16,
        position: usize,
    },
    Full,
}

impl AssignedAliases {
    #[inline]
    pub(super) fn look_up(&self, topic: &[u8], maximum: u16) -> Lookup {
        let key = (digest(topic), topic);
        match self.sorted.binary_search_by(|entry| (entry.digest, &*entry.topic).cmp(&key)) {
            Ok(position) => Lookup::Known(self.sorted[position].alias),
            Err(position) if self.sorted.len() < maximum.into() && self.bytes + topic.len() <= MAX_ASSIGNED_BYTES => {
                Lookup::Free { alias: self.sorted.len() as u16 + 1, position }
            }
            Err(_) => Lookup::Full,
        }
    }

    /// Takes up the offer of a [`Lookup::Free`].
    pub(super) fn assign(&mut self, topic: &[u8], alias: u16, position: usize) {
        self.sorted.insert(position, Assigned { digest: digest(topic), topic: topic.into(), alias });
        self.bytes += topic.len();
    }
}

/// Sorting by this first spares most steps of a search a comparison of topics, which tend to share long prefixes.
#[inline]
fn digest(topic: &[u8]) -> u64 {
    let mix = |digest: u64, word: u64| digest.rotate_left(5) ^ word;
    match topic.last_chunk() {
        Some(&last) => {
            topic.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).fold(u64::from_le_bytes(last), mix)
        }
        None => topic.iter().fold(0, |digest, &byte| digest << 8 | u64::from(byte)),
    }
}
