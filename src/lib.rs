//! The Twokey binary's parts: its command line, its HTTP server and the admin's commands.

// `cargo install --git` ignores `.cargo/config.toml`, so the pages' types arrive at their full depth.
#![recursion_limit = "256"]

mod audit;
mod backup;
pub mod cli;
mod config;
mod demo;
mod http;
mod manifest;
mod migrate;
mod requests;
mod serve;
mod user;

pub use serve::Server;
