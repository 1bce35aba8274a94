use std::{io::IsTerminal, path::PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

use twokey_core::{Reason, Secret, Username};

use crate::{client::Client, demo, manifest, serve, user};

/// An approval console for AI agents. Without a command, it serves.
#[derive(Parser)]
#[command(name = "twokey", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: ServeOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(ServeOptions),
    /// Run a throw-away instance on loopback, with agents that send requests
    Demo {
        /// The port to listen on [default: any free one]
        #[arg(long, default_value_t = 0, hide_default_value = true)]
        port: u16,
    },
    /// Write agents, grants and rules as TOML
    Export {
        /// The file to write [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Show how a TOML file differs from the server, and make all of those changes or none
    Apply {
        file: PathBuf,
        /// Only show the differences
        #[arg(long)]
        dry_run: bool,
        /// Why, for the log and for agents' versions
        #[arg(long)]
        reason: Option<Reason>,
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Manage accounts from the server's machine, without signing in
    #[command(subcommand)]
    User(UserCommand),
}

#[derive(Subcommand)]
enum UserCommand {
    /// Give an account a new password, and print it
    ResetPassword {
        username: Username,
        /// Read the new password from standard input instead
        #[arg(long)]
        password_stdin: bool,
        #[command(flatten)]
        store: StoreOptions,
    },
}

#[derive(Args)]
pub struct ServeOptions {
    /// The address to listen on [default: 127.0.0.1:7420]
    #[arg(long, env = "TWOKEY_LISTEN", value_name = "ADDR")]
    pub listen: Option<String>,
    #[command(flatten)]
    pub store: StoreOptions,
    /// Where people reach the console [default: the address listened on]
    #[arg(long, env = "TWOKEY_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<String>,
    /// The least severe log entries to write: error, warn, info or debug
    #[arg(long, env = "TWOKEY_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,
    /// How to write log entries [default: text on a terminal, else json]
    #[arg(long, env = "TWOKEY_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
}

#[derive(Args)]
pub struct StoreOptions {
    /// The folder for the SQLite database and the credential secret [default: the platform's data folder]
    #[arg(long, env = "TWOKEY_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// A postgres:// URL to use instead of SQLite
    #[arg(long, env = "TWOKEY_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// A TOML file with settings and limits
    #[arg(long, env = "TWOKEY_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Args)]
struct ClientOptions {
    /// Where Twokey runs. Set TWOKEY_TOKEN to a personal token for it
    #[arg(long, env = "TWOKEY_URL", default_value = "http://127.0.0.1:7420")]
    url: String,
}

impl ClientOptions {
    /// The token is no flag, since other users can read a command line.
    fn client(&self) -> Result<Client> {
        let token = std::env::var("TWOKEY_TOKEN")
            .context("set TWOKEY_TOKEN to a personal token, made on your account's page")?;
        Ok(Client::new(&self.url)?.with_bearer(&Secret(token)))
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl Cli {
    pub async fn run(self) -> Result<()> {
        match self.command.unwrap_or(Command::Serve(self.serve)) {
            Command::Serve(options) => {
                start_logging(options.log_level, options.log_format);
                serve::run(options).await
            }
            Command::Demo { port } => {
                start_logging(LevelFilter::WARN, None);
                demo::run(port).await
            }
            Command::Export { out, server } => {
                manifest::export(&server.client()?, out.as_deref()).await
            }
            Command::Apply { file, dry_run, reason, server } => {
                manifest::apply(&server.client()?, &file, dry_run, reason).await
            }
            Command::User(UserCommand::ResetPassword { username, password_stdin, store }) => {
                user::reset_password(store, username, password_stdin).await
            }
        }
    }
}

fn start_logging(level: LevelFilter, format: Option<LogFormat>) {
    // Libraries log headers, statements and session ids, so only their errors get through.
    let filter =
        Targets::new().with_default(level.min(LevelFilter::ERROR)).with_target("twokey", level);
    let is_terminal = std::io::stderr().is_terminal();
    let entries =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(is_terminal);
    let entries =
        match format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Text => entries.with_target(false).boxed(),
            LogFormat::Json => entries.json().flatten_event(true).boxed(),
        };
    tracing_subscriber::registry().with(entries).with(filter).init();
}
