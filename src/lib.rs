//! The Twokey binary's parts: its command line and its HTTP server.

pub mod cli;
mod config;
mod demo;
mod http;
mod serve;

pub use serve::Server;
