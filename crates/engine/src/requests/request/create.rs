//! New requests, alone or as a batch: their signals first, then a decision for each.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use twokey_core::{
    BatchId, Listing, NewRequest, Outcome, Problem, RawRequest, ReasonCode, SignalOrigin, State,
};
use twokey_policy::{Approval, Opening, SessionFacts, Verdict, signal_of_denial};

use super::{consume::spend, prepare::Prepared};
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        blocking::SMALL_CALL_BYTES,
        caller::{AgentCaller, Principal},
        content::Content,
        digest,
        error::conflict,
        event::{Actor, EventKind},
        request::RequestRecord,
        session::SessionRecord,
    },
    requests::{
        allowance, budget,
        close::expire,
        provenance::keep_message,
        quota::{require_room_to_wait, spend_quota},
        remembered, review,
        session::{self, Cause},
    },
    store::{MOST_TRIES, NewCall, Subject, Transaction},
};

/// Charged to the daily quota for a request's row and events.
const OVERHEAD_BYTES: usize = 2048;

type Admission<T> =
    for<'a> fn(&'a mut Transaction, Caller, Vec<Prepared>) -> BoxFuture<'a, Result<T, Error>>;

/// A new request, or the earlier one that a call repeats.
pub struct Admitted {
    pub record: RequestRecord,
    /// Set if the agent asked to consume it at once.
    pub outcome: Option<Outcome>,
}

impl Engine {
    pub async fn create_request(
        &self,
        caller: Caller,
        input: NewRequest,
    ) -> Result<RawRequest, Error> {
        let calls = vec![self.prepare(caller.clone(), input).await?];
        let admitted = self.write_calls(&caller, calls, |tx, caller, calls| {
            Box::pin(async move {
                let governance = tx.governance();
                admit(tx, caller.agent(&governance)?, calls, None).await
            })
        });
        let Admitted { record, outcome } = admitted.await?.pop().ok_or(StoreError::NotCommitted)?;
        Ok(RawRequest { outcome, ..self.view(&caller, record).await? })
    }

    /// Runs a command that admits new calls, and judges them anew if it asks for that.
    pub(crate) async fn write_calls<T: Send + 'static>(
        &self,
        caller: &Caller,
        mut calls: Vec<Prepared>,
        command: Admission<T>,
    ) -> Result<T, Error> {
        let subject = calls.first().map(|new| {
            let digest_of = |label| digest::of_label(new.agent_id, label);
            Subject::NewCall(NewCall {
                agent_id: new.agent_id,
                idempotency_digest: new.idempotency_digest.clone(),
                session_digest: new.details.session.as_ref().map(digest_of),
                turn_digest: new.turns.first().map(digest_of),
            })
        });
        for _ in 0..MOST_TRIES {
            let caller = caller.clone();
            let tried = calls.clone();
            match self.write(move |tx| command(tx, caller, tried)).about(subject.clone()).await {
                Err(Error::Outdated(None)) => calls = self.assess_anew(calls).await?,
                answer => return answer,
            }
        }
        Err(Error::Outdated(None))
    }
}

/// The same problem, as one of the call at this index in a batch.
pub fn in_batch(problem: Problem, index: usize) -> Problem {
    match problem.field {
        Some(_) => problem.within(&format!("requests[{index}]")),
        None => problem,
    }
}

/// Decides calls of one session, or one call of none.
pub async fn admit(
    tx: &mut Transaction,
    agent: AgentCaller<'_>,
    mut calls: Vec<Prepared>,
    batch_id: Option<BatchId>,
) -> Result<Vec<Admitted>, Error> {
    let at_index = |index| {
        move |failure: Error| match batch_id {
            Some(_) => failure.map_problem(|problem| in_batch(problem, index)),
            None => failure,
        }
    };
    let mut repeated = Vec::new();
    for (index, new) in calls.iter_mut().enumerate() {
        repeated.push(find_repeated(tx, agent, new).await.map_err(at_index(index))?);
        let governance = tx.governance();
        let policy = governance.policy(agent.agent_id, &new.call.tool, tx.now())?;
        if policy.recorded() != new.decision_record.policy {
            if new.contents.iter().any(|content| content.bytes() > SMALL_CALL_BYTES) {
                return Err(Error::Outdated(None));
            }
            new.assess(&policy);
        }
    }
    // A repeat is no new call: it passes no turn, and raises no signal.
    let fresh: Vec<_> = calls
        .iter()
        .zip(&repeated)
        .filter(|(_, first)| first.is_none())
        .map(|(new, _)| new)
        .collect();
    let session = enter_session(tx, agent, &fresh).await?;

    let mut admitted = Vec::new();
    for (index, (mut new, first)) in calls.into_iter().zip(repeated).enumerate() {
        let mut record = match first {
            Some(record) => record,
            None => insert(tx, agent, &mut new, session.as_ref(), batch_id)
                .await
                .map_err(at_index(index))?,
        };
        let outcome = match record.approval.state() {
            _ if !new.consume => None,
            // The agent asked to consume only if it could, so these are no refusals to log.
            State::Reviewing | State::PendingApproval => Some(Outcome::Pending),
            State::Denied => Some(Outcome::Denied),
            State::Authorized if record.edit.is_some() => Some(Outcome::RequestMismatch),
            _ => Some(spend(tx, agent, &mut record, new.attempt).await?),
        };
        admitted.push(Admitted { record, outcome });
    }
    Ok(admitted)
}

/// Their session, with the signals of all their denials, so that the order of calls does not matter.
async fn enter_session(
    tx: &mut Transaction,
    agent: AgentCaller<'_>,
    calls: &[&Prepared],
) -> Result<Option<SessionRecord>, StoreError> {
    let Some(first) = calls.first() else { return Ok(None) };
    let Some(name) = &first.details.session else { return Ok(None) };
    let mut turns: Vec<_> = calls.iter().flat_map(|new| &new.turns).collect();
    turns.dedup();
    let mut session = session::enter(tx, agent, name, first.resumes, turns).await?;
    session.counts.calls += calls.len() as u64;

    let mut causes = BTreeMap::new();
    for new in calls {
        if let Verdict::Denied(code) = new.decision_record.decision.verdict
            && let Some((kind, severity)) =
                signal_of_denial(code, &new.decision_record.scope.prompt_signals)
        {
            let cause = causes.entry((kind, severity)).or_insert(Cause {
                request: Some((new.id, &new.call.tool)),
                reason_code: Some(code),
                ..Cause::new(kind, severity, SignalOrigin::Denial)
            });
            cause.calls.push(&new.attempt.request_hash);
        }
    }
    for cause in causes.into_values() {
        session::raise(tx, &mut session, Actor::System, cause).await?;
    }
    tx.save_session(&session)?;
    Ok(Some(session))
}

/// The request that this one repeats.
async fn find_repeated(
    tx: &mut Transaction,
    agent: AgentCaller<'_>,
    new: &Prepared,
) -> Result<Option<RequestRecord>, Error> {
    let Some(key) = &new.idempotency_digest else {
        return Ok(None);
    };
    let Some(mut record) = tx.request_by_idempotency(key).await? else {
        return Ok(None);
    };
    let on_behalf_of =
        record.approval.on_behalf_of().map(|id| tx.governance().username(id)).transpose()?;
    let first = &record.scope;
    let again = &new.decision_record.scope;
    let has_same_terms = on_behalf_of == new.on_behalf_of
        && (first.declared_risk, first.unattended, &first.prompt_signals)
            == (again.declared_risk, again.unattended, &again.prompt_signals);
    let first_session = tx.session_of(&record).await?.map(|session| session.name_digest);
    let session = new.details.session.as_ref().map(|name| digest::of_label(agent.agent_id, name));
    if !(has_same_terms
        && first_session == session
        && record.is_seen_by(Principal::Agent(agent))
        && record.erased_at.is_none()
        && tx.read().part::<Listing>(record.seq()).await?.request_hash == new.attempt.request_hash)
    {
        let message =
            "This idempotency key was used for another call, or for this one on other terms.";
        return Err(conflict(message).at("idempotency_key").into());
    }
    expire(tx, &mut record).await?;
    Ok(Some(record))
}

async fn insert(
    tx: &mut Transaction,
    agent: AgentCaller<'_>,
    new: &mut Prepared,
    session: Option<&SessionRecord>,
    batch_id: Option<BatchId>,
) -> Result<RequestRecord, Error> {
    let governance = tx.governance();
    let mut on_behalf_of = None;
    if let Some(name) = &new.on_behalf_of {
        let Some(user) = governance.enabled_user(name) else {
            return Err(Problem::invalid("on_behalf_of", "must be an enabled user").into());
        };
        on_behalf_of = Some(user.id);
    }

    let mut assessed = new.decision_record.clone();
    let shares = budget::weigh(tx, &mut assessed).await?;
    let by_policy = assessed.decision.verdict.clone();
    let mut scope = assessed.scope.clone();
    let mut allowances = Vec::new();
    if let Some(session) = session
        && let Some(footprint) = &new.footprint
    {
        let asking = new.details.asking(&scope, footprint);
        allowances = allowance::covering(tx, session, asking, &by_policy).await?;
    }
    let mut remembered = Vec::new();
    if let Some(needs) = &new.details.needs
        && session.is_some()
        && allowances.is_empty()
    {
        remembered = remembered::covering(tx, agent.agent_id, &scope, needs, &by_policy).await?;
    }
    let mut allowance_uses = Vec::from_iter(allowances.iter().map(|stored| stored.allowance_use()));
    allowance_uses.extend(remembered.iter().map(|stored| stored.allowance_use()));
    let session_facts = session
        .map(|session| SessionFacts { risk: session.risk(tx), cover: allowance_uses.clone() });
    let decision_record = assessed.in_session(session_facts);
    let verdict = &decision_record.decision.verdict;
    match verdict {
        // The agent can mend these two, so they are no decision yet.
        Verdict::Denied(ReasonCode::OnBehalfOfRequired) => {
            return Err(Problem::invalid("on_behalf_of", "is required by this tool's grant").into());
        }
        Verdict::Denied(ReasonCode::CitationRequired) => return Err(citation_required().into()),
        Verdict::Denied(_) => {}
        Verdict::Permitted(permit) => scope.action = Some(permit.action),
    }

    let opening = Opening {
        ttl: new.ttl,
        max_ttl: new.max_ttl,
        on_behalf_of,
        in_batch: batch_id.is_some(),
        seq: tx.next_seq(),
        now: tx.now(),
    };
    let mut approval = Approval::open(verdict, opening);
    if tx.settings().sign_in.passkey_for_dual_control {
        approval.demand_touch();
    }
    let mut record = RequestRecord {
        id: new.id,
        agent_id: agent.agent_id,
        key_id: agent.key.map(|key| key.id),
        credential_id: agent.credential.map(|credential| credential.id),
        created_at: tx.now(),
        idempotency_digest: new.idempotency_digest.take(),
        session_id: session.map(|session| session.id),
        conversation: new.conversation.clone(),
        has_shares: false,
        batch_id,
        cover: if approval.is_covered() { allowance_uses } else { Vec::new() },
        scope,
        verdict: by_policy,
        policy_digest: digest::of_policy(&decision_record.policy),
        approval,
        asked: Default::default(),
        review: None,
        edit: None,
        reminded_of: None,
        last_event: None,
        is_tallied: false,
        unreported: None,
        erased_at: None,
        refusals: BTreeMap::new(),
    };
    if record.approval.is_covered() {
        allowance::spend(tx, allowances).await?;
        remembered::note_use(tx, remembered).await?;
    }
    if record.approval.state().is_open() {
        budget::take(tx, &mut record, shares).await?;
        if let Some(grant) = record.verdict.grant_id() {
            tx.count_grant_use(grant);
        }
    }
    // A prompt that was taken for an injection vouches for nothing.
    if let Some(conversation) =
        new.conversation.as_ref().filter(|_| record.scope.prompt_signals.is_empty())
    {
        for message in std::mem::take(&mut new.new_messages) {
            keep_message(tx, agent.agent_id, &conversation.digest, message).await?;
        }
    }
    let mut contents = std::mem::take(&mut new.contents);
    contents.push(Content::new(&decision_record)?);
    require_room_to_wait(tx, &record).await?;
    if let Some(background) = review::enqueue(tx, &mut record, new.supplies_files).await? {
        contents.push(background);
    }
    spend_quota(
        tx,
        agent.agent_id,
        OVERHEAD_BYTES + contents.iter().map(Content::bytes).sum::<usize>(),
    )
    .await?;

    tx.insert_searchable(&record, &new.searchable, new.details.correlation_id.as_deref());
    tx.note_hash(record.seq(), new.attempt.request_hash.clone());
    let event_kind = EventKind::RequestCreated {
        agent: decision_record.policy.agent,
        environment: record.scope.environment,
        grant_id: record.verdict.grant_id(),
        terms: record.approval.terms().cloned(),
        on_behalf_of,
        batch_id,
        cover: record.cover.clone(),
        allowed_by: record.allowed_by(&governance)?,
        review: record.review.as_ref().map(|review| review.mode),
    };
    tx.save_request(&mut record, agent.actor(), event_kind, contents).await?;
    Ok(record)
}

pub fn citation_required() -> Problem {
    Problem::invalid("evidence_refs", "needs at least one, since this agent must cite its evidence")
}
