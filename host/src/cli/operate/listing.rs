//! Choosing rows, and fetching a long list a page at a time, so that the broker is never held up for long.

use std::iter;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use spinetail_core::inspect::{Answer, Listing, MAX_PAGE, Page, Query, Sort};

use super::Broker;
use crate::error::Error;

/// How many rows `--top` gives without `--limit`.
const TOP: usize = 20;

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Search {
    /// Only rows with this text in a name, in either case
    #[arg(default_value = "", hide_default_value = true)]
    pub(super) text: String,
    #[command(flatten)]
    pub(super) broker: Broker,
}

#[derive(Debug, clap::Args)]
pub(in crate::cli) struct Selection {
    #[command(flatten)]
    pub(super) search: Search,
    /// Only the rows with the most of this, largest first
    #[arg(long, value_name = "FIGURE", value_parser = figure(&["messages", "bytes", "age", "received", "sent", "rate"]))]
    top: Option<Sort>,
    /// The most rows to show [default: all, or 20 with --top]
    #[arg(long, value_name = "N", value_parser = at_least_one())]
    limit: Option<usize>,
}

fn figure(names: &'static [&str]) -> impl TypedValueParser<Value = Sort> {
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value::<Sort>(name.into()))
}

/// Narrows `--top` for a list whose rows have only these figures.
pub(super) fn top_by(names: &'static [&str]) -> impl FnOnce(clap::Arg) -> clap::Arg {
    move |top| top.value_parser(figure(names))
}

pub(super) fn at_least_one() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

impl Search {
    /// For the short lists, which come whole. It matches as the broker does in the long ones.
    pub(super) fn finds<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> bool {
        let text = self.text.to_ascii_lowercase();
        text.is_empty() || names.into_iter().any(|name| name.to_ascii_lowercase().contains(&text))
    }
}

impl Selection {
    /// The chosen rows, by `name` unless they are the top ones.
    pub(super) fn fetch<T>(
        &self,
        query: impl Fn(Listing) -> Query,
        name: impl Fn(&T) -> [&str; 2],
    ) -> Result<Vec<T>, Error>
    where
        Page<T>: TryFrom<Answer>,
    {
        let Search { text, broker } = &self.search;
        if self.top.is_some() {
            let limit = self.limit.unwrap_or(TOP);
            let listing = Listing { sort: self.top, descending: true, limit: limit.min(MAX_PAGE), ..everything(text) };
            return rows(broker, listing, query).take(limit).collect();
        }
        // The broker would walk the whole list for each sorted page.
        let mut all = rows(broker, everything(text), query).collect::<Result<Vec<T>, _>>()?;
        all.sort_unstable_by(|a, b| name(a).cmp(&name(b)));
        all.truncate(self.limit.unwrap_or(usize::MAX));
        Ok(all)
    }
}

/// Every row that has the text, in the broker's own order.
pub(super) fn everything(search: &str) -> Listing {
    Listing { search: search.into(), limit: MAX_PAGE, ..Listing::default() }
}

/// Asks for each page when it is needed.
pub(super) fn rows<T>(
    broker: &Broker,
    listing: Listing,
    query: impl Fn(Listing) -> Query,
) -> impl Iterator<Item = Result<T, Error>>
where
    Page<T>: TryFrom<Answer>,
{
    follow(None, move |after| {
        let page: Page<T> = broker.get(query(Listing { after, ..listing.clone() }))?;
        Ok((page.items, page.next.map(Some)))
    })
}

/// The items of one page after another. `fetch` gives a page's items and where the next begins. An error ends them.
pub(super) fn follow<Cursor, T>(
    first: Cursor,
    mut fetch: impl FnMut(Cursor) -> Result<(Vec<T>, Option<Cursor>), Error>,
) -> impl Iterator<Item = Result<T, Error>> {
    let (mut cursor, mut items) = (Some(first), Vec::new().into_iter());
    iter::from_fn(move || {
        while items.len() == 0 {
            match fetch(cursor.take()?) {
                Ok((page, next)) => (items, cursor) = (page.into_iter(), next),
                Err(error) => return Some(Err(error)),
            }
        }
        items.next().map(Ok)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_page_does_not_end_a_list_and_an_error_does() {
        let items = follow(0, |page| match page {
            0 => Ok((vec!['a', 'b'], Some(1))),
            1 => Ok((vec![], Some(2))),
            2 => Ok((vec!['c'], Some(3))),
            _ => Err(Error::Stopping),
        });
        assert_eq!(Vec::from_iter(items.map(Result::ok)), [Some('a'), Some('b'), Some('c'), None]);
    }
}
