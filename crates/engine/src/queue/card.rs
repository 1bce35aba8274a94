//! One request, as one person sees it.

use twokey_core::{
    Action, Agent, Autonomy, Band, BatchCard, BatchId, BatchRef, Call, CallFacts, Card, Derived,
    NewGrant, ReasonCode, Request, RequestRef, Risk, State, User,
};
use twokey_policy::{Asking, Quorum, Verdict, check_grant, condition_for, undeclared_hosts};

use super::preview::preview;
use crate::{
    Caller, Engine, Error,
    agent::require_not_retired,
    allowance::require_allowable,
    governance::Governance,
    grant,
    request::{self, Grounds, Record},
    review,
    sign_in::NO_OLDER_PASSKEY,
    store::Part,
};

const EARLIER_CALLS: usize = 5;

impl Engine {
    pub async fn card(&self, caller: Caller, RequestRef { id }: RequestRef) -> Result<Card, Error> {
        let governance = self.governance().await?;
        let viewer = caller.person(&governance)?.user;
        let record = self.current(&caller, id).await?;
        let grounds: Option<Grounds> =
            self.0.store.reader().await?.contents(id, &[Grounds::NAME]).await?.latest()?;
        let request = self.view(record.clone()).await?;
        let facts = self.call_facts(&request).await?;
        let session = self.0.store.reader().await?.session_of(&record).await?;
        let band = session
            .as_ref()
            .map(|session| session.trajectory.risk(&self.settings().trajectory, self.now()).band);
        let is_allowable = request.state == State::PendingApproval
            && band == Some(Band::Allow)
            && require_allowable(&record, &request.sources, session.as_ref()).is_ok();
        let asking = Asking {
            request_hash: &request.request_hash,
            scope: &record.scope,
            call: &request.call,
            derived: &facts.derived,
            sources: &request.sources,
        };
        let allowance = is_allowable.then(|| asking.offer());
        let approval = &record.approval;
        let refusal = approval.may_approve(viewer.id, governance.operators()).err();
        let has_passkey = record.can_be_touched_by(viewer.id, &governance);
        let cannot_approve = match refusal {
            _ if approval.state() != State::PendingApproval => None,
            Some(refusal) => Some(request::vote_refusal(refusal, approval).message),
            None => (request.touch_required && !has_passkey).then(|| NO_OLDER_PASSKEY.to_owned()),
        };
        Ok(Card {
            may_deny: approval.may_deny(viewer.id, governance.operators()).is_ok(),
            may_edit: request.accepts_edits
                && request.approvals_required == 1
                && cannot_approve.is_none(),
            steps: grounds.map(|grounds| grounds.decision.steps).unwrap_or_default(),
            suggestion: suggestion(&record, &request.call, &facts.derived, viewer, &governance),
            session: match session {
                Some(session) => Some(
                    self.detail_of(
                        caller.known(&governance)?,
                        session,
                        record.seq(),
                        EARLIER_CALLS,
                    )
                    .await?,
                ),
                None => None,
            },
            batch: match record.batch_id.filter(|_| approval.awaits_batch()) {
                Some(id) => Some(self.batch_card(caller.clone(), id).await?),
                None => None,
            },
            allowance,
            shortfall: request::shortfall(&record, &governance),
            cannot_approve,
            may_report: request::may_report(&record, viewer, &governance),
            extend_until: approval
                .latest_deadline()
                .filter(|latest| *latest > approval.expires_at()),
            facts,
            request,
        })
    }

    async fn batch_card(&self, caller: Caller, id: BatchId) -> Result<BatchCard, Error> {
        let (batch, mut calls) = (self.get_batch(caller, BatchRef { id }).await?, Vec::new());
        for request in &batch.requests {
            calls.push(self.call_facts(request).await?);
        }
        Ok(BatchCard { batch, calls })
    }

    async fn call_facts(&self, request: &Request) -> Result<CallFacts, Error> {
        let contents = self
            .0
            .store
            .reader()
            .await?
            .contents(request.id, &[Derived::NAME, review::FILE_PARTS[0], review::FILE_PARTS[1]])
            .await?;
        let derived = contents.latest()?.unwrap_or(Derived::NOTHING);
        Ok(CallFacts {
            undeclared_hosts: undeclared_hosts(&derived, request.call.egress_target.as_deref()),
            preview: preview(&request.call),
            evidence: review::frozen_files(&contents)?,
            derived,
        })
    }
}

/// For a call without a grant, one that asks a person. For one that waits, one that would not.
fn suggestion(
    record: &Record,
    call: &Call,
    derived: &Derived,
    viewer: &User,
    governance: &Governance,
) -> Option<(Agent, NewGrant)> {
    let agent =
        governance.agent(record.agent_id).ok().filter(|agent| agent.is_managed_by(viewer))?;
    require_not_retired(agent).ok().filter(|()| record.erased_at.is_none())?;
    let scope = &record.scope;
    let most = Action::ALL.iter().copied().rfind(|action| agent.autonomy.permits(*action));
    let (tool, action) = (scope.tool.as_str().parse().ok()?, scope.action.or(most)?);
    let risk = scope.declared_risk.unwrap_or(Risk::Medium);
    let asking = NewGrant::plain(
        agent.id,
        scope.interface,
        tool,
        action,
        scope.domain.clone(),
        scope.environment,
        risk,
    );

    let suggested = match &record.verdict {
        Verdict::Denied(ReasonCode::ToolNotGranted) => asking,
        Verdict::Permitted(permit)
            if record.approval.quorum() == Quorum::One && permit.is_allowable() =>
        {
            let current = governance.grant(permit.grant_id).ok()?;
            let always_asks =
                action == Action::Execute && agent.autonomy == Autonomy::ApprovalExecution;
            // Among equally specific grants the stricter wins, so a new one would change nothing.
            let would_be_outranked = current.tool.is_exact() && current.when.is_some();
            if always_asks || would_be_outranked || record.approval.state() == State::Denied {
                return None;
            }
            NewGrant {
                risk: scope.declared_risk.unwrap_or(Risk::Low),
                requires_approval: false,
                requires_on_behalf_of: Some(current.requires_on_behalf_of),
                when: Some(condition_for(call, derived)?),
                ..asking
            }
        }
        _ => return None,
    };
    check_grant(agent, &grant::draft(suggested.clone(), record.created_at)).ok()?;
    Some((agent.clone(), suggested))
}
