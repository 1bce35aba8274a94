use std::{
    fmt::Display,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use twokey_core::{Domain, Environment, KeyId, Secret};

use crate::{
    client::{Client, DEFAULT_URL},
    toml_file::TomlFile,
};

/// Where Twokey runs, and as which agent to ask.
#[derive(Clone, Serialize, Deserialize)]
pub struct Connection {
    pub url: String,
    pub key: Secret,
    pub domain: Option<Domain>,
    pub environment: Option<Environment>,
}

/// What `twokey login` leaves on this machine.
#[derive(Serialize, Deserialize)]
pub struct SavedLogin {
    #[serde(flatten)]
    pub connection: Connection,
    pub key_id: KeyId,
}

/// The user's own, so that no key is in a file that gets committed.
pub fn config_folder() -> Result<PathBuf> {
    let folders = directories::BaseDirs::new().context("found no home folder")?;
    Ok(folders.config_dir().join("twokey"))
}

impl SavedLogin {
    pub fn path_in(folder: &Path) -> PathBuf {
        folder.join("login.toml")
    }

    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = Self::path_in(folder);
        if !path.try_exists().with_context(|| format!("cannot read {}", path.display()))? {
            return Ok(None);
        }
        Ok(Some(TomlFile::read(&path)?.parse()?))
    }
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn parsed_variable<T>(name: &str) -> Result<Option<T>>
where
    T: FromStr,
    T::Err: Display,
{
    let Some(text) = variable(name) else { return Ok(None) };
    let value = text.parse::<T>().map_err(|rule| anyhow!("{name} {rule}"))?;
    Ok(Some(value))
}

/// Keeps the programs that this one starts from reading the key out of `/proc`.
pub fn hide_environment() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

impl Connection {
    /// That of TWOKEY_KEY, or else the saved login. The key has no command-line flag, since other
    /// users can read a command line.
    pub fn find() -> Result<Self> {
        match variable("TWOKEY_KEY") {
            Some(key) => Self::with_key(key),
            None => Self::of_login(),
        }
    }

    fn of_login() -> Result<Self> {
        let login = match config_folder() {
            Ok(folder) => SavedLogin::read(&folder)?,
            Err(_) => None,
        };
        let saved = login
            .context("TWOKEY_KEY is not set, and this machine is not logged in. Run `twokey login URL`, or set it to an agent's key")?
            .connection;
        // The login's key must reach no other server.
        ensure!(
            variable("TWOKEY_URL").is_none_or(|url| url.trim_end_matches('/') == saved.url),
            "TWOKEY_URL is not {}, where this machine is logged in. Unset it, or set TWOKEY_KEY too",
            saved.url
        );
        Ok(Self {
            domain: parsed_variable("TWOKEY_DOMAIN")?.or(saved.domain),
            environment: parsed_variable("TWOKEY_ENVIRONMENT")?.or(saved.environment),
            ..saved
        })
    }

    fn with_key(key: String) -> Result<Self> {
        ensure!(
            key.chars().all(|letter| letter.is_ascii_graphic()),
            "TWOKEY_KEY is no key. Set it to an agent's key, which starts with twk_"
        );
        Ok(Self {
            url: variable("TWOKEY_URL").unwrap_or(DEFAULT_URL.into()),
            key: Secret(key),
            domain: parsed_variable("TWOKEY_DOMAIN")?,
            environment: parsed_variable("TWOKEY_ENVIRONMENT")?,
        })
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(&self.url)?.with_bearer(&self.key))
    }
}
