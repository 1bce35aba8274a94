//! The routes, and the layers that a request passes on its way to them.

mod api;
mod assets;
mod body;
mod downloads;
mod events;
mod identify;
pub mod metrics;
mod oidc;
mod origin;
mod pages;

use std::{
    future,
    sync::{Arc, LazyLock},
    time::Instant,
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{MatchedPath, Request, State},
    http::{HeaderValue, header},
    middleware::{self, Next},
    response::Response,
    routing::get,
};
use futures_util::FutureExt;
use serde_json::{Value, json};
use tower_http::set_header::SetResponseHeaderLayer;
use twokey_api::{ApiError, cookie_name, openapi};
use twokey_engine::Engine;

pub fn router(engine: Engine) -> Router {
    // Made when first asked for, which on most servers is never.
    let cookie_name = cookie_name(&engine);
    let description =
        Arc::new(LazyLock::new(move || Bytes::from(openapi(cookie_name).to_string())));
    let describe = move || {
        future::ready(([(header::CONTENT_TYPE, "application/json")], Bytes::clone(&description)))
    };

    let unless_set =
        |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    let headers = (
        unless_set(header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
        unless_set(header::CACHE_CONTROL, "no-store"),
        unless_set(header::REFERRER_POLICY, "same-origin"),
        unless_set(header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    );

    api::routes()
        .merge(downloads::routes())
        .merge(oidc::routes())
        .merge(pages::routes())
        .merge(assets::routes())
        .route("/openapi.json", get(describe))
        .route("/healthz", get(Json(json!({"status": "ok"}))))
        .route("/readyz", get(ready))
        .layer((middleware::from_fn(log_answer), headers))
        .with_state(engine)
}

async fn ready(State(engine): State<Engine>) -> Result<Json<Value>, ApiError> {
    engine.check_database().await?;
    Ok(Json(json!({"status": "ok"})))
}

/// An answer is logged by its route, since a path or a query could hold a secret.
fn log_answer(request: Request, next: Next) -> impl Future<Output = Response> {
    let started = Instant::now();
    let route = request.extensions().get::<MatchedPath>().cloned();
    next.run(request).inspect(move |response| {
        let route = route.as_ref().map_or("unknown", MatchedPath::as_str);
        let status = response.status().as_u16();
        let millis = started.elapsed().as_secs_f64() * 1000.0;
        match status {
            500.. => tracing::warn!(route, status, millis, "failed"),
            400.. => tracing::info!(route, status, millis, "refused"),
            _ => tracing::debug!(route, status, millis, "answered"),
        }
    })
}
