//! What every request passes: the host access list, its token, and limits on its size and time.
//!
//! A token counts only in the `Authorization` header. A browser never adds that by itself, and no answer allows another
//! origin, so a foreign page has nothing to ride on, whether by a forged request or by rebinding its name to this port.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderMap, HeaderName, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use spinetail_host::{
    access::Verdict,
    console::{Role, Rules, Tokens},
};
use tokio::time;

use super::{connections::Peer, failure::Failure};

/// Room for two names of the greatest length that MQTT allows.
const MAX_BODY_BYTES: usize = 256 << 10;
/// From the head of a request to the head of its answer.
const PATIENCE: Duration = Duration::from_secs(30);

/// The page may load its own files and talk to its own origin. Trusted types turn any use of `innerHTML` into an error.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub(super) fn surround(routes: Router, tokens: Tokens, rules: Rules) -> Router {
    let unknown = async || Failure::new(StatusCode::NOT_FOUND, "there is no such path; see /api/v1/openapi.json");
    let other_method = async || Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method");
    routes
        .fallback(unknown)
        .method_not_allowed_fallback(other_method)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(Arc::new((tokens, rules)), identify))
        .layer(middleware::map_response(async |response: Response| (HEADERS, response)))
}

/// Leaves the caller's role, if it has one, with the request.
async fn identify(
    State(state): State<Arc<(Tokens, Rules)>>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let (tokens, rules) = &*state;
    // A reload may have changed the list since the connection was accepted.
    if rules.current().access.check(peer.address) != Verdict::Allow {
        return Err(Failure::new(StatusCode::FORBIDDEN, "this address is not in the console's host access list"));
    }
    if let Some(role) = bearer(request.headers()).and_then(|token| tokens.role(token.as_bytes())) {
        peer.vouch();
        request.extensions_mut().insert(role);
    }
    let too_slow = "the request has taken too long; a command may still take effect, so look before repeating it";
    time::timeout(PATIENCE, next.run(request))
        .await
        .map_err(|_| Failure::new(StatusCode::SERVICE_UNAVAILABLE, too_slow))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Lets a request through to its handler only with a token of the `needed` role, or a higher one.
pub(super) async fn require(State(needed): State<Role>, request: Request, next: Next) -> Response {
    let failure = match request.extensions().get::<Role>() {
        Some(role) if *role >= needed => return next.run(request).await,
        Some(_) => Failure::new(
            StatusCode::FORBIDDEN,
            "the read-only token can change nothing and read no payload; use the admin token",
        ),
        None => Failure::new(
            StatusCode::UNAUTHORIZED,
            "this needs the header \"Authorization: Bearer TOKEN\"; \"spinetail console --token\" prints the token",
        ),
    };
    failure.into_response()
}
