//! The options of the server, and of the commands that open its store.

use std::path::PathBuf;

use clap::Args;
use tracing::level_filters::LevelFilter;
use twokey_core::Days;

use super::logging::LogFormat;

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
    /// Serve https with this certificate chain, in PEM
    #[arg(long, env = "TWOKEY_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "TWOKEY_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Serve Prometheus metrics, to anyone, on this address [default: none]
    #[arg(long, env = "TWOKEY_METRICS_LISTEN", value_name = "ADDR")]
    pub metrics_listen: Option<String>,
    /// Start on PostgreSQL although the signing key or the credential secret has changed
    #[arg(long)]
    pub accept_new_keys: bool,
    /// Take the clock as right although it is behind the log's last event
    #[arg(long)]
    pub accept_clock: bool,
    /// Erase requests' content after this many days [default: keep it]
    #[arg(long, env = "TWOKEY_RETENTION_DAYS", value_name = "N")]
    pub retention_days: Option<Days>,
    /// Move settled requests out of the database after this many days [default: keep them]
    #[arg(long, env = "TWOKEY_ARCHIVE_DAYS", value_name = "N")]
    pub archive_days: Option<Days>,
    /// The folder that they move to [default: archive in the data folder]
    #[arg(long, env = "TWOKEY_ARCHIVE_DIR", value_name = "DIR")]
    pub archive_dir: Option<PathBuf>,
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
