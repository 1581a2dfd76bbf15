//! Why a request was not served. Every failure is a status with one JSON object.

use axum::{
    Json,
    extract::rejection::{JsonRejection, QueryRejection},
    http::{HeaderValue, StatusCode, header::WWW_AUTHENTICATE},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;
use spinetail_core::inspect::Refusal;

/// Why a request did nothing.
#[derive(Debug, Serialize, JsonSchema, thiserror::Error)]
#[error("{error}")]
pub(super) struct Failure {
    #[serde(skip)]
    status: StatusCode,
    /// What was wrong, for people to read.
    error: String,
}

impl Failure {
    pub(super) fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into() }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotFound(error) => Self::new(StatusCode::NOT_FOUND, error),
            Refusal::Invalid(error) => Self::new(StatusCode::BAD_REQUEST, error),
            Refusal::Conflict(error) => Self::new(StatusCode::CONFLICT, error),
            Refusal::Unavailable(error) => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        let is_misspelt = matches!(rejection, JsonRejection::JsonDataError(_));
        Self::new(if is_misspelt { StatusCode::BAD_REQUEST } else { rejection.status() }, rejection.body_text())
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
