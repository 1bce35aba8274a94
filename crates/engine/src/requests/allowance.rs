//! "Allow for this session": making allowances, spending them and revoking them.

use std::collections::HashSet;

use chrono::TimeDelta;
use twokey_core::{
    AllowSession, Allowance, AllowanceRef, Call, Count, Derived, Problem, Reach, RequestId,
    Session, SessionId, Source, Time,
};
use twokey_policy::{AllowanceQuery, Footprint, Quorum, Verdict};

use super::recheck::recheck_support;
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        allowance::StoredAllowance,
        blocking::run_blocking,
        caller::{Person, Principal},
        content::{Content, Part},
        digest,
        error::conflict,
        event::{Actor, EventKind},
        governance::Governance,
        parts::Details,
        request::RequestRecord,
        session::SessionRecord,
    },
    store::{Reader, Transaction},
};

const MOST_PER_SESSION: usize = 500;

impl Engine {
    pub async fn revoke_allowance(
        &self,
        caller: Caller,
        input: AllowanceRef,
    ) -> Result<Session, Error> {
        let acting = caller.clone();
        let session = self
            .write(move |tx| {
                Box::pin(async move {
                    let governance = tx.governance();
                    let caller = acting.principal(&governance)?;
                    let not_found = || Problem::not_found("allowance");
                    let stored =
                        tx.read().allowance(input.allowance_id).await?.ok_or_else(not_found)?;
                    caller.subject(Some(stored.agent_id)).map_err(|_| not_found())?;
                    let mut visible = seen_by(tx.read(), caller, vec![stored]).await?;
                    let stored = visible.pop().ok_or_else(not_found)?;
                    caller.require_may_restrain(governance.agent(stored.agent_id)?)?;
                    let session = tx.read().known_session(stored.session_id).await?;
                    revoke(tx, &session, caller.actor(), vec![stored]).await?;
                    Ok(session)
                })
            })
            .await?;
        self.view_session(&caller, session).await
    }

    /// What an allowance made from this call would reach, or why none can be.
    pub(crate) async fn reach_of(
        &self,
        caller: &Caller,
        id: RequestId,
        hash: &str,
        options: AllowSession,
    ) -> Result<Result<Reach, Problem>, Error> {
        let record = self.current_to_vote_on(caller, id).await?;
        let hash = hash.to_owned();
        let contents =
            self.contents_for(caller, id, &[Call::NAME, Derived::NAME, Details::NAME]).await?;
        run_blocking(move || {
            let Some(details) =
                contents.latest::<Details>()?.filter(|details| details.request_hash == hash)
            else {
                return Ok(Err(conflict("This request has changed. Load it again.")));
            };
            let call = contents.required()?;
            if twokey_policy::leaves_sandbox(&call) {
                return Ok(Err(Problem::invalid(
                    "allow_session",
                    "cannot cover leaving the sandbox",
                )));
            }
            let footprint = Footprint::of(&call, &contents.required()?);
            Ok(details.asking(&record.scope, &footprint).reach(&options))
        })
        .await
    }
}

pub(crate) async fn live(
    reader: &mut Reader,
    session: SessionId,
    governance: &Governance,
    now: Time,
) -> Result<Vec<StoredAllowance>, StoreError> {
    let mut allowances = reader.unspent_allowances(session, now).await?;
    allowances.retain(|stored| stored.stands(governance));
    Ok(allowances)
}

/// An allowance quotes the call that it was made from, so it is seen only with that request.
pub(crate) async fn seen_by(
    reader: &mut Reader,
    caller: Principal<'_>,
    mut allowances: Vec<StoredAllowance>,
) -> Result<Vec<StoredAllowance>, StoreError> {
    if caller.is_limited_by_credential() {
        let mut seen = HashSet::new();
        for some in allowances.chunks(MOST_PER_SESSION) {
            let origins = reader
                .requests(&Vec::from_iter(some.iter().map(|stored| stored.allowance.request_id)))
                .await?;
            seen.extend(
                origins.iter().filter(|record| record.is_seen_by(caller)).map(|record| record.id),
            );
        }
        allowances.retain(|stored| seen.contains(&stored.allowance.request_id));
    }
    Ok(allowances)
}

/// The allowances that together cover a new request. None, unless they cover all its sources.
pub(crate) async fn covering(
    tx: &mut Transaction,
    session: &SessionRecord,
    asking: AllowanceQuery<'_>,
    verdict: &Verdict,
) -> Result<Vec<StoredAllowance>, StoreError> {
    let governance = tx.governance();
    let now = tx.now();
    match verdict {
        Verdict::Permitted(permit) if permit.is_allowable() && !asking.sources.is_empty() => {
            let live = live(tx.read(), session.id, &governance, now).await?;
            let indices =
                asking.covered_by(live.iter().map(|stored| &stored.allowance), permit.terms.risk);
            Ok(indices.into_iter().filter_map(|index| live.get(index).cloned()).collect())
        }
        _ => Ok(Vec::new()),
    }
}

pub(crate) async fn spend(
    tx: &mut Transaction,
    allowances: Vec<StoredAllowance>,
) -> Result<(), StoreError> {
    for mut stored in allowances {
        stored.allowance.uses = stored.allowance.uses.saturating_add(1);
        tx.save_allowance(&stored).await?;
    }
    Ok(())
}

/// The session, if approving this request can also allow later ones in it.
pub(crate) fn require_allowable<'a>(
    record: &RequestRecord,
    sources: &[Source],
    session: Option<&'a SessionRecord>,
) -> Result<&'a SessionRecord, Problem> {
    let refuse = |rule| Err(Problem::invalid("allow_session", rule));
    let is_plain = matches!(&record.verdict, Verdict::Permitted(permit) if !permit.by_rule);
    match session {
        None => refuse("needs a request that names its session"),
        Some(session) if session.ended => {
            Err(conflict("This session has ended, so nothing can be allowed for it."))
        }
        _ if sources.is_empty() => refuse("needs a request that names its sources"),
        _ if record.approval.is_escalated() => {
            refuse("cannot come from a request that its session's risk escalated")
        }
        _ if record.approval.quorum() != Quorum::One => {
            refuse("can stand in only for a single approval")
        }
        _ if !is_plain => refuse("cannot stand in for a rule's demand for a person"),
        _ if matches!(&record.verdict, Verdict::Permitted(permit) if !permit.is_allowable()) => {
            refuse("cannot stand in for the safety reviewer, or for approvers that a grant names")
        }
        Some(session) => Ok(session),
    }
}

/// The allowance that a voter asks for. It writes nothing, so that a refusal can stop the vote too.
pub(crate) async fn draft(
    tx: &mut Transaction,
    maker: Person<'_>,
    record: &RequestRecord,
    options: &AllowSession,
    reach: Result<Reach, Problem>,
) -> Result<StoredAllowance, Error> {
    let governance = tx.governance();
    let now = tx.now();
    let details: Details = tx.read().part(record.call_seq()).await?;
    let session = tx.session_of(record).await?;
    let session = require_allowable(record, &details.sources, session.as_ref())?;
    if live(tx.read(), session.id, &governance, now).await?.len() >= MOST_PER_SESSION {
        return Err(conflict(format!(
            "A session may have at most {MOST_PER_SESSION} live allowances."
        ))
        .into());
    }
    let allowance = Allowance {
        id: digest::new_id(),
        request_id: record.id,
        tool: record.scope.tool.clone(),
        reach: reach?,
        sources: details.sources,
        risk: record.approval.terms().ok_or(StoreError::Corrupt("request"))?.risk,
        agent_version: governance.agent(record.agent_id)?.version,
        allowed_by: maker.user.username.clone(),
        created_at: now,
        expires_at: now + TimeDelta::minutes(options.minutes.get().into()),
        max_uses: options.max_uses.map(Count::get),
        uses: 0,
    };
    let agent_id = record.agent_id;
    let user_id = maker.user.id;
    let seq = tx.next_seq();
    Ok(StoredAllowance {
        allowance,
        session_id: session.id,
        revoked: false,
        agent_id,
        user_id,
        seq,
    })
}

pub(crate) async fn add(
    tx: &mut Transaction,
    maker: Person<'_>,
    record: &mut RequestRecord,
    stored: StoredAllowance,
) -> Result<(), StoreError> {
    tx.save_allowance(&stored).await?;
    let Allowance { id: allowance_id, risk, expires_at, max_uses, .. } = stored.allowance;
    let scope = stored.allowance.reach.scope();
    let event_kind =
        EventKind::AllowanceCreated { allowance_id, scope, risk, expires_at, max_uses };
    tx.save_request(record, maker.actor(), event_kind, vec![Content::new(&stored.allowance)?]).await
}

pub(crate) async fn revoke_all(
    tx: &mut Transaction,
    session: &SessionRecord,
    actor: Actor,
) -> Result<(), Error> {
    // One that is used up or expired may still hold up a request that has not run.
    let allowances = tx.read().unrevoked_allowances(session.id).await?;
    revoke(tx, session, actor, allowances).await
}

/// What they let through, and has not run, returns to the queue.
pub(crate) async fn revoke(
    tx: &mut Transaction,
    session: &SessionRecord,
    actor: Actor,
    allowances: Vec<StoredAllowance>,
) -> Result<(), Error> {
    for mut stored in allowances {
        if !stored.revoked {
            stored.revoked = true;
            tx.save_allowance(&stored).await?;
            let event_kind = EventKind::AllowanceRevoked { allowance_id: stored.allowance.id };
            tx.record_in(session, actor.clone(), event_kind, Vec::new())?;
        }
    }
    for mut record in tx.read().open_requests_in(session).await? {
        if record.approval.is_covered() {
            recheck_support(tx, &mut record).await?;
        }
    }
    Ok(())
}
