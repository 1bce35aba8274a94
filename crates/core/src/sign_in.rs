//! Passkeys, one-time links and browser sessions.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Items, Label, PasskeyId, Password, RequestId, Role, Secret, SignInId, SignInMethod, Text, Time,
    User, Username,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Invitation {
    pub username: Username,
    pub roles: Items<Role, 1, 4>,
}

/// Whoever opens it chooses the account's passkey or password. It is shown this once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OneTimeLink {
    pub user: User,
    pub url: Secret,
    pub expires_at: Time,
}

/// One browser that a person is signed in with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SignInEntry {
    pub id: SignInId,
    pub method: SignInMethod,
    pub started_at: Time,
    pub active_at: Time,
    pub address: String,
    pub user_agent: String,
    /// Whether it is the one that asks.
    pub current: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SignInRef {
    pub sign_in_id: SignInId,
}

/// What a browser needs in order to use a passkey.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Challenge {
    /// WebAuthn's options, in their JSON form.
    pub options: Value,
    /// To be sent back with the answer, within five minutes.
    pub state: String,
}

/// A passkey's answer to a challenge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Touch {
    pub state: String,
    /// WebAuthn's credential, in its JSON form.
    pub credential: Value,
}

/// What a touch is good for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Purpose {
    Vote { id: RequestId, request_hash: Text<1, 200> },
    ChangePasskeys {},
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passkey {
    pub id: PasskeyId,
    pub name: Label,
    pub created_at: Time,
    pub last_used_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewPasskey {
    pub name: Label,
    pub passkey: Touch,
    /// By one that the person has already, where passkeys guard votes.
    pub touch: Option<Touch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PasskeyRemoval {
    pub passkey_id: PasskeyId,
    pub touch: Option<Touch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinkToken {
    pub token: Secret,
}

/// What the page behind a one-time link offers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Welcome {
    pub username: Username,
    pub is_recovery: bool,
    pub ways: SignInMethods,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    pub token: Secret,
    pub password: Option<Password>,
    pub passkey: Option<Touch>,
}

/// How people can sign in here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignInMethods {
    pub passwords: bool,
    /// Where the console must be opened for passkeys to work, if they can.
    pub passkey_origin: Option<String>,
    /// The name of the single sign-on provider.
    pub provider: Option<String>,
    pub passkey_for_dual_control: bool,
}

/// All that the account page shows of signing in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Security {
    pub passkeys: Vec<Passkey>,
    pub sessions: Vec<SignInEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    pub users: Vec<User>,
    pub groups: Vec<crate::Group>,
    /// Whose one-time link would open, and until when.
    pub links: Vec<(crate::UserId, Time)>,
}
