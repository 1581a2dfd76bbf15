//! The names of one directory, and the changes to them that a power cut can still undo.

use std::collections::BTreeMap;

use spinetail_core::FileName;

use super::file::File;
use crate::random::Random;

type Inode = u64;

#[derive(Clone, Copy, Debug)]
enum Change {
    /// A creation or a rename: the file has this name, and no other.
    Name(FileName, Inode),
    Remove(FileName),
}

impl Change {
    fn apply(self, names: &mut BTreeMap<FileName, Inode>) {
        match self {
            Self::Name(name, inode) => {
                names.retain(|_, other| *other != inode);
                names.insert(name, inode)
            }
            Self::Remove(name) => names.remove(&name),
        };
    }
}

#[derive(Debug, Default)]
pub(super) struct Directory {
    files: BTreeMap<Inode, File>,
    names: BTreeMap<FileName, Inode>,
    synced_names: BTreeMap<FileName, Inode>,
    unsynced: Vec<Change>,
    inodes: Inode,
}

impl Directory {
    pub(super) fn iter(&self) -> impl Iterator<Item = (FileName, &File)> {
        self.names.iter().map(|(name, inode)| (*name, &self.files[inode]))
    }

    pub(super) fn get(&self, name: FileName) -> Option<&File> {
        self.files.get(self.names.get(&name)?)
    }

    pub(super) fn get_mut(&mut self, name: FileName) -> Option<&mut File> {
        self.files.get_mut(self.names.get(&name)?)
    }

    pub(super) fn get_or_create(&mut self, name: FileName) -> &mut File {
        if !self.names.contains_key(&name) {
            self.inodes += 1;
            self.change(Change::Name(name, self.inodes));
        }
        self.files.entry(self.names[&name]).or_default()
    }

    /// `None` if there is no file `from`.
    pub(super) fn rename(&mut self, from: FileName, to: FileName) -> Option<()> {
        self.change(Change::Name(to, *self.names.get(&from)?));
        Some(())
    }

    pub(super) fn remove(&mut self, name: FileName) {
        if self.names.contains_key(&name) {
            self.change(Change::Remove(name));
        }
    }

    fn change(&mut self, change: Change) {
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }

    pub(super) fn sync(&mut self) {
        self.unsynced.clear();
        self.synced_names.clone_from(&self.names);
        self.files.retain(|inode, _| self.names.values().any(|named| named == inode));
    }

    pub(super) fn cut_power(&mut self, random: &mut Random) {
        let kept = random.pick(&[0.0, 0.5, 0.5, 1.0]);
        self.names.clone_from(&self.synced_names);
        for change in self.unsynced.iter().filter(|_| random.chance(kept)) {
            change.apply(&mut self.names);
        }
        self.sync();
        self.files.values_mut().for_each(|file| file.cut_power(random));
    }
}
