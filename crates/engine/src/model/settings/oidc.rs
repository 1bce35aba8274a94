//! The settings of single sign-on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use twokey_core::{GroupName, Label, Role, Secret};

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcSettings {
    pub issuer: String,
    pub client_id: String,
    #[serde(skip_serializing)]
    pub client_secret: Option<Secret>,
    /// For the button on the sign-in page.
    pub name: Option<Label>,
    /// Beside `openid`.
    pub scopes: Option<Vec<String>>,
    pub username_claim: Option<String>,
    pub roles_claim: Option<String>,
    /// For each role, the values of the claim that give it.
    pub roles: BTreeMap<Role, Vec<String>>,
    /// Empty, it leaves groups to admins.
    pub groups_claim: Option<String>,
    /// For each group, the values of the claim that put a person in it. By default its own name.
    #[serde(default)]
    pub groups: BTreeMap<GroupName, Vec<String>>,
}

impl OidcSettings {
    pub fn check(&self) -> Result<(), &'static str> {
        match url::Url::parse(&self.issuer) {
            Ok(url) if url.scheme() != "https" && !twokey_outbound::is_loopback(&url) => {
                Err("oidc.issuer must use https")
            }
            Ok(_) if self.roles.values().all(Vec::is_empty) => {
                Err("oidc.roles gives no role to anyone, so nobody could sign in")
            }
            Ok(_) => Ok(()),
            Err(_) => Err("oidc.issuer must be a URL such as https://login.example.com"),
        }
    }
}
