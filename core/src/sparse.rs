//! A part that most of its owners never use. Idle connections are counted in tens of thousands.

use alloc::{
    boxed::Box,
    collections::{BTreeSet, VecDeque},
};
use core::ops::{Deref, DerefMut};

/// A type whose default can be read without making one.
pub(crate) trait Blank: Default + 'static {
    const BLANK: &'static Self;
}

impl<T: 'static> Blank for BTreeSet<T> {
    const BLANK: &Self = &Self::new();
}

impl<T: 'static> Blank for VecDeque<T> {
    const BLANK: &Self = &Self::new();
}

/// Takes one word until it is first borrowed for a change.
#[derive(Debug, Default)]
pub(crate) struct Sparse<T>(Option<Box<T>>);

impl<T> Sparse<T> {
    /// For a change that would leave a blank as it is.
    #[inline]
    pub(crate) fn if_used(&mut self) -> Option<&mut T> {
        self.0.as_deref_mut()
    }
}

impl<T: Blank> Deref for Sparse<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::BLANK)
    }
}

impl<T: Blank> DerefMut for Sparse<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}
