//! The way in to the server functions.

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::header,
    middleware,
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use leptos::{prelude::provide_context, server_fn::axum::server_fn_paths};
use tokio::sync::Semaphore;
use twokey_app::api::{ApiError, EVENTS_ROUTE, Envelope, OPEN_ROUTES};
use twokey_core::{ErrorCode, Problem};
use twokey_engine::{Caller, Engine};

use super::{body, events, origin};

/// Anyone can reach the open routes, so they get little room.
const OPEN_BODY_BYTES: usize = 64 << 10;
/// A call that fitted into a create must fit into its consume, which adds two ids.
const CONSUME_ENVELOPE: Envelope = Envelope { bytes: 8 << 10, values: 2 };
/// Parsed, a body takes many times its size, so only two large ones are worked on at a time.
const LARGE_BODY_BYTES: usize = 512 << 10;
static LARGE_BODIES: Semaphore = Semaphore::const_new(2);

pub fn routes(engine: &Engine) -> Router<Engine> {
    let only_post =
        || async { ApiError::from(ErrorCode::MethodNotAllowed.because("Operations take POST.")) };
    let unknown = || async {
        ApiError::from(
            ErrorCode::NotFound.because("There is no such operation. See /openapi.json."),
        )
    };
    server_fn_paths()
        .fold(Router::new(), |router, (path, _)| router.route(path, post(call).fallback(only_post)))
        // `call` enforces the configured limit in its place.
        .layer(DefaultBodyLimit::disable())
        .route(EVENTS_ROUTE, get(events::stream))
        .route_layer(middleware::from_fn_with_state(engine.clone(), origin::refuse_cross_origin))
        .route("/api/{*unknown}", any(unknown))
}

async fn call(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<Response, ApiError> {
    let (mut parts, body) = request.into_parts();
    let is_open = OPEN_ROUTES.contains(&parts.uri.path());
    if caller.is_anonymous() && !is_open {
        return Err(Problem::unauthenticated().into());
    }
    let envelope = if parts.uri.path() == "/api/v1/requests/consume" {
        CONSUME_ENVELOPE
    } else {
        Envelope::default()
    };
    parts.extensions.insert(envelope);
    let limit =
        if is_open { OPEN_BODY_BYTES } else { engine.settings().limits.body_bytes.get() as usize };
    let (body, room) = body::read(body, limit + envelope.bytes, &engine.settings().limits).await?;
    // A long poll padded out to a large body would hold its turn for a minute.
    let takes_a_turn = body.len() > LARGE_BODY_BYTES && parts.uri.path() != "/api/v1/requests/wait";
    let _turn = if takes_a_turn { LARGE_BODIES.acquire().await.ok() } else { None };
    drop(room);

    // Leptos would answer a client that accepts HTML with a redirect.
    parts.headers.remove(header::ACCEPT);
    let context = move || provide_context(engine.clone());
    let request = Request::from_parts(parts, body.into());
    Ok(leptos_axum::handle_server_fns_with_context(context, request).await.into_response())
}
