//! How server functions travel: the body is the input itself, decoded strictly, and an error has
//! its own status. The stock JSON codec would wrap the input, drop duplicate keys and answer 500.

use std::{
    marker::PhantomData,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use http::Method;
use leptos::server_fn::{
    Protocol,
    client::Client,
    error::FromServerFnError,
    request::{ClientReq, Req},
    response::{ClientRes, TryRes},
    server::Server,
};
use serde::{Serialize, de::DeserializeOwned};
use twokey_core::{ErrorCode, Problem};

use super::{ApiError, go_to_sign_in, route_at};

const JSON: &str = "application/json";

pub struct StrictJson<Input>(PhantomData<Input>);

impl<Function, Input, Output, C, S> Protocol<Function, Output, C, S, ApiError> for StrictJson<Input>
where
    Function: From<Input> + Into<Input> + Send,
    Input: Serialize + DeserializeOwned + Send,
    Output: Serialize + DeserializeOwned + Send,
    C: Client<ApiError>,
    S: Server<ApiError>,
{
    const METHOD: Method = Method::POST;

    async fn run_server<F, Answer>(
        request: S::Request,
        function: F,
    ) -> Result<S::Response, ApiError>
    where
        F: Fn(Function) -> Answer + Send,
        Answer: Future<Output = Result<Output, ApiError>> + Send,
    {
        let input: Input = decode(&request.try_into_bytes().await?).inspect_err(set_status)?;
        let output = function(input.into()).await.inspect_err(set_status)?;
        S::Response::try_from_string(JSON, encode(&output)?)
    }

    async fn run_client(path: &str, function: Function) -> Result<Output, ApiError> {
        let (succeeded, body) = send::<C>(path, encode(&function.into())?).await?;
        match serde_json::from_str(&body) {
            Ok(output) if succeeded => Ok(output),
            _ => Err(read_error(path, body)),
        }
    }
}

fn encode(value: &impl Serialize) -> Result<String, Problem> {
    serde_json::to_string(value).map_err(|cause| ErrorCode::Unavailable.because(cause.to_string()))
}

async fn send<C: Client<ApiError>>(path: &str, body: String) -> Result<(bool, String), ApiError> {
    let response = C::send(C::Request::try_new_post(path, JSON, JSON, body)?).await?;
    Ok((response.status() == 200, response.try_into_string().await?))
}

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

fn read_error(path: &str, body: String) -> ApiError {
    let error = ApiError::de(body.into());
    if error.error.code == ErrorCode::Unauthenticated
        && !route_at(path).is_open
        && !IS_CHANGING_COOKIE.load(Relaxed)
    {
        go_to_sign_in();
    }
    error
}

#[cfg(feature = "ssr")]
fn decode<Input: DeserializeOwned>(body: &[u8]) -> Result<Input, ApiError> {
    use twokey_core::json;

    let limits = super::context::engine()?.settings().limits;
    let route: super::Route = super::context::extension()?;
    let bounds = json::Bounds {
        nesting: limits.nesting.get() as usize,
        values: limits.json_values.get() as usize + route.extra_values,
    };
    let text = str::from_utf8(body)
        .map_err(|cause| ErrorCode::Invalid.because(format!("The body is not UTF-8: {cause}.")))?;
    // Editors on Windows start a file with a byte-order mark, which RFC 8259 lets a parser ignore.
    let text = text.trim_start_matches('\u{feff}');
    Ok(json::decode(json::read(if text.is_empty() { "{}" } else { text }, bounds)?)?)
}

#[cfg(feature = "ssr")]
fn set_status(error: &ApiError) {
    let (status, headers) = error.head();
    if let Some(response) = leptos::prelude::use_context::<leptos_axum::ResponseOptions>() {
        response.set_status(status);
        for (name, value) in &headers {
            response.insert_header(name.clone(), value.clone());
        }
    }
}

#[cfg(not(feature = "ssr"))]
fn decode<Input>(_: &[u8]) -> Result<Input, ApiError> {
    Err(ErrorCode::Unavailable.because("A browser serves no requests.").into())
}

#[cfg(not(feature = "ssr"))]
fn set_status(_: &ApiError) {}
