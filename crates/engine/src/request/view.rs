//! A record and its content, put together as the API's request.

use twokey_core::{Call, Choice, Completion, Request, Vote};

use super::{Details, Grounds, Record, content::Remark, reason};
use crate::{Engine, Error, governance::Governance, review, store::Part};

pub(super) const SHOWN_PARTS: &[&str] = &[
    Call::NAME,
    Details::NAME,
    Grounds::NAME,
    Remark::NAME,
    Completion::NAME,
    review::SHOWN_PARTS[0],
    review::SHOWN_PARTS[1],
];

impl Engine {
    /// For a record that came from the writer or from [`Self::current`].
    pub(crate) async fn view(&self, record: Record) -> Result<Request, Error> {
        Ok(self.sized_view(record, &self.last_governance()).await?.0)
    }

    /// For any other, which may name people and agents that this process has yet to hear of.
    pub(crate) async fn view_stored(&self, record: Record) -> Result<Request, Error> {
        Ok(self.sized_view(record, &*self.governance().await?).await?.0)
    }

    /// The request, and the bytes of content in it.
    pub(super) async fn sized_view(
        &self,
        record: Record,
        governance: &Governance,
    ) -> Result<(Request, usize), Error> {
        let contents = match self.0.recent.contents_of(&record) {
            Some(contents) => contents,
            None => self.0.store.reader().await?.contents(record.id, SHOWN_PARTS).await?.into(),
        };
        // The record may be from just before an erasure, so its own word on that is not enough.
        let details: Details = contents.at(record.call_seq())?.unwrap_or_default();
        let approval = &record.approval;
        let name_of = |user: Option<_>| user.map(|id| governance.username(id)).transpose();

        let mut votes = Vec::new();
        for ballot in approval.ballots() {
            votes.push(Vote {
                user_id: ballot.user_id,
                username: governance.username(ballot.user_id)?,
                decision: ballot.choice,
                comment: contents.at::<Remark>(ballot.seq)?.and_then(|remark| remark.comment),
                roles: ballot.roles.clone(),
                signed_in_with: ballot.signed_in_with,
                passkey_id: ballot.passkey_id,
                at: ballot.at,
                valid: ballot.choice == Choice::Deny
                    || approval.counts(ballot, governance.operators()),
            });
        }
        let (session, steps) = contents
            .latest::<Grounds>()?
            .map(|grounds| (grounds.session, grounds.decision.steps))
            .unwrap_or_default();
        let mut request = Request {
            id: record.id,
            state: approval.state(),
            reason_code: approval.reason_code(),
            reason: String::new(),
            request_hash: details.request_hash,
            call: contents
                .at(record.call_seq())?
                .unwrap_or_else(|| record.scope.tool.clone().into()),
            summary: details.summary,
            risk: approval.terms().map(|terms| terms.risk),
            created_at: record.created_at,
            expires_at: approval.expires_at(),
            approvals_required: approval.approvals_required(governance.operators()),
            groups: approval.group_demands(governance.operators()),
            touch_required: record.needs_touch(self.settings()),
            accepts_edits: details.accepts_edits,
            original_call: record
                .edit
                .and_then(|_| contents.at(record.seq()).transpose())
                .transpose()?,
            edited_by: name_of(record.edit.map(|(_, editor)| editor))?,
            approvals: approval.approvals(governance.operators()),
            votes,
            after_dual_control: approval.quorum().after_dual_control(),
            url: format!("{}/requests/{}", self.settings().origin(), record.id),
            agent_id: record.agent_id,
            agent_code: governance.agent(record.agent_id)?.code.clone(),
            key_id: record.key_id,
            key_name: record
                .key_id
                .map(|id| governance.key(id))
                .transpose()?
                .map(|stored| stored.key.name.clone()),
            credential_id: record.credential_id,
            interface: record.scope.interface,
            action: record.scope.action,
            domain: record.scope.domain.clone(),
            environment: record.scope.environment,
            on_behalf_of: name_of(approval.on_behalf_of())?,
            correlation_id: details.correlation_id,
            session: details.session,
            turn: details.turn,
            sources: details.sources,
            session_id: record.session_id,
            session_risk: session.map(|session| session.risk),
            escalated: approval.is_escalated(),
            review: review::view(&record, &contents)?,
            batch_id: record.batch_id,
            awaits_confirmation: approval.awaits_batch(),
            confirmed_by: name_of(approval.confirmation().map(|ballot| ballot.user_id))?,
            allowed_by: record.allowed_by(governance)?,
            erased_at: record.erased_at,
            evidence_refs: details.evidence_refs,
            prompt_digest: details.prompt_digest,
            prompt_signals: record.scope.prompt_signals.clone(),
            consumed_at: approval.spent().map(|spent| spent.at),
            claimed_by: name_of(approval.claimed_by())?,
            completion: contents.latest()?,
            outcome: None,
        };
        let last_comment = contents.latest::<Remark>()?.and_then(|remark| remark.comment);
        let shortfall = reason::shortfall(&record, governance);
        request.reason = reason::of_request(&request, &steps, last_comment, shortfall);
        Ok((request, contents.bytes()))
    }
}
