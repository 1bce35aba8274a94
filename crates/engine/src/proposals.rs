//! Proposals: reading them, and ending them other than by a vote.

mod vote;

use serde_json::json;
use twokey_core::{
    List, Problem, Proposal, ProposalDetail, ProposalFilter, ProposalId, ProposalQuery,
    ProposalRef, ProposalRow, ProposalState, Role, Username,
};
use twokey_policy::Seq;

use self::vote::{OUTDATED, check_approver, check_voter, make_again};
use crate::{
    Caller, Engine, Error,
    agents::what_if::Versions,
    model::{
        caller::Person,
        error::{Answer, conflict, forbidden},
        event::{Actor, EventKind},
        paging::read_cursor,
        proposal::ProposalRecord,
    },
    store::{Keep, Reader, Transaction},
};

const AT_A_TIME: usize = 200;

impl Engine {
    pub async fn list_proposals(
        &self,
        caller: Caller,
        filter: ProposalFilter,
    ) -> Result<List<Proposal>, Error> {
        let governance = self.governance().await?;
        let viewer = caller.person(&governance)?;
        self.expire_proposals().await?;
        let mut before = read_cursor(filter.cursor)?.unwrap_or(Seq::MAX);
        let limit = filter.limit.unwrap_or_default().get();
        let mut records = Vec::new();
        while records.len() <= limit {
            let page =
                self.0.store.reader().await?.proposals(filter.state, before, AT_A_TIME).await?;
            let Some(last) = page.last() else { break };
            before = last.seq;
            records.extend(page.into_iter().filter(|record| viewer.sees_policy(record.agent_id)));
        }
        let has_more = records.len() > limit;
        records.truncate(limit);
        let next_cursor =
            if has_more { records.last().map(|last| last.seq.to_string()) } else { None };
        let mut items = Vec::new();
        for record in records {
            items.push(self.view_proposal(record).await?);
        }
        Ok(List { items, next_cursor })
    }

    pub async fn get_proposal(
        &self,
        caller: Caller,
        query: ProposalQuery,
    ) -> Result<ProposalDetail, Error> {
        let governance = self.governance().await?;
        let viewer = caller.person(&governance)?;
        let mut reader = self.0.store.reader().await?;
        let record = find(&mut reader, viewer, query.id).await?;
        let change = reader.change_of(&record).await?;
        drop(reader);

        let is_pending = record.state_at(self.now()) == ProposalState::Pending;
        let mut cannot_approve = None;
        let mut what_if = None;
        if is_pending && let Err(refusal) = check_approver(viewer, &record) {
            cannot_approve = Some(refusal.message);
        }
        if is_pending && query.what_if != Some(false) {
            match self.try_proposal(record.clone()).await? {
                Some(versions) => what_if = Some(self.compare(versions, None, viewer).await?),
                None => cannot_approve = Some(OUTDATED.to_owned()),
            }
        }
        Ok(ProposalDetail {
            input: json!(change).get_mut("input").map(serde_json::Value::take).unwrap_or_default(),
            what_if,
            cannot_approve,
            may_deny: is_pending && check_voter(viewer, &record).is_ok(),
            may_cancel: is_pending && may_cancel(viewer, &record),
            proposal: self.view_proposal(record).await?,
        })
    }

    pub async fn cancel_proposal(
        &self,
        caller: Caller,
        ProposalRef { id }: ProposalRef,
    ) -> Result<Proposal, Error> {
        let answer = self.write(move |tx| Box::pin(cancel(tx, caller, id))).await?;
        self.view_proposal(answer.into_result()?).await
    }

    /// Those that this person could approve now.
    pub(crate) async fn proposals_needing(
        &self,
        person: Person<'_>,
    ) -> Result<Vec<ProposalRecord>, Error> {
        if !person.user.has(twokey_core::Role::Admin) {
            return Ok(Vec::new());
        }
        let mut records = self.0.store.reader().await?.pending_proposals().await?;
        records.retain(|record| {
            record.state_at(self.now()) == ProposalState::Pending
                && vote::check_independent(person, record).is_ok()
        });
        Ok(records)
    }

    pub(crate) async fn proposal_rows(
        &self,
        viewer: Person<'_>,
    ) -> Result<Vec<ProposalRow>, Error> {
        let mut records = self.0.store.reader().await?.pending_proposals().await?;
        records.retain(|record| {
            record.state_at(self.now()) == ProposalState::Pending
                && viewer.sees_policy(record.agent_id)
        });
        let mut rows = Vec::new();
        for record in records {
            rows.push(ProposalRow {
                id: record.id,
                proposed_by: self.proposer_of(&record).await?,
                expires_at: record.expires_at,
                needs_me: check_approver(viewer, &record).is_ok(),
                headline: record.headline,
            });
        }
        Ok(rows)
    }

    pub(crate) async fn expire_proposals(&self) -> Result<(), Error> {
        let pending = self.0.store.reader().await?.pending_proposals().await?;
        if pending.iter().all(|record| record.state_at(self.now()) == ProposalState::Pending) {
            return Ok(());
        }
        self.write(|tx| {
            Box::pin(async move {
                for mut record in tx.read().pending_proposals().await? {
                    expire(tx, &mut record).await?;
                }
                Ok(())
            })
        })
        .await
    }

    /// Policy as it is and as the proposal would leave it. `None` if it is outdated.
    async fn try_proposal(&self, record: ProposalRecord) -> Result<Option<Versions>, Error> {
        self.write(move |tx| {
            tx.keep(Keep::Nothing);
            Box::pin(async move {
                let made = make_again(tx, &record).await?;
                Ok(made.map(|baseline| Versions {
                    current: baseline.governance,
                    draft: tx.governance(),
                }))
            })
        })
        .await
    }

    async fn proposer_of(&self, record: &ProposalRecord) -> Result<Username, Error> {
        match self.last_governance().username(record.proposer) {
            Ok(name) => Ok(name),
            // Another process may have made the account only just now.
            Err(_) => Ok(self.governance().await?.username(record.proposer)?),
        }
    }

    async fn view_proposal(&self, record: ProposalRecord) -> Result<Proposal, Error> {
        let effects = self.0.store.reader().await?.effects_of(&record).await?;
        Ok(Proposal {
            id: record.id,
            state: record.state_at(self.now()),
            proposal_hash: record.hash(),
            proposed_by: self.proposer_of(&record).await?,
            operation: record.operation,
            created_at: record.created_at,
            expires_at: record.expires_at,
            changes: effects.changes,
            reasons: effects.reasons,
            decided_by: record.decided_by,
            decided_at: record.decided_at,
            comment: record.comment,
            url: format!("{}/proposals/{}", self.settings().origin(), record.id),
        })
    }
}

async fn find(
    reader: &mut Reader,
    viewer: Person<'_>,
    id: ProposalId,
) -> Result<ProposalRecord, Error> {
    let record = reader.proposal(id).await?.filter(|record| viewer.sees_policy(record.agent_id));
    Ok(record.ok_or_else(|| Problem::not_found("proposal"))?)
}

fn may_cancel(person: Person<'_>, record: &ProposalRecord) -> bool {
    person.user.id == record.proposer || person.user.has(Role::Admin)
}

fn not_pending(record: &ProposalRecord) -> Problem {
    conflict(format!("This proposal is no longer pending: it is {}.", record.state))
}

async fn cancel(
    tx: &mut Transaction,
    caller: Caller,
    id: ProposalId,
) -> Result<Answer<ProposalRecord>, Error> {
    let governance = tx.governance();
    let person = caller.person(&governance)?;
    let mut record = find(tx.read(), person, id).await?;
    if !may_cancel(person, &record) {
        return Err(forbidden("Only its proposer or an admin can cancel a proposal.").into());
    }
    expire(tx, &mut record).await?;
    match record.state {
        ProposalState::Pending => {
            record.decided_by = Some(person.user.username.clone());
            let event_kind = EventKind::ProposalCancelled { proposal_id: id };
            end(tx, &mut record, ProposalState::Cancelled, person.actor(), event_kind).await?;
        }
        ProposalState::Cancelled => {}
        _ => return Ok(Answer::Refused(not_pending(&record))),
    }
    Ok(Answer::Done(record))
}

/// For when the database or the clock has been set back: any of them may have been denied since.
pub(crate) async fn cancel_all(tx: &mut Transaction) -> Result<(), Error> {
    for mut record in tx.read().pending_proposals().await? {
        let event_kind = EventKind::ProposalCancelled { proposal_id: record.id };
        end(tx, &mut record, ProposalState::Cancelled, Actor::Machine, event_kind).await?;
    }
    Ok(())
}

async fn expire(tx: &mut Transaction, record: &mut ProposalRecord) -> Result<(), Error> {
    if record.state_at(tx.now()) != record.state {
        let event_kind = EventKind::ProposalExpired { proposal_id: record.id };
        end(tx, record, ProposalState::Expired, Actor::System, event_kind).await?;
    }
    Ok(())
}

async fn end(
    tx: &mut Transaction,
    record: &mut ProposalRecord,
    state: ProposalState,
    actor: Actor,
    event_kind: EventKind,
) -> Result<(), Error> {
    record.state = state;
    record.decided_at = Some(tx.now());
    tx.update_proposal(record).await?;
    tx.record(actor, record.agent_id, event_kind);
    Ok(())
}
