use std::{io::IsTerminal, path::PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

use twokey_core::{Days, Reason, Secret, Username};

use crate::{audit, backup, client::Client, config::Place, demo, manifest, serve, user};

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
        /// Only show the differences, and how past requests would have gone with them
        #[arg(long)]
        dry_run: bool,
        /// How many days of past requests a dry run tries [default: 7]
        #[arg(long, value_name = "N", requires = "dry_run")]
        days: Option<Days>,
        /// Why, for the log and for agents' versions
        #[arg(long)]
        reason: Option<Reason>,
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Take the log off the server, and verify it
    #[command(subcommand)]
    Audit(AuditCommand),
    /// Copy a SQLite instance's database, also while it runs
    Backup {
        file: PathBuf,
        /// Also copy the key files, into this folder
        #[arg(long, value_name = "DIR")]
        keys: Option<PathBuf>,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Bring a backup back, and end all that was open in it
    Restore {
        /// Leave this out after recovering the database by other means, as with PostgreSQL
        file: Option<PathBuf>,
        /// Also bring back the key files from this folder
        #[arg(long, value_name = "DIR")]
        keys: Option<PathBuf>,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Manage accounts from the server's machine, without signing in
    #[command(subcommand)]
    User(UserCommand),
}

#[derive(Subcommand)]
enum AuditCommand {
    /// Write the whole log as JSON Lines, with signed checkpoints
    Export {
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Leave out calls, comments and all other content. The log still verifies
        #[arg(long)]
        no_content: bool,
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Print the latest checkpoint, to be kept somewhere else
    Checkpoint {
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Check an export or a receipt, offline. Exits with 0 if it verifies, else 1
    Verify {
        file: PathBuf,
        /// The verifier key. Give each, if the signing key has been changed
        #[arg(long = "key", value_name = "VERIFIER_KEY", required = true)]
        keys: Vec<String>,
        /// A checkpoint saved earlier, to catch a log that was cut short or rewritten
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
    },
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
    /// Erase requests' content after this many days [default: keep it]
    #[arg(long, env = "TWOKEY_RETENTION_DAYS", value_name = "N")]
    pub retention_days: Option<Days>,
    /// The least severe log entries to write: error, warn, info or debug
    #[arg(long, env = "TWOKEY_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,
    /// How to write log entries [default: text on a terminal, else json]
    #[arg(long, env = "TWOKEY_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
}

#[derive(Args)]
pub struct StoreOptions {
    /// The folder for the SQLite database and the key files [default: the platform's data folder]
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
            Command::Apply { file, dry_run, days, reason, server } => {
                manifest::apply(&server.client()?, &file, dry_run, days, reason).await
            }
            Command::Audit(AuditCommand::Export { out, no_content, server }) => {
                audit::export(&server.client()?, &out, !no_content).await
            }
            Command::Audit(AuditCommand::Checkpoint { server }) => {
                audit::checkpoint(&server.client()?).await
            }
            Command::Audit(AuditCommand::Verify { file, keys, checkpoint }) => {
                audit::verify(&file, &keys, checkpoint.as_deref())
            }
            Command::Backup { file, keys, store } => {
                backup::backup(&Place::find(store)?, &file, keys.as_deref()).await
            }
            Command::Restore { file, keys, store } => {
                backup::restore(&Place::find(store)?, file.as_deref(), keys.as_deref()).await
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
