//! The Twokey binary's parts: its command line, its HTTP server and the admin's commands.

// `cargo install --git` ignores `.cargo/config.toml`, so the pages' types arrive at their full depth.
#![recursion_limit = "256"]

pub mod cli;
mod demo;
mod server;

pub use server::Server;
