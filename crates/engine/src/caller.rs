//! Who is calling, and what that lets them do. A caller is only a claim to an identity: each use
//! case checks it against the governance it works with, so a revocation also stops calls that
//! are already waiting for the writer.

use twokey_core::{Agent, AgentId, ErrorCode, KeyId, Problem, Role, SignInMethod, User};

use crate::{
    Engine, Error, SignIn, digest, error::forbidden, event::Actor, governance::Governance,
};

/// Only the engine can make one that is not anonymous.
#[derive(Clone, Copy, Debug, Default)]
pub struct Caller(Identity);

#[derive(Clone, Copy, Debug, Default)]
enum Identity {
    #[default]
    Anonymous,
    Key(KeyId),
    Browser(SignIn),
}

/// Evidence that the caller holds a live key of this agent.
#[derive(Clone, Copy)]
pub(crate) struct AgentCaller {
    pub agent_id: AgentId,
    pub key_id: KeyId,
}

/// Evidence that the caller is this enabled person.
#[derive(Clone, Copy)]
pub(crate) struct Person<'a> {
    pub user: &'a User,
    pub signed_in_with: SignInMethod,
}

#[derive(Clone, Copy)]
pub(crate) enum Known<'a> {
    Agent(AgentCaller),
    Person(Person<'a>),
}

impl Engine {
    pub async fn bearer(&self, token: &str) -> Result<Caller, Error> {
        let governance = self.governance().await?;
        let key = governance.key_with_digest(&digest::of_secret(token)).ok_or_else(bad_key)?;
        let caller = Caller(Identity::Key(key.id));
        caller.known(&governance)?;
        Ok(caller)
    }
}

impl Caller {
    pub(crate) fn browser(sign_in: SignIn) -> Self {
        Self(Identity::Browser(sign_in))
    }

    pub fn is_anonymous(&self) -> bool {
        matches!(self.0, Identity::Anonymous)
    }

    pub(crate) fn known<'a>(&self, governance: &'a Governance) -> Result<Known<'a>, Problem> {
        match self.0 {
            Identity::Anonymous => Err(Problem::unauthenticated()),
            Identity::Key(key_id) => {
                let key = &governance.key(key_id).map_err(|_| bad_key())?.key;
                if key.revoked_at.is_some() {
                    return Err(bad_key());
                }
                Ok(Known::Agent(AgentCaller { agent_id: key.agent_id, key_id }))
            }
            Identity::Browser(sign_in) => {
                let account =
                    governance.account(sign_in.user_id).filter(|account| !account.user.disabled);
                let user = &account.ok_or_else(Problem::unauthenticated)?.user;
                Ok(Known::Person(Person { user, signed_in_with: sign_in.method }))
            }
        }
    }

    pub(crate) fn agent(&self, governance: &Governance) -> Result<AgentCaller, Problem> {
        match self.known(governance)? {
            Known::Agent(agent) => Ok(agent),
            Known::Person(_) => Err(forbidden("Only an agent can do this, with its key.")),
        }
    }

    pub(crate) fn person<'a>(&self, governance: &'a Governance) -> Result<Person<'a>, Problem> {
        match self.known(governance)? {
            Known::Person(person) => Ok(person),
            Known::Agent(_) => Err(forbidden("Only a signed-in person can do this, not an agent.")),
        }
    }

    pub(crate) fn with_role<'a>(
        &self,
        role: Role,
        governance: &'a Governance,
    ) -> Result<Person<'a>, Problem> {
        self.person(governance)?.require(role)
    }

    /// The caller and the agent, if the caller is its owner or an admin.
    pub(crate) fn manager_of<'a>(
        &self,
        agent: AgentId,
        governance: &'a Governance,
    ) -> Result<(Person<'a>, &'a Agent), Problem> {
        let person = self.person(governance)?;
        let agent = governance.agent(agent)?;
        if !agent.is_managed_by(person.user) {
            return Err(forbidden("Only the agent's owner or an admin can do this."));
        }
        Ok((person, agent))
    }
}

impl Person<'_> {
    pub fn require(self, role: Role) -> Result<Self, Problem> {
        if !self.user.has(role) {
            return Err(forbidden(&format!("This needs the {role} role.")));
        }
        Ok(self)
    }

    pub fn actor(self) -> Actor {
        self.user.into()
    }
}

impl AgentCaller {
    pub fn actor(self) -> Actor {
        Actor::Agent { agent_id: self.agent_id, key_id: self.key_id }
    }
}

impl Known<'_> {
    /// People see every agent's things, and an agent its own.
    pub fn sees(self, agent: AgentId) -> bool {
        match self {
            Self::Agent(caller) => caller.agent_id == agent,
            Self::Person(_) => true,
        }
    }

    pub fn actor(self) -> Actor {
        match self {
            Self::Agent(agent) => agent.actor(),
            Self::Person(person) => person.actor(),
        }
    }
}

fn bad_key() -> Problem {
    ErrorCode::Unauthenticated.because("The bearer token is unknown or has been revoked.")
}
