pub(crate) mod logged;
pub(crate) mod oidc;
pub(crate) mod reviewer;

use std::{
    net::IpAddr,
    num::{NonZeroU32, NonZeroU64},
};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use twokey_core::Days;
use twokey_policy::TrajectorySettings;
use url::Url;

use self::{oidc::OidcSettings, reviewer::ReviewerSettings};
use super::signing::SigningKey;

#[derive(Clone)]
pub struct Settings {
    /// Where people reach the console: a scheme, a host and perhaps a port.
    pub public_url: Url,
    pub limits: Limits,
    pub sign_in: SignInSettings,
    pub trajectory: TrajectorySettings,
    pub reviewer: ReviewerSettings,
    pub oidc: Option<OidcSettings>,
    /// Proxies whose `X-Forwarded-For` says who the client is.
    pub trusted_proxies: Vec<IpAddr>,
    pub credential_secret: CredentialSecret,
    pub signing_key: SigningKey,
    /// Requests' content is erased after this long. By default it is kept.
    pub retention_days: Option<Days>,
    /// By default all history stays in the database.
    pub archive: Option<ArchiveSettings>,
}

#[derive(Clone)]
pub struct ArchiveSettings {
    /// Settled requests leave the database once their last event is this old.
    pub days: Days,
    pub folder: std::path::PathBuf,
}

impl ArchiveSettings {
    /// With retention the files hold no content, so a request must not leave before that is due.
    pub fn check(&self, retention: Option<Days>) -> Result<(), String> {
        match retention {
            Some(retention) if self.days.get() < retention.get() => Err(format!(
                "archiving after {} days would drop content that retention keeps for {1}. Archive after {1} days or more",
                self.days.get(),
                retention.get()
            )),
            _ => Ok(()),
        }
    }
}

/// Signs short-lived credentials. At least 32 bytes.
#[derive(Clone)]
pub struct CredentialSecret(String);

impl CredentialSecret {
    pub fn new(secret: String) -> Option<Self> {
        (secret.len() >= 32).then_some(Self(secret))
    }

    /// A value in hex that every replica arrives at, and nobody without the secret.
    pub(crate) fn derive(&self, purpose: &str) -> String {
        // HMAC takes a key of any length.
        let Ok(mac) = Hmac::<Sha256>::new_from_slice(self.bytes()) else {
            return super::digest::random_secret("").0;
        };
        hex::encode(
            mac.chain_update("twokey derive: ").chain_update(purpose).finalize().into_bytes(),
        )
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl Settings {
    /// The defaults, with secrets that last only as long as the process.
    pub fn new(public_url: Url) -> Self {
        Self {
            public_url,
            limits: Limits::default(),
            sign_in: SignInSettings::default(),
            trajectory: TrajectorySettings::default(),
            reviewer: ReviewerSettings::default(),
            oidc: None,
            trusted_proxies: Vec::new(),
            signing_key: SigningKey::random(),
            retention_days: None,
            archive: None,
            credential_secret: CredentialSecret(super::digest::random_secret("").0),
        }
    }

    pub fn origin(&self) -> String {
        self.public_url.origin().ascii_serialization()
    }

    pub fn is_https(&self) -> bool {
        self.public_url.scheme() == "https"
    }
}

macro_rules! nonzero {
    ($number:expr) => {
        const { std::num::NonZero::new($number).unwrap() }
    };
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub body_bytes: NonZeroU32,
    pub nesting: Nesting,
    pub json_values: NonZeroU32,
    pub pending_per_agent: NonZeroU32,
    pub requests_per_second_per_agent: NonZeroU32,
    pub bytes_per_day_per_agent: NonZeroU64,
    pub connections: NonZeroU32,
    /// How long a client may take to send a request's head, or its body, or to take the next of an answer.
    pub client_seconds: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: nonzero!(8 << 20),
            nesting: Nesting(64),
            json_values: nonzero!(1_000_000),
            pending_per_agent: nonzero!(1000),
            requests_per_second_per_agent: nonzero!(1000),
            bytes_per_day_per_agent: nonzero!(4 << 30),
            connections: nonzero!(20_000),
            client_seconds: nonzero!(75),
        }
    }
}

/// At most 100: stored calls are read back, a few levels down, by parsers that stop at 128.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct Nesting(u32);

impl Nesting {
    pub fn get(self) -> u32 {
        self.0
    }
}

impl TryFrom<u32> for Nesting {
    type Error = &'static str;

    fn try_from(levels: u32) -> Result<Self, Self::Error> {
        if !(4..=100).contains(&levels) {
            return Err("must be from 4 to 100");
        }
        Ok(Self(levels))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignInSettings {
    pub idle_minutes: NonZeroU32,
    pub absolute_minutes: NonZeroU32,
    /// Wrong passwords for one name from one address, in five minutes.
    pub failures: NonZeroU32,
    pub passwords: bool,
    /// Each approval under dual control needs a touch of a passkey.
    pub passkey_for_dual_control: bool,
}

impl Default for SignInSettings {
    fn default() -> Self {
        Self {
            idle_minutes: nonzero!(8 * 60),
            absolute_minutes: nonzero!(7 * 24 * 60),
            failures: nonzero!(5),
            passwords: true,
            passkey_for_dual_control: false,
        }
    }
}
