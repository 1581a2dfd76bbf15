//! `links`, `routes`, `bridges` and `forwarders`: short lists, which `status` shows too.

use serde::Serialize;
use spinetail_core::inspect::{Answer, Backlog, Bridge, Forwarder, Link, LinkState, Query, Route};

use super::listing::Search;
use crate::{
    cli::show::{figure, or_dash, path, size, span},
    error::Error,
};

/// Something that messages wait for, with `N` columns.
pub(super) trait Neighbour<const N: usize>: Serialize {
    const QUERY: Query;
    const HEADINGS: [&str; N];

    /// What a search looks at.
    fn names(&self) -> impl Iterator<Item = &String>;

    fn row(&self) -> [String; N];
}

pub(super) fn fetch<T: Neighbour<N>, const N: usize>(search: &Search) -> Result<Vec<T>, Error>
where
    Vec<T>: TryFrom<Answer>,
{
    let mut all: Vec<T> = search.broker.get(T::QUERY)?;
    all.retain(|it| search.finds(it.names()));
    Ok(all)
}

pub(super) fn list<T: Neighbour<N>, const N: usize>(search: &Search) -> Result<(), Error>
where
    Vec<T>: TryFrom<Answer>,
{
    search.broker.print_list(fetch::<T, N>(search)?.into_iter().map(Ok), T::HEADINGS, T::row)
}

pub(super) fn routes(search: &Search, all: bool) -> Result<(), Error> {
    let routes: Vec<Route> = fetch(search)?;
    let listed = routes.into_iter().filter(|route| route.live || all || !search.broker.json);
    search.broker.print_list(listed.map(Ok), Route::HEADINGS, Route::row)
}

/// The cells under MESSAGES, SIZE and OLDEST.
pub(super) fn backlog(Backlog { messages, bytes, oldest_ms }: Backlog) -> [String; 3] {
    [messages.to_string(), size(bytes), or_dash(oldest_ms.map(span))]
}

pub(super) fn ago(milliseconds: Option<u64>) -> String {
    or_dash(milliseconds.map(|milliseconds| format!("{} ago", span(milliseconds))))
}

/// Its state, with how long it has been up.
pub(super) fn link_state(link: &Link) -> String {
    match (link.state, link.up_ms) {
        (LinkState::Up, Some(up)) => format!("up {}", span(up)),
        (state, _) => state.name().into(),
    }
}

/// Which end dials, and through what.
pub(super) fn link_entrance(link: &Link) -> String {
    let dials = link.connector.as_ref().map(|name| format!("connector {name}"));
    or_dash(dials.or_else(|| link.listener.as_ref().map(|name| format!("listener {name}"))))
}

/// Bytes on the wire, and what they were before compression.
fn compressed(wire: u64, plain: u64) -> String {
    if wire < plain { format!("{} of {}", size(wire), size(plain)) } else { size(wire) }
}

impl Neighbour<12> for Link {
    const QUERY: Query = Query::Links;
    const HEADINGS: [&str; 12] = [
        "NEIGHBOUR",
        "STATE",
        "THROUGH",
        "ADDRESS",
        "HEARD",
        "RTT",
        "MESSAGES",
        "SIZE",
        "OLDEST",
        "IN",
        "OUT",
        "ERROR",
    ];

    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.router, &self.connector, &self.listener, &self.address].into_iter().flatten()
    }

    fn row(&self) -> [String; 12] {
        let [messages, size, oldest] = backlog(self.backlog);
        [
            or_dash(self.router.as_ref()),
            link_state(self),
            link_entrance(self),
            or_dash(self.address.as_ref()),
            ago(self.last_contact_ms),
            or_dash(self.round_trip_ms.map(span)),
            messages,
            size,
            oldest,
            compressed(self.traffic.bytes_received.total, self.plain_bytes_received),
            compressed(self.traffic.bytes_sent.total, self.plain_bytes_sent),
            or_dash(self.last_error.as_ref()),
        ]
    }
}

impl Neighbour<8> for Route {
    const QUERY: Query = Query::Routes;
    const HEADINGS: [&str; 8] = ["DESTINATION", "HOPS", "STATE", "INTEREST", "MESSAGES", "SIZE", "OLDEST", "PATH"];

    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.destination].into_iter()
    }

    fn row(&self) -> [String; 8] {
        let state = match self {
            Self { live: true, in_use: true, .. } => "in use",
            Self { live: true, .. } => "standby",
            Self { hops: 0, .. } => "configured",
            _ => "away",
        };
        let state = if self.is_static { format!("{state}, static") } else { state.into() };
        let hops = or_dash((self.hops > 0).then(|| self.hops.to_string()));
        let [messages, size, oldest] = backlog(self.backlog);
        [self.destination.clone(), hops, state, self.interest.to_string(), messages, size, oldest, path(&self.path)]
    }
}

impl Neighbour<10> for Bridge {
    const QUERY: Query = Query::Bridges;
    const HEADINGS: [&str; 10] =
        ["BRIDGE", "STATE", "ADDRESS", "VERSION", "RTT", "MESSAGES", "SIZE", "OLDEST", "DEAD", "ERROR"];

    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.name, &self.address].into_iter()
    }

    fn row(&self) -> [String; 10] {
        let [messages, size, oldest] = backlog(self.backlog);
        [
            self.name.clone(),
            self.state.name().into(),
            self.address.clone(),
            or_dash(self.version.as_ref()),
            or_dash(self.round_trip_ms.map(span)),
            messages,
            size,
            oldest,
            self.dead_letters.to_string(),
            or_dash(self.last_error.as_ref()),
        ]
    }
}

impl Neighbour<10> for Forwarder {
    const QUERY: Query = Query::Forwarders;
    const HEADINGS: [&str; 10] =
        ["FORWARDER", "STATE", "RTT", "MESSAGES", "SIZE", "OLDEST", "DEAD", "DELIVERED", "RETRIES", "ERROR"];

    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter()
    }

    fn row(&self) -> [String; 10] {
        let [messages, size, oldest] = backlog(self.backlog);
        [
            self.name.clone(),
            self.state.name().into(),
            or_dash(self.round_trip_ms.map(span)),
            messages,
            size,
            oldest,
            self.dead_letters.to_string(),
            figure(self.delivered),
            self.retries.to_string(),
            or_dash(self.last_error.as_ref()),
        ]
    }
}
