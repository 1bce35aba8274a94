//! Settings, from the command line or the environment first, then the file, then the defaults.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use twokey_engine::{Database, Limits, SignInLimits};
use url::Url;

use crate::cli::ServeOptions;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    listen: Option<String>,
    data: Option<PathBuf>,
    database_url: Option<String>,
    public_url: Option<String>,
    limits: Limits,
    sign_in: SignInLimits,
}

pub struct Config {
    pub listen: String,
    pub database: Database,
    pub public_url: Option<Url>,
    pub limits: Limits,
    pub sign_in: SignInLimits,
}

impl Config {
    pub fn load(options: ServeOptions) -> Result<Self> {
        let file = match &options.config {
            Some(path) => {
                File::read(path).with_context(|| format!("cannot use {}", path.display()))?
            }
            None => File::default(),
        };
        let public_url =
            options.public_url.or(file.public_url).map(|url| read_public_url(&url)).transpose()?;
        let database = match options.database_url.or(file.database_url) {
            Some(url) => Database::from_url(&url)?,
            None => {
                let usual = || Some(directories::BaseDirs::new()?.data_local_dir().join("twokey"));
                let folder = options.data.or(file.data).or_else(usual);
                Database::sqlite_in(
                    &folder.context("found no home folder; name a data folder with --data")?,
                )?
            }
        };
        Ok(Self {
            listen: options.listen.or(file.listen).unwrap_or("127.0.0.1:7420".into()),
            database,
            public_url,
            limits: file.limits,
            sign_in: file.sign_in,
        })
    }
}

impl File {
    fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)?;
        // The parser's own report quotes the line, which may hold the database's password.
        let mut file: Self = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow::anyhow!("line {}: {}", before.split('\n').count(), error.message())
        })?;
        file.data = file.data.map(|data| path.parent().unwrap_or(path).join(data));
        Ok(file)
    }
}

fn read_public_url(text: &str) -> Result<Url> {
    const RULE: &str = "the public URL must look like https://twokey.example.com, with no path";
    let url = Url::parse(text).context(RULE)?;
    let is_origin = url.as_str() == format!("{}/", url.origin().ascii_serialization());
    ensure!(is_origin && matches!(url.scheme(), "http" | "https"), RULE);
    Ok(url)
}
