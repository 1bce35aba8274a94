//! The Twokey binary's parts: its command line and its HTTP server.

mod audit;
mod backup;
pub mod cli;
mod client;
mod config;
mod demo;
mod http;
mod manifest;
mod serve;
mod terminal;
mod toml_file;
mod user;

pub use serve::Server;
