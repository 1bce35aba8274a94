//! The settings that the log records.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use twokey_core::Days;
use twokey_policy::TrajectorySettings;

use super::SignInSettings;

/// All that bear on decisions or access. Of secrets and the reviewer's URL, only fingerprints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedSettings {
    /// Twokey's own, so that the log says which release made each decision.
    pub version: String,
    pub verifier_key: String,
    /// Tells two credential secrets apart, and says nothing else of them.
    pub credential_fingerprint: String,
    pub limits: Value,
    pub sign_in: SignInSettings,
    pub trajectory: TrajectorySettings,
    pub reviewer: Value,
    pub reviewer_url_fingerprint: Option<String>,
    pub oidc: Value,
    pub retention_days: Option<Days>,
    #[serde(default)]
    pub archive_days: Option<Days>,
    pub trusted_proxies: Vec<IpAddr>,
}
