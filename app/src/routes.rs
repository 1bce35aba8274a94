use leptos::prelude::*;
use leptos_router::{
    SsrMode,
    components::{ParentRoute, Route, Router, Routes},
    path,
};

use crate::{component::scoped, deferred::Deferred, frame::ConsoleFrame, page};

/// The whole HTML page. `assets` is the folder under which the embedded files are served.
#[cfg(feature = "ssr")]
pub fn document(assets: &'static str) -> impl IntoView {
    let nonce = leptos::nonce::use_nonce();
    if let (Some(nonce), Some(response)) = (&nonce, use_context::<leptos_axum::ResponseOptions>()) {
        let policy = format!(
            "default-src 'none'; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'; style-src 'self'; \
             img-src 'self'; manifest-src 'self'; worker-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        );
        if let Ok(policy) = policy.try_into() {
            response.insert_header(http::header::CONTENT_SECURITY_POLICY, policy);
        }
    }
    let start = format!(
        "import init, {{ hydrate }} from '{assets}/app.js'; \
         await init({{ module_or_path: '{assets}/app_bg.wasm' }}); hydrate();"
    );
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <link rel="icon" href=format!("{assets}/icon.svg") />
                <link rel="stylesheet" href=format!("{assets}/app.css") />
                <link rel="manifest" href="/manifest.webmanifest" />
                <link rel="apple-touch-icon" href="/icon-192.png" />
                <script type="module" nonce=nonce>{start}</script>
                <leptos_meta::MetaTags />
            </head>
            <body>
                <App />
            </body>
        </html>
    }
}

/// A page without scripts that says why a sign-in failed.
#[cfg(feature = "ssr")]
pub fn refusal(assets: &'static str, message: String) -> String {
    let page = view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <title>"Not signed in · Twokey"</title>
                <link rel="icon" href=format!("{assets}/icon.svg") />
                <link rel="stylesheet" href=format!("{assets}/app.css") />
            </head>
            <body>
                <main class="entrance">
                    <crate::component::Logo />
                    <div class="panel stack"><h1>"Not signed in"</h1> <p role="alert">{message}</p> <a href="/login">"Back to Twokey"</a></div>
                </main>
            </body>
        </html>
    };
    page.to_html()
}

#[component]
pub fn App() -> impl IntoView {
    leptos_meta::provide_meta_context();
    view! {
        // The first title owns the effect that all later ones use, so it must outlive every page.
        <leptos_meta::Title text="Twokey" />
        <Router>
            <Routes fallback=page::NotFound>
                <Route path=path!("/login") view=page::SignIn ssr=SsrMode::Async />
                <Route path=path!("/setup") view=Deferred::SetUp ssr=SsrMode::Async />
                <Route path=path!("/join") view=Deferred::Join ssr=SsrMode::Async />
                <ParentRoute path=path!("") view=ConsoleFrame ssr=SsrMode::Async>
                    <Route path=path!("agents") view=Deferred::Agents />
                    <Route path=path!("agents/new") view=Deferred::NewAgent />
                    <Route path=path!("agents/:id") view=Deferred::Agent />
                    <Route path=path!("templates") view=Deferred::Templates />
                    <Route path=path!("device") view=Deferred::Device />
                    <Route path=path!("sessions") view=Deferred::Sessions />
                    <Route path=path!("sessions/:id") view=Deferred::Session />
                    <Route path=path!("audit") view=Deferred::Audit />
                    <Route path=path!("audit/requests/:id") view=Deferred::Replay />
                    <Route path=path!("overview") view=Deferred::Overview />
                    <Route path=path!("rules") view=Deferred::Rules />
                    <Route path=path!("account") view=Deferred::Account />
                    <Route path=path!("people") view=Deferred::People />
                    <Route path=path!("settings") view=Deferred::Settings />
                    // One parent for all, so that the list stays as it is while cards change.
                    <ParentRoute path=path!("") view=|| scoped(page::Queue)>
                        <Route path=path!("") view=|| () />
                        <Route path=path!("requests/:id") view=|| () />
                        <Route path=path!("proposals/:id") view=Deferred::Proposal />
                    </ParentRoute>
                </ParentRoute>
            </Routes>
        </Router>
    }
}
