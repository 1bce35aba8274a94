//! The Twokey binary's parts: its command line, its HTTP server and the agents' adapters.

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
