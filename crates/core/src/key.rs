//! What callers prove themselves with: agents' keys and credentials, and people's tokens.

use serde::{Deserialize, Serialize};

use crate::{
    AgentId, CredentialId, Domain, Environment, Items, KeyId, Label, Secret, Time, TokenId, UserId,
    Username,
};

/// An agent's long-lived key, without its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Key {
    pub id: KeyId,
    pub agent_id: AgentId,
    pub name: Label,
    /// Every request made with the key is on this person's behalf.
    pub on_behalf_of: Option<Username>,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
    /// To the minute.
    pub last_used_at: Option<Time>,
}

impl Key {
    pub fn is_live(&self, now: Time) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|end| now < end)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub agent_id: AgentId,
    pub name: Label,
    pub on_behalf_of: Option<Username>,
    pub expires_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CreatedKey {
    pub id: KeyId,
    /// The bearer token. Twokey keeps only its digest, so this is the one time that it is shown.
    pub key: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct KeyRef {
    pub key_id: KeyId,
}

/// An agent's short-lived credential, without its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Credential {
    pub id: CredentialId,
    pub agent_id: AgentId,
    /// The key that it was issued with, and ends with. Null if a person issued it.
    pub key_id: Option<KeyId>,
    pub domains: Vec<Domain>,
    pub environments: Vec<Environment>,
    pub created_at: Time,
    pub expires_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewCredential {
    /// An agent leaves this out.
    pub agent_id: Option<AgentId>,
    /// From 60 to 900; by default 300.
    #[cfg_attr(feature = "schema", schemars(range(min = 60, max = 900)))]
    pub ttl_seconds: Option<u32>,
    /// By default all of the agent's.
    pub domains: Option<Items<Domain, 1, 200>>,
    /// By default all of the agent's.
    pub environments: Option<Items<Environment, 1, 3>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct IssuedCredential {
    #[serde(flatten)]
    pub credential: Credential,
    /// The bearer token, shown this once.
    pub token: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CredentialRef {
    pub credential_id: CredentialId,
}

words! {
    /// What a personal token may do, within its person's roles. Every token may read.
    TokenScope {
        Read = "read",
        /// All changes other than to accounts, such as to agents, grants, rules, groups and channels.
        Policy = "policy",
        /// Creating, inviting, disabling, resetting and promoting accounts.
        Accounts = "accounts",
    }
}

impl TokenScope {
    pub fn usual() -> Vec<Self> {
        vec![Self::Read, Self::Policy]
    }
}

/// A person's token for scripts, without its secret. It cannot vote or claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Token {
    pub id: TokenId,
    pub user_id: UserId,
    pub name: Label,
    #[serde(default = "TokenScope::usual")]
    pub scopes: Vec<TokenScope>,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub revoked_at: Option<Time>,
    /// To the minute.
    pub last_used_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: Label,
    /// By default `read` and `policy`.
    pub scopes: Option<Items<TokenScope, 1, 3>>,
    pub expires_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CreatedToken {
    pub id: TokenId,
    /// The bearer token, shown this once.
    pub token: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TokenRef {
    pub token_id: TokenId,
}
