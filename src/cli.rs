//! The command line. The admin's commands are its modules, and the agents' come from the client's crate.

mod archive;
mod audit;
mod backup;
mod client_options;
mod follow;
mod manifest;
mod migrate;
mod policy_files;
mod requests;
mod user;

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime;
use tracing::level_filters::LevelFilter;
use twokey_client::AgentCommand;
use twokey_core::{Count, Days, Reason, State, Username};

use twokey_engine::Extent;

use self::client_options::ClientOptions;
use crate::{
    demo,
    server::{
        self,
        config::Storage,
        logging::{LogFormat, start_logging},
        options::{ServeOptions, StoreOptions},
    },
};

/// An approval console for AI agents. Without a command, it serves.
#[derive(Parser)]
#[command(name = "twokey", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<AnyCommand>,
    #[command(flatten)]
    serve: ServeOptions,
}

#[derive(Subcommand)]
enum AnyCommand {
    #[command(flatten)]
    Server(Command),
    #[command(flatten)]
    Agent(AgentCommand),
}

// Deferred, so that a hook does not spend its time building these commands' options.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run the server
    Serve(ServeOptions),
    /// Run a throw-away instance on loopback, with agents that send requests
    Demo {
        /// The port to listen on [default: any free one]
        #[arg(long, default_value_t = 0, hide_default_value = true)]
        port: u16,
    },
    /// Show the queue
    #[command(subcommand)]
    Requests(RequestsCommand),
    /// Write groups, templates, agents, grants and rules as TOML
    Export {
        /// The file to write [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Show how TOML files differ from the server, and make all of those changes or none
    Apply {
        /// Files, or folders of *.toml files, that are applied as one
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Remove the rules, prohibited tools, groups and templates that are not listed, without asking
        #[arg(long)]
        prune: bool,
        /// Only show the differences, and how past requests would have gone with them
        #[arg(long)]
        dry_run: bool,
        /// How many days of past requests a dry run tries [default: 7]
        #[arg(long, value_name = "N", requires = "dry_run")]
        days: Option<Days>,
        /// If the changes need another admin, wait for their decision. Without this, exit with 3
        #[arg(long, conflicts_with = "dry_run")]
        wait: bool,
        /// Why, for the log and for agents' versions
        #[arg(long)]
        reason: Option<Reason>,
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Take the log off the server, and verify it
    #[command(subcommand)]
    Audit(AuditCommand),
    /// Move old, settled requests out of the database into signed files, also while it runs
    Archive {
        /// Move those whose last event is older than this
        #[arg(long, alias = "archive-days", env = "TWOKEY_ARCHIVE_DAYS", value_name = "N")]
        days: Option<Days>,
        /// The folder that they move to [default: archive in the data folder]
        #[arg(long, env = "TWOKEY_ARCHIVE_DIR", value_name = "DIR")]
        archive_dir: Option<PathBuf>,
        #[command(flatten)]
        store: StoreOptions,
    },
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
    /// Move a stopped SQLite instance to an empty PostgreSQL database
    Migrate {
        /// A postgres:// URL. PGPASSWORD keeps its password off the command line
        #[arg(long, value_name = "URL")]
        to: String,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Manage accounts from the server's machine, without signing in
    #[command(subcommand)]
    User(UserCommand),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum RequestsCommand {
    /// List requests, newest first
    List {
        #[arg(long, default_value = "pending_approval")]
        state: State,
        /// In any state
        #[arg(long, conflicts_with = "state")]
        all: bool,
        #[arg(long, default_value = "100")]
        limit: Count<1_000_000>,
        /// Print JSON Lines
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Print requests as they join and leave the queue
    Watch {
        /// Print JSON Lines
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        server: ClientOptions,
    },
}

#[derive(Subcommand)]
enum AuditCommand {
    /// Write the log as JSON Lines, with signed checkpoints. What is archived is left out
    Export {
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Leave out calls, comments and all other content. The log still verifies
        #[arg(long)]
        no_content: bool,
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Print each event as a line of JSON, from where it last stopped, and wait for more
    Follow {
        #[command(flatten)]
        options: follow::FollowOptions,
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Print the latest checkpoint, to be kept somewhere else
    Checkpoint {
        #[command(flatten)]
        server: ClientOptions,
    },
    /// Check an export, with any archive, or a receipt, offline. Exits with 0 if it verifies, else 1
    Verify {
        /// A receipt, or exports and the archive's files or folder
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Accept files that start after the log's first event
        #[arg(long)]
        partial: bool,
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
    /// Let an account count as a separate person, where no second admin is left to confirm it
    Confirm {
        username: Username,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Print a one-time link with which an account chooses a new passkey or password
    Recover {
        username: Username,
        #[command(flatten)]
        store: StoreOptions,
    },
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

impl Cli {
    /// Returns the exit code.
    pub fn run(self) -> Result<u8> {
        let command = match self.command {
            Some(AnyCommand::Agent(command)) => return command.run(),
            Some(AnyCommand::Server(command)) => command,
            None => Command::Serve(self.serve),
        };
        let mut runtime = match command {
            Command::Serve(_) | Command::Demo { .. } => runtime::Builder::new_multi_thread(),
            _ => runtime::Builder::new_current_thread(),
        };
        let runtime = runtime.enable_all().build()?;
        let result = runtime.block_on(command.run());
        // A read of standard input cannot be cancelled, and would keep the process alive.
        runtime.shutdown_background();
        result
    }
}

impl Command {
    /// Returns the exit code.
    async fn run(self) -> Result<u8> {
        if let Command::Archive { .. }
        | Command::Restore { .. }
        | Command::Migrate { .. }
        | Command::User(_) = self
        {
            // Opening the database may upgrade it, whose progress is logged.
            start_logging(LevelFilter::INFO, Some(LogFormat::Text));
        }
        let done = match self {
            Command::Requests(RequestsCommand::List { state, all, limit, json, server }) => {
                let state = if all { None } else { Some(state) };
                requests::list(&server.any_client()?, state, limit.get() as usize, json).await
            }
            Command::Requests(RequestsCommand::Watch { json, server }) => {
                requests::watch(&server.any_client()?, json).await
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "twokey", &mut script);
                Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
            }
            Command::Serve(options) => {
                start_logging(options.log_level, options.log_format);
                server::run(options).await
            }
            Command::Demo { port } => {
                start_logging(LevelFilter::WARN, None);
                demo::run(port).await
            }
            Command::Export { out, server } => {
                manifest::export(&server.client()?, out.as_deref()).await
            }
            Command::Apply { paths, prune, dry_run, days, wait, reason, server } => {
                let options = manifest::ApplyOptions { prune, dry_run, days, wait, reason };
                return manifest::apply(&server.client()?, &paths, options).await;
            }
            Command::Audit(AuditCommand::Export { out, no_content, server }) => {
                audit::export(&server.client()?, &out, !no_content).await
            }
            Command::Audit(AuditCommand::Follow { options, server }) => {
                follow::follow(&server.client()?, options).await
            }
            Command::Audit(AuditCommand::Checkpoint { server }) => {
                audit::checkpoint(&server.client()?).await
            }
            Command::Audit(AuditCommand::Verify { files, partial, keys, checkpoint }) => {
                let extent = if partial { Extent::Part } else { Extent::Whole };
                audit::verify(&files, &keys, checkpoint.as_deref(), extent)
            }
            Command::Archive { days, archive_dir, store } => {
                archive::archive(&Storage::find(store)?, days, archive_dir).await
            }
            Command::Backup { file, keys, store } => {
                backup::backup(&Storage::find(store)?, &file, keys.as_deref()).await
            }
            Command::Restore { file, keys, store } => {
                backup::restore(&Storage::find(store)?, file.as_deref(), keys.as_deref()).await
            }
            Command::Migrate { to, store } => migrate::migrate(&Storage::find(store)?, &to).await,
            Command::User(UserCommand::Confirm { username, store }) => {
                user::confirm(store, username).await
            }
            Command::User(UserCommand::Recover { username, store }) => {
                user::recover(store, username).await
            }
            Command::User(UserCommand::ResetPassword { username, password_stdin, store }) => {
                user::reset_password(store, username, password_stdin).await
            }
        };
        done?;
        Ok(0)
    }
}
