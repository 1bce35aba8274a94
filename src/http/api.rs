//! The way in to the server functions.

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    http::header,
    middleware,
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use leptos::{prelude::provide_context, server_fn::axum::server_fn_paths};
use tokio::sync::{Semaphore, SemaphorePermit};
use twokey_app::api::{ApiError, EVENTS_ROUTE, Envelope, OPEN_ROUTES};
use twokey_core::{ErrorCode, Problem};
use twokey_engine::{Caller, Engine, LARGE_BYTES};

use super::{body, events, origin};

/// Anyone can reach the open routes, so they get little room.
const OPEN_BODY_BYTES: usize = 64 << 10;
/// A call that fitted into a create must fit into its consume, which adds two ids.
const CONSUME_ENVELOPE: Envelope = Envelope { bytes: 8 << 10, values: 2 };
/// Parsed, a body takes many times its size, so only two large ones are worked on at a time.
static LARGE_BODIES: Semaphore = Semaphore::const_new(2);

pub fn routes(engine: &Engine) -> Router<Engine> {
    let only_post =
        || async { ApiError::from(ErrorCode::MethodNotAllowed.because("Operations take POST.")) };
    let unknown = || async {
        ApiError::from(
            ErrorCode::NotFound.because("There is no such operation. See /openapi.json."),
        )
    };
    let stream = get(events::stream)
        .route_layer(middleware::from_fn_with_state(engine.clone(), origin::refuse_cross_origin));
    server_fn_paths()
        .fold(Router::new(), |router, (path, _)| router.route(path, post(call).fallback(only_post)))
        // `call` enforces the configured limit in its place.
        .layer(DefaultBodyLimit::disable())
        .route(EVENTS_ROUTE, stream)
        .route("/api/{*unknown}", any(unknown))
}

async fn call(State(engine): State<Engine>, request: Request) -> Result<Response, ApiError> {
    // Boxed, so that a long poll does not carry what it took to get there.
    let caller: Caller = request.extensions().get().cloned().unwrap_or_default();
    let (request, _turn) = Box::pin(admit(&engine, &caller, request)).await?;
    let limits = engine.settings().limits;
    let context = move || provide_context(engine.clone());
    let response =
        leptos_axum::handle_server_fns_with_context(context, request).await.into_response();
    Ok(if caller.has_turn() { body::send_in_turn(response, caller, &limits) } else { response })
}

async fn admit(
    engine: &Engine,
    caller: &Caller,
    request: Request,
) -> Result<(Request, Option<SemaphorePermit<'static>>), Problem> {
    origin::check(&request, engine.settings())?;
    let (mut parts, body) = request.into_parts();
    let is_open = OPEN_ROUTES.contains(&parts.uri.path());
    if caller.is_anonymous() && !is_open {
        return Err(Problem::unauthenticated());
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
    let takes_a_turn = body.len() >= LARGE_BYTES && parts.uri.path() != "/api/v1/requests/wait";
    if takes_a_turn {
        // The caller's own turn comes first, so that one agent's bodies do not all queue before another's.
        engine.make_room(caller, body.len()).await?;
    }
    let turn = if takes_a_turn { LARGE_BODIES.acquire().await.ok() } else { None };
    drop(room);

    // The only one in use. Leptos copies them all, and would redirect a client that accepts HTML.
    parts.headers = parts
        .headers
        .remove(header::USER_AGENT)
        .map(|name| (header::USER_AGENT, name))
        .into_iter()
        .collect();
    Ok((Request::from_parts(parts, body.into()), turn))
}
