//! From a bearer token to a caller.

use std::sync::Arc;

use twokey_core::{AgentId, Problem, Time, TokenScope};

use crate::{
    Caller, Engine, Error,
    model::{
        caller::{Identity, bad_bearer},
        digest,
        event::{Actor, EventKind},
        governance::Governance,
    },
    requests::quota::spend_quota,
};

/// Charged to an agent's daily quota for the event that refuses one of its credentials.
const REFUSAL_BYTES: usize = 512;

/// A token that Twokey did issue, whether or not it is still good.
struct Issued {
    identity: Identity,
    id: String,
    expires_at: Option<Time>,
    agent_id: Option<AgentId>,
    /// The agent or person under whom its last use is stored. `None` for a credential, whose use is not.
    owner_id: Option<String>,
}

impl Engine {
    pub async fn bearer(&self, token: &str) -> Result<Caller, Error> {
        // Each use case checks its caller again, so only a token that is new here needs a fresh look.
        let mut governance = self.last_governance();
        let mut issued = self.recognize(token, &governance).await?;
        if issued.as_ref().is_none_or(|issued| {
            Caller::from(issued.identity.clone()).principal(&governance).is_err()
        }) {
            governance = self.governance().await?;
            issued = self.recognize(token, &governance).await?;
        }
        let issued = issued.ok_or_else(bad_bearer)?;
        let Issued { identity, id, expires_at, agent_id, owner_id } = issued;
        let caller = Caller::from(identity);
        let now = self.now();
        let expired = expires_at.is_some_and(|end| now >= end);
        let is_good = !expired && caller.principal(&governance).is_ok();

        // Once a minute each, so that neither a busy agent nor a stale one keeps the writer busy.
        let should_record = (!is_good || owner_id.is_some())
            && self.0.throttles.bearers.take((id.clone(), is_good), now).is_ok();
        if should_record {
            let is_credential = owner_id.is_none();
            self.write(move |tx| {
                Box::pin(async move {
                    if is_good && let Some(owner_id) = owner_id {
                        return Ok(tx.note_use(owner_id, id).await?);
                    }
                    // An agent can have any number of dead credentials.
                    if is_credential && let Some(agent_id) = agent_id {
                        spend_quota(tx, agent_id, REFUSAL_BYTES)
                            .await
                            .map_err(|failure| failure.map_problem(|_| bad_bearer()))?;
                    }
                    tx.record(Actor::System, agent_id, EventKind::BearerRefused { id, expired });
                    Ok(())
                })
            })
            .await?;
        }
        if is_good { Ok(caller) } else { Err(bad_bearer().into()) }
    }

    pub fn require_scope(&self, caller: &Caller, scope: TokenScope) -> Result<(), Problem> {
        caller.require_scope(scope, &self.last_governance())
    }

    async fn recognize(
        &self,
        token: &str,
        governance: &Governance,
    ) -> Result<Option<Issued>, Error> {
        let digest = digest::of_secret(token);
        if let Some(key) = governance.key_with_digest(&digest) {
            return Ok(Some(Issued {
                identity: Identity::Key(key.id),
                id: key.id.to_string(),
                expires_at: key.expires_at,
                agent_id: Some(key.agent_id),
                owner_id: Some(key.agent_id.to_string()),
            }));
        }
        if let Some(token) = governance.token_with_digest(&digest) {
            return Ok(Some(Issued {
                identity: Identity::Token(token.id),
                id: token.id.to_string(),
                expires_at: token.expires_at,
                agent_id: None,
                owner_id: Some(token.user_id.to_string()),
            }));
        }
        Ok(self.find_credential(token).await?.map(|stored| Issued {
            id: stored.credential.id.to_string(),
            expires_at: Some(stored.credential.expires_at),
            agent_id: Some(stored.credential.agent_id),
            owner_id: None,
            identity: Identity::Credential(Arc::new(stored)),
        }))
    }
}
