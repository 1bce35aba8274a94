use std::fmt::Display;

use twokey_core::{
    Agent, ErrorCode, EvidenceFile, NewRequest, Outcome, Problem, Request, Seconds, State, Username,
};
use twokey_policy::{Approval, Scope, Verdict};

use super::{
    Details, Evidence, Grounds, Record,
    consume::{Offer, spend},
    content::listing,
    expire, is_hash_of,
};
use crate::{
    Caller, Engine, Error, Limits,
    caller::AgentCaller,
    digest,
    error::conflict,
    event::Happened,
    store::{Content, Write},
};

const EVIDENCE_FILE_BYTES: usize = 256 << 10;
const EVIDENCE_BYTES: usize = 4 << 20;
/// Charged to the daily quota for a request's row, grounds and events.
const OVERHEAD_BYTES: usize = 2048;

/// A new request with all its slow work done.
struct Prepared {
    scope: Scope,
    offer: Offer,
    contents: Vec<Content>,
    idempotency_digest: Option<String>,
    on_behalf_of: Option<Username>,
    ttl: Option<Seconds>,
    consume: bool,
}

impl Engine {
    pub async fn create_request(
        &self,
        caller: Caller,
        input: NewRequest,
    ) -> Result<Request, Error> {
        let governance = self.governance().await?;
        let agent = governance.agent(caller.agent(&governance)?.agent_id)?;
        let limits = self.settings().limits;
        self.0.throttles.requests.take(agent.id, self.now()).map_err(|seconds| {
            let most = limits.requests_per_second_per_agent;
            let message = format!("An agent may make at most {most} new requests a second.");
            ErrorCode::RateLimited.because(message).retry_after(seconds)
        })?;
        let prepared = prepare(agent, input)?;
        let (record, outcome) =
            self.write(move |tx| Box::pin(create(tx, caller, prepared, limits))).await?;
        Ok(Request { outcome, ..self.view(record).await? })
    }
}

fn prepare(agent: &Agent, input: NewRequest) -> Result<Prepared, Error> {
    let call = input.call;
    let scope = Scope {
        tool: call.tool.clone(),
        interface: call.interface.unwrap_or_default(),
        action: call.action,
        domain: named_or_only(call.domain.as_ref(), &agent.domains, "call.domain")?,
        environment: named_or_only(
            call.environment.as_ref(),
            &agent.environments,
            "call.environment",
        )?,
        declared_risk: input.risk,
        unattended: input.unattended.unwrap_or(false),
    };
    let offer = Offer::new(agent.id, &call, input.attempt_id.as_ref());
    let listing = listing(&call, input.summary.as_deref(), &offer.request_hash);
    let mut contents = vec![Content::new(&call)?, Content::new(&listing)?];
    contents.push(Content::new(&Details {
        request_hash: offer.request_hash.clone(),
        summary: input.summary,
        correlation_id: input.correlation_id,
        session: input.session,
        turn: input.turn,
        sources: input.sources.map(Vec::from).unwrap_or_default(),
        evidence_refs: input.evidence_refs.map(Vec::from).unwrap_or_default(),
        accepts_edits: input.accepts_edits.unwrap_or(false),
        prompt_digest: input.prompt.map(|prompt| digest::sha256(&[prompt.as_bytes()])),
    })?);
    if let Some(files) = input.evidence {
        check_evidence(&files)?;
        contents.push(Content::new(&Evidence(files.into()))?);
    }
    Ok(Prepared {
        scope,
        offer,
        contents,
        idempotency_digest: input.idempotency_key.map(|key| digest::of_label(agent.id, &key)),
        on_behalf_of: input.on_behalf_of,
        ttl: input.ttl_seconds,
        consume: input.consume.unwrap_or(false),
    })
}

fn named_or_only<T: Clone + Display>(
    named: Option<&T>,
    choices: &[T],
    field: &str,
) -> Result<T, Problem> {
    match (named, choices) {
        (Some(choice), _) | (None, [choice]) => Ok(choice.clone()),
        (None, _) => {
            let choices: Vec<_> = choices.iter().map(T::to_string).collect();
            Err(Problem::invalid(
                field,
                format!("is required, since this agent has several: {}", choices.join(", ")),
            ))
        }
    }
}

fn check_evidence(files: &[EvidenceFile]) -> Result<(), Problem> {
    if let Some(index) = files.iter().position(|file| file.content.len() > EVIDENCE_FILE_BYTES) {
        return Err(Problem::invalid(
            &format!("evidence[{index}].content"),
            "must be at most 256 KiB",
        ));
    }
    if files.iter().map(|file| file.content.len()).sum::<usize>() > EVIDENCE_BYTES {
        return Err(Problem::invalid("evidence", "must be at most 4 MiB in all"));
    }
    Ok(())
}

async fn create(
    tx: &mut Write,
    caller: Caller,
    mut new: Prepared,
    limits: Limits,
) -> Result<(Record, Option<Outcome>), Error> {
    let agent = caller.agent(&tx.governance())?;
    let mut record = match earlier(tx, &new).await? {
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
async fn earlier(tx: &mut Write, new: &Prepared) -> Result<Option<Record>, Error> {
    let Some(key) = &new.idempotency_digest else {
        return Ok(None);
    };
    let Some(mut record) = tx.read().request_by_idempotency(key).await? else {
        return Ok(None);
    };
    let on_behalf_of =
        record.approval.on_behalf_of().map(|id| tx.governance().username(id)).transpose()?;
    if on_behalf_of != new.on_behalf_of || !is_hash_of(tx, &record, &new.offer.request_hash).await?
    {
        let message =
            "This idempotency key was used for another call, or on behalf of someone else.";
        return Err(conflict(message).at("idempotency_key").into());
    }
    expire(tx, &mut record).await?;
    Ok(Some(record))
}

async fn insert(
    tx: &mut Write,
    agent: AgentCaller,
    new: &mut Prepared,
    limits: Limits,
) -> Result<Record, Error> {
    let governance = tx.governance();
    let on_behalf_of = new.on_behalf_of.as_ref().map(|name| {
        let account = governance.account_named(name);
        account
            .map(|account| account.user.id)
            .ok_or_else(|| Problem::invalid("on_behalf_of", "is not a user"))
    });
    let on_behalf_of = on_behalf_of.transpose()?;

    let grounds = Grounds::from(governance.facts(agent.agent_id, new.scope.clone())?);
    let verdict = grounds.decision.verdict;
    let mut record = Record {
        id: digest::new_id(),
        agent_id: agent.agent_id,
        key_id: agent.key_id,
        created_at: tx.now(),
        idempotency_digest: new.idempotency_digest.take(),
        scope: new.scope.clone(),
        approval: Approval::open(verdict, new.ttl, on_behalf_of, tx.next_seq(), tx.now()),
    };
    if let Verdict::Permitted(permit) = verdict {
        record.scope.action = Some(permit.action);
    }

    let mut contents = std::mem::take(&mut new.contents);
    let bytes = OVERHEAD_BYTES + contents.iter().map(Content::bytes).sum::<usize>();
    admit(tx, &record, bytes, limits).await?;
    contents.push(Content::new(&grounds)?);
    let (tool, terms) = (record.scope.tool.clone(), record.approval.terms());
    tx.save_request(
        &record,
        agent.actor(),
        Happened::RequestCreated { tool, terms, on_behalf_of },
        contents,
    )
    .await?;
    Ok(record)
}

async fn admit(tx: &mut Write, record: &Record, bytes: usize, limits: Limits) -> Result<(), Error> {
    let now = tx.now();
    let most = limits.pending_per_agent;
    if record.approval.state() == State::PendingApproval
        && tx.read().pending_count(record.agent_id, now).await? >= most.get().into()
    {
        let message =
            format!("An agent may have at most {most} requests pending. Wait, or cancel some.");
        return Err(ErrorCode::RateLimited.because(message).retry_after(5).into());
    }
    let (quota, day) = (limits.bytes_per_day_per_agent.get(), i64::from(Seconds::DAY.get()));
    if !tx.spend_quota(record.agent_id, now.timestamp() / day, bytes, quota).await? {
        let message = format!(
            "This would pass the agent's daily quota of {quota} bytes, which starts anew at midnight UTC."
        );
        let until_midnight = (day - now.timestamp() % day).unsigned_abs();
        return Err(ErrorCode::RateLimited.because(message).retry_after(until_midnight).into());
    }
    Ok(())
}
