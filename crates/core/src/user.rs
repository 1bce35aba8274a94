use serde::{Deserialize, Serialize};

use crate::{GroupName, Items, Text, Time, UserId, Username};

words! {
    Role {
        /// Manages people, agents and rules.
        Admin = "admin",
        /// Votes on requests.
        Operator = "operator",
        /// Reads.
        Auditor = "auditor",
        /// Has personal agents, and nothing else.
        Member = "member",
    }
}

words! {
    /// How a person proved who they are.
    SignInMethod {
        Password = "password",
        Passkey = "passkey",
        /// Single sign-on.
        Oidc = "oidc",
    }
}

/// A password of 8 to 1,000 characters.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Password(pub Text<8, 1000>);

/// Text that debug output must never show.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[serde(transparent)]
pub struct Secret(pub String);

impl std::fmt::Debug for Password {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Password(..)")
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret(..)")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct User {
    pub id: UserId,
    pub username: Username,
    pub roles: Vec<Role>,
    pub groups: Vec<GroupName>,
    /// Empty until an invited person has joined.
    pub sign_in_methods: Vec<SignInMethod>,
    pub disabled: bool,
    pub created_at: Time,
    /// Set while the account does not count as a separate person.
    #[serde(default)]
    pub unconfirmed: Option<Unconfirmed>,
}

/// An admin has made, reset or promoted the account, and so could be using it. It works for single
/// approvals, but not for two-person calls or proposals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Unconfirmed {
    /// Who could be using it. Any other admin can confirm it.
    pub by: Vec<Username>,
    /// The number of the event that last made it so.
    pub event: i64,
    /// When it first became so.
    pub since: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Confirmation {
    pub user_id: UserId,
    /// The `unconfirmed.event` that the caller saw. If given, any other is refused as stale.
    pub event: Option<i64>,
}

impl User {
    /// The person, and whoever else could be using their account.
    pub fn possible_holders(&self) -> Vec<Username> {
        let mut holders = vec![self.username.clone()];
        if let Some(unconfirmed) = &self.unconfirmed {
            holders.extend(unconfirmed.by.iter().cloned());
        }
        holders
    }
    /// Whether they can use Twokey at all. Single sign-on can leave a person without a role.
    pub fn has_access(&self) -> bool {
        !self.disabled && !self.roles.is_empty()
    }

    /// Whether they have a role in running the instance, and are not just a member.
    pub fn is_staff(&self) -> bool {
        self.has(Role::Admin) || self.has(Role::Operator) || self.has(Role::Auditor)
    }

    pub fn has(&self, role: Role) -> bool {
        !self.disabled && self.roles.contains(&role)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    pub username: Username,
    pub password: Password,
    pub roles: Items<Role, 1, 4>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct UserRef {
    pub user_id: UserId,
}

/// Both fields take any text, so that a misspelled name gets the answer of a wrong password.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub username: String,
    pub password: Secret,
}

/// The first account, made with the one-time link that the server prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FirstUser {
    pub token: Secret,
    pub username: Username,
    pub password: Password,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewRoles {
    pub user_id: UserId,
    pub roles: Items<Role, 1, 4>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PasswordReset {
    pub user_id: UserId,
    pub password: Password,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PasswordChange {
    pub current_password: Secret,
    pub new_password: Password,
}
