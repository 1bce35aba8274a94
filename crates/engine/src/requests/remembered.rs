//! "Approve and remember": keeping what a person approved, letting it pass again, and revoking it.

use chrono::TimeDelta;
use twokey_core::{
    AgentId, AgentPaging, Empty, List, Problem, REMEMBERED_DAYS, Remembered, RememberedRef, Time,
};
use twokey_policy::{Needs, Quorum, Scope, Verdict};

use super::recheck::recheck_support;
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        caller::{Person, Principal},
        content::Content,
        digest,
        error::conflict,
        event::{Actor, EventKind},
        governance::Governance,
        paging::page,
        parts::Details,
        remembered::{StoredRemembered, place},
        request::RequestRecord,
    },
    store::{Reader, Transaction},
};

const MOST_PER_REPOSITORY: usize = 500;

fn lapse_after(time: Time) -> Time {
    time + TimeDelta::days(REMEMBERED_DAYS.into())
}

impl Engine {
    pub async fn list_remembered(
        &self,
        caller: Caller,
        input: AgentPaging,
    ) -> Result<List<Remembered>, Error> {
        let governance = self.governance().await?;
        let agent = caller.person(&governance)?.agent(input.agent_id)?;
        let all = self.remembered_for(agent.id, &governance).await?;
        Ok(page(all.iter(), |remembered| remembered.id, input.limit, input.cursor)?)
    }

    pub(crate) async fn remembered_for(
        &self,
        agent: AgentId,
        governance: &Governance,
    ) -> Result<Vec<Remembered>, Error> {
        let mut all = self.0.store.reader().await?.remembered_for(agent).await?;
        all.retain(|stored| stored.stands(governance) && stored.remembered.lapses_at > self.now());
        for StoredRemembered { remembered, .. } in &mut all {
            remembered.need.subject = twokey_inspect::mask_text(&remembered.need.subject, &[]).text;
        }
        Ok(all.into_iter().map(|stored| stored.remembered).collect())
    }

    pub async fn revoke_remembered(
        &self,
        caller: Caller,
        input: RememberedRef,
    ) -> Result<Empty, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let person = caller.person(&governance)?;
                let stored = tx
                    .read()
                    .remembered(input.id)
                    .await?
                    .filter(|stored| person.agent(stored.remembered.agent_id).is_ok())
                    .ok_or_else(|| Problem::not_found("remembered approval"))?;
                Principal::Person(person)
                    .require_may_restrain(governance.agent(stored.remembered.agent_id)?)?;
                revoke(tx, person.actor(), vec![stored]).await?;
                Ok(Empty {})
            })
        })
        .await
    }
}

/// Those that could cover a call of this scope and repository, at the verdict's risk.
pub(crate) async fn live(
    reader: &mut Reader,
    agent: AgentId,
    scope: &Scope,
    needs: &Needs,
    verdict: &Verdict,
    governance: &Governance,
    now: Time,
) -> Result<Vec<StoredRemembered>, StoreError> {
    let Verdict::Permitted(permit) = verdict else { return Ok(Vec::new()) };
    if !permit.is_allowable() {
        return Ok(Vec::new());
    }
    let place = place(&needs.repository, &scope.domain, scope.environment);
    let mut live = reader.remembered_at(agent, &place, now).await?;
    live.retain(|stored| stored.stands(governance) && stored.remembered.risk >= permit.terms.risk);
    Ok(live)
}

/// Those that together cover a new request. None, unless they cover all of it.
pub(crate) async fn covering(
    tx: &mut Transaction,
    agent: AgentId,
    scope: &Scope,
    needs: &Needs,
    verdict: &Verdict,
) -> Result<Vec<StoredRemembered>, StoreError> {
    let governance = tx.governance();
    let now = tx.now();
    let live = live(tx.read(), agent, scope, needs, verdict, &governance, now).await?;
    let indices =
        needs.covered_by(&Vec::from_iter(live.iter().map(|stored| &stored.remembered.need)));
    Ok(indices.into_iter().filter_map(|index| live.get(index).cloned()).collect())
}

pub(crate) async fn note_use(
    tx: &mut Transaction,
    used: Vec<StoredRemembered>,
) -> Result<(), StoreError> {
    for mut stored in used {
        let remembered = &mut stored.remembered;
        remembered.uses = remembered.uses.saturating_add(1);
        remembered.last_used_at = Some(tx.now());
        remembered.lapses_at = lapse_after(tx.now());
        tx.save_remembered(&stored).await?;
    }
    Ok(())
}

/// What approving this request could remember, or why nothing.
pub(crate) fn offer<'a>(
    record: &RequestRecord,
    details: &'a Details,
) -> Result<&'a Needs, Problem> {
    let refuse = |rule| Err(Problem::invalid("remember", rule));
    match (&details.needs, &record.verdict) {
        (None, _) => refuse("needs a request with something that may be remembered"),
        _ if record.session_id.is_none() => refuse("needs a request that names its session"),
        _ if record.approval.is_escalated() => {
            refuse("cannot come from a request that its session's risk escalated")
        }
        _ if record.approval.quorum() != Quorum::One => {
            refuse("can stand in only for a single approval")
        }
        (Some(needs), Verdict::Permitted(permit)) if permit.is_allowable() => Ok(needs),
        _ => refuse(
            "cannot stand in for a rule, the safety reviewer, or approvers that a grant names",
        ),
    }
}

/// What a voter asks to remember, less what is remembered already. It writes nothing, so that a
/// refusal can stop the vote too.
pub(crate) async fn draft(
    tx: &mut Transaction,
    maker: Person<'_>,
    record: &RequestRecord,
) -> Result<Vec<StoredRemembered>, Error> {
    let governance = tx.governance();
    let now = tx.now();
    let details: Details = tx.read().part(record.call_seq()).await?;
    let needs = offer(record, &details)?;
    let risk = record.approval.terms().ok_or(StoreError::Corrupt("request"))?.risk;
    let live =
        live(tx.read(), record.agent_id, &record.scope, needs, &record.verdict, &governance, now)
            .await?;
    let new = needs
        .offered
        .iter()
        .filter(|need| !live.iter().any(|stored| stored.remembered.need.covers(need)));
    let drafts = Vec::from_iter(new.map(|need| StoredRemembered {
        remembered: Remembered {
            id: digest::new_id(),
            agent_id: record.agent_id,
            request_id: record.id,
            need: need.clone(),
            repository: needs.repository.clone(),
            domain: record.scope.domain.clone(),
            environment: record.scope.environment,
            risk,
            remembered_by: maker.user.username.clone(),
            created_at: now,
            last_used_at: None,
            lapses_at: lapse_after(now),
            uses: 0,
        },
        user_id: maker.user.id,
        seq: tx.next_seq(),
    }));
    if live.len() + drafts.len() > MOST_PER_REPOSITORY {
        let message = format!(
            "At most {MOST_PER_REPOSITORY} things can be remembered for one agent in one repository. Revoke some on the agent's page."
        );
        return Err(conflict(message).into());
    }
    Ok(drafts)
}

pub(crate) async fn add(
    tx: &mut Transaction,
    maker: Person<'_>,
    record: &mut RequestRecord,
    drafts: Vec<StoredRemembered>,
) -> Result<(), StoreError> {
    tx.delete_lapsed_remembered(record.agent_id).await?;
    for stored in drafts {
        tx.save_remembered(&stored).await?;
        let Remembered { id: remembered_id, ref need, risk, .. } = stored.remembered;
        let event_kind = EventKind::RememberedCreated { remembered_id, effect: need.effect, risk };
        tx.save_request(record, maker.actor(), event_kind, vec![Content::new(&stored.remembered)?])
            .await?;
    }
    Ok(())
}

/// What they let through, and has not run, returns to the queue. They are all of one agent.
pub(crate) async fn revoke(
    tx: &mut Transaction,
    actor: Actor,
    revoked: Vec<StoredRemembered>,
) -> Result<(), Error> {
    let Some(agent) = revoked.first().map(|stored| stored.remembered.agent_id) else {
        return Ok(());
    };
    for StoredRemembered { remembered, .. } in revoked {
        tx.delete_remembered(remembered.id).await?;
        tx.record(
            actor.clone(),
            Some(agent),
            EventKind::RememberedRevoked { remembered_id: remembered.id },
        );
    }
    for mut record in tx.read().open_requests_of(agent).await? {
        if record.approval.is_remembered() {
            recheck_support(tx, &mut record).await?;
        }
    }
    Ok(())
}
