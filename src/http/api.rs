//! The way in to the server functions.

use axum::{
    Extension, Router,
    body::{Body, HttpBody},
    extract::{DefaultBodyLimit, Request, State},
    http::header,
    middleware,
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use futures_util::StreamExt;
use leptos::{prelude::provide_context, server_fn::axum::server_fn_paths};
use tokio::{
    sync::Semaphore,
    time::{Duration, timeout},
};
use twokey_app::api::{ApiError, EVENTS_ROUTE, Envelope, OPEN_ROUTES};
use twokey_core::{ErrorCode, Problem};
use twokey_engine::{Caller, Engine};

use super::{events, origin};

/// Anyone can reach the open routes, so they get little room.
const OPEN_BODY_BYTES: usize = 64 << 10;
/// A call that fitted into a create must fit into its consume, which adds two ids.
const CONSUME_ENVELOPE: Envelope = Envelope { bytes: 8 << 10, values: 2 };
/// Parsed, a body takes many times its size, so only two large ones are worked on at a time.
const LARGE_BODY_BYTES: usize = 512 << 10;
static LARGE_BODIES: Semaphore = Semaphore::const_new(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A client that is still sending cannot read the refusal, so this much more is read and dropped.
const DRAINED_BYTES: usize = 16 << 20;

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
    let body = read_body(body, limit + envelope.bytes).await?;
    // A long poll padded out to a large body would hold its turn for a minute.
    let takes_a_turn = body.len() > LARGE_BODY_BYTES && parts.uri.path() != "/api/v1/requests/wait";
    let _turn = if takes_a_turn { LARGE_BODIES.acquire().await.ok() } else { None };

    // Leptos would answer a client that accepts HTML with a redirect.
    parts.headers.remove(header::ACCEPT);
    let context = move || provide_context(engine.clone());
    let request = Request::from_parts(parts, body.into());
    Ok(leptos_axum::handle_server_fns_with_context(context, request).await.into_response())
}

async fn read_body(body: Body, limit: usize) -> Result<Vec<u8>, Problem> {
    let too_large =
        || ErrorCode::TooLarge.because(format!("The body must be at most {limit} bytes."));
    let broke_off = || ErrorCode::Invalid.because("The body did not arrive whole.");
    if body.size_hint().lower() > (limit + DRAINED_BYTES) as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut bytes, mut length) = (body.into_data_stream(), Vec::new(), 0);
    while length <= limit + DRAINED_BYTES
        && let Some(chunk) = timeout(LONGEST_PAUSE, chunks.next()).await.map_err(|_| broke_off())?
    {
        let chunk = chunk.map_err(|_| broke_off())?;
        length += chunk.len();
        if length <= limit {
            bytes.extend_from_slice(&chunk);
        }
    }
    if length > limit { Err(too_large()) } else { Ok(bytes) }
}
