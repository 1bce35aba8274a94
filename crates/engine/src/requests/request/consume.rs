use twokey_core::{
    AgentId, Call, Claim, Consume, Consumption, Label, Outcome, RawRequest, RequestId, Role,
    Severity, SignalKind, SignalOrigin, State,
};
use twokey_policy::Attempt;

use super::{is_hash_of, reason, require_shown, wrong_state};
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        caller::{AgentCaller, Principal},
        content::Content,
        digest,
        error::Answer,
        event::{Actor, EventKind},
        parts::Mismatch,
        request::RequestRecord,
    },
    requests::{
        lookup::find,
        quota::charge_quota,
        recheck::recheck,
        session::{self, Cause},
    },
    store::{Subject, Transaction},
};

/// For each request and outcome. Nothing throttles a consume, so this bounds the log instead.
const MOST_LOGGED_REFUSALS: u32 = 100;
const REFUSAL_BYTES: usize = 700;

/// The call that an agent is about to run.
#[derive(Clone)]
pub struct ConsumeAttempt {
    pub request_hash: String,
    attempt_digest: Option<String>,
}

impl ConsumeAttempt {
    pub fn new(agent: AgentId, call: &Call, attempt_id: Option<&Label>) -> Self {
        Self {
            request_hash: digest::request_hash(agent, call),
            attempt_digest: attempt_id.map(|id| digest::of_label(agent, id)),
        }
    }
}

impl Engine {
    pub async fn consume_request(
        &self,
        caller: Caller,
        input: Consume,
    ) -> Result<Consumption, Error> {
        let agent_id = caller.agent(&self.last_governance())?.agent_id;
        let attempt = ConsumeAttempt::new(agent_id, &input.call, input.attempt_id.as_ref());
        let id = input.id;
        let agent = caller.clone();
        let (outcome, record) = self
            .write(move |tx| Box::pin(consume(tx, agent, id, attempt)))
            .about(Subject::Request(id))
            .await?;
        let sentence = reason::of_outcome(outcome);
        let reason = match (sentence, record) {
            (None, Some(record)) => self.brief_view(&caller, record).await?.reason,
            (Some(granted), Some(record))
                if outcome == Outcome::Granted && record.last_voter().is_some() =>
            {
                // The approval is spent, so no failure may keep the answer back.
                let request = self.brief_view(&caller, record).await;
                request
                    .map_or(granted.to_owned(), |request| reason::with_comments(granted, &request))
            }
            _ => sentence.unwrap_or_default().to_owned(),
        };
        Ok(Consumption { outcome, reason })
    }

    pub async fn claim_request(&self, caller: Caller, input: Claim) -> Result<RawRequest, Error> {
        self.write_and_view(caller, input.id, move |tx, caller| Box::pin(claim(tx, caller, input)))
            .await
    }
}

async fn consume(
    tx: &mut Transaction,
    caller: Caller,
    id: RequestId,
    attempt: ConsumeAttempt,
) -> Result<(Outcome, Option<RequestRecord>), Error> {
    let governance = tx.governance();
    let agent = caller.agent(&governance)?;
    match tx.request(id).await?.filter(|record| record.is_seen_by(Principal::Agent(agent))) {
        Some(mut record) => Ok((spend(tx, agent, &mut record, attempt).await?, Some(record))),
        None => Ok((Outcome::NotFound, None)),
    }
}

/// A refusal is an outcome, not an error: its event must reach the log too.
pub async fn spend(
    tx: &mut Transaction,
    agent: AgentCaller<'_>,
    record: &mut RequestRecord,
    attempt: ConsumeAttempt,
) -> Result<Outcome, Error> {
    let today = recheck(tx, record).await?;
    let repeated = record.approval.state() == State::Consumed;
    let is_approved_call = is_hash_of(tx, record, &attempt.request_hash).await?;
    // Since the backup was made, the attempt may have had its answer and run the call.
    let restore =
        if repeated { tx.read().last_event_of_kind("database.restored").await? } else { None };
    let is_restored_since = restore.is_some_and(|restore| Some(restore.seq) >= record.unreported);
    let digest = if is_restored_since { None } else { attempt.attempt_digest };
    let outcome = record.approval.consume(
        Attempt { is_approved_call, digest },
        &today,
        tx.governance().voters(),
        tx.now(),
    );

    let other_hash = if is_approved_call { None } else { Some(attempt.request_hash) };
    log_try(tx, agent, record, outcome, repeated, other_hash).await?;
    if outcome == Outcome::RequestMismatch
        && let Some(mut session) = tx.session_of(record).await?
    {
        let origin = record.batch_id.map_or(record.id.to_string(), |id| id.to_string());
        let cause = Cause {
            request: Some((record.id, &record.scope.tool)),
            calls: vec![&origin],
            ..Cause::new(
                SignalKind::ToolChainAnomaly,
                Severity::Medium,
                SignalOrigin::MismatchedConsume,
            )
        };
        session::raise(tx, &mut session, Actor::System, cause).await?;
    }
    Ok(outcome)
}

async fn log_try(
    tx: &mut Transaction,
    agent: AgentCaller<'_>,
    record: &mut RequestRecord,
    outcome: Outcome,
    repeated: bool,
    other_hash: Option<String>,
) -> Result<(), StoreError> {
    if outcome != Outcome::Granted || repeated {
        let tries = record.refusals.entry(outcome).or_default();
        *tries += 1;
        if *tries > MOST_LOGGED_REFUSALS {
            return Ok(());
        }
        charge_quota(tx, record.agent_id, REFUSAL_BYTES).await?;
    }
    let event_kind = match outcome {
        Outcome::Granted => EventKind::RequestConsumed { repeated },
        _ => EventKind::ConsumeRefused { outcome },
    };
    let mut contents = Vec::new();
    if let Some(request_hash) = other_hash {
        contents.push(Content::new(&Mismatch { request_hash })?);
    }
    tx.save_request(record, agent.actor(), event_kind, contents).await
}

async fn claim(
    tx: &mut Transaction,
    caller: Caller,
    input: Claim,
) -> Result<Answer<RequestRecord>, Error> {
    let governance = tx.governance();
    let operator = caller.with_role(Role::Operator, &governance)?;
    let signed_in_with = operator.in_browser()?;
    let mut record = find(tx, Principal::Person(operator), input.id).await?;
    require_shown(tx, &record, &input.request_hash).await?;
    recheck(tx, &mut record).await?;
    if record.approval.claim(operator.user.id, tx.now()).is_err() {
        // Never an outcome in a 200, which must mean "go ahead".
        return Ok(Answer::Refused(wrong_state(&record)));
    }
    let event_kind = EventKind::RequestClaimed { signed_in_with };
    tx.save_request(&mut record, operator.actor(), event_kind, Vec::new()).await?;
    Ok(Answer::Done(record))
}
