//! What runs beside an agent: the API client, `login`, `exec`, the hooks, the MCP gateway and `doctor`.
//! It needs no database and no pages, so it also builds alone, as `twokey-agent`.

mod adapter;
mod cli;
mod client;
mod doctor;
mod exec;
mod hook;
mod login;
mod mcp;
mod private_file;
mod signals;
mod terminal;
mod toml_file;

pub use adapter::{config_folder, is_transient, variable};
pub use cli::AgentCommand;
pub use client::{Client, DEFAULT_URL};
pub use private_file::replace as replace_file;
pub use signals::Signals;
pub use terminal::{ask, is_interactive, printable};
pub use toml_file::TomlFile;
