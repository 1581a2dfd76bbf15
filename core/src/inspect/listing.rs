//! Searches, sorts and pages a long list, one slice in each turn, and holds no more than a page of it.

use alloc::{boxed::Box, collections::BTreeMap, format, string::String};
use core::{fmt::Debug, ops::Range};

use super::{Answer, Listing, MAX_PAGE, Page, Refusal, Sort};
use crate::{
    broker::{Broker, Parts},
    clock::Time,
};

/// The most rows that are looked at in one turn.
pub(super) const SLICE: usize = 1024;

/// A query that may take several turns.
pub(super) trait Walk: Debug + Send {
    /// Gives the answer once there is one.
    fn step(&mut self, broker: &Broker) -> Option<Answer>;
}

/// Where a row lies: its queue's slot in the upper half, and in the lower which of that queue's rows it is.
pub(super) type Place = u64;

pub(super) fn place_of(slot: usize) -> Place {
    (slot as u64) << 32
}

pub(super) fn slot_of(place: Place) -> usize {
    (place >> 32) as usize
}

/// One line of a list.
pub(super) trait Row: Debug + Send + Sized + 'static {
    /// The first row from `place` on that has the same slot, if any, and the place to go on from.
    fn at(parts: &Parts, place: Place) -> (Option<Self>, Place);
    /// What the search looks at, its name first.
    fn texts(&self) -> [Option<&str>; 3];
    /// What it is sorted by before its name. An age is in milliseconds.
    fn figure(&self, sort: Sort) -> Option<u64>;
    fn answer(page: Page<Self>) -> Answer;
}

/// What a listing looks for.
#[derive(Debug)]
pub(super) struct Search(String);

impl Search {
    pub(super) fn new(listing: &Listing) -> Self {
        Self(listing.search.to_ascii_lowercase())
    }

    pub(super) fn finds(&self, text: &str) -> bool {
        self.0.is_empty() || text.to_ascii_lowercase().contains(&self.0)
    }
}

impl Listing {
    pub(super) fn rows(&self) -> usize {
        self.limit.clamp(1, MAX_PAGE)
    }
}

pub(super) fn bad_cursor() -> Refusal {
    Refusal::Invalid("`after` is not the `next` of a page of this list".into())
}

/// Orders rows: by a figure, by name, and for those that are still equal by the place behind them.
type Key = (u64, String, Place);

#[derive(Debug)]
struct Table<R> {
    listing: Listing,
    search: Search,
    rest: Range<Place>,
    after: Option<Key>,
    rows: BTreeMap<Key, R>,
    total: u64,
    has_more: bool,
}

/// Lists the rows within `slots`.
pub(super) fn walk<R: Row>(slots: Range<usize>, listing: Listing) -> Result<Box<dyn Walk>, Refusal> {
    let parse = |cursor: &str| {
        let (figure, rest) = cursor.split_once('.')?;
        let (place, name) = rest.split_once('.')?;
        Some((figure.parse().ok()?, name.into(), place.parse().ok()?))
    };
    let mut after: Option<Key> = listing.after.as_deref().map(|it| parse(it).ok_or_else(bad_cursor)).transpose()?;
    let start = after.take_if(|_| listing.sort.is_none()).map_or(0, |(_, _, place)| place);
    let (rest, search) = (place_of(slots.start).max(start)..place_of(slots.end), Search::new(&listing));
    Ok(Box::new(Table::<R> { listing, search, rest, after, rows: BTreeMap::new(), total: 0, has_more: false }))
}

impl<R: Row> Table<R> {
    fn is_descending(&self) -> bool {
        self.listing.descending && self.listing.sort.is_some()
    }

    fn key(&self, row: &R, now: Time) -> Key {
        let Some(sort) = self.listing.sort else { return (0, String::new(), self.rest.start) };
        // A cursor must still be right a moment later, so an age counts from a fixed time.
        let fixed = if sort == Sort::Age { (1u64 << 62).saturating_sub(now.millis()) } else { 0 };
        let figure = row.figure(sort).map_or(0, |figure| figure.saturating_add(fixed));
        (figure, row.texts()[0].unwrap_or_default().into(), self.rest.start)
    }

    fn offer(&mut self, row: R, now: Time) {
        self.total += 1;
        let (key, is_descending) = (self.key(&row, now), self.is_descending());
        if self.after.as_ref().is_none_or(|after| if is_descending { key < *after } else { key > *after }) {
            self.rows.insert(key, row);
        }
        if self.rows.len() > self.listing.rows() {
            self.has_more = true;
            _ = if is_descending { self.rows.pop_first() } else { self.rows.pop_last() };
        }
    }

    fn page(&mut self) -> Page<R> {
        let last = if self.is_descending() { self.rows.first_key_value() } else { self.rows.last_key_value() };
        let next = last.filter(|_| self.has_more).map(|((figure, name, place), _)| format!("{figure}.{place}.{name}"));
        let is_whole = self.listing.sort.is_some() || self.listing.after.is_none() && !self.has_more;
        let rows = core::mem::take(&mut self.rows).into_values();
        let items = if self.is_descending() { rows.rev().collect() } else { rows.collect() };
        Page { items, total: is_whole.then_some(self.total), next }
    }
}

impl<R: Row> Walk for Table<R> {
    fn step(&mut self, Broker { parts, .. }: &Broker) -> Option<Answer> {
        for _ in 0..SLICE {
            if self.rest.is_empty() || self.has_more && self.listing.sort.is_none() {
                return Some(R::answer(self.page()));
            }
            let row;
            (row, self.rest.start) = R::at(parts, self.rest.start);
            if let Some(row) = row.filter(|row| row.texts().into_iter().flatten().any(|text| self.search.finds(text))) {
                self.offer(row, parts.now());
            }
        }
        None
    }
}
