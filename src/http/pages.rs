//! Server-rendered pages, and sending people to the one that they can use.

use axum::{
    Extension, Router,
    extract::{Request, State},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use leptos::prelude::provide_context;
use twokey_app::{App, api::ApiError, document, return_path, sign_in_path};
use twokey_engine::{Caller, Engine};

use super::assets;

pub fn routes() -> Router<Engine> {
    let mut paths: Vec<_> =
        leptos_axum::generate_route_list(App).iter().map(|route| route.path().to_owned()).collect();
    paths.sort();
    paths.dedup();
    let not_found = |State(engine): State<Engine>, request| render(engine, request);
    paths
        .iter()
        .fold(Router::new(), |router, path| router.route(path, get(page)))
        .fallback(not_found)
}

async fn page(
    State(engine): State<Engine>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<Response, ApiError> {
    let uri = request.uri();
    let is_new = engine.setup_token().await?.is_some();
    let elsewhere = match uri.path() {
        "/setup" => (!is_new).then(|| "/".to_owned()),
        _ if is_new => Some("/setup".to_owned()),
        "/login" if caller.is_anonymous() => None,
        "/login" => {
            let next = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
                .find(|(name, _)| name == "next");
            Some(return_path(next.as_ref().map(|(_, next)| next.as_ref())).to_owned())
        }
        _ => caller
            .is_anonymous()
            .then(|| sign_in_path(uri.path_and_query().map_or("/", |wanted| wanted.as_str()))),
    };
    Ok(match elsewhere {
        Some(path) => Redirect::to(&path).into_response(),
        None => render(engine, request).await,
    })
}

async fn render(engine: Engine, request: Request) -> Response {
    let context = move || provide_context(engine.clone());
    leptos_axum::render_app_async_with_context(context, || document(assets::FOLDER))(request).await
}
