//! Batches: calls that are decided together, and confirmed together if their session is escalated.

use twokey_core::{
    Batch, BatchId, BatchRef, BatchState, BatchVote, Choice, ErrorCode, Listing, NewBatch, Problem,
    RawCall, ReasonCode, Request,
};

use super::{
    close::expire,
    quota::spend_quota,
    recheck::recheck,
    request::{self, Admitted, Prepared},
};
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        batch::BatchRecord,
        caller::Principal,
        content::Content,
        digest,
        error::{Answer, conflict, forbidden},
        event::EventKind,
        parts::Remark,
        request::RequestRecord,
    },
    store::{Reader, Transaction},
};

/// Charged to the daily quota for a batch's own row and event.
const BYTES_PER_CALL: usize = 300;

impl Engine {
    /// If one call is invalid, none is asked for.
    pub async fn create_batch(
        &self,
        caller: Caller,
        input: NewBatch,
    ) -> Result<Batch<RawCall>, Error> {
        let mut calls: Vec<Prepared> = Vec::new();
        for (index, mut request) in Vec::from(input.requests).into_iter().enumerate() {
            let within = |problem| request::in_batch(problem, index);
            let session = request.session.get_or_insert_with(|| input.session.clone());
            if *session != input.session {
                return Err(within(Problem::invalid(
                    "session",
                    "must be the batch's, or left out",
                ))
                .into());
            }
            if request.resume == Some(true) {
                return Err(within(Problem::invalid("resume", "cannot go in a batch")).into());
            }
            let own_turn = request.turn.clone();
            request.turn = input.turn.clone().or(request.turn);
            let mut call = self
                .prepare(caller.clone(), request)
                .await
                .map_err(|failure| failure.map_problem(within))?;
            if call.idempotency_digest.is_some()
                && calls.iter().any(|other| other.idempotency_digest == call.idempotency_digest)
            {
                return Err(within(Problem::invalid(
                    "idempotency_key",
                    "is used twice in this batch",
                ))
                .into());
            }
            call.turns.extend(own_turn);
            calls.push(call);
        }
        let (batch, admitted) = self
            .write_calls(&caller, calls, |tx, caller, calls| Box::pin(create(tx, caller, calls)))
            .await?;
        let mut records = Vec::new();
        let mut outcomes = Vec::new();
        for Admitted { record, outcome } in admitted {
            records.push(record);
            outcomes.push(outcome);
        }
        let mut batch =
            self.view_batch(batch, records, |record| self.view(&caller, record)).await?;
        for (request, outcome) in batch.requests.iter_mut().zip(outcomes) {
            request.outcome = outcome;
        }
        Ok(batch)
    }

    pub async fn get_batch(
        &self,
        caller: Caller,
        BatchRef { id }: BatchRef,
    ) -> Result<Batch<RawCall>, Error> {
        let (batch, records) = self.current_batch(&caller, id).await?;
        self.view_batch(batch, records, |record| self.view(&caller, record)).await
    }

    pub async fn vote_on_batch(
        &self,
        caller: Caller,
        input: BatchVote,
    ) -> Result<Batch<RawCall>, Error> {
        let voter = caller.clone();
        let answer = self.write(move |tx| Box::pin(vote(tx, voter, input))).await?;
        let (batch, records) = answer.into_result()?;
        self.view_batch(batch, records, |record| self.view(&caller, record)).await
    }

    pub(crate) async fn current_batch(
        &self,
        caller: &Caller,
        id: BatchId,
    ) -> Result<(BatchRecord, Vec<RequestRecord>), Error> {
        let governance = self.governance().await?;
        let caller = caller.principal(&governance)?;
        self.expire_overdue().await?;
        find(&mut self.0.store.reader().await?, caller, id).await
    }

    pub(crate) async fn view_batch<C, Viewing: Future<Output = Result<Request<C>, Error>>>(
        &self,
        batch: BatchRecord,
        records: Vec<RequestRecord>,
        view: impl Fn(RequestRecord) -> Viewing,
    ) -> Result<Batch<C>, Error> {
        let waiting = records.iter().filter(|record| batch.holds(record));
        let first_waiting =
            waiting.min_by_key(|record| record.queue_sort_key()).map(|record| record.id);
        let governance = self.governance().await?;
        let mut requests = Vec::new();
        for record in records {
            requests.push(view(record).await?);
        }
        let shown = requests.iter().find(|request| first_waiting.is_none_or(|id| id == request.id));
        Ok(Batch {
            id: batch.id,
            agent_id: batch.agent_id,
            session_id: batch.session_id,
            created_at: batch.created_at,
            confirmation_required: batch.confirmation_required,
            state: match batch.vote {
                Some((_, Choice::Approve)) => BatchState::Confirmed,
                Some((_, Choice::Deny)) => BatchState::Declined,
                None if first_waiting.is_some() => BatchState::Pending,
                None if batch.confirmation_required => BatchState::Lapsed,
                None => BatchState::NotRequired,
            },
            batch_hash: batch.hash(requests.iter().map(|request| request.request_hash.as_str())),
            decided_by: batch.voter().map(|user| governance.username(user)).transpose()?,
            session_risk: batch.risk,
            url: shown.map(|request| request.url.clone()).unwrap_or_default(),
            requests,
        })
    }
}

async fn create(
    tx: &mut Transaction,
    caller: Caller,
    calls: Vec<Prepared>,
) -> Result<(BatchRecord, Vec<Admitted>), Error> {
    let governance = tx.governance();
    let agent = caller.agent(&governance)?;
    let id = digest::new_id();
    let admitted = request::admit(tx, agent, calls, Some(id)).await?;
    let records = || admitted.iter().map(|call| &call.record);
    let request_ids: Vec<_> = records().map(|record| record.id).collect();
    let first = records().next().ok_or(StoreError::Corrupt("batch"))?;
    // The same idempotency keys again are a retry after a lost answer.
    if let Some(earlier) = first.batch_id
        && let Some(earlier) = tx.read().batch(earlier).await?
        && earlier.request_ids == request_ids
    {
        return Ok((earlier, admitted));
    }
    if let Some(index) =
        records().position(|record| record.batch_id.is_some_and(|other| other != id))
    {
        let reused = conflict("This idempotency key belongs to a call of another batch.");
        return Err(request::in_batch(reused.at("idempotency_key"), index).into());
    }
    spend_quota(tx, agent.agent_id, BYTES_PER_CALL * (admitted.len() + 2)).await?;
    let session = tx.session_of(first).await?.ok_or(StoreError::Corrupt("session"))?;
    let confirmation_required =
        records().any(|record| record.batch_id == Some(id) && record.approval.awaits_batch());
    let batch = BatchRecord {
        id,
        session_id: session.id,
        risk: session.risk(tx),
        request_ids: request_ids.clone(),
        tools: records().map(|record| record.scope.tool.clone()).collect(),
        agent_id: agent.agent_id,
        created_at: tx.now(),
        confirmation_required,
        vote: None,
    };
    tx.save_batch(
        &batch,
        agent.actor(),
        EventKind::BatchCreated { batch_id: id, request_ids, confirmation_required },
    )
    .await?;
    Ok((batch, admitted))
}

/// The batch with its requests, in order, if the caller may see them all.
async fn find(
    reader: &mut Reader,
    caller: Principal<'_>,
    id: BatchId,
) -> Result<(BatchRecord, Vec<RequestRecord>), Error> {
    let batch = reader.batch(id).await?.ok_or_else(|| Problem::not_found("batch"))?;
    let mut records = reader.requests(&batch.request_ids).await?;
    records.sort_by_key(|record| batch.request_ids.iter().position(|id| *id == record.id));
    let sees_agent = caller.subject(Some(batch.agent_id)).is_ok();
    if !sees_agent || !records.iter().all(|record| record.is_seen_by(caller)) {
        return Err(Problem::not_found("batch").into());
    }
    Ok((batch, records))
}

async fn vote(
    tx: &mut Transaction,
    caller: Caller,
    input: BatchVote,
) -> Result<Answer<(BatchRecord, Vec<RequestRecord>)>, Error> {
    let governance = tx.governance();
    let voter = caller.person(&governance)?;
    let signed_in_with = voter.in_browser()?;
    let (mut batch, mut records) = find(tx.read(), Principal::Person(voter), input.id).await?;
    voter.require_may_operate(batch.agent_id)?;
    let agent = governance.agent(batch.agent_id)?;
    if agent.personal && agent.owner_id != voter.user.id {
        let message =
            format!("This is a personal agent, so its owner, {}, decides this batch.", agent.owner);
        return Err(forbidden(&message).into());
    }
    let listings = tx
        .read()
        .parts::<Listing>(&Vec::from_iter(records.iter().map(RequestRecord::call_seq)))
        .await?;
    let hash_of = |record: &RequestRecord| {
        listings.get(&record.call_seq()).map_or("", |listing| &listing.request_hash)
    };
    if batch.hash(records.iter().map(hash_of)) != *input.batch_hash {
        let message = "The hash is not that of this batch. Load the batch again.";
        return Err(ErrorCode::Stale.because(message).at("batch_hash").into());
    }
    for record in &mut records {
        expire(tx, record).await?;
    }
    if !records.iter().any(|record| batch.holds(record)) {
        return Ok(Answer::Refused(conflict("This batch is not waiting to be confirmed.")));
    }

    let batch_id = batch.id;
    let decision = input.decision;
    batch.vote = Some((voter.user.id, decision));
    tx.save_batch(
        &batch,
        voter.actor(),
        EventKind::BatchVoted { batch_id, decision, signed_in_with },
    )
    .await?;
    for record in &mut records {
        let event_kind = match decision {
            Choice::Approve => {
                if !batch.holds(record) {
                    continue;
                }
                recheck(tx, record).await?;
                let ballot = request::ballot(tx, voter, decision, None)?;
                if record.approval.confirm(ballot, governance.voters()).is_err() {
                    continue;
                }
                EventKind::RequestConfirmed { batch_id, signed_in_with }
            }
            Choice::Deny => {
                if record.approval.cancel(ReasonCode::BatchDeclined).is_err() {
                    continue;
                }
                EventKind::RequestCancelled {}
            }
        };
        let remark = Content::new(&Remark::new(hash_of(record), input.comment.clone()))?;
        tx.save_request(record, voter.actor(), event_kind, vec![remark]).await?;
    }
    Ok(Answer::Done((batch, records)))
}
