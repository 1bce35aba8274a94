//! Another site's page must not act with a person's cookie, nor sign them in to its own account.

use axum::{
    extract::FromRequestParts,
    http::{header, request::Parts},
};
use twokey_api::ApiError;
use twokey_core::{ErrorCode, Problem};
use twokey_engine::{Engine, Settings};

use super::identify::bearer_token;

/// As an extractor, it refuses a call from another site's page.
pub struct SameOrigin;

impl FromRequestParts<Engine> for SameOrigin {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, engine: &Engine) -> Result<Self, ApiError> {
        check(head, false, engine.settings())?;
        Ok(Self)
    }
}

pub fn check(head: &Parts, is_open_route: bool, settings: &Settings) -> Result<(), Problem> {
    // A browser never adds a bearer token by itself.
    let rests_on_token = bearer_token(&head.headers).is_some() && !is_open_route;
    if !rests_on_token && is_cross_origin(head, settings) {
        let message = "This call came from another site's page. If Twokey is behind a proxy, set its public URL.";
        return Err(ErrorCode::Forbidden.because(message));
    }
    Ok(())
}

/// A client that sends neither header is no browser, and has no cookie that it does not mean to use.
fn is_cross_origin(head: &Parts, settings: &Settings) -> bool {
    let headers = &head.headers;
    // HTTP/2 has the host in the address.
    let in_address = head.uri.authority().map(|authority| authority.as_str());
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
