//! Served on an address of its own, which is for the monitoring network alone.

use axum::{Router, extract::State, http::header, response::IntoResponse, routing::get};
use twokey_api::ApiError;
use twokey_engine::Engine;

pub fn router(engine: Engine) -> Router {
    Router::new().route("/metrics", get(scrape)).with_state(engine)
}

async fn scrape(State(engine): State<Engine>) -> Result<impl IntoResponse, ApiError> {
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], engine.metrics().await?))
}
