//! The way in to the operations.

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use futures_util::future::BoxFuture;
use tokio::sync::{Semaphore, SemaphorePermit};
use twokey_api::{ApiError, CookieChange, EVENTS_ROUTE, Operation, operations};
use twokey_core::{ErrorCode, Problem};
use twokey_engine::{Caller, Engine, LARGE_BYTES, Presence};

use super::{body, events, identify::identify, origin};
use crate::server::parking::LongPoll;

/// Anyone can reach the open routes, so they get little room.
const OPEN_BODY_BYTES: usize = 64 << 10;

/// Parsed, a body takes many times its size, so only two large ones are worked on at a time.
static LARGE_BODIES: Semaphore = Semaphore::const_new(2);

pub fn routes() -> Router<Engine> {
    let only_post =
        || async { ApiError::from(ErrorCode::MethodNotAllowed.because("Operations take POST.")) };
    let unknown = || async {
        ApiError::from(
            ErrorCode::NotFound.because("There is no such operation. See /openapi.json."),
        )
    };
    let mut router = Router::<Engine>::new();
    for operation in operations() {
        let handler = move |State(engine): State<Engine>, request: Request| {
            // Boxed, so that a long poll does not carry what it took to get there.
            answer(engine.clone(), Box::pin(start(engine, operation, request)))
        };
        router = router.route(operation.route.path, post(handler).fallback(only_post));
    }
    router.route(EVENTS_ROUTE.path, get(events::stream)).route("/api/{*unknown}", any(unknown))
}

/// A call that has been admitted and decoded.
struct Started {
    json: BoxFuture<'static, Result<Vec<u8>, ApiError>>,
    caller: Caller,
    cookie_change: CookieChange,
    large_body: Option<SemaphorePermit<'static>>,
}

async fn answer(
    engine: Engine,
    starting: BoxFuture<'static, Result<Started, ApiError>>,
) -> Result<Response, ApiError> {
    let Started { json, caller, cookie_change, large_body } = starting.await?;
    let json = json.await?;
    drop(large_body);
    let mut response =
        ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], json)
            .into_response();
    cookie_change.add_to(response.headers_mut());
    if caller.has_turn() {
        return Ok(body::send_in_turn(response, caller, &engine.settings().limits));
    }
    Ok(response)
}

async fn start(
    engine: Engine,
    operation: &Operation,
    request: Request,
) -> Result<Started, ApiError> {
    let route = operation.route;
    let (head, body) = request.into_parts();
    let presence = if route.is_refresh { Presence::Background } else { Presence::Active };
    let mut context = identify(engine, &head, presence).await?;
    origin::check(&head, route.is_open, context.settings())?;
    if context.caller.is_anonymous() && !route.is_open {
        return Err(Problem::unauthenticated().into());
    }
    context.require_scope(&context.caller, route.scope())?;

    let limits = context.settings().limits;
    let limit = if route.is_open { OPEN_BODY_BYTES } else { limits.body_bytes.get() as usize };
    let body::Buffered { bytes: body, reservation } =
        body::read(body, limit + route.extra_bytes, &limits).await?;
    let mut large_body = None;
    if body.len() >= LARGE_BYTES && !route.is_long_poll {
        // The caller's own turn comes first, so that one agent's bodies do not all queue before another's.
        context.reserve_memory(&context.caller, body.len()).await?;
        large_body = LARGE_BODIES.acquire().await.ok();
    }
    drop(reservation);
    if route.is_long_poll
        && let Some(long_poll) = head.extensions.get::<LongPoll>()
    {
        long_poll.begin();
    }

    context.caller.note_body(body.len());
    Ok(Started {
        caller: context.caller.clone(),
        cookie_change: context.cookie_change.clone(),
        json: operation.run(context, body)?,
        large_body,
    })
}
