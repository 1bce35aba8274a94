//! The redirects of single sign-on.

use std::{collections::BTreeMap, net::IpAddr};

use axum::{
    Router,
    extract::RawQuery,
    http::{HeaderMap, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use tower_sessions::cookie::{Cookie, SameSite, time::Duration};
use twokey_api::{OIDC_CONNECT_ROUTE, OIDC_ROUTE, return_path};
use twokey_engine::{Caller, Engine, Error, OIDC_CALLBACK_PATH};

use super::{cookie, identify::Identified, origin::SameOrigin, pages};

pub fn routes() -> Router<Engine> {
    Router::new()
        .route(OIDC_CONNECT_ROUTE, get(begin_connecting))
        .route(OIDC_ROUTE, get(begin_sign_in))
        .route(OIDC_CALLBACK_PATH, get(finish))
}

fn pairs(query: Option<String>) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect()
}

/// Carries the flow's sealed state. An empty one ends it.
fn flow_cookie(engine: &Engine, value: &str) -> Cookie<'static> {
    let lifetime = Duration::minutes(if value.is_empty() { 0 } else { 10 });
    let cookie = Cookie::build((format!("{}-oidc", cookie::name(engine)), value.to_owned()));
    cookie
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(engine.settings().is_https())
        .max_age(lifetime)
        .build()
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
            ([(header::SET_COOKIE, flow_cookie(&engine, &state).to_string())], Redirect::to(&url))
                .into_response()
        }
        Err(failure) => pages::refusal(failure),
    }
}

async fn finish(
    Identified(context): Identified,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let ended = flow_cookie(&context, "");
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let sealed_flow =
        lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == ended.name());
    let sealed_flow = sealed_flow.map(|cookie| cookie.value().to_owned()).unwrap_or_default();
    let signed_in = async {
        let (sign_in, next) =
            context.finish_oidc(&sealed_flow, pairs(query), context.address).await?;
        context.set_cookie(sign_in).await?;
        Ok::<_, Error>(next)
    };
    match signed_in.await {
        Ok(next) => {
            ([(header::SET_COOKIE, ended.to_string())], Redirect::to(&next)).into_response()
        }
        Err(failure) => pages::refusal(failure),
    }
}
