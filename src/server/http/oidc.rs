//! The redirects of single sign-on.

use std::{collections::BTreeMap, net::IpAddr};

use axum::{
    Router,
    extract::RawQuery,
    http::{HeaderMap, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use twokey_api::{
    OIDC_CONNECT_ROUTE, OIDC_ROUTE, cookie_name, cookie_value, return_path, set_cookie,
};
use twokey_engine::{Caller, Engine, Error, OIDC_CALLBACK_PATH};

use super::{identify::Identified, origin::SameOrigin, pages};

pub fn routes() -> Router<Engine> {
    Router::new()
        .route(OIDC_CONNECT_ROUTE, get(begin_connecting))
        .route(OIDC_ROUTE, get(begin_sign_in))
        .route(OIDC_CALLBACK_PATH, get(finish))
}

fn pairs(query: Option<String>) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect()
}

const FLOW_SECONDS: i64 = 10 * 60;

/// The name of the cookie that carries the flow's sealed state.
fn flow_cookie(engine: &Engine) -> String {
    format!("{}-oidc", cookie_name(engine))
}

async fn begin_sign_in(Identified(context): Identified, RawQuery(query): RawQuery) -> Response {
    begin(context.engine, None, context.address, query).await
}

/// Moves the caller's account to single sign-on.
async fn begin_connecting(
    Identified(context): Identified,
    _: SameOrigin,
    RawQuery(query): RawQuery,
) -> Response {
    begin(context.engine, Some(context.caller), context.address, query).await
}

async fn begin(
    engine: Engine,
    connecting: Option<Caller>,
    from: IpAddr,
    query: Option<String>,
) -> Response {
    let query = pairs(query);
    let next = return_path(query.get("next").map(String::as_str).filter(|next| next.len() <= 1500));
    match engine.begin_oidc(next, connecting, from).await {
        Ok((url, state)) => {
            let flow = set_cookie(&engine, &flow_cookie(&engine), &state, FLOW_SECONDS);
            ([(header::SET_COOKIE, flow)], Redirect::to(&url)).into_response()
        }
        Err(failure) => pages::refusal(failure),
    }
}

async fn finish(
    Identified(context): Identified,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let flow_cookie = flow_cookie(&context);
    let sealed_flow = cookie_value(&headers, &flow_cookie).unwrap_or_default();
    let signed_in = async {
        let (sign_in, next) =
            context.finish_oidc(&sealed_flow, pairs(query), context.address).await?;
        context.sign_in(sign_in).await?;
        Ok::<_, Error>(next)
    };
    match signed_in.await {
        Ok(next) => {
            let ended = set_cookie(&context, &flow_cookie, "", 0);
            let mut response = ([(header::SET_COOKIE, ended)], Redirect::to(&next)).into_response();
            context.cookie_change.add_to(response.headers_mut());
            response
        }
        Err(failure) => pages::refusal(failure),
    }
}
