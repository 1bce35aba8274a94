//! What is stored of sign-ins, links and passkeys.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use serde::{Deserialize, Serialize};
use twokey_core::{Passkey, SignInId, SignInMethod, Time, UserId, Username};
use twokey_policy::Seq;
use webauthn_rs::prelude as web;

/// Evidence that a person proved who they are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignIn {
    pub(crate) id: SignInId,
    pub(crate) user_id: UserId,
    pub(crate) method: SignInMethod,
    pub(crate) epoch: u32,
    pub(crate) at: Time,
    pub(crate) address: String,
    pub(crate) user_agent: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failures {
    pub since: Time,
    pub count: u64,
    /// Only accounts that exist: what else is typed as a name is often a password.
    pub accounts: BTreeMap<Username, u64>,
    pub addresses: BTreeSet<IpAddr>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredLink {
    pub digest: String,
    pub expires_at: Time,
    /// It works only while they are an admin. `None` if it came from the server's machine.
    pub issuer: Option<UserId>,
    /// Who could use it in the person's place. Empty if its issuer was trusted.
    #[serde(default)]
    pub holders: Vec<Username>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredPasskey {
    pub passkey: Passkey,
    /// Where in the log it was added.
    pub since: Seq,
    pub key: web::Passkey,
}

/// The only thing that an account is found by. A name or an address can pass to someone else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProviderIdentity {
    pub issuer: String,
    pub subject: String,
}

pub(crate) const NO_OLDER_PASSKEY: &str = "This needs a touch of a passkey that you added before the request was made. Add one on your account's page, for later requests.";
