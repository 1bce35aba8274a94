//! A record and its content, put together as the API's request.

mod recent;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use twokey_core::{
    Choice, MaskedSecret, Provenance, RawCall, RawRequest, ReasonCode, Request, RequestId, State,
    ToolName, UserId, Vote,
};
use twokey_policy::Seq;

use super::reason;
use crate::{
    Caller, Engine, Error, LARGE_BYTES,
    model::{
        blocking::{run_blocking, run_sized},
        content::{Contents, Part},
        error::Answer,
        governance::Governance,
        parts::{DecisionRecord, Details, Remark, SHOWN_PARTS},
        request::RequestRecord,
    },
    requests::{remembered, review},
    store::{Subject, Transaction},
};

pub use self::recent::Recent;

/// What the store holds for a view, beside the record.
struct Shown {
    contents: Arc<Contents>,
    secrets: Vec<MaskedSecret>,
    declined_by: Option<UserId>,
}

impl Engine {
    /// For a record that came from the writer or from [`Self::current`]. Any other may name people
    /// and agents that this process has yet to hear of, so read the governance after it.
    pub(crate) async fn view(
        &self,
        caller: &Caller,
        record: RequestRecord,
    ) -> Result<RawRequest, Error> {
        let (request, _bytes) = self.sized_view(caller, record).await?;
        Ok(request)
    }

    /// The request as this process wrote it after the event `seen`, if that state passes `test`.
    pub(super) async fn recent_view(
        &self,
        caller: &Caller,
        id: RequestId,
        seen: Option<Seq>,
        test: impl FnOnce(&RequestRecord) -> bool,
    ) -> Result<Option<RawRequest>, Error> {
        let Some(record) = self.0.recent.after(id, seen).filter(|record| test(record)) else {
            return Ok(None);
        };
        caller.agent(&self.last_governance())?;
        Ok(Some(self.view(caller, Arc::unwrap_or_clone(record)).await?))
    }

    /// The request as this process last wrote it, if it has heard of no other process's events since.
    /// Whoever follows the request already is woken by any that it has yet to hear of.
    pub(super) fn last_written(&self, id: RequestId) -> Option<Arc<RequestRecord>> {
        let record = self.0.recent.after(id, None)?;
        (record.last_seq() > Some(self.0.feed.caught_up())).then_some(record)
    }

    /// Runs a command on one request, and answers with the request as that left it.
    pub(crate) async fn write_and_view(
        &self,
        caller: Caller,
        id: RequestId,
        command: impl for<'a> FnOnce(
            &'a mut Transaction,
            Caller,
        ) -> BoxFuture<'a, Result<Answer<RequestRecord>, Error>>
        + Clone
        + Send
        + 'static,
    ) -> Result<RawRequest, Error> {
        let acting = caller.clone();
        let answer = self.write(move |tx| command(tx, acting)).about(Subject::Request(id)).await?;
        self.view(&caller, answer.into_result()?).await
    }

    /// The request, and the bytes of content in it.
    pub(super) async fn sized_view(
        &self,
        caller: &Caller,
        record: RequestRecord,
    ) -> Result<(RawRequest, usize), Error> {
        let shown = self.shown(caller, &record, SHOWN_PARTS).await?;
        Ok((self.put_together(record, &shown)?, shown.contents.bytes()))
    }

    /// For what must look into the call.
    pub(crate) async fn parsed_view(
        &self,
        caller: &Caller,
        record: RequestRecord,
    ) -> Result<Request, Error> {
        let engine = self.clone();
        let shown = self.shown(caller, &record, SHOWN_PARTS).await?;
        run_blocking(move || engine.put_together(record, &shown)).await
    }

    /// Its call may be left with only the tool.
    pub(super) async fn brief_view(
        &self,
        caller: &Caller,
        record: RequestRecord,
    ) -> Result<RawRequest, Error> {
        let parts =
            Vec::from_iter(SHOWN_PARTS.iter().copied().filter(|part| *part != RawCall::NAME));
        let shown = self.shown(caller, &record, &parts).await?;
        self.put_together(record, &shown)
    }

    /// Reads content for an answer. If it is large, that waits for the caller's turn.
    pub(crate) async fn contents_for(
        &self,
        caller: &Caller,
        id: RequestId,
        parts: &[&'static str],
    ) -> Result<Contents, Error> {
        let small =
            self.0.store.reader().await?.contents_within(id, parts, LARGE_BYTES as i64).await?;
        self.reserve_memory(caller, small.as_ref().map_or(LARGE_BYTES, Contents::bytes)).await?;
        match small {
            Some(contents) => Ok(contents),
            None => Ok(self.0.store.reader().await?.contents(id, parts).await?),
        }
    }

    async fn shown(
        &self,
        caller: &Caller,
        record: &RequestRecord,
        parts: &[&'static str],
    ) -> Result<Shown, Error> {
        let mut contents = match self.0.recent.contents_of(record) {
            Some(contents) => contents,
            None => self.contents_for(caller, record.id, parts).await?.into(),
        };
        let mut secrets = Vec::new();
        if !caller.is_agent() {
            let (masked, found) =
                run_sized(Some(contents.bytes()), move || Ok(contents.masked())).await?;
            contents = Arc::new(masked);
            secrets = found;
        }
        let mut declined_by = None;
        if let Some(id) = record.batch_id
            && record.approval.reason_code() == ReasonCode::BatchDeclined
        {
            let batch = self.0.store.reader().await?.batch(id).await?;
            declined_by = batch.and_then(|batch| batch.voter());
        }
        Ok(Shown { contents, secrets, declined_by })
    }

    fn put_together<C: Part + From<ToolName>>(
        &self,
        record: RequestRecord,
        shown: &Shown,
    ) -> Result<Request<C>, Error> {
        let Shown { contents, secrets, declined_by } = shown;
        let governance: &Governance = &self.last_governance();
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
                    || approval.counts(ballot, governance.voters()),
            });
        }
        let (session, steps, budgets) = match contents.latest::<DecisionRecord>()? {
            Some(decided) => (decided.session, decided.decision.steps, decided.budgets),
            None => Default::default(),
        };
        let rememberable = match remembered::offer(&record, &details) {
            Ok(needs) if approval.state() == State::PendingApproval => {
                needs.offered.iter().map(ToString::to_string).collect()
            }
            _ => Vec::new(),
        };
        let original_call = if record.edit.is_some() { contents.at(record.seq())? } else { None };
        let key_name = match record.key_id {
            Some(id) => Some(governance.key(id)?.key.name.clone()),
            None => None,
        };
        let Provenance { untrusted, given } = details.provenance.unwrap_or_default();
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
            approvals_required: approval.approvals_required(governance.voters()),
            groups: approval.group_demands(governance.voters()),
            touch_required: record.needs_touch(self.settings()),
            secrets: secrets.clone(),
            accepts_edits: details.accepts_edits,
            original_call,
            edited_by: name_of(record.edit.map(|(_, editor)| editor))?,
            approvals: approval.approvals(governance.voters()),
            votes,
            after_dual_control: approval.quorum().after_dual_control(),
            url: format!("{}/requests/{}", self.settings().origin(), record.id),
            agent_id: record.agent_id,
            agent_code: governance.agent(record.agent_id)?.code.clone(),
            key_id: record.key_id,
            key_name,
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
            review: review::view(&record, contents)?,
            batch_id: record.batch_id,
            awaits_confirmation: approval.awaits_batch(),
            confirmed_by: name_of(approval.confirmation().map(|ballot| ballot.user_id))?,
            declined_by: name_of(*declined_by)?,
            batch_comment: None,
            allowed_by: record.allowed_by(governance)?,
            remembered: approval.is_remembered(),
            rememberable,
            erased_at: record.erased_at,
            evidence_refs: details.evidence_refs,
            prompt_digest: details.prompt_digest,
            prompt_signals: record.scope.prompt_signals.clone(),
            untrusted,
            given,
            budgets,
            consumed_at: approval.spent().map(|spent| spent.at),
            claimed_by: name_of(approval.claimed_by())?,
            completion: contents.latest()?,
            outcome: None,
            unreached_archives: Vec::new(),
        };
        if request.batch_voter().is_some() {
            request.batch_comment =
                Remark::on_batch(&record, contents)?.pop().and_then(|(_, remark)| remark.comment);
        }
        let shortfall = reason::shortfall(&record, governance);
        request.reason = reason::of_request(&request, &steps, shortfall);
        Ok(request)
    }
}
