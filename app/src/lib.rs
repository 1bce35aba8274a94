//! Twokey's pages and its API. This crate is built twice: for the server with `ssr`, and to
//! WebAssembly with `hydrate`.

#![recursion_limit = "256"]

pub mod api;
mod component;
mod console;
mod desktop;
mod frame;
mod live;
mod page;
mod passkey;
mod query_string;
mod routes;

pub use api::{return_path, sign_in_path};
pub use routes::App;
#[cfg(feature = "ssr")]
pub use routes::{document, refusal};

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    console_error_panic_hook::set_once();
    leptos::mount::hydrate_body(App);
}
