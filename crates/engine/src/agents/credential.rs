//! Short-lived credentials. Each is signed over all that it stands for, so a row that someone
//! without the secret wrote or widened in the database is worth nothing.

use chrono::TimeDelta;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha2::Sha256;
use twokey_core::{
    AgentId, AgentPaging, AgentRef, AgentStatus, Credential, CredentialRef, Empty,
    IssuedCredential, Items, List, NewCredential, Problem, Seconds, Secret, json::canonical,
};
use twokey_policy::Seq;

use crate::{
    Caller, Engine, Error, Settings, StoreError,
    model::{
        caller::Principal,
        credential::StoredCredential,
        digest,
        error::{conflict, forbidden},
        event::EventKind,
        governance::{Governance, Revocation},
        paging::page,
    },
    requests::quota::spend_quota,
    store::Transaction,
};

const PREFIX: &str = "twc_";
/// A call that started just before its credential expired may still be under way.
const REVOCATION_OUTLASTS: TimeDelta = TimeDelta::minutes(10);
/// Charged to the agent's daily quota for a credential's row and event.
const STORED_BYTES: usize = 1024;

impl Engine {
    pub async fn issue_credential(
        &self,
        caller: Caller,
        input: NewCredential,
    ) -> Result<IssuedCredential, Error> {
        self.write(move |tx| Box::pin(issue(tx, caller, input))).await
    }

    pub async fn revoke_credential(
        &self,
        caller: Caller,
        input: CredentialRef,
    ) -> Result<Credential, Error> {
        self.write(move |tx| Box::pin(revoke(tx, caller, input))).await
    }

    pub async fn revoke_credentials(
        &self,
        caller: Caller,
        input: AgentRef,
    ) -> Result<Empty, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let (caller, agent_id) = issuer(&caller, input.agent_id, &governance)?;
                // So an agent logs no more of these than its quota lets it issue credentials.
                if let Principal::Agent(_) = caller {
                    let now = tx.now();
                    let newest = tx.read().newest_credential(agent_id, now).await?;
                    if newest.is_none_or(|stored| governance.has_revoked_all_up_to(&stored)) {
                        return Ok(Empty {});
                    }
                }
                revoke_all(tx, agent_id).await?;
                tx.record(caller.actor(), Some(agent_id), EventKind::CredentialsRevoked {});
                Ok(Empty {})
            })
        })
        .await
    }

    pub async fn list_credentials(
        &self,
        caller: Caller,
        input: AgentPaging,
    ) -> Result<List<Credential>, Error> {
        let governance = self.governance().await?;
        let agent = caller.person(&governance)?.agent(input.agent_id)?;
        let live = self.live_credentials(agent.id, &governance).await?;
        Ok(page(live.iter(), |credential| credential.id, input.limit, input.cursor)?)
    }

    pub(crate) async fn live_credentials(
        &self,
        agent: AgentId,
        governance: &Governance,
    ) -> Result<Vec<Credential>, Error> {
        let unexpired =
            self.0.store.reader().await?.unexpired_credentials(agent, self.now()).await?;
        let mut live: Vec<_> = unexpired
            .into_iter()
            .filter(|stored| !governance.has_revoked(stored))
            .map(|stored| stored.credential)
            .collect();
        live.sort_by_key(|credential| credential.id);
        Ok(live)
    }

    pub(crate) async fn forget_old_revocations(&self) -> Result<(), Error> {
        let expired_before = self.now() - REVOCATION_OUTLASTS;
        self.write(move |tx| {
            Box::pin(async move { Ok(tx.delete_revocations(expired_before).await?) })
        })
        .await?;
        self.0.governance.forget_revocations(expired_before);
        Ok(())
    }

    /// The credential that `token` is, if its signature is good.
    pub(crate) async fn find_credential(
        &self,
        token: &str,
    ) -> Result<Option<StoredCredential>, Error> {
        let parts = token.strip_prefix(PREFIX).and_then(|rest| rest.split_once('.'));
        let Some((id, signature)) = parts else { return Ok(None) };
        let Ok(id) = id.parse() else { return Ok(None) };
        let Ok(signature) = hex::decode(signature) else { return Ok(None) };
        let Some(stored) = self.0.store.reader().await?.credential(id).await? else {
            return Ok(None);
        };
        let is_signed = signer(self.settings(), &stored.credential, stored.issued)?
            .verify_slice(&signature)
            .is_ok();
        if !is_signed || stored.digest != digest::of_secret(token) {
            return Ok(None);
        }
        Ok(Some(stored))
    }
}

fn signer(
    settings: &Settings,
    credential: &Credential,
    issued: Seq,
) -> Result<Hmac<Sha256>, StoreError> {
    let signer = Hmac::new_from_slice(settings.credential_secret.bytes())
        .map_err(|_| StoreError::Corrupt("secret"))?;
    Ok(Mac::chain_update(signer, canonical(&json!(["twokey credential", credential, issued]))))
}

/// The agent's owner, an admin, or the agent with a key. A credential must not outlive itself by
/// issuing the next.
fn issuer<'a>(
    caller: &'a Caller,
    named: Option<AgentId>,
    governance: &'a Governance,
) -> Result<(Principal<'a>, AgentId), Problem> {
    let known = caller.principal(governance)?;
    let agent_id = known.subject(named)?;
    match known {
        Principal::Agent(agent) if agent.credential.is_some() => {
            return Err(forbidden("A credential cannot issue or revoke credentials. Use a key."));
        }
        Principal::Agent(_) => {}
        Principal::Person(_) => {
            caller.manager_of(agent_id, governance)?;
        }
    }
    Ok((known, agent_id))
}

async fn issue(
    tx: &mut Transaction,
    caller: Caller,
    input: NewCredential,
) -> Result<IssuedCredential, Error> {
    let governance = tx.governance();
    let (issuer, agent_id) = issuer(&caller, input.agent_id, &governance)?;
    let agent = governance.agent(agent_id)?;
    let ttl = match Seconds::try_from(i64::from(input.ttl_seconds.unwrap_or(300))) {
        Ok(ttl) if (60..=900).contains(&ttl.get()) => ttl,
        _ => return Err(Problem::invalid("ttl_seconds", "must be from 60 to 900").into()),
    };
    let end = ttl.after(tx.now());
    let key = match issuer {
        Principal::Agent(agent) => agent.key,
        Principal::Person(_) => None,
    };
    let credential = Credential {
        id: digest::new_id(),
        agent_id,
        key_id: key.map(|key| key.id),
        domains: narrowed(input.domains, &agent.domains, "domains")?,
        environments: narrowed(input.environments, &agent.environments, "environments")?,
        created_at: tx.now(),
        expires_at: key.and_then(|key| key.expires_at).map_or(end, |key_end| key_end.min(end)),
    };
    if agent.status != AgentStatus::Active {
        return Err(conflict(format!(
            "{} is not active: its status is {}.",
            agent.code, agent.status
        ))
        .into());
    }
    spend_quota(tx, agent_id, STORED_BYTES).await?;

    let issued = tx.next_seq();
    let signature =
        hex::encode(signer(tx.settings(), &credential, issued)?.finalize().into_bytes());
    let token = format!("{PREFIX}{}.{signature}", credential.id);
    tx.insert_credential(&StoredCredential {
        credential: credential.clone(),
        digest: digest::of_secret(&token),
        issued,
    })
    .await?;
    tx.record(issuer.actor(), Some(agent_id), EventKind::CredentialIssued(credential.clone()));
    Ok(IssuedCredential { credential, token: Secret(token) })
}

fn narrowed<T: Clone + Ord, const MAX: usize>(
    wanted: Option<Items<T, 1, MAX>>,
    all: &[T],
    field: &str,
) -> Result<Vec<T>, Problem> {
    match wanted {
        None => Ok(all.to_vec()),
        Some(wanted) if wanted.iter().all(|item| all.contains(item)) => {
            Ok(wanted.distinct().into())
        }
        Some(_) => Err(Problem::invalid(field, "must be among the agent's own")),
    }
}

async fn revoke(
    tx: &mut Transaction,
    caller: Caller,
    CredentialRef { credential_id }: CredentialRef,
) -> Result<Credential, Error> {
    let governance = tx.governance();
    let known = caller.principal(&governance)?;
    let stored = tx.read().credential(credential_id).await?;
    let stored = stored.filter(|stored| known.subject(Some(stored.credential.agent_id)).is_ok());
    let stored = stored.ok_or_else(|| Problem::not_found("credential"))?;
    let (_, agent_id) = issuer(&caller, Some(stored.credential.agent_id), &governance)?;
    let expires_at = stored.credential.expires_at;
    if !governance.has_revoked(&stored) && tx.now() < expires_at {
        let subject = credential_id.to_string();
        tx.save(Revocation { subject, seq: tx.next_seq(), expires_at: Some(expires_at) }).await?;
        tx.record(known.actor(), Some(agent_id), EventKind::CredentialRevoked { credential_id });
    }
    Ok(stored.credential)
}

/// Ends every credential of the agent that has been issued so far.
pub(crate) async fn revoke_all(tx: &mut Transaction, agent: AgentId) -> Result<(), StoreError> {
    tx.save(Revocation { subject: agent.to_string(), seq: tx.next_seq(), expires_at: None }).await
}
