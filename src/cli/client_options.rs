use anyhow::{Context, Result};
use clap::Args;
use twokey_client::{Client, DEFAULT_URL, variable};
use twokey_core::Secret;

#[derive(Args)]
pub struct ClientOptions {
    /// Where Twokey runs. Set TWOKEY_TOKEN to a personal token for it
    #[arg(long, env = "TWOKEY_URL", default_value = DEFAULT_URL)]
    url: String,
}

impl ClientOptions {
    /// The token is no flag, since other users can read a command line.
    pub fn client(&self) -> Result<Client> {
        self.with(variable("TWOKEY_TOKEN"))
    }

    /// For what an agent may do too.
    pub fn any_client(&self) -> Result<Client> {
        self.with(variable("TWOKEY_TOKEN").or(variable("TWOKEY_KEY")))
    }

    fn with(&self, token: Option<String>) -> Result<Client> {
        let token =
            token.context("set TWOKEY_TOKEN to a personal token, made on your account's page")?;
        Ok(Client::new(&self.url)?.with_bearer(&Secret(token)))
    }
}
