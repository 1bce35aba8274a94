//! People, agents, grants, keys and rules, held in memory under one version number. Any change raises
//! the number, so one small read tells whether a copy is current.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rpds::{RedBlackTreeMapSync as SharedMap, RedBlackTreeSetSync as SharedSet};
use serde::{Deserialize, Serialize};
use twokey_core::{
    Agent, AgentCode, AgentId, AgentStatus, ChannelId, Grant, GrantId, Group, GroupId, GroupName,
    Key, KeyId, Problem, Prohibition, ProhibitionId, Role, Rule, RuleId, TemplateDefinition,
    TemplateName, Time, Token, TokenId, ToolName, User, UserId, Username,
};
use twokey_policy::{AgentPolicy, Policy, Seq, Voter, Voters};

use super::{
    channel::StoredChannel,
    credential::StoredCredential,
    error::StoreError,
    group::StoredGroup,
    proposal::RevokedDemand,
    settings::Settings,
    sign_in::{ProviderIdentity, StoredLink, StoredPasskey},
    template::{BUILT_IN, StoredTemplate, built_in},
    tool::StoredTool,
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
    /// Where in the log they last got or lost access or the operator role, or had their way of signing in replaced.
    pub since: Seq,
    /// Raising it ends all their sign-ins.
    pub epoch: u32,
    /// It stays set if they lose the role.
    #[serde(default)]
    pub was_admin: bool,
}

impl Account {
    /// An invited admin is none until they have joined.
    pub fn has_been_admin(&self) -> bool {
        self.was_admin
            || self.user.roles.contains(&Role::Admin) && !self.user.sign_in_methods.is_empty()
    }
    pub fn can_sign_in(&self, settings: &Settings) -> bool {
        let has_single_sign_on = match (&self.identity, &settings.oidc) {
            (Some(identity), Some(oidc)) => identity.issuer == oidc.issuer,
            _ => false,
        };
        let has_password = self.password_hash.is_some() && settings.sign_in.passwords;
        has_single_sign_on || has_password || !self.passkeys.is_empty()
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
    /// When that one credential expires anyway.
    #[serde(default)]
    pub expires_at: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredKey {
    pub key: Key,
    pub digest: String,
}

/// Versions share all that they have in common, so that neither a copy nor a change grows with the rest.
#[derive(Clone, Default)]
pub struct Governance {
    pub version: i64,
    accounts: SharedMap<UserId, Account>,
    voters: Arc<Voters>,
    admins_ever: SharedSet<UserId>,
    revoked_demands: SharedSet<GrantId>,
    agents: SharedMap<AgentId, Agent>,
    agent_by_code: SharedMap<AgentCode, AgentId>,
    grants: SharedMap<AgentId, SharedMap<GrantId, Grant>>,
    agent_by_grant: SharedMap<GrantId, AgentId>,
    keys: SharedMap<KeyId, StoredKey>,
    key_by_digest: SharedMap<String, KeyId>,
    tokens: SharedMap<TokenId, StoredToken>,
    templates: SharedMap<TemplateName, StoredTemplate>,
    rules: SharedMap<RuleId, Rule>,
    prohibitions: SharedMap<ProhibitionId, Prohibition>,
    groups: SharedMap<GroupId, StoredGroup>,
    channels: SharedMap<ChannelId, StoredChannel>,
    tools: SharedMap<AgentId, SharedMap<ToolName, StoredTool>>,
    pub revocations: SharedMap<String, Revocation>,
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
        if account.user.has_access() {
            Arc::make_mut(&mut self.voters).insert(
                id,
                Voter {
                    name: account.user.username.clone(),
                    is_operator: account.user.has(Role::Operator),
                    is_confirmed: account.user.unconfirmed.is_none(),
                    since: account.since,
                    groups: account.joined.clone(),
                },
            );
        } else {
            Arc::make_mut(&mut self.voters).remove(&id);
        }
        if account.has_been_admin() {
            self.admins_ever.insert_mut(id);
        }
        self.accounts.insert_mut(id, account);
    }

    pub fn has_been_admin(&self, user: UserId) -> bool {
        self.admins_ever.contains(&user)
    }

    /// From then on no admin is trusted alone, whatever becomes of the others.
    pub fn has_had_two_admins(&self) -> bool {
        self.admins_ever.size() >= 2
    }

    pub fn put_revoked_demand(&mut self, demand: RevokedDemand) {
        if demand.stands {
            self.revoked_demands.insert_mut(demand.grant_id);
        } else {
            self.revoked_demands.remove_mut(&demand.grant_id);
        }
    }

    pub fn policy_of<'a>(&'a self, agent: &'a Agent, now: Time) -> AgentPolicy<'a> {
        let still_counts = |grant: &&Grant| {
            self.revoked_demands.contains(&grant.id) && grant.expires_at.is_none_or(|end| now < end)
        };
        AgentPolicy {
            agent,
            live_grants: self.live_grants_of(agent.id, now).collect(),
            revoked_demands: self.grants_of(agent.id).filter(still_counts).collect(),
        }
    }

    pub fn put_agent(&mut self, agent: Agent) {
        self.agent_by_code.insert_mut(agent.code.clone(), agent.id);
        self.agents.insert_mut(agent.id, agent);
    }

    pub fn put_grant(&mut self, grant: Grant) {
        let id = grant.id;
        let agent_id = grant.agent_id;
        let mut grants = self.grants.get(&agent_id).cloned().unwrap_or_default();
        grants.insert_mut(id, grant);
        self.grants.insert_mut(agent_id, grants);
        self.agent_by_grant.insert_mut(id, agent_id);
    }

    pub fn put_key(&mut self, stored: StoredKey) {
        self.key_by_digest.insert_mut(stored.digest.clone(), stored.key.id);
        self.keys.insert_mut(stored.key.id, stored);
    }

    pub fn put_token(&mut self, stored: StoredToken) {
        self.tokens.insert_mut(stored.token.id, stored);
    }

    pub fn put_template(&mut self, stored: StoredTemplate) {
        if stored.deleted {
            self.templates.remove_mut(&stored.definition.name);
        } else {
            self.templates.insert_mut(stored.definition.name.clone(), stored);
        }
    }

    pub fn template(&self, name: &TemplateName) -> Option<StoredTemplate> {
        let stored = self.templates.get(name);
        let Some(built_in) = built_in(name) else { return stored.cloned() };
        let open = stored.and_then(|stored| stored.definition.open);
        let definition = TemplateDefinition { open, ..built_in.definition.clone() };
        Some(StoredTemplate { definition, ..*built_in })
    }

    /// For the field `template` of an input.
    pub fn known_template(&self, name: &TemplateName) -> Result<StoredTemplate, Problem> {
        self.template(name).ok_or_else(|| {
            let templates = self.templates();
            let names =
                Vec::from_iter(templates.iter().map(|known| known.definition.name.as_str()));
            Problem::invalid("template", format!("must be one of: {}", names.join(", ")))
        })
    }

    /// With the built-in ones, by name.
    pub fn templates(&self) -> Vec<StoredTemplate> {
        let built_in = BUILT_IN.iter().map(|template| &template.definition.name);
        let names = BTreeSet::from_iter(built_in.chain(self.templates.keys()));
        names.into_iter().filter_map(|name| self.template(name)).collect()
    }

    /// Without those that are retired.
    pub fn followers<'a>(&'a self, template: &'a TemplateName) -> impl Iterator<Item = &'a Agent> {
        self.agents().filter(move |agent| {
            agent.template.as_ref() == Some(template) && agent.status != AgentStatus::Retired
        })
    }

    /// Whether an allowance or a remembered approval that this person gave the agent at `seq` still counts.
    pub fn still_vouches(&self, user: UserId, seq: Seq, agent: AgentId) -> bool {
        let (Some(voter), Ok(agent)) = (self.voters.get(&user), self.agent(agent)) else {
            return false;
        };
        voter.still_vouches(seq, agent.personal.then_some(&agent.owner))
    }

    /// A personal agent acts for its owner, and so stops with their access.
    pub fn has_lost_its_owner(&self, agent: AgentId) -> bool {
        self.agent(agent)
            .is_ok_and(|agent| agent.personal && !self.voters.contains_key(&agent.owner_id))
    }

    pub fn put_rule(&mut self, rule: Rule) {
        self.rules.insert_mut(rule.id, rule);
    }

    pub fn put_prohibition(&mut self, prohibition: Prohibition) {
        self.prohibitions.insert_mut(prohibition.id, prohibition);
    }

    pub fn put_revocation(&mut self, revocation: Revocation) {
        self.revocations.insert_mut(revocation.subject.clone(), revocation);
    }

    pub fn put_group(&mut self, group: StoredGroup) {
        if group.deleted {
            self.groups.remove_mut(&group.id);
        } else {
            self.groups.insert_mut(group.id, group);
        }
    }

    pub fn put_channel(&mut self, stored: StoredChannel) {
        if stored.destination.is_none() {
            self.channels.remove_mut(&stored.channel.id);
        } else {
            self.channels.insert_mut(stored.channel.id, stored);
        }
    }

    pub fn put_tool(&mut self, stored: StoredTool) {
        let agent_id = stored.agent_id;
        let mut tools = self.tools.get(&agent_id).cloned().unwrap_or_default();
        if stored.forgotten {
            tools.remove_mut(&stored.name);
        } else {
            tools.insert_mut(stored.name.clone(), stored);
        }
        self.tools.insert_mut(agent_id, tools);
    }

    /// By name.
    pub fn tools_of(&self, agent: AgentId) -> impl Iterator<Item = &StoredTool> {
        self.tools.get(&agent).into_iter().flat_map(|tools| tools.values())
    }

    pub fn tool(&self, agent: AgentId, name: &ToolName) -> Option<&StoredTool> {
        self.tools.get(&agent)?.get(name)
    }

    pub fn is_granted_over_mcp(&self, agent: AgentId, tool: &ToolName, now: Time) -> bool {
        self.live_grants_of(agent, now)
            .any(|grant| grant.interface == twokey_core::Interface::Mcp && grant.tool.matches(tool))
    }

    pub fn groups(&self) -> impl Iterator<Item = &StoredGroup> {
        self.groups.values()
    }

    pub fn group(&self, id: GroupId) -> Result<&StoredGroup, Problem> {
        find(&self.groups, id, "group")
    }

    pub fn channels(&self) -> impl Iterator<Item = &StoredChannel> {
        self.channels.values()
    }

    pub fn channel(&self, id: ChannelId) -> Result<&StoredChannel, Problem> {
        find(&self.channels, id, "channel")
    }

    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.accounts.values()
    }

    pub fn users(&self) -> impl Iterator<Item = &User> {
        self.accounts.values().map(|account| &account.user)
    }

    pub fn account(&self, id: UserId) -> Result<&Account, Problem> {
        find(&self.accounts, id, "user")
    }

    /// The account's one-time link, if it would open.
    pub fn live_link<'a>(&self, account: &'a Account, now: Time) -> Option<&'a StoredLink> {
        let is_admin = |id| self.account(id).is_ok_and(|issuer| issuer.user.has(Role::Admin));
        account
            .link
            .as_ref()
            .filter(|link| now < link.expires_at && link.issuer.is_none_or(is_admin))
    }

    pub fn enabled_user(&self, name: &Username) -> Option<&User> {
        self.account_named(name).map(|account| &account.user).filter(|user| !user.disabled)
    }

    pub fn account_named(&self, name: &Username) -> Option<&Account> {
        self.accounts.values().find(|account| account.user.username == *name)
    }

    pub fn id_of(&self, name: &Username) -> Result<UserId, Problem> {
        Ok(self.account_named(name).ok_or_else(|| Problem::not_found("user"))?.user.id)
    }

    /// For an id that came from the store. People are never deleted.
    pub fn username(&self, id: UserId) -> Result<Username, StoreError> {
        Ok(self.account(id).map_err(|_| StoreError::Corrupt("user"))?.user.username.clone())
    }

    pub fn voters(&self) -> &Voters {
        &self.voters
    }

    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.values()
    }

    pub fn agent(&self, id: AgentId) -> Result<&Agent, Problem> {
        find(&self.agents, id, "agent")
    }

    pub fn agent_coded(&self, code: &AgentCode) -> Option<&Agent> {
        self.agents.get(self.agent_by_code.get(code)?)
    }

    pub fn grants_of(&self, agent: AgentId) -> impl Iterator<Item = &Grant> {
        self.grants.get(&agent).into_iter().flat_map(|grants| grants.values())
    }

    pub fn live_grants_of(&self, agent: AgentId, now: Time) -> impl Iterator<Item = &Grant> {
        self.grants_of(agent).filter(move |grant| grant.is_live(now))
    }

    pub fn grant(&self, id: GrantId) -> Result<&Grant, Problem> {
        let grant = self.agent_by_grant.get(&id).and_then(|agent| self.grants.get(agent)?.get(&id));
        grant.ok_or_else(|| Problem::not_found("grant"))
    }

    pub fn keys_of(&self, agent: AgentId) -> impl Iterator<Item = &StoredKey> {
        self.keys.values().filter(move |stored| stored.key.agent_id == agent)
    }

    pub fn key(&self, id: KeyId) -> Result<&StoredKey, Problem> {
        find(&self.keys, id, "key")
    }

    pub fn key_with_digest(&self, digest: &str) -> Option<&Key> {
        Some(&self.keys.get(self.key_by_digest.get(digest)?)?.key)
    }

    pub fn tokens_of(&self, user: UserId) -> impl Iterator<Item = &StoredToken> {
        self.tokens.values().filter(move |stored| stored.token.user_id == user)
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
        let key = credential.key_id.and_then(|id| self.keys.get(&id));
        self.revocations.contains_key(&credential.id.to_string())
            || self.has_revoked_all_up_to(stored)
            || key.is_some_and(|stored| stored.key.revoked_at.is_some())
    }

    pub fn has_revoked_all_up_to(&self, stored: &StoredCredential) -> bool {
        let revocation = self.revocations.get(&stored.credential.agent_id.to_string());
        revocation.is_some_and(|revocation| revocation.seq > stored.issued)
    }

    pub fn live_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.values().filter(|rule| rule.revoked_at.is_none())
    }

    pub fn rule(&self, id: RuleId) -> Result<&Rule, Problem> {
        find(&self.rules, id, "rule")
    }

    pub fn live_prohibitions(&self) -> impl Iterator<Item = &Prohibition> {
        self.prohibitions.values().filter(|prohibition| prohibition.revoked_at.is_none())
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
        self.policy_with(None, agent, tool, now)
    }

    /// As it would be with one more grant.
    pub fn policy_with<'a>(
        &'a self,
        added: Option<&'a Grant>,
        agent: AgentId,
        tool: &ToolName,
        now: Time,
    ) -> Result<Policy<&'a Grant, &'a Rule>, Problem> {
        let grants = self.grants_of(agent).chain(added);
        let is_prohibited = self.prohibits(tool.as_str());
        Ok(Policy {
            has_tool_changed: self.tool(agent, tool).is_some_and(|stored| stored.change.is_some()),
            ..Policy::gather(
                self.agent(agent)?,
                tool,
                grants,
                self.live_rules(),
                is_prohibited,
                now,
            )
        })
    }
}

fn find<'a, Id: Ord, T>(rows: &'a SharedMap<Id, T>, id: Id, what: &str) -> Result<&'a T, Problem> {
    rows.get(&id).ok_or_else(|| Problem::not_found(what))
}

impl StoredGroup {
    pub fn with_members(&self, governance: &Governance) -> Group {
        let members = governance.users().filter(|user| user.groups.contains(&self.name));
        let mut members: Vec<_> = members.map(|user| user.username.clone()).collect();
        members.sort();
        Group { id: self.id, name: self.name.clone(), members, created_at: self.created_at }
    }
}
