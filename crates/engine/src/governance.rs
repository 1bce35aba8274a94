//! People, agents, grants and keys, held in memory under one version number. Any change raises
//! the number, so one small read tells whether a copy is current.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use twokey_core::{
    Agent, AgentCode, AgentId, Grant, GrantId, Key, KeyId, List, PageSize, Problem, Role, User,
    UserId, Username,
};
use twokey_policy::{Facts, Operators, Scope, Seq};

use crate::{StoreError, store::Reader};

#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub user: User,
    pub password_hash: String,
    /// Where in the log they were given their roles.
    pub since: Seq,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredKey {
    pub key: Key,
    pub digest: String,
}

/// Rows are shared between versions, so that a copy is cheap.
#[derive(Clone, Default)]
pub struct Governance {
    version: i64,
    accounts: BTreeMap<UserId, Arc<Account>>,
    operators: Operators,
    agents: BTreeMap<AgentId, Arc<Agent>>,
    grants: HashMap<AgentId, Arc<BTreeMap<GrantId, Grant>>>,
    keys: BTreeMap<KeyId, Arc<StoredKey>>,
    key_by_digest: HashMap<Arc<str>, KeyId>,
}

impl Governance {
    pub fn version(&self) -> i64 {
        self.version
    }

    pub fn set_version(&mut self, version: i64) {
        self.version = version;
    }

    pub fn put_account(&mut self, account: Account) {
        let id = account.user.id;
        if account.user.has(Role::Operator) {
            self.operators.insert(id, account.since);
        } else {
            self.operators.remove(&id);
        }
        self.accounts.insert(id, Arc::new(account));
    }

    pub fn put_agent(&mut self, agent: Agent) {
        self.agents.insert(agent.id, Arc::new(agent));
    }

    pub fn put_grant(&mut self, grant: Grant) {
        Arc::make_mut(self.grants.entry(grant.agent_id).or_default()).insert(grant.id, grant);
    }

    pub fn put_key(&mut self, stored: StoredKey) {
        self.key_by_digest.insert(stored.digest.as_str().into(), stored.key.id);
        self.keys.insert(stored.key.id, Arc::new(stored));
    }

    pub fn users(&self) -> impl Iterator<Item = &User> {
        self.accounts.values().map(|account| &account.user)
    }

    pub fn account(&self, id: UserId) -> Option<&Account> {
        self.accounts.get(&id).map(Arc::as_ref)
    }

    pub fn account_named(&self, name: &Username) -> Option<&Account> {
        self.accounts.values().map(Arc::as_ref).find(|account| account.user.username == *name)
    }

    /// For an id that came from the store. People are never deleted.
    pub fn username(&self, id: UserId) -> Result<Username, StoreError> {
        Ok(self.account(id).ok_or(StoreError::Corrupt("user"))?.user.username.clone())
    }

    pub fn operators(&self) -> &Operators {
        &self.operators
    }

    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values().map(Arc::as_ref)
    }

    pub fn agent(&self, id: AgentId) -> Result<&Agent, Problem> {
        self.agents.get(&id).map(Arc::as_ref).ok_or_else(|| Problem::not_found("agent"))
    }

    pub fn agent_coded(&self, code: &AgentCode) -> Option<&Agent> {
        self.agents().find(|agent| agent.code == *code)
    }

    pub fn grants_of(&self, agent: AgentId) -> impl Iterator<Item = &Grant> {
        self.grants.get(&agent).into_iter().flat_map(|grants| grants.values())
    }

    pub fn grant(&self, id: GrantId) -> Result<&Grant, Problem> {
        self.grants
            .values()
            .find_map(|grants| grants.get(&id))
            .ok_or_else(|| Problem::not_found("grant"))
    }

    pub fn keys_of(&self, agent: AgentId) -> impl Iterator<Item = &StoredKey> {
        self.keys.values().map(Arc::as_ref).filter(move |stored| stored.key.agent_id == agent)
    }

    pub fn key(&self, id: KeyId) -> Result<&StoredKey, Problem> {
        self.keys.get(&id).map(Arc::as_ref).ok_or_else(|| Problem::not_found("key"))
    }

    pub fn key_with_digest(&self, digest: &str) -> Option<&Key> {
        Some(&self.keys.get(self.key_by_digest.get(digest)?)?.key)
    }

    pub fn facts(&self, agent: AgentId, scope: Scope) -> Result<Facts, Problem> {
        Ok(Facts::gather(self.agent(agent)?, self.grants_of(agent), scope))
    }
}

/// One page of `items`, which come in the order of their ids. The cursor is the last id.
pub fn page<'a, T: Clone + 'a, Id: Ord + std::str::FromStr + ToString>(
    items: impl Iterator<Item = &'a T>,
    id_of: impl Fn(&T) -> Id,
    limit: Option<PageSize>,
    cursor: Option<String>,
) -> Result<List<T>, Problem> {
    let after = read_cursor::<Id>(cursor)?;
    let mut rest = items.filter(|item| after.as_ref().is_none_or(|after| id_of(item) > *after));
    let items: Vec<T> = rest.by_ref().take(limit.unwrap_or_default().get()).cloned().collect();
    let next_cursor = rest.next().and(items.last()).map(|last| id_of(last).to_string());
    Ok(List { items, next_cursor })
}

pub fn read_cursor<T: std::str::FromStr>(cursor: Option<String>) -> Result<Option<T>, Problem> {
    let read = cursor.map(|cursor| cursor.parse()).transpose();
    read.map_err(|_| Problem::invalid("cursor", "must be a next_cursor from this list"))
}

/// The newest committed copy that this process has seen.
#[derive(Default)]
pub struct GovernanceCache(RwLock<Arc<Governance>>);

impl GovernanceCache {
    /// Outside the writer, a change that commits meanwhile may show in part; the next call reads
    /// it whole. Inside, nothing else can commit, so the copy is exact.
    pub async fn at_least(
        &self,
        version: i64,
        reader: &mut Reader,
    ) -> Result<Arc<Governance>, StoreError> {
        let mut governance = self.0.read().clone();
        if governance.version < version {
            reader.refresh(Arc::make_mut(&mut governance), version).await?;
            self.offer(governance.clone());
        }
        Ok(governance)
    }

    pub fn offer(&self, governance: Arc<Governance>) {
        let mut cached = self.0.write();
        if governance.version > cached.version {
            *cached = governance;
        }
    }
}
