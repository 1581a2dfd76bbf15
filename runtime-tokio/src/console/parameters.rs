//! The query strings of the API. A parameter that a path does not have is an error, so a slip cannot widen a request.

use axum::{
    extract::Query,
    http::{StatusCode, Uri},
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, de::DeserializeOwned};
use spinetail_core::inspect::Listing;

use super::failure::Failure;

/// What a path takes in its query string.
pub(super) trait Parameters: Sized + 'static {
    fn parse(query: &str) -> Result<Self, Failure>;
    /// Objects whose properties are the parameters.
    fn schemas(generator: &mut SchemaGenerator) -> Vec<Schema>;
}

impl<T: DeserializeOwned + JsonSchema + 'static> Parameters for T {
    fn parse(query: &str) -> Result<Self, Failure> {
        let uri = Uri::try_from(format!("/?{query}"));
        let uri = uri.map_err(|error| Failure::new(StatusCode::BAD_REQUEST, format!("in the query: {error}")))?;
        Ok(Query::try_from_uri(&uri)?.0)
    }

    fn schemas(generator: &mut SchemaGenerator) -> Vec<Schema> {
        vec![T::json_schema(generator)]
    }
}

/// A listing with one more parameter. serde's `flatten` would turn the listing's numbers into text.
pub(super) struct Narrowed<T>(pub(super) T, pub(super) Listing);

/// The one more parameter of a [`Narrowed`].
pub(super) trait Narrowing: DeserializeOwned + JsonSchema + 'static {
    const NAME: &str;
}

impl<T: Narrowing> Parameters for Narrowed<T> {
    fn parse(query: &str) -> Result<Self, Failure> {
        let (own, rest): (Vec<_>, Vec<_>) = query.split('&').partition(|pair| pair.split('=').next() == Some(T::NAME));
        Ok(Self(T::parse(&own.join("&"))?, Listing::parse(&rest.join("&"))?))
    }

    fn schemas(generator: &mut SchemaGenerator) -> Vec<Schema> {
        [T::schemas(generator), Listing::schemas(generator)].concat()
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct OfClient {
    /// Only those of this client.
    pub(super) client_id: Option<String>,
}

impl Narrowing for OfClient {
    const NAME: &str = "client_id";
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Matching {
    /// Only those that match this topic filter.
    pub(super) filter: Option<String>,
}

impl Narrowing for Matching {
    const NAME: &str = "filter";
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Below {
    /// The topic whose next levels are wanted. Left out for the first levels, and empty for those after a leading slash.
    pub(super) parent: Option<String>,
}

impl Narrowing for Below {
    const NAME: &str = "parent";
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OneQueue {
    /// The queue's exact name.
    pub(super) queue: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Browsing {
    /// The queue's exact name.
    pub(super) queue: String,
    /// The `next` of the page before.
    #[serde(default)]
    pub(super) from: u64,
    /// The most messages to give, from 1 to 1000.
    #[serde(default = "usual_limit")]
    pub(super) limit: usize,
    /// Payloads are cut to this size.
    pub(super) payload_bytes: Option<usize>,
}

fn usual_limit() -> usize {
    Listing::default().limit
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Explaining {
    /// The topic of the message.
    pub(super) topic: String,
    /// Also tell which of this user's grants allow or deny it.
    pub(super) user: Option<String>,
    /// For grants that depend on the client id.
    pub(super) client_id: Option<String>,
}
