use std::collections::BTreeMap;

use twokey_core::{
    AgentId, ErrorCode, NewRequest, Outcome, Problem, ReasonCode, Request, Seconds, State,
};
use twokey_policy::{Approval, Verdict};

use super::{Grounds, Record, consume::spend, expire, is_hash_of, prepare::Prepared};
use crate::{
    Caller, Engine, Error, Limits, StoreError,
    caller::{AgentCaller, Known},
    digest,
    error::conflict,
    event::Happened,
    store::{Content, Write},
};

/// Charged to the daily quota for a request's row and events.
const OVERHEAD_BYTES: usize = 2048;
const DAY: i64 = Seconds::DAY.get() as i64;

impl Engine {
    pub async fn create_request(
        &self,
        caller: Caller,
        input: NewRequest,
    ) -> Result<Request, Error> {
        let (prepared, limits) =
            (self.prepare(caller.clone(), input).await?, self.settings().limits);
        let (record, outcome) =
            self.write(move |tx| Box::pin(create(tx, caller, prepared, limits))).await?;
        Ok(Request { outcome, ..self.view(record).await? })
    }
}

async fn create(
    tx: &mut Write,
    caller: Caller,
    mut new: Prepared,
    limits: Limits,
) -> Result<(Record, Option<Outcome>), Error> {
    let governance = tx.governance();
    let agent = caller.agent(&governance)?;
    let mut record = match earlier(tx, agent, &new).await? {
        Some(record) => record,
        None => insert(tx, agent, &mut new, limits).await?,
    };
    let outcome = match record.approval.state() {
        _ if !new.consume => None,
        // The agent asked to consume only if it could, so these are no refusals to log.
        State::PendingApproval => Some(Outcome::Pending),
        State::Denied => Some(Outcome::Denied),
        _ => Some(spend(tx, agent, &mut record, new.offer).await?),
    };
    Ok((record, outcome))
}

/// The request that this one repeats.
async fn earlier(
    tx: &mut Write,
    agent: AgentCaller<'_>,
    new: &Prepared,
) -> Result<Option<Record>, Error> {
    let Some(key) = &new.idempotency_digest else {
        return Ok(None);
    };
    let Some(mut record) = tx.read().request_by_idempotency(key).await? else {
        return Ok(None);
    };
    let on_behalf_of =
        record.approval.on_behalf_of().map(|id| tx.governance().username(id)).transpose()?;
    let (first, again) = (&record.scope, &new.grounds.scope);
    let has_same_terms = on_behalf_of == new.on_behalf_of
        && (first.declared_risk, first.unattended, &first.prompt_signals)
            == (again.declared_risk, again.unattended, &again.prompt_signals);
    if !(has_same_terms
        && record.is_seen_by(Known::Agent(agent))
        && is_hash_of(tx, &record, &new.offer.request_hash).await?)
    {
        let message =
            "This idempotency key was used for another call, or for this one on other terms.";
        return Err(conflict(message).at("idempotency_key").into());
    }
    expire(tx, &mut record).await?;
    Ok(Some(record))
}

async fn insert(
    tx: &mut Write,
    agent: AgentCaller<'_>,
    new: &mut Prepared,
    limits: Limits,
) -> Result<Record, Error> {
    let governance = tx.governance();
    let on_behalf_of = new.on_behalf_of.as_ref().map(|name| {
        let user = governance.enabled_user(name);
        user.map(|user| user.id)
            .ok_or_else(|| Problem::invalid("on_behalf_of", "must be an enabled user"))
    });
    let on_behalf_of = on_behalf_of.transpose()?;

    let policy = governance.policy(agent.agent_id, &new.call.tool, tx.now())?;
    if policy.recorded() != new.grounds.policy {
        new.grounds = Grounds::decide(&policy, &new.grounds.scope, &new.call, &new.derived);
    }
    let (verdict, mut scope) = (new.grounds.decision.verdict, new.grounds.scope.clone());
    match verdict {
        // The agent can mend these two, so they are no decision yet.
        Verdict::Denied(ReasonCode::OnBehalfOfRequired) => {
            return Err(Problem::invalid("on_behalf_of", "is required by this tool's grant").into());
        }
        Verdict::Denied(ReasonCode::CitationRequired) => return Err(citation_required().into()),
        Verdict::Denied(_) => {}
        Verdict::Permitted(permit) => scope.action = Some(permit.action),
    }
    let mut record = Record {
        id: digest::new_id(),
        agent_id: agent.agent_id,
        key_id: agent.key.map(|key| key.id),
        credential_id: agent.credential.map(|credential| credential.id),
        created_at: tx.now(),
        idempotency_digest: new.idempotency_digest.take(),
        scope,
        verdict,
        policy_digest: digest::of_policy(&new.grounds.policy),
        approval: Approval::open(verdict, new.ttl, on_behalf_of, tx.next_seq(), tx.now()),
        is_tallied: false,
        refusals: BTreeMap::new(),
    };

    let mut contents = std::mem::take(&mut new.contents);
    contents.push(Content::new(&new.grounds)?);
    require_room_to_wait(tx, &record, limits).await?;
    spend_quota(
        tx,
        agent.agent_id,
        OVERHEAD_BYTES + contents.iter().map(Content::bytes).sum::<usize>(),
        limits,
    )
    .await?;
    let (tool, terms) = (record.scope.tool.clone(), record.approval.terms());
    tx.save_request(
        &mut record,
        agent.actor(),
        Happened::RequestCreated { tool, terms, on_behalf_of },
        contents,
    )
    .await?;
    Ok(record)
}

pub fn citation_required() -> Problem {
    Problem::invalid("evidence_refs", "needs at least one, since this agent must cite its evidence")
}

async fn require_room_to_wait(
    tx: &mut Write,
    record: &Record,
    limits: Limits,
) -> Result<(), Error> {
    let (now, most) = (tx.now(), limits.pending_per_agent);
    if record.approval.state() == State::PendingApproval
        && tx.read().pending_count(record.agent_id, now).await? >= most.get().into()
    {
        let message =
            format!("An agent may have at most {most} requests pending. Wait, or cancel some.");
        return Err(ErrorCode::RateLimited.because(message).retry_after(5).into());
    }
    Ok(())
}

pub async fn spend_quota(
    tx: &mut Write,
    agent: AgentId,
    bytes: usize,
    limits: Limits,
) -> Result<(), Error> {
    let (now, quota) = (tx.now().timestamp(), limits.bytes_per_day_per_agent.get());
    if !tx.add_usage(agent, now / DAY, bytes, quota).await? {
        let message = format!(
            "This would pass the agent's daily quota of {quota} bytes, which starts anew at midnight UTC."
        );
        return Err(ErrorCode::RateLimited
            .because(message)
            .retry_after((DAY - now % DAY).unsigned_abs())
            .into());
    }
    Ok(())
}

/// For what no limit may stop. It leaves less for new requests.
pub async fn charge_quota(tx: &mut Write, agent: AgentId, bytes: usize) -> Result<(), StoreError> {
    tx.add_usage(agent, tx.now().timestamp() / DAY, bytes, u64::MAX).await.map(drop)
}
