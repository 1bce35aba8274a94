use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use twokey_core::{Domain, Environment, Secret};

use crate::client::{Client, USUAL_URL};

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

/// Keeps the programs that this one starts from reading the key out of `/proc`.
pub fn hide_environment() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

impl Connection {
    /// The key is no flag, since other users can read a command line.
    pub fn from_environment() -> Result<Self> {
        let key = variable("TWOKEY_KEY")
            .context("TWOKEY_KEY is not set. Set it to an agent's key, made on the agent's page")?;
        ensure!(
            key.chars().all(|letter| letter.is_ascii_graphic()),
            "TWOKEY_KEY is no key. Set it to an agent's key, which starts with twk_"
        );
        let domain = variable("TWOKEY_DOMAIN")
            .map(|name| name.parse().map_err(|rule| anyhow!("TWOKEY_DOMAIN {rule}")));
        let environment = variable("TWOKEY_ENVIRONMENT")
            .map(|name| name.parse().map_err(|rule| anyhow!("TWOKEY_ENVIRONMENT {rule}")));
        Ok(Self {
            url: variable("TWOKEY_URL").unwrap_or(USUAL_URL.into()),
            key: Secret(key),
            domain: domain.transpose()?,
            environment: environment.transpose()?,
        })
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(&self.url)?.with_bearer(&self.key))
    }
}
