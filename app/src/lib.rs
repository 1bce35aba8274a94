//! Twokey's pages. This crate is built twice: for the server with `ssr`, and to
//! WebAssembly with `hydrate`.

#![recursion_limit = "256"]

mod component;
mod console;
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
pub fn hydrate() {
    console_error_panic_hook::set_once();
    leptos::mount::hydrate_body(App);
}
