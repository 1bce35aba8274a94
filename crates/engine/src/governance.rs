//! People, agents, grants, keys and rules, held in memory under one version number. Any change raises
//! the number, so one small read tells whether a copy is current.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use twokey_core::{
    Agent, AgentCode, AgentId, ChannelId, Grant, GrantId, GroupId, GroupName, Key, KeyId, Problem,
    Prohibition, ProhibitionId, Role, Rule, RuleId, Time, Token, TokenId, ToolName, User, UserId,
    Username,
};
use twokey_policy::{Operator, Operators, Policy, Seq};

use crate::{
    Settings, StoreError,
    channel::StoredChannel,
    credential::StoredCredential,
    group::StoredGroup,
    sign_in::{ProviderIdentity, StoredLink, StoredPasskey},
    store::Reader,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub user: User,
    pub password_hash: Option<String>,
    pub passkeys: Vec<StoredPasskey>,
    /// Set if it uses single sign-on.
    pub identity: Option<ProviderIdentity>,
    pub link: Option<StoredLink>,
    /// Where in the log they joined each of their groups.
    pub joined: BTreeMap<GroupName, Seq>,
    /// Where in the log they last became an operator, or had their way of signing in replaced.
    pub since: Seq,
    /// Raising it ends all their sign-ins.
    pub epoch: u32,
}

impl Account {
    pub fn can_sign_in(&self, settings: &Settings) -> bool {
        self.identity
            .as_ref()
            .zip(settings.oidc.as_ref())
            .is_some_and(|(identity, oidc)| identity.issuer == oidc.issuer)
            || !self.passkeys.is_empty()
            || self.password_hash.is_some() && settings.sign_in.passwords
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredToken {
    pub token: Token,
    pub digest: String,
}

/// Ends one credential, or all that an agent was issued before `seq`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Revocation {
    /// The id of the credential or the agent.
    pub subject: String,
    pub seq: Seq,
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
    tokens: BTreeMap<TokenId, Arc<StoredToken>>,
    rules: BTreeMap<RuleId, Arc<Rule>>,
    prohibitions: BTreeMap<ProhibitionId, Arc<Prohibition>>,
    groups: BTreeMap<GroupId, Arc<StoredGroup>>,
    channels: BTreeMap<ChannelId, Arc<StoredChannel>>,
    revocations: HashMap<Arc<str>, Seq>,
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
            self.operators.insert(
                id,
                Operator {
                    name: account.user.username.clone(),
                    since: account.since,
                    groups: account.joined.clone(),
                },
            );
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

    pub fn put_token(&mut self, stored: StoredToken) {
        self.tokens.insert(stored.token.id, Arc::new(stored));
    }

    pub fn put_rule(&mut self, rule: Rule) {
        self.rules.insert(rule.id, Arc::new(rule));
    }

    pub fn put_prohibition(&mut self, prohibition: Prohibition) {
        self.prohibitions.insert(prohibition.id, Arc::new(prohibition));
    }

    pub fn put_revocation(&mut self, revocation: Revocation) {
        self.revocations.insert(revocation.subject.into(), revocation.seq);
    }

    pub fn put_group(&mut self, group: StoredGroup) {
        match group.deleted {
            true => self.groups.remove(&group.id),
            false => self.groups.insert(group.id, Arc::new(group)),
        };
    }

    pub fn put_channel(&mut self, stored: StoredChannel) {
        match stored.destination {
            None => self.channels.remove(&stored.channel.id),
            Some(_) => self.channels.insert(stored.channel.id, Arc::new(stored)),
        };
    }

    pub fn groups(&self) -> impl Iterator<Item = &StoredGroup> {
        self.groups.values().map(Arc::as_ref)
    }

    pub fn group(&self, id: GroupId) -> Result<&StoredGroup, Problem> {
        find(&self.groups, id, "group")
    }

    pub fn channels(&self) -> impl Iterator<Item = &StoredChannel> {
        self.channels.values().map(Arc::as_ref)
    }

    pub fn channel(&self, id: ChannelId) -> Result<&StoredChannel, Problem> {
        find(&self.channels, id, "channel")
    }

    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.accounts.values().map(Arc::as_ref)
    }

    pub fn users(&self) -> impl Iterator<Item = &User> {
        self.accounts.values().map(|account| &account.user)
    }

    pub fn account(&self, id: UserId) -> Result<&Account, Problem> {
        find(&self.accounts, id, "user")
    }

    pub fn enabled_user(&self, name: &Username) -> Option<&User> {
        self.account_named(name).map(|account| &account.user).filter(|user| !user.disabled)
    }

    pub fn account_named(&self, name: &Username) -> Option<&Account> {
        self.accounts.values().map(Arc::as_ref).find(|account| account.user.username == *name)
    }

    pub fn id_of(&self, name: &Username) -> Result<UserId, Problem> {
        Ok(self.account_named(name).ok_or_else(|| Problem::not_found("user"))?.user.id)
    }

    /// For an id that came from the store. People are never deleted.
    pub fn username(&self, id: UserId) -> Result<Username, StoreError> {
        Ok(self.account(id).map_err(|_| StoreError::Corrupt("user"))?.user.username.clone())
    }

    pub fn operators(&self) -> &Operators {
        &self.operators
    }

    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values().map(Arc::as_ref)
    }

    pub fn agent(&self, id: AgentId) -> Result<&Agent, Problem> {
        find(&self.agents, id, "agent")
    }

    pub fn agent_coded(&self, code: &AgentCode) -> Option<&Agent> {
        self.agents().find(|agent| agent.code == *code)
    }

    pub fn grants_of(&self, agent: AgentId) -> impl Iterator<Item = &Grant> {
        self.grants.get(&agent).into_iter().flat_map(|grants| grants.values())
    }

    pub fn live_grants_of(&self, agent: AgentId, now: Time) -> impl Iterator<Item = &Grant> {
        self.grants_of(agent).filter(move |grant| grant.is_live(now))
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
        find(&self.keys, id, "key")
    }

    pub fn key_with_digest(&self, digest: &str) -> Option<&Key> {
        Some(&self.keys.get(self.key_by_digest.get(digest)?)?.key)
    }

    pub fn tokens_of(&self, user: UserId) -> impl Iterator<Item = &StoredToken> {
        self.tokens.values().map(Arc::as_ref).filter(move |stored| stored.token.user_id == user)
    }

    pub fn token(&self, id: TokenId) -> Result<&StoredToken, Problem> {
        find(&self.tokens, id, "token")
    }

    pub fn token_with_digest(&self, digest: &str) -> Option<&Token> {
        self.tokens.values().find(|stored| stored.digest == digest).map(|stored| &stored.token)
    }

    /// By itself, with all of its agent's, or with the key that issued it.
    pub fn has_revoked(&self, stored: &StoredCredential) -> bool {
        let credential = &stored.credential;
        let ends = |subject: String| {
            self.revocations.get(subject.as_str()).is_some_and(|seq| *seq > stored.issued)
        };
        let key = credential.key_id.and_then(|id| self.keys.get(&id));
        ends(credential.id.to_string())
            || ends(credential.agent_id.to_string())
            || key.is_some_and(|stored| stored.key.revoked_at.is_some())
    }

    pub fn live_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.values().map(Arc::as_ref).filter(|rule| rule.revoked_at.is_none())
    }

    pub fn rule(&self, id: RuleId) -> Result<&Rule, Problem> {
        find(&self.rules, id, "rule")
    }

    pub fn live_prohibitions(&self) -> impl Iterator<Item = &Prohibition> {
        self.prohibitions
            .values()
            .map(Arc::as_ref)
            .filter(|prohibition| prohibition.revoked_at.is_none())
    }

    pub fn prohibition(&self, id: ProhibitionId) -> Result<&Prohibition, Problem> {
        find(&self.prohibitions, id, "prohibition")
    }

    pub fn prohibits(&self, tool: &str) -> bool {
        twokey_policy::is_prohibited(tool, self.live_prohibitions())
    }

    pub fn policy(
        &self,
        agent: AgentId,
        tool: &ToolName,
        now: Time,
    ) -> Result<Policy<&Grant, &Rule>, Problem> {
        let (grants, is_prohibited) = (self.grants_of(agent), self.prohibits(tool.as_str()));
        Ok(Policy::gather(self.agent(agent)?, tool, grants, self.live_rules(), is_prohibited, now))
    }
}

fn find<'a, Id: Ord, T>(
    rows: &'a BTreeMap<Id, Arc<T>>,
    id: Id,
    what: &str,
) -> Result<&'a T, Problem> {
    rows.get(&id).map(Arc::as_ref).ok_or_else(|| Problem::not_found(what))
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
        let mut governance = self.last();
        if governance.version < version {
            reader.refresh(Arc::make_mut(&mut governance), version).await?;
            self.offer(governance.clone());
        }
        Ok(governance)
    }

    pub fn last(&self) -> Arc<Governance> {
        self.0.read().clone()
    }

    pub fn offer(&self, governance: Arc<Governance>) {
        let mut cached = self.0.write();
        if governance.version > cached.version {
            *cached = governance;
        }
    }
}
