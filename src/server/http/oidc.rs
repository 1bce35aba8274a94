//! The redirects of single sign-on.

use std::{collections::BTreeMap, net::IpAddr};

use axum::{
    Extension, Router,
    extract::{RawQuery, State},
    http::{HeaderMap, header},
    middleware,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use tower_sessions::{
    Session,
    cookie::{Cookie, SameSite, time::Duration},
};
use twokey_api::{ClientAddress, OIDC_CONNECT_ROUTE, OIDC_ROUTE, return_path, set_cookie};
use twokey_engine::{Caller, Engine, Error, OIDC_CALLBACK_PATH};

use super::{cookie, origin, pages};

pub fn routes(engine: &Engine) -> Router<Engine> {
    Router::new()
        .route(OIDC_CONNECT_ROUTE, get(begin_connecting))
        .route_layer(middleware::from_fn_with_state(engine.clone(), origin::refuse_cross_origin))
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

async fn begin_sign_in(
    State(engine): State<Engine>,
    Extension(ClientAddress(from)): Extension<ClientAddress>,
    RawQuery(query): RawQuery,
) -> Response {
    begin(engine, None, from, query).await
}

/// Moves the caller's account to single sign-on.
async fn begin_connecting(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    Extension(ClientAddress(from)): Extension<ClientAddress>,
    RawQuery(query): RawQuery,
) -> Response {
    begin(engine, Some(caller), from, query).await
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
    State(engine): State<Engine>,
    Extension(ClientAddress(from)): Extension<ClientAddress>,
    session: Session,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let ended = flow_cookie(&engine, "");
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let sealed_flow =
        lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == ended.name());
    let sealed_flow = sealed_flow.map(|cookie| cookie.value().to_owned()).unwrap_or_default();
    let signed_in = async {
        let (sign_in, next) = engine.finish_oidc(&sealed_flow, pairs(query), from).await?;
        set_cookie(&session, sign_in, from, &headers).await?;
        Ok::<_, Error>(next)
    };
    match signed_in.await {
        Ok(next) => {
            ([(header::SET_COOKIE, ended.to_string())], Redirect::to(&next)).into_response()
        }
        Err(failure) => pages::refusal(failure),
    }
}
