//! Settings, from the command line or the environment first, then the file, then the defaults.

use std::{
    io::{ErrorKind, Write},
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use twokey_engine::{
    CredentialSecret, Database, Limits, SignInLimits, TrajectorySettings, random_secret,
};
use url::Url;

use crate::{
    cli::{ServeOptions, StoreOptions},
    toml_file::TomlFile,
};

const SECRET_FILE: &str = "credential.key";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    listen: Option<String>,
    data: Option<PathBuf>,
    database_url: Option<String>,
    public_url: Option<String>,
    credential_secret: Option<String>,
    trusted_proxies: Vec<IpAddr>,
    limits: Limits,
    sign_in: SignInLimits,
    trajectory: TrajectorySettings,
}

/// Where an instance keeps things.
pub struct Place {
    data: Option<PathBuf>,
    database_url: Option<String>,
    file: File,
}

impl Place {
    pub fn find(options: StoreOptions) -> Result<Self> {
        let mut file = File::default();
        if let Some(path) = &options.config {
            file = TomlFile::read(path)?.parse()?;
            file.data = file.data.map(|data| path.parent().unwrap_or(path).join(data));
        }
        let usual = || Some(directories::BaseDirs::new()?.data_local_dir().join("twokey"));
        Ok(Self {
            data: options.data.or(file.data.take()).or_else(usual),
            database_url: options.database_url.or(file.database_url.take()),
            file,
        })
    }

    pub fn exists(&self) -> bool {
        self.database_url.is_some() || self.data.as_deref().is_some_and(Database::is_in)
    }

    pub fn database(&self) -> Result<Database> {
        Ok(match &self.database_url {
            Some(url) => Database::from_url(url)?,
            None => Database::sqlite_in(self.folder()?)?,
        })
    }

    fn folder(&self) -> Result<&Path> {
        self.data.as_deref().context("found no home folder; name a data folder with --data")
    }

    fn credential_secret(&self) -> Result<CredentialSecret> {
        let secret = match std::env::var("TWOKEY_CREDENTIAL_SECRET")
            .ok()
            .or(self.file.credential_secret.clone())
        {
            Some(secret) => secret,
            None => {
                let folder = self.folder()?;
                let advice = || {
                    format!(
                        "cannot keep {SECRET_FILE} in {}; set TWOKEY_CREDENTIAL_SECRET or --data",
                        folder.display()
                    )
                };
                kept_secret(folder).with_context(advice)?
            }
        };
        CredentialSecret::new(secret).context("the credential secret must have at least 32 bytes")
    }
}

/// Made on the first start, for its owner's eyes only. If two starts race, both get the winner's.
fn kept_secret(folder: &Path) -> Result<String> {
    let path = folder.join(SECRET_FILE);
    if !path.exists() {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", random_secret("").0)?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(&path) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                return Err(failure.error.into());
            }
            _ => {}
        }
    }
    Ok(std::fs::read_to_string(path)?.trim().to_owned())
}

pub struct Config {
    pub listen: String,
    pub database: Database,
    pub public_url: Option<Url>,
    pub credential_secret: CredentialSecret,
    pub trusted_proxies: Vec<IpAddr>,
    pub limits: Limits,
    pub sign_in: SignInLimits,
    pub trajectory: TrajectorySettings,
}

impl Config {
    pub fn load(options: ServeOptions) -> Result<Self> {
        let place = Place::find(options.store)?;
        let public_url = options.public_url.as_ref().or(place.file.public_url.as_ref());
        Ok(Self {
            public_url: public_url.map(|url| read_public_url(url)).transpose()?,
            database: place.database()?,
            credential_secret: place.credential_secret()?,
            listen: options.listen.or(place.file.listen).unwrap_or("127.0.0.1:7420".into()),
            trusted_proxies: place.file.trusted_proxies,
            limits: place.file.limits,
            sign_in: place.file.sign_in,
            trajectory: place.file.trajectory,
        })
    }

    /// The defaults, whatever the environment says, with everything kept in `folder`.
    pub fn on_loopback(port: u16, folder: &Path) -> Result<Self> {
        Ok(Self {
            listen: format!("127.0.0.1:{port}"),
            database: Database::sqlite_in(folder)?,
            public_url: None,
            credential_secret: CredentialSecret::new(random_secret("").0)
                .context("a random secret is too short")?,
            trusted_proxies: Vec::new(),
            limits: Limits::default(),
            sign_in: SignInLimits::default(),
            trajectory: TrajectorySettings::default(),
        })
    }
}

fn read_public_url(text: &str) -> Result<Url> {
    const RULE: &str = "the public URL must look like https://twokey.example.com, with no path";
    let url = Url::parse(text).context(RULE)?;
    let is_origin = url.as_str() == format!("{}/", url.origin().ascii_serialization());
    ensure!(is_origin && matches!(url.scheme(), "http" | "https"), RULE);
    Ok(url)
}
