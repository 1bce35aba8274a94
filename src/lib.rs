//! The Twokey binary's parts: its command line, its HTTP server and the agents' adapters.

// `cargo install --git` ignores `.cargo/config.toml`, so the pages' types arrive at their full depth.
#![recursion_limit = "256"]

mod adapter;
mod audit;
mod backup;
pub mod cli;
mod client;
mod config;
mod demo;
mod doctor;
mod exec;
mod hook;
mod http;
mod manifest;
mod mcp;
mod migrate;
mod requests;
mod serve;
mod signals;
mod terminal;
mod toml_file;
mod user;

pub use serve::Server;
