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
use tokio::sync::{Semaphore, SemaphorePermit};
use twokey_api::{ApiError, EVENTS_ROUTE, Route};
use twokey_core::{ErrorCode, Problem};
use twokey_engine::{Caller, Engine, LARGE_BYTES};

use super::{body, events, origin};

/// Anyone can reach the open routes, so they get little room.
const OPEN_BODY_BYTES: usize = 64 << 10;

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
    let mut router = Router::<Engine>::new();
    for (path, _) in server_fn_paths() {
        router = router.route(path, post(call).fallback(only_post));
    }
    router
        // `call` enforces the configured limit in its place.
        .layer(DefaultBodyLimit::disable())
        .route(EVENTS_ROUTE.path, stream)
        .route("/api/{*unknown}", any(unknown))
}

async fn call(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Extension(route): Extension<Route>,
    request: Request,
) -> Result<Response, ApiError> {
    // Boxed, so that a long poll does not carry what it took to get there.
    let (request, _permit) = Box::pin(admit(&engine, &caller, route, request)).await?;
    let limits = engine.settings().limits;
    let context = move || provide_context(engine.clone());
    let response =
        leptos_axum::handle_server_fns_with_context(context, request).await.into_response();
    Ok(if caller.has_turn() { body::send_in_turn(response, caller, &limits) } else { response })
}

async fn admit(
    engine: &Engine,
    caller: &Caller,
    route: Route,
    request: Request,
) -> Result<(Request, Option<SemaphorePermit<'static>>), Problem> {
    origin::check(&request, route, engine.settings())?;
    let (mut parts, body) = request.into_parts();
    if caller.is_anonymous() && !route.is_open {
        return Err(Problem::unauthenticated());
    }
    engine.require_scope(caller, route.scope())?;
    let limits = &engine.settings().limits;
    let limit = if route.is_open { OPEN_BODY_BYTES } else { limits.body_bytes.get() as usize };
    let body::Buffered { bytes: body, reservation } =
        body::read(body, limit + route.extra_bytes, limits).await?;
    let mut permit = None;
    if body.len() >= LARGE_BYTES && !route.is_long_poll {
        // The caller's own turn comes first, so that one agent's bodies do not all queue before another's.
        engine.reserve_memory(caller, body.len()).await?;
        permit = LARGE_BODIES.acquire().await.ok();
    }
    drop(reservation);

    // Only this header is used. Leptos would copy them all, and redirect a client that accepts HTML.
    let mut headers = std::mem::take(&mut parts.headers);
    if let Some(user_agent) = headers.remove(header::USER_AGENT) {
        parts.headers.insert(header::USER_AGENT, user_agent);
    }
    Ok((Request::from_parts(parts, body.into()), permit))
}
