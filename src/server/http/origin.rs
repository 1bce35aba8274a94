//! Another site's page must not act with a person's cookie, nor sign them in to its own account.

use axum::{
    Extension,
    extract::{Request, State},
    http::header,
    middleware::Next,
    response::Response,
};
use twokey_api::{ApiError, Route};
use twokey_core::{ErrorCode, Problem};
use twokey_engine::{Engine, Settings};

use super::identify::bearer_token;

pub async fn refuse_cross_origin(
    State(engine): State<Engine>,
    Extension(route): Extension<Route>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    check(&request, route, engine.settings())?;
    Ok(next.run(request).await)
}

pub fn check(request: &Request, route: Route, settings: &Settings) -> Result<(), Problem> {
    // A browser never adds a bearer token by itself.
    let rests_on_token = bearer_token(request.headers()).is_some() && !route.is_open;
    if !rests_on_token && is_cross_origin(request, settings) {
        let message = "This call came from another site's page. If Twokey is behind a proxy, set its public URL.";
        return Err(ErrorCode::Forbidden.because(message));
    }
    Ok(())
}

/// A client that sends neither header is no browser, and has no cookie that it does not mean to use.
fn is_cross_origin(request: &Request, settings: &Settings) -> bool {
    let headers = request.headers();
    // HTTP/2 has the host in the address.
    let in_address = request.uri().authority().map(|authority| authority.as_str());
    let host = in_address.or_else(|| headers.get(header::HOST)?.to_str().ok()).unwrap_or_default();
    let is_ours = |origin: &str| match origin.split_once("://") {
        _ if origin == settings.origin() => true,
        Some(("https", origin_host)) => origin_host == host,
        Some(("http", origin_host)) => origin_host == host && !settings.is_https(),
        _ => false,
    };
    headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none")
        || headers.get(header::ORIGIN).is_some_and(|origin| !origin.to_str().is_ok_and(is_ours))
}
