//! Every path of the API, with who may use it.
//!
//! Names are parameters and never part of a path, for a client id may hold a slash or be `..`. Whatever shows a payload
//! needs the admin token: the read-only one is left with scrapers and on wall displays.

use axum::{
    Extension, Json, Router,
    extract::{State, rejection::JsonRejection},
    http::{StatusCode, Uri},
};
use schemars::JsonSchema;
use serde::Serialize;
use spinetail_core::inspect::{
    Answer, Bridge, Command, Connection, Done, Explanation, Forwarder, Link, Listing, Message, Messages, NetworkMap,
    Page, Query, Queue, Route, Session, Status, Subscription, TopicLevel,
};
use spinetail_host::{
    Operator, Reloaded,
    console::Role::{self, Admin, ReadOnly},
};

use super::{
    export,
    failure::Failure,
    inquirer::Inquirer,
    metrics,
    openapi::{Api, Operation},
    parameters::{Below, Browsing, Explaining, Matching, Narrowed, Nothing, OfClient, OneQueue, Parameters},
};

/// What a token is good for.
#[derive(Serialize, JsonSchema)]
struct Login {
    /// It may give commands and read payloads.
    admin: bool,
    /// The version of the broker.
    version: &'static str,
}

pub(super) fn routes(inquirer: Inquirer) -> Router {
    let mut api = Api::new();
    monitoring(&mut api);
    figures(&mut api);
    payloads(&mut api);
    commands(&mut api);
    api.finish("/api/v1/openapi.json", inquirer)
}

fn monitoring(api: &mut Api) {
    api.operation("/healthz", None, "The process runs").gives_as::<String>("text/plain").get(async || "ok\n");
    api.operation("/readyz", None, "The router answers and can store messages; otherwise 503")
        .gives_as::<String>("text/plain")
        .get(async |State(inquirer): State<Inquirer>| {
            match inquirer.with(|operator| Ok(operator.is_ready())).await? {
                true => Ok("ready\n"),
                false => Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "not ready; \"spinetail status\" says why")),
            }
        });
    api.operation("/metrics", Some(ReadOnly), "Metrics for Prometheus")
        .gives_as::<String>("text/plain")
        .get(metrics::scrape);
}

fn figures(api: &mut Api) {
    api.operation("/api/v1/login", Some(ReadOnly), "What the token is good for").gives::<Login>().get(
        async |Extension(role): Extension<Role>| {
            Json(Login { admin: role == Admin, version: env!("CARGO_PKG_VERSION") })
        },
    );
    api.operation("/api/v1/status", Some(ReadOnly), "The router as a whole")
        .asks::<Box<Status>, _>(|Nothing {}| Query::Status);
    api.operation("/api/v1/map", Some(ReadOnly), "The whole network; asking surveys the other routers")
        .asks::<NetworkMap, _>(|Nothing {}| Query::Map);
    api.operation("/api/v1/links", Some(ReadOnly), "Links, and the connectors and neighbours that have none")
        .asks::<Vec<Link>, _>(|Nothing {}| Query::Links);
    api.operation("/api/v1/routes", Some(ReadOnly), "Live routes, and the last path of each router that is away")
        .asks::<Vec<Route>, _>(|Nothing {}| Query::Routes);
    api.operation("/api/v1/bridges", Some(ReadOnly), "Bridges to other brokers")
        .asks::<Vec<Bridge>, _>(|Nothing {}| Query::Bridges);
    api.operation("/api/v1/forwarders", Some(ReadOnly), "Routes to Kafka and REST")
        .asks::<Vec<Forwarder>, _>(|Nothing {}| Query::Forwarders);
    api.operation("/api/v1/connections", Some(ReadOnly), "Connected clients")
        .asks::<Page<Connection>, Listing>(Query::Connections);
    api.operation("/api/v1/sessions", Some(ReadOnly), "Sessions").asks::<Page<Session>, Listing>(Query::Sessions);
    api.operation("/api/v1/subscriptions", Some(ReadOnly), "Subscriptions").asks::<Page<Subscription>, _>(
        |Narrowed(OfClient { client_id }, listing)| Query::Subscriptions { client_id, listing },
    );
    api.operation("/api/v1/queues", Some(ReadOnly), "Queues").asks::<Page<Queue>, Listing>(Query::Queues);
    api.operation("/api/v1/queue", Some(ReadOnly), "One queue")
        .asks::<Queue, _>(|OneQueue { queue }| Query::Queue { name: queue });
    api.operation("/api/v1/explain", Some(ReadOnly), "Who would get a message, and by which path")
        .asks::<Explanation, _>(|Explaining { topic, user, client_id }| Query::Explain { topic, user, client_id });
}

fn payloads(api: &mut Api) {
    api.operation("/api/v1/retained", Some(Admin), "Retained values")
        .asks::<Page<Message>, _>(|Narrowed(Matching { filter }, listing)| Query::Retained { filter, listing });
    api.operation("/api/v1/topics", Some(Admin), "One level of the topic tree, with the latest values")
        .asks::<Page<TopicLevel>, _>(|Narrowed(Below { parent }, listing)| Query::Topics { parent, listing });
    api.operation("/api/v1/messages", Some(Admin), "A page of a queue's messages, which stay in it")
        .asks::<Messages, _>(|Browsing { queue, from, limit, payload_bytes }| Query::Browse {
            queue,
            from,
            limit,
            payload_bytes,
        });
    api.operation("/api/v1/export", Some(Admin), "All that a queue holds now, one message a line")
        .takes::<OneQueue>()
        .gives_as::<Message>(export::MEDIA_TYPE)
        .get(async |State(inquirer): State<Inquirer>, uri: Uri| {
            export::export(inquirer, parse::<OneQueue>(&uri)?.queue).await
        });
}

fn commands(api: &mut Api) {
    api.operation("/api/v1/commands", Some(Admin), "Carries out one command, and does not ask first")
        .takes_body::<Command>()
        .gives::<Done>()
        .post(async |State(inquirer): State<Inquirer>, body: Result<Json<Command>, JsonRejection>| {
            inquirer.get::<Done>(body?.0).await.map(Json)
        });
    api.operation("/api/v1/reload", Some(Admin), "Reads the configuration and the certificates again")
        .gives::<Reloaded>()
        .post(async |State(inquirer): State<Inquirer>| inquirer.with(Operator::reload).await.map(Json));
}

impl Operation<'_> {
    /// Serves the router's answer, an `A`, to the query that the parameters `P` make.
    fn asks<A, P>(self, query: fn(P) -> Query)
    where
        A: TryFrom<Answer> + Serialize + JsonSchema + Send + 'static,
        P: Parameters,
    {
        self.takes::<P>().gives::<A>().get(move |State(inquirer): State<Inquirer>, uri: Uri| {
            let query = parse(&uri).map(query);
            async move { inquirer.get::<A>(query?).await.map(Json) }
        });
    }
}

fn parse<P: Parameters>(uri: &Uri) -> Result<P, Failure> {
    P::parse(uri.query().unwrap_or_default())
}
