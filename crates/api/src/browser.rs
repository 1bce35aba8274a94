//! Calling an operation from the browser.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

static IS_CHANGING_COOKIE: AtomicBool = AtomicBool::new(false);

/// Runs a call that replaces or ends the cookie. A refresh that crosses it is refused for its old
/// cookie, and must not be taken for a sign-in that has run out.
pub async fn changing_cookie<T>(call: impl Future<Output = T>) -> T {
    IS_CHANGING_COOKIE.store(true, Relaxed);
    let answer = call.await;
    let done = || IS_CHANGING_COOKIE.store(false, Relaxed);
    leptos::prelude::set_timeout(done, Duration::from_secs(2));
    answer
}

#[cfg(not(feature = "ssr"))]
pub(crate) mod fetch {
    use std::{pin::Pin, sync::atomic::Ordering::Relaxed};

    use leptos::server_fn::{
        client::{Client, browser::BrowserClient},
        error::FromServerFnError,
        request::{ClientReq, browser::BrowserRequest},
        response::ClientRes,
    };
    use serde::{Serialize, de::DeserializeOwned};
    use twokey_core::ErrorCode;

    use super::IS_CHANGING_COOKIE;
    use crate::{ApiError, Route, go_to_sign_in};

    const JSON: &str = "application/json";

    type Sending = Pin<Box<dyn Future<Output = Result<String, ApiError>> + Send>>;

    pub async fn call<Output: DeserializeOwned>(
        route: Route,
        input: impl Serialize,
    ) -> Result<Output, ApiError> {
        let body = send(route, serde_json::to_string(&input)).await?;
        serde_json::from_str(&body).map_err(|_| ApiError::de(body.into()))
    }

    /// Not generic, so that all operations share one copy.
    #[inline(never)]
    fn send(route: Route, body: serde_json::Result<String>) -> Sending {
        Box::pin(async move {
            let body = body.map_err(|cause| ErrorCode::Invalid.because(cause.to_string()))?;
            let request = <BrowserRequest as ClientReq<ApiError>>::try_new_post(
                route.path, JSON, JSON, body,
            )?;
            let response = <BrowserClient as Client<ApiError>>::send(request).await?;
            let status = ClientRes::<ApiError>::status(&response);
            let body = ClientRes::<ApiError>::try_into_string(response).await?;
            if status == 200 {
                return Ok(body);
            }
            let error = ApiError::de(body.into());
            if error.error.code == ErrorCode::Unauthenticated
                && !route.is_open
                && !IS_CHANGING_COOKIE.load(Relaxed)
            {
                go_to_sign_in();
            }
            Err(error)
        })
    }
}
