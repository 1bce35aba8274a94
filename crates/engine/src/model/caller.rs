//! Who is calling, and what that lets them do. A caller is only a claim to an identity: each use
//! case checks it against the governance it works with, so a revocation also stops calls that
//! are already waiting for the writer.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::AtomicUsize},
};

use chrono::TimeDelta;
use tokio::sync::OnceCell;
use twokey_core::{
    Agent, AgentId, Credential, Domain, Environment, ErrorCode, Key, KeyId, Problem, Role,
    SignInId, SignInMethod, Time, TokenId, TokenScope, User, UserId,
};

use super::{
    credential::StoredCredential,
    error::forbidden,
    event::Actor,
    governance::Governance,
    sign_in::SignIn,
    turns::Turn,
    visibility::{Audience, Visibility},
};

/// Beyond this, a call's body or its answer is large.
pub const LARGE_BYTES: usize = 256 << 10;

/// Who makes one call. Only the engine can make one that is not anonymous.
#[derive(Clone, Default)]
pub struct Caller {
    pub(crate) identity: Identity,
    pub(crate) memory: Arc<MemoryUse>,
    /// The size of what they sent, where that is known.
    pub(crate) body_bytes: Option<usize>,
}

/// What a call has taken of the server's memory. It is given back with the last clone of its caller.
#[derive(Default)]
pub(crate) struct MemoryUse {
    pub bytes: AtomicUsize,
    pub turn: OnceCell<Turn>,
}

impl From<Identity> for Caller {
    fn from(identity: Identity) -> Self {
        Self { identity, memory: Arc::default(), body_bytes: None }
    }
}

impl Caller {
    pub fn note_body(&mut self, bytes: usize) {
        self.body_bytes = Some(bytes);
    }
}

#[derive(Clone, Default)]
pub(crate) enum Identity {
    #[default]
    Anonymous,
    Key(KeyId),
    Credential(Arc<StoredCredential>),
    Token(TokenId),
    Browser(SignIn),
    /// The person whose proposal is being applied or tried.
    Proposer(UserId),
}

/// Evidence that the caller holds a live key or credential of this agent.
#[derive(Clone, Copy)]
pub(crate) struct AgentCaller<'a> {
    pub agent_id: AgentId,
    /// The key itself, or the one that issued the credential.
    pub key: Option<&'a Key>,
    pub credential: Option<&'a Credential>,
}

/// Evidence that the caller is this enabled person.
#[derive(Clone, Copy)]
pub(crate) struct Person<'a> {
    pub user: &'a User,
    sign_in: Option<&'a SignIn>,
    token_id: Option<TokenId>,
    governance: &'a Governance,
}

#[derive(Clone, Copy)]
pub(crate) enum Principal<'a> {
    Agent(AgentCaller<'a>),
    Person(Person<'a>),
}

impl Caller {
    pub fn is_anonymous(&self) -> bool {
        matches!(self.identity, Identity::Anonymous)
    }

    /// If so, keep a clone until the answer has been sent.
    pub fn has_turn(&self) -> bool {
        self.memory.turn.initialized()
    }

    pub(crate) fn principal<'a>(
        &'a self,
        governance: &'a Governance,
    ) -> Result<Principal<'a>, Problem> {
        let enabled =
            |id: UserId| governance.account(id).ok().filter(|account| !account.user.disabled);
        let live_key = |id| {
            let key = &governance.key(id).ok()?.key;
            let is_for_enabled = key
                .on_behalf_of
                .as_ref()
                .is_none_or(|name| governance.enabled_user(name).is_some());
            let is_live = key.revoked_at.is_none() && !governance.has_lost_its_owner(key.agent_id);
            (is_live && is_for_enabled).then_some(key)
        };
        match &self.identity {
            Identity::Anonymous => Err(Problem::unauthenticated()),
            Identity::Key(id) => {
                let key = live_key(*id).ok_or_else(bad_bearer)?;
                Ok(Principal::Agent(AgentCaller {
                    agent_id: key.agent_id,
                    key: Some(key),
                    credential: None,
                }))
            }
            Identity::Credential(stored) => {
                let credential = &stored.credential;
                if governance.has_revoked(stored)
                    || governance.has_lost_its_owner(credential.agent_id)
                {
                    return Err(bad_bearer());
                }
                let key = match credential.key_id {
                    Some(id) => Some(live_key(id).ok_or_else(bad_bearer)?),
                    None => None,
                };
                Ok(Principal::Agent(AgentCaller {
                    agent_id: credential.agent_id,
                    key,
                    credential: Some(credential),
                }))
            }
            Identity::Token(id) => {
                let token =
                    governance.token(*id).ok().filter(|stored| stored.token.revoked_at.is_none());
                let user = &token
                    .and_then(|stored| enabled(stored.token.user_id))
                    .ok_or_else(bad_bearer)?
                    .user;
                Ok(Principal::Person(Person {
                    user,
                    sign_in: None,
                    token_id: Some(*id),
                    governance,
                }))
            }
            Identity::Proposer(id) => {
                let account = enabled(*id).ok_or_else(|| forbidden("Its proposer is disabled."))?;
                Ok(Principal::Person(Person {
                    user: &account.user,
                    sign_in: None,
                    token_id: None,
                    governance,
                }))
            }
            Identity::Browser(sign_in) => {
                let account =
                    enabled(sign_in.user_id).filter(|account| account.epoch == sign_in.epoch);
                let user = &account.ok_or_else(Problem::unauthenticated)?.user;
                Ok(Principal::Person(Person {
                    user,
                    sign_in: Some(sign_in),
                    token_id: None,
                    governance,
                }))
            }
        }
    }

    pub(crate) fn agent<'a>(
        &'a self,
        governance: &'a Governance,
    ) -> Result<AgentCaller<'a>, Problem> {
        match self.principal(governance)? {
            Principal::Agent(agent) => Ok(agent),
            Principal::Person(_) => Err(forbidden("Only an agent can do this, with its key.")),
        }
    }

    pub(crate) fn person<'a>(&'a self, governance: &'a Governance) -> Result<Person<'a>, Problem> {
        match self.principal(governance)? {
            Principal::Person(person) => Ok(person),
            Principal::Agent(_) => Err(forbidden("Only a person can do this, not an agent.")),
        }
    }

    /// For what is about the whole instance, which a member has no part in.
    pub(crate) fn staff<'a>(&'a self, governance: &'a Governance) -> Result<Person<'a>, Problem> {
        let person = self.person(governance)?;
        if !person.user.is_staff() {
            return Err(forbidden("This needs the admin, operator or auditor role."));
        }
        Ok(person)
    }

    pub(crate) fn with_role<'a>(
        &'a self,
        role: Role,
        governance: &'a Governance,
    ) -> Result<Person<'a>, Problem> {
        self.person(governance)?.require(role)
    }

    /// Only a personal token has scopes. Every one may read.
    pub(crate) fn require_scope(
        &self,
        scope: TokenScope,
        governance: &Governance,
    ) -> Result<(), Problem> {
        let Identity::Token(id) = self.identity else { return Ok(()) };
        if scope == TokenScope::Read || governance.token(id)?.token.scopes.contains(&scope) {
            return Ok(());
        }
        Err(forbidden(&format!(
            "This needs a token with the scope {scope}. Make one on your account's page."
        )))
    }

    /// Whether it is an agent, which alone gets calls without masks.
    pub(crate) fn is_agent(&self) -> bool {
        matches!(self.identity, Identity::Key(_) | Identity::Credential(_))
    }

    /// The caller and the agent, if the caller is its owner or an admin.
    pub(crate) fn manager_of<'a>(
        &'a self,
        agent: AgentId,
        governance: &'a Governance,
    ) -> Result<(Person<'a>, &'a Agent), Problem> {
        let person = self.person(governance)?;
        let agent = person.agent(agent)?;
        if !agent.is_managed_by(person.user) {
            return Err(forbidden("Only the agent's owner or an admin can do this."));
        }
        Ok((person, agent))
    }
}

impl<'a> Person<'a> {
    pub fn require(self, role: Role) -> Result<Self, Problem> {
        if !self.user.has(role) {
            return Err(forbidden(&format!("This needs the {role} role.")));
        }
        Ok(self)
    }

    /// Someone who is not calling, to work out what would need them.
    pub fn absent(user: &'a User, governance: &'a Governance) -> Self {
        Self { user, governance, sign_in: None, token_id: None }
    }

    pub fn visibility(self) -> Visibility {
        Visibility::of(self.user)
    }

    /// An agent that they cannot see is as good as missing.
    pub fn agent(self, id: AgentId) -> Result<&'a Agent, Problem> {
        let agent = self.governance.agent(id)?;
        if !self.visibility().sees_agent(agent) {
            return Err(Problem::not_found("agent"));
        }
        Ok(agent)
    }

    /// Those that they can see.
    pub fn agents(self) -> impl Iterator<Item = &'a Agent> {
        let visibility = self.visibility();
        self.governance.agents().filter(move |agent| visibility.sees_agent(agent))
    }

    /// For what cannot be split by agent.
    pub fn sees_all_agents(self) -> bool {
        let visibility = self.visibility();
        self.user.is_staff() && self.governance.agents().all(|agent| visibility.sees_agent(agent))
    }

    pub fn sees_request(self, agent: AgentId, asked: &BTreeSet<Audience>) -> bool {
        self.governance.agent(agent).is_ok_and(|agent| self.visibility().sees_request(agent, asked))
    }

    /// For a rule or a proposal, which may be about one agent.
    pub fn sees_policy(self, agent: Option<AgentId>) -> bool {
        self.visibility().sees_policy(agent, |id| self.governance.agent(id).ok())
    }

    /// Whether they may act on what they see of this agent's: as an operator, or since it is their personal one.
    pub fn may_operate(self, agent: AgentId) -> bool {
        self.user.has(Role::Operator)
            || self.governance.agent(agent).is_ok_and(|agent| agent.is_personal_to(self.user.id))
    }

    pub fn require_may_operate(self, agent: AgentId) -> Result<Self, Problem> {
        if self.may_operate(agent) { Ok(self) } else { self.require(Role::Operator) }
    }

    /// Whether they may have calls as they were sent, secrets and all.
    pub fn has_exact_content(self) -> bool {
        self.user.has(Role::Admin) || self.user.has(Role::Auditor)
    }

    pub fn require_exact_content(self) -> Result<Self, Problem> {
        if !self.has_exact_content() {
            return Err(forbidden(
                "This holds calls with their secrets, and so needs the admin or auditor role.",
            ));
        }
        Ok(self)
    }

    /// How they signed in, for what no token may do.
    pub fn in_browser(self) -> Result<SignInMethod, Problem> {
        Ok(self.sign_in()?.method)
    }

    /// For changing how they sign in, which a browser that was left open must not do.
    pub fn recently_signed_in(self, now: Time) -> Result<&'a SignIn, Problem> {
        let sign_in = self.sign_in()?;
        if now - sign_in.at >= TimeDelta::hours(1) {
            return Err(forbidden(
                "This needs a sign-in from the last hour. Sign out, and in again.",
            ));
        }
        Ok(sign_in)
    }

    pub fn sign_in_id(self) -> Option<SignInId> {
        self.sign_in.map(|sign_in| sign_in.id)
    }

    pub fn sign_in(self) -> Result<&'a SignIn, Problem> {
        self.sign_in.ok_or_else(|| forbidden("A token cannot do this. Sign in to the console."))
    }

    pub fn actor(self) -> Actor {
        Actor::Person {
            user_id: self.user.id,
            username: self.user.username.clone(),
            token_id: self.token_id,
        }
    }
}

impl AgentCaller<'_> {
    pub fn covers(self, domain: &Domain, environment: Environment) -> bool {
        self.credential.is_none_or(|scope| {
            scope.domains.contains(domain) && scope.environments.contains(&environment)
        })
    }

    pub fn actor(self) -> Actor {
        Actor::Agent {
            agent_id: self.agent_id,
            key_id: self.key.map(|key| key.id),
            credential_id: self.credential.map(|credential| credential.id),
        }
    }
}

impl Principal<'_> {
    /// For a query. An agent's must also name it, as [`Self::subject`] does.
    pub fn visibility(self) -> Visibility {
        match self {
            Self::Agent(_) => Visibility::Everything,
            Self::Person(person) => person.visibility(),
        }
    }

    /// The agent that an input names, if the caller can see it. An agent may name only itself, and need not.
    pub fn subject(self, named: Option<AgentId>) -> Result<AgentId, Problem> {
        match (self, named) {
            (Self::Person(_), None) => Err(Problem::invalid("agent_id", "is required")),
            (Self::Person(person), Some(named)) => Ok(person.agent(named)?.id),
            (Self::Agent(agent), Some(named)) if named != agent.agent_id => {
                Err(Problem::not_found("agent"))
            }
            (Self::Agent(agent), _) => Ok(agent.agent_id),
        }
    }

    /// Whether this is an agent with a credential, which may reach only some of its requests.
    pub fn is_limited_by_credential(self) -> bool {
        matches!(self, Self::Agent(agent) if agent.credential.is_some())
    }

    /// Ending a session or an allowance is safe, and may be urgent, so many may do it.
    pub fn require_may_restrain(self, agent: &Agent) -> Result<(), Problem> {
        self.subject(Some(agent.id))?;
        if let Self::Person(person) = self
            && !agent.is_managed_by(person.user)
        {
            person.require(Role::Operator)?;
        }
        Ok(())
    }

    pub fn actor(self) -> Actor {
        match self {
            Self::Agent(agent) => agent.actor(),
            Self::Person(person) => person.actor(),
        }
    }
}

pub(crate) fn bad_bearer() -> Problem {
    ErrorCode::Unauthenticated.because("The bearer token is unknown, expired or revoked.")
}
