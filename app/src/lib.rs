//! Twokey's pages. This crate is built twice: for the server with `ssr`, and to
//! WebAssembly with `hydrate`.

#![recursion_limit = "256"]

mod component;
mod console;
mod deferred;
mod frame;
mod live;
mod page;
mod passkey;
mod push;
mod query_string;
mod routes;

pub use routes::App;
#[cfg(feature = "ssr")]
pub use routes::{document, refusal};
use twokey_api as api;

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub async fn hydrate() {
    use deferred::browser::{is_in_main_module, load, report_failure};

    console_error_panic_hook::set_once();
    if is_in_main_module(&leptos::prelude::location().pathname().unwrap_or_default()) {
        leptos::mount::hydrate_body(App);
        // So that no click waits for it. If this fails, the first click tries again.
        let _ = load().await;
    } else if load().await.is_ok() {
        leptos::mount::hydrate_body(App);
    } else {
        report_failure();
    }
}
