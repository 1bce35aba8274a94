//! Settings, from the command line or the environment first, then the file, then the defaults.

pub mod secret;

use std::{
    fmt::Display,
    net::IpAddr,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use twokey_client::{TomlFile, variable};
use twokey_core::{Days, Secret};
use twokey_engine::{
    ArchiveSettings, Clock, CredentialSecret, Database, Engine, Limits, OidcSettings,
    ReviewerSettings, Settings, SignInSettings, SigningKey, TrajectorySettings,
};
use url::Url;

use self::secret::{CREDENTIAL, SIGNING, SecretSource};
use super::{
    options::{ServeOptions, StoreOptions},
    tls::Tls,
};

const UNKNOWN_URL: &str = "http://localhost";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    listen: Option<String>,
    data: Option<PathBuf>,
    database_url: Option<String>,
    public_url: Option<String>,
    tls_cert: Option<PathBuf>,
    tls_key: Option<PathBuf>,
    metrics_listen: Option<String>,
    credential_secret: Option<String>,
    signing_key: Option<String>,
    retention_days: Option<Days>,
    archive_days: Option<Days>,
    archive_dir: Option<PathBuf>,
    trusted_proxies: Vec<IpAddr>,
    limits: Limits,
    sign_in: SignInSettings,
    trajectory: TrajectorySettings,
    reviewer: ReviewerSettings,
    oidc: Option<OidcSettings>,
}

/// Where an instance keeps its database and its secrets.
pub struct Storage {
    data: Option<PathBuf>,
    database_url: Option<String>,
    file: File,
}

impl Storage {
    pub fn find(options: StoreOptions) -> Result<Self> {
        let mut file = File::default();
        if let Some(path) = &options.config {
            file = TomlFile::read(path)?.parse()?;
            for (name, named) in [
                ("data", &mut file.data),
                ("archive_dir", &mut file.archive_dir),
                ("tls_cert", &mut file.tls_cert),
                ("tls_key", &mut file.tls_key),
            ] {
                let Some(named) = named else { continue };
                ensure!(
                    !named.to_string_lossy().trim().is_empty(),
                    "{}: {name} is empty. Give a path, or leave the line out",
                    path.display()
                );
                *named = path.parent().unwrap_or(path).join(&named);
            }
        }
        let default_folder = || Some(directories::BaseDirs::new()?.data_local_dir().join("twokey"));
        Ok(Self {
            data: options.data.or(file.data.take()).or_else(default_folder),
            database_url: options.database_url.or(file.database_url.take()),
            file,
        })
    }

    /// For commands that must not start a new instance by mistake.
    pub fn existing_database(&self) -> Result<Database> {
        let file = match &self.database_url {
            Some(url) => Database::from_url(url)?.file(),
            None => Some(Database::file_in(self.folder()?)),
        };
        ensure!(
            file.is_none_or(|file| file.exists()),
            "found no database; name the server's with --data, --database-url or --config"
        );
        self.database()
    }

    pub fn database(&self) -> Result<Database> {
        Ok(match &self.database_url {
            Some(url) => Database::from_url(url)?,
            None => Database::sqlite_in(self.folder()?)?,
        })
    }

    pub fn folder(&self) -> Result<&Path> {
        self.data.as_deref().context("found no home folder; name a data folder with --data")
    }

    /// `None` unless the options or the file say after how many days.
    pub fn archive(
        &self,
        days: Option<Days>,
        folder: Option<PathBuf>,
    ) -> Result<Option<ArchiveSettings>> {
        let Some(days) = days.or(self.file.archive_days) else { return Ok(None) };
        let folder = match folder.or(self.file.archive_dir.clone()) {
            Some(folder) => folder,
            // There the data folder need not last, and the files are the only copy.
            None if self.database_url.is_some() => {
                bail!(
                    "with --database-url, name a lasting folder for the archive with --archive-dir"
                )
            }
            None => self.folder()?.join("archive"),
        };
        Ok(Some(ArchiveSettings { days, folder }))
    }

    /// The server's, for a command that must not make a new one.
    pub fn existing_signing_key(&self) -> Result<SigningKey> {
        let secret = match self.given(SIGNING) {
            Some(secret) => secret,
            None => SIGNING.read(self.folder()?)?.with_context(|| {
                format!(
                    "found no {}; name the server's folder with --data, or set {}",
                    SIGNING.file, SIGNING.variable
                )
            })?,
        };
        SigningKey::new(&secret).context("the signing key must have at least 32 bytes")
    }

    /// The secret, if it comes from settings instead of its file.
    pub fn given(&self, source: SecretSource) -> Option<String> {
        let in_file =
            if source == SIGNING { &self.file.signing_key } else { &self.file.credential_secret };
        std::env::var(source.variable)
            .ok()
            .or(in_file.clone())
            .map(|secret| secret.trim().to_owned())
    }

    fn secret(&self, source: SecretSource) -> Result<String> {
        match self.given(source) {
            Some(secret) => Ok(secret),
            None => source.read_or_make(self.folder()?),
        }
    }
}

/// For commands that work on the database directly, and serve nobody.
pub async fn open_offline(database: &Database) -> Result<Engine> {
    open_with(database, Settings::new(UNKNOWN_URL.parse()?)).await
}

/// The same, for one that signs what it writes.
pub async fn open_to_sign(database: &Database, signing_key: SigningKey) -> Result<Engine> {
    open_with(database, Settings { signing_key, ..Settings::new(UNKNOWN_URL.parse()?) }).await
}

async fn open_with(database: &Database, settings: Settings) -> Result<Engine> {
    Engine::open(database, settings, Clock::system()).await.context("cannot open the database")
}

pub struct Config {
    pub listen: String,
    pub tls: Option<Tls>,
    pub metrics_listen: Option<String>,
    pub accepts_new_keys: bool,
    pub accepts_clock: bool,
    pub database: Database,
    /// If false, the address listened on takes the public URL's place.
    pub has_public_url: bool,
    pub settings: Settings,
}

impl Config {
    pub fn load(options: ServeOptions) -> Result<Self> {
        let storage = Storage::find(options.store)?;
        let public_url = options.public_url.as_ref().or(storage.file.public_url.as_ref());
        let has_public_url = public_url.is_some();
        let public_url = read_public_url(public_url.map_or(UNKNOWN_URL, String::as_str))?;
        let tls_cert = options.tls_cert.or(storage.file.tls_cert.clone());
        let tls_key = options.tls_key.or(storage.file.tls_key.clone());
        let tls = match (tls_cert, tls_key) {
            (None, None) => None,
            (Some(chain), Some(key)) => Some(Tls::load(chain, key)?),
            _ => bail!("TLS needs both --tls-cert and --tls-key"),
        };
        ensure!(
            tls.is_none() || !has_public_url || public_url.scheme() == "https",
            "with TLS, the public URL must start with https://"
        );
        let retention_days = options.retention_days.or(storage.file.retention_days);
        let archive = storage.archive(options.archive_days, options.archive_dir)?;
        if let Some(archive) = &archive {
            archive.check(retention_days).map_err(anyhow::Error::msg)?;
        }
        let database = storage.database()?;
        let settings = Settings {
            public_url,
            credential_secret: CredentialSecret::new(storage.secret(CREDENTIAL)?)
                .context("the credential secret must have at least 32 bytes")?,
            signing_key: SigningKey::new(&storage.secret(SIGNING)?)
                .context("the signing key must have at least 32 bytes")?,
            trusted_proxies: storage.file.trusted_proxies,
            limits: storage.file.limits,
            sign_in: storage.file.sign_in,
            trajectory: storage.file.trajectory,
            reviewer: with_environment(storage.file.reviewer)?,
            oidc: match storage.file.oidc {
                Some(oidc) => Some(checked_oidc(oidc)?),
                None => None,
            },
            retention_days,
            archive,
        };
        Ok(Self {
            listen: options.listen.or(storage.file.listen).unwrap_or("127.0.0.1:7420".into()),
            tls,
            metrics_listen: options.metrics_listen.or(storage.file.metrics_listen),
            accepts_new_keys: options.accept_new_keys,
            accepts_clock: options.accept_clock,
            database,
            has_public_url,
            settings,
        })
    }

    /// The defaults, whatever the environment says, with everything kept in `folder`.
    pub fn on_loopback(port: u16, folder: &Path) -> Result<Self> {
        Ok(Self {
            listen: format!("127.0.0.1:{port}"),
            tls: None,
            metrics_listen: None,
            accepts_new_keys: false,
            accepts_clock: false,
            database: Database::sqlite_in(folder)?,
            has_public_url: false,
            settings: Settings::new(UNKNOWN_URL.parse()?),
        })
    }
}

fn with_environment(mut reviewer: ReviewerSettings) -> Result<ReviewerSettings> {
    reviewer.url = parsed("TWOKEY_REVIEWER_URL")?.or(reviewer.url);
    reviewer.model = parsed("TWOKEY_REVIEWER_MODEL")?.or(reviewer.model);
    reviewer.key = variable("TWOKEY_REVIEWER_KEY")
        .map(Secret)
        .or(reviewer.key)
        .filter(|key| !key.0.is_empty());
    reviewer.check().map_err(anyhow::Error::msg)?;
    Ok(reviewer)
}

fn checked_oidc(mut oidc: OidcSettings) -> Result<OidcSettings> {
    oidc.client_secret = variable("TWOKEY_OIDC_CLIENT_SECRET").map(Secret).or(oidc.client_secret);
    oidc.check().map_err(anyhow::Error::msg)?;
    Ok(oidc)
}

fn parsed<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>> {
    let Some(text) = variable(name) else { return Ok(None) };
    let value = text.parse::<T>().map_err(|cause| anyhow!("cannot use {name}: {cause}"))?;
    Ok(Some(value))
}

fn read_public_url(text: &str) -> Result<Url> {
    const RULE: &str = "the public URL must look like https://twokey.example.com, with no path";
    let url = Url::parse(text).context(RULE)?;
    let is_origin = url.as_str() == format!("{}/", url.origin().ascii_serialization());
    ensure!(is_origin && matches!(url.scheme(), "http" | "https"), RULE);
    Ok(url)
}
