//! Adds a route together with its OpenAPI description, so that neither can be there without the other.
//!
//! The role that is described is the one that is enforced, and the schemas come from the types that are sent.

use axum::{
    Router,
    body::Bytes,
    handler::Handler,
    http::header::CONTENT_TYPE,
    middleware,
    routing::{self, MethodRouter},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};
use spinetail_host::console::Role;

use super::{failure::Failure, guard, inquirer::Inquirer, parameters::Parameters};

const JSON: &str = "application/json";

pub(super) struct Api {
    routes: Router<Inquirer>,
    paths: Map<String, Value>,
    requests: SchemaGenerator,
    /// Apart from `requests`, because an answer always has the fields that a request may leave out.
    answers: SchemaGenerator,
}

/// One method on one path, while it is being described.
#[must_use]
pub(super) struct Operation<'a> {
    api: &'a mut Api,
    path: &'static str,
    role: Option<Role>,
    description: Value,
}

impl Api {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        Self {
            routes: Router::new(),
            paths: Map::new(),
            requests: settings.clone().for_deserialize().into_generator(),
            answers: settings.for_serialize().into_generator(),
        }
    }

    /// With no `role`, it is open to anybody.
    pub(super) fn operation(&mut self, path: &'static str, role: Option<Role>, summary: &str) -> Operation<'_> {
        let failure = self.answers.subschema_for::<Failure>();
        let security = match role {
            None => json!([]),
            Some(Role::ReadOnly) => json!([{ "read-only": [] }, { "admin": [] }]),
            Some(Role::Admin) => json!([{ "admin": [] }]),
        };
        let description = json!({
            "operationId": path.rsplit('/').next(),
            "summary": summary,
            "security": security,
            "responses": { "default": { "description": "A failure.", "content": { JSON: { "schema": failure } } } },
        });
        Operation { api: self, path, role, description }
    }

    /// Adds the path that gives the description of all paths.
    pub(super) fn finish(mut self, path: &'static str, inquirer: Inquirer) -> Router {
        let own = self.operation(path, Some(Role::ReadOnly), "This description").gives::<Map<String, Value>>();
        let (role, own) = (own.role, own.description);
        self.paths.insert(path.into(), json!({ "get": own }));
        let mut schemas = self.requests.take_definitions(true);
        schemas.extend(self.answers.take_definitions(true));
        let token = |description| json!({ "type": "http", "scheme": "bearer", "description": description });
        let document = json!({
            "openapi": "3.1.0",
            "info": { "title": "Spinetail", "version": env!("CARGO_PKG_VERSION") },
            "paths": self.paths,
            "components": {
                "schemas": schemas,
                "securitySchemes": {
                    "admin": token("From `spinetail console --token`."),
                    "read-only": token("From `spinetail console --token --read-only`."),
                },
            },
        });
        let document = Bytes::from(document.to_string());
        let route = routing::get(async move || ([(CONTENT_TYPE, JSON)], document));
        self.routes.route(path, guarded(route, role)).with_state(inquirer)
    }
}

fn guarded(route: MethodRouter<Inquirer>, role: Option<Role>) -> MethodRouter<Inquirer> {
    match role {
        Some(role) => route.route_layer(middleware::from_fn_with_state(role, guard::require)),
        None => route,
    }
}

impl Operation<'_> {
    pub(super) fn takes<P: Parameters>(mut self) -> Self {
        self.description["parameters"] = P::schemas(&mut self.api.requests).into_iter().flat_map(parameters).collect();
        self
    }

    pub(super) fn takes_body<B: JsonSchema>(mut self) -> Self {
        let schema = self.api.requests.subschema_for::<B>();
        self.description["requestBody"] = json!({ "required": true, "content": { JSON: { "schema": schema } } });
        self
    }

    pub(super) fn gives<A: JsonSchema>(self) -> Self {
        self.gives_as::<A>(JSON)
    }

    pub(super) fn gives_as<A: JsonSchema>(mut self, media_type: &str) -> Self {
        let content = json!({ media_type: { "schema": self.api.answers.subschema_for::<A>() } });
        self.description["responses"]["200"] = json!({ "description": "The answer.", "content": content });
        self
    }

    pub(super) fn get<T: 'static>(self, handler: impl Handler<T, Inquirer>) {
        self.add("get", routing::get(handler));
    }

    pub(super) fn post<T: 'static>(self, handler: impl Handler<T, Inquirer>) {
        self.add("post", routing::post(handler));
    }

    fn add(self, method: &str, route: MethodRouter<Inquirer>) {
        let Self { api, path, role, description } = self;
        api.paths.entry(path).or_insert(Value::Null)[method] = description;
        api.routes = std::mem::take(&mut api.routes).route(path, guarded(route, role));
    }
}

fn parameters(object: Schema) -> Vec<Value> {
    let object = object.to_value();
    let is_required = |name: &String| object["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
    let parameter = |(name, schema): (&String, &Value)| {
        let description = &schema["description"];
        json!({ "name": name, "in": "query", "required": is_required(name), "description": description, "schema": schema })
    };
    object["properties"].as_object().into_iter().flatten().map(parameter).collect()
}
