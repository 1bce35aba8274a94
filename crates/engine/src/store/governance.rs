use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};
use sqlx::AssertSqlSafe;
use twokey_core::{Agent, Grant, Key, Prohibition, Rule, SignInMethod, User};

use super::{Reader, Transaction, column::from_documents};
use crate::model::{
    channel::StoredChannel,
    content::to_document,
    error::StoreError,
    event::{Actor, EventKind},
    governance::{Account, Governance, Revocation, StoredKey, StoredToken},
    group::StoredGroup,
    proposal::RevokedDemand,
    template::StoredTemplate,
    tool::StoredTool,
};

/// A kind of row that is part of [`Governance`].
pub trait Governed: Serialize + DeserializeOwned + Send {
    const TABLE: &str;
    fn id(&self) -> String;
    fn put_into(self, governance: &mut Governance);
}

macro_rules! governed {
    ($($kind:ty: $table:literal, $($id:ident).+, $put:ident;)+) => {
        $(impl Governed for $kind {
            const TABLE: &str = $table;

            fn id(&self) -> String {
                self.$($id).+.to_string()
            }

            fn put_into(self, governance: &mut Governance) {
                governance.$put(self);
            }
        })+

        impl Reader {
            /// Brings `governance` up to `version` by reading the rows written since its own.
            pub async fn refresh(&mut self, governance: &mut Governance, version: i64) -> Result<(), StoreError> {
                $(self.refresh_table::<$kind>(governance).await?;)+
                governance.set_version(version);
                Ok(())
            }
        }
    };
}

governed! {
    Account: "users", user.id, put_account;
    Agent: "agents", id, put_agent;
    Grant: "grants", id, put_grant;
    StoredKey: "agent_keys", key.id, put_key;
    StoredToken: "tokens", token.id, put_token;
    StoredGroup: "approver_groups", id, put_group;
    StoredChannel: "channels", channel.id, put_channel;
    StoredTemplate: "templates", definition.name, put_template;
    StoredTool: "known_tools", id, put_tool;
    Rule: "rules", id, put_rule;
    Prohibition: "prohibitions", id, put_prohibition;
    Revocation: "credential_revocations", subject, put_revocation;
    RevokedDemand: "revoked_demands", grant_id, put_revoked_demand;
}

impl Reader {
    async fn refresh_table<T: Governed>(
        &mut self,
        governance: &mut Governance,
    ) -> Result<(), StoreError> {
        let sql = format!("SELECT document FROM {} WHERE revision > $1", T::TABLE);
        let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(governance.version());
        for row in from_documents::<T>(query.fetch_all(self.db().await?).await?)? {
            row.put_into(governance);
        }
        Ok(())
    }
}

impl Transaction {
    /// Returns the user as others now see them.
    pub async fn save_account(&mut self, mut account: Account) -> Result<User, StoreError> {
        account.user.groups = account.joined.keys().cloned().collect();
        let mut methods = Vec::new();
        if account.password_hash.is_some() {
            methods.push(SignInMethod::Password);
        }
        if !account.passkeys.is_empty() {
            methods.push(SignInMethod::Passkey);
        }
        if account.identity.is_some() {
            methods.push(SignInMethod::Oidc);
        }
        account.user.sign_in_methods = methods;
        account.was_admin =
            account.has_been_admin() || self.governance.has_been_admin(account.user.id);
        let user = account.user.clone();
        self.save(account).await?;
        Ok(user)
    }

    pub async fn revoke_key(
        &mut self,
        actor: Actor,
        mut stored: StoredKey,
    ) -> Result<Key, StoreError> {
        if stored.key.revoked_at.is_none() {
            stored.key.revoked_at = Some(self.now());
            self.save(stored.clone()).await?;
            let Key { id, agent_id, .. } = stored.key;
            self.record(actor, Some(agent_id), EventKind::KeyRevoked { key_id: id });
        }
        Ok(stored.key)
    }

    /// Inserts or replaces a row, and raises the governance version.
    pub async fn save<T: Governed>(&mut self, row: T) -> Result<(), StoreError> {
        let version = self.governance.version() + 1;
        let sql = format!(
            "INSERT INTO {} (id, revision, document) VALUES ($1, $2, $3) \
             ON CONFLICT (id) DO UPDATE SET revision = $2, document = $3",
            T::TABLE
        );
        let query =
            sqlx::query(AssertSqlSafe(sql)).bind(row.id()).bind(version).bind(to_document(&row)?);
        query.execute(self.db().await?).await?;
        let governance = Arc::make_mut(&mut self.governance);
        row.put_into(governance);
        governance.set_version(version);
        Ok(())
    }
}
