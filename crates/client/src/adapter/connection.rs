use std::{fmt::Display, str::FromStr};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use twokey_core::{Domain, Environment, Secret};

use crate::client::{Client, DEFAULT_URL};

/// Where Twokey runs, and as which agent to ask.
#[derive(Clone, Serialize, Deserialize)]
pub struct Connection {
    pub url: String,
    pub key: Secret,
    pub domain: Option<Domain>,
    pub environment: Option<Environment>,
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
    /// The key has no command-line flag, since other users can read a command line.
    pub fn from_environment() -> Result<Self> {
        let key = variable("TWOKEY_KEY")
            .context("TWOKEY_KEY is not set. Set it to an agent's key, made on the agent's page")?;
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
