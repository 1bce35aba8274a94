//! One request, as one person sees it.

use std::sync::Arc;

use twokey_core::{
    Band, BatchCard, BatchId, Call, CallFacts, Card, Derived, Need, Request, RequestRef,
    SessionRisk, State, Step,
};
use twokey_inspect::undeclared_hosts;
use twokey_policy::{Footprint, Needs, Recheck, SessionFacts, leaves_sandbox};

use super::{preview::preview, suggestion::Occasion};
use crate::{
    Caller, Engine, Error,
    model::{
        blocking::run_blocking,
        content::Part,
        governance::Governance,
        masking::mask_steps,
        parts::{DecisionRecord, FILE_PARTS},
        request::RequestRecord,
        sign_in::NO_OLDER_PASSKEY,
    },
    requests::{allowance::require_allowable, remembered, request, review},
};

const EARLIER_CALLS: usize = 5;

/// A request as it would be if it were checked again now. Looking at it writes nothing.
struct Outlook {
    record: RequestRecord,
    steps: Vec<Step>,
    is_now_denied: bool,
}

impl Engine {
    pub async fn card(&self, caller: Caller, RequestRef { id }: RequestRef) -> Result<Card, Error> {
        caller.person(&*self.governance().await?)?;
        let record = self.current(&caller, id).await?;
        let governance = self.last_governance();
        let person = caller.person(&governance)?;
        let viewer = person.user;
        let sees_agent = person.agent(record.agent_id).is_ok();
        let session = self.0.store.reader().await?.session_of(&record).await?;
        let risk = session
            .as_ref()
            .map(|session| session.trajectory.risk(&self.settings().trajectory, self.now()));
        let is_calm = risk.as_ref().is_some_and(|risk| risk.band == Band::Allow);
        let Outlook { record, mut steps, is_now_denied } =
            self.outlook(record, risk.clone(), &governance).await?;
        let request = self.parsed_view(&caller, record.clone()).await?;
        let (mut request, facts) = self.with_facts(&caller, request).await?;
        mask_steps(&mut steps, &[]);
        if request.erased_at.is_some() {
            request.unreached_archives =
                self.0.store.reader().await?.archives_with_content(Some(id)).await?;
        }
        if !is_calm || is_now_denied {
            request.rememberable.clear();
        }
        let remembered = self.remembered_of(&record, &request, &governance).await?;
        let is_allowable = request.state == State::PendingApproval
            && is_calm
            && !is_now_denied
            && !leaves_sandbox(&request.call)
            && require_allowable(&record, &request.sources, session.as_ref()).is_ok();
        let allowance = is_allowable.then(|| Footprint::of(&request.call, &facts.derived).offer());
        let occasion = Occasion {
            record: &record,
            call: &request.call,
            derived: &facts.derived,
            viewer,
            governance: &governance,
            now: self.now(),
        };
        let suggestion = occasion.suggestion();
        let approval = &record.approval;
        let refusal = approval.may_approve(viewer.id, governance.voters()).err();
        let has_passkey = record.can_be_touched_by(viewer.id, &governance);
        let cannot_approve = match refusal {
            _ if approval.state() != State::PendingApproval => None,
            _ if is_now_denied => {
                Some("Policy now denies this call, so it can no longer be approved.".to_owned())
            }
            Some(refusal) => Some(request::vote_refusal(refusal, approval).message),
            None if request.touch_required && !has_passkey => Some(NO_OLDER_PASSKEY.to_owned()),
            None => None,
        };
        Ok(Card {
            tool_guide: self.tool_guide(&record, &request.call, &governance).await?,
            may_operate: person.may_operate(record.agent_id)
                && (!approval.awaits_batch()
                    || approval.may_confirm(viewer.id, governance.voters())),
            sees_agent,
            is_personal: governance.agent(record.agent_id)?.personal,
            may_deny: approval.may_deny(viewer.id, governance.voters()).is_ok(),
            may_edit: request.accepts_edits
                && request.approvals_required == 1
                && cannot_approve.is_none(),
            steps,
            is_now_denied,
            may_reveal: request::may_reveal(&record, viewer, &governance),
            suggestion,
            session: match session {
                Some(session) if sees_agent => {
                    Some(self.detail_of(&caller, session, record.seq(), EARLIER_CALLS).await?)
                }
                _ => None,
            },
            batch: match record.batch_id {
                Some(id) if approval.awaits_batch() && sees_agent => {
                    Some(self.batch_card(&caller, id, risk).await?)
                }
                _ => None,
            },
            allowance,
            remembered,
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

    /// Those of a pending call's needs that would pass by themselves.
    async fn remembered_of(
        &self,
        record: &RequestRecord,
        request: &Request,
        governance: &Governance,
    ) -> Result<Vec<Need>, Error> {
        if request.rememberable.is_empty() {
            return Ok(Vec::new());
        }
        let Some(mut needs) = Needs::of(&request.call) else { return Ok(Vec::new()) };
        let mut reader = self.0.store.reader().await?;
        let live = remembered::live(
            &mut reader,
            record.agent_id,
            &record.scope,
            &needs,
            &record.verdict,
            governance,
            self.now(),
        )
        .await?;
        needs.offered.retain(|need| live.iter().any(|stored| stored.remembered.need.covers(need)));
        Ok(needs.offered)
    }

    async fn outlook(
        &self,
        mut record: RequestRecord,
        risk: Option<SessionRisk>,
        governance: &Arc<Governance>,
    ) -> Result<Outlook, Error> {
        let contents =
            self.0.store.reader().await?.contents(record.id, &[DecisionRecord::NAME]).await?;
        let stored: Option<DecisionRecord> = contents.latest()?;
        let steps = stored.as_ref().map(|stored| stored.decision.steps.clone()).unwrap_or_default();
        let stored = match stored {
            Some(stored) if record.approval.state().is_open() => stored,
            _ => return Ok(Outlook { record, steps, is_now_denied: false }),
        };
        let policy = governance.policy(record.agent_id, &record.scope.tool, self.now())?;
        let today = if policy.recorded() == stored.policy {
            None
        } else {
            self.assessment(&record, governance).await?
        };
        let grant_before = stored.decision.verdict.grant_id();
        let today = today.map_or_else(|| stored.without_session(), Arc::unwrap_or_clone);
        let by_policy = today.decision.verdict.clone();
        let today = today
            .in_session(risk.map(|risk| SessionFacts { risk, cover: record.cover.clone() }))
            .decision;
        let mut approval = record.approval.clone();
        let is_tightened = approval.recheck(&today.verdict, governance.voters(), self.now())
            == Recheck::PolicyTightened;
        // A looser policy changes nothing for an open request, so its first steps still explain it.
        let waits_though_free_today = approval.state().is_undecided()
            && matches!(&today.verdict, twokey_policy::Verdict::Permitted(permit) if permit.terms.quorum.approvals() == 0);
        let steps = if is_tightened
            || today.verdict.grant_id() != grant_before && !waits_though_free_today
        {
            today.steps
        } else {
            steps
        };
        let is_now_denied = approval.state() == State::Denied;
        if approval.state() == record.approval.state() {
            record.approval = approval;
            record.verdict = by_policy;
        }
        Ok(Outlook { record, steps, is_now_denied })
    }

    async fn batch_card(
        &self,
        caller: &Caller,
        id: BatchId,
        risk: Option<SessionRisk>,
    ) -> Result<BatchCard, Error> {
        let (batch, stored) = self.current_batch(caller, id).await?;
        let mut records = Vec::new();
        let mut now_denied = Vec::new();
        let mut calls = Vec::new();
        for record in stored {
            let Outlook { record, is_now_denied, .. } =
                self.outlook(record, risk.clone(), &self.last_governance()).await?;
            if is_now_denied {
                now_denied.push(record.id);
            }
            records.push(record);
        }
        let mut batch =
            self.view_batch(batch, records, |record| self.parsed_view(caller, record)).await?;
        for request in std::mem::take(&mut batch.requests) {
            let (request, facts) = self.with_facts(caller, request).await?;
            batch.requests.push(request);
            calls.push(facts);
        }
        Ok(BatchCard { batch, calls, now_denied })
    }

    async fn with_facts(
        &self,
        caller: &Caller,
        request: Request,
    ) -> Result<(Request, CallFacts), Error> {
        let contents = self
            .contents_for(
                caller,
                request.id,
                &[Call::NAME, Derived::NAME, FILE_PARTS[0], FILE_PARTS[1]],
            )
            .await?;
        run_blocking(move || {
            let (contents, _) = contents.masked();
            let derived = contents.latest()?.unwrap_or(Derived::NOTHING);
            let facts = CallFacts {
                undeclared_hosts: undeclared_hosts(&derived, request.call.egress_target.as_deref()),
                preview: preview(&request.call),
                evidence: review::frozen_files(&contents)?,
                derived,
            };
            Ok((request, facts))
        })
        .await
    }
}
