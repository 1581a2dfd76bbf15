//! `connections`, `sessions` and `subscriptions`.

use std::collections::HashMap;

use serde::Serialize;
use spinetail_core::inspect::{Connection, Query, Refusal, Session, Subscription};

use super::{
    Broker,
    listing::{Selection, everything, rows},
};
use crate::{
    cli::show::{abridge, figure, or_dash, size, span},
    error::Error,
};

/// Up to this many sessions, asking for each one's subscriptions is quicker than fetching everybody's.
const FEW_SESSIONS: usize = 50;

#[derive(Serialize)]
struct WithFilters {
    #[serde(flatten)]
    session: Session,
    filters: Vec<String>,
}

pub(super) fn connections(selection: &Selection) -> Result<(), Error> {
    let connections = selection.fetch(Query::Connections, |it: &Connection| [&it.client_id, ""])?;
    let headings =
        ["CLIENT", "USER", "ADDRESS", "LISTENER", "VERSION", "CONNECTED", "IDLE", "MESSAGES", "RECEIVED", "SENT"];
    selection.search.broker.print_list(connections.into_iter().map(Ok), headings, |it| {
        [
            it.client_id.clone(),
            or_dash(it.user.as_ref()),
            it.address.clone(),
            it.listener.clone(),
            it.version.clone(),
            span(it.connected_ms),
            span(it.idle_ms),
            it.messages.to_string(),
            figure(it.traffic.received),
            figure(it.traffic.sent),
        ]
    })
}

pub(super) fn sessions(selection: &Selection) -> Result<(), Error> {
    let broker = &selection.search.broker;
    let sessions = selection.fetch(Query::Sessions, |it: &Session| [&it.client_id, ""])?;
    let mut filters = filters_of(broker, &sessions)?;
    let listed = sessions.into_iter().map(|session| {
        let mut filters = filters.remove(&session.client_id).unwrap_or_default();
        filters.sort_unstable();
        Ok(WithFilters { session, filters })
    });
    let headings = ["CLIENT", "USER", "KIND", "STATE", "EXPIRES", "MESSAGES", "SIZE", "SUBSCRIPTIONS"];
    broker.print_list(listed, headings, |WithFilters { session, filters }| {
        let state = match (session.connected, session.absent_ms) {
            (true, _) => "connected".into(),
            (false, Some(absent)) => format!("away {}", span(absent)),
            (false, None) => "away".into(),
        };
        [
            session.client_id.clone(),
            or_dash(session.user.as_ref()),
            if session.persistent { "persistent" } else { "clean" }.into(),
            state,
            or_dash(session.expires_in_ms.map(span)),
            session.messages.to_string(),
            size(session.bytes),
            abridge(filters),
        ]
    })
}

/// By client id.
fn filters_of(broker: &Broker, sessions: &[Session]) -> Result<HashMap<String, Vec<String>>, Error> {
    if sessions.len() <= FEW_SESSIONS {
        match filters_by_client(broker, sessions.iter().map(|session| Some(&session.client_id))) {
            // A client has chosen an id that also stands for one in an account.
            Err(Error::Refused(Refusal::Conflict(_))) => {}
            result => return result,
        }
    }
    filters_by_client(broker, [None])
}

/// `None` stands for all clients.
fn filters_by_client<'a>(
    broker: &Broker,
    clients: impl IntoIterator<Item = Option<&'a String>>,
) -> Result<HashMap<String, Vec<String>>, Error> {
    let mut filters = HashMap::<_, Vec<_>>::new();
    for client in clients {
        let query = |listing| Query::Subscriptions { client_id: client.cloned(), listing };
        for subscription in rows::<Subscription>(broker, everything(""), query) {
            match subscription {
                Ok(Subscription { client_id, filter, .. }) => filters.entry(client_id).or_default().push(filter),
                // The session has ended since it was listed.
                Err(Error::Refused(Refusal::NotFound(_))) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(filters)
}

pub(super) fn subscriptions(selection: &Selection, client: Option<&str>) -> Result<(), Error> {
    let query = |listing| Query::Subscriptions { client_id: client.map(String::from), listing };
    let subscriptions = selection.fetch(query, |it: &Subscription| [&it.client_id, &it.filter])?;
    selection.search.broker.print_list(
        subscriptions.into_iter().map(Ok),
        ["CLIENT", "FILTER", "QOS", "MATCHED"],
        |it| [it.client_id.clone(), it.filter.clone(), it.qos.to_string(), figure(it.matched)],
    )
}
