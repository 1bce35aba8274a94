//! Server-rendered pages, and sending people to the one that they can use.

use std::{collections::BTreeSet, sync::LazyLock};

use axum::{
    Router,
    extract::Request,
    http::header,
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use leptos::prelude::provide_context;
use twokey_api::{ApiError, Context, return_path, sign_in_path};
use twokey_app::{App, document};
use twokey_engine::{Engine, Error};

use super::{assets, identify::Identified};

/// Listed once, since Leptos meanwhile stops loading data in the whole process: a page that another
/// server were rendering would never finish.
static PATHS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    leptos_axum::generate_route_list(App).iter().map(|route| route.path().to_owned()).collect()
});

pub fn routes() -> Router<Engine> {
    let not_found = |Identified(context): Identified, request| render(context, request);
    let mut router = Router::<Engine>::new();
    for path in PATHS.iter() {
        router = router.route(path, get(page));
    }
    router.fallback(not_found)
}

async fn page(Identified(context): Identified, request: Request) -> Result<Response, ApiError> {
    let Context { engine, caller, .. } = &context;
    let uri = request.uri();
    let is_new = engine.setup_token().await?.is_some();
    let redirect = match uri.path() {
        "/setup" if is_new => None,
        "/setup" => Some("/".to_owned()),
        // The first account can come from single sign-on.
        _ if is_new && engine.settings().oidc.is_none() => Some("/setup".to_owned()),
        "/join" => None,
        "/login" if caller.is_anonymous() => None,
        "/login" => {
            let next = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
                .find(|(name, _)| name == "next");
            Some(return_path(next.as_ref().map(|(_, next)| next.as_ref())).to_owned())
        }
        _ if caller.is_anonymous() => {
            Some(sign_in_path(uri.path_and_query().map_or("/", |wanted| wanted.as_str())))
        }
        _ => None,
    };
    Ok(match redirect {
        Some(path) => Redirect::to(&path).into_response(),
        None => render(context, request).await,
    })
}

async fn render(context: Context, request: Request) -> Response {
    let provide = move || provide_context(context.clone());
    leptos_axum::render_app_async_with_context(provide, || document(assets::FOLDER))(request).await
}

/// A page for a redirect that failed, which has no page of its own.
pub fn refusal(failure: Error) -> Response {
    let failure = ApiError::from(failure);
    let page = twokey_app::refusal(assets::FOLDER, failure.error.message.clone());
    let policy = "default-src 'none'; style-src 'self'; img-src 'self'; frame-ancestors 'none'";
    (failure.into_response().status(), [(header::CONTENT_SECURITY_POLICY, policy)], Html(page))
        .into_response()
}
