//! Judging stored calls again after policy has changed. That takes time in line with the call, so it
//! is done outside the writer, which only looks the result up. A small call is the exception: judged
//! in the writer, it gets through also while one change of policy follows another.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use twokey_core::{Call, Derived, Grant, RequestId, Rule};
use twokey_policy::Policy;

use crate::{
    Engine, Error,
    model::{
        blocking::{SMALL_CALL_BYTES, run_blocking},
        content::Part,
        digest,
        governance::Governance,
        parts::DecisionRecord,
        request::RequestRecord,
    },
    store::Transaction,
};

/// What today's policy says of a request, for the writer.
pub(super) async fn for_writer(
    tx: &mut Transaction,
    record: &RequestRecord,
    policy: &Policy<&Grant, &Rule>,
    policy_digest: &str,
) -> Result<Arc<DecisionRecord>, Error> {
    if let Some(cached) = tx.assessments().get(record, policy_digest) {
        return Ok(cached);
    }
    let small = tx
        .read()
        .contents_within(record.id, &[Call::NAME, Derived::NAME], SMALL_CALL_BYTES as i64)
        .await?;
    let contents = small.ok_or(Error::Outdated(Some(record.id)))?;
    let decision_record = Arc::new(DecisionRecord::assess(
        policy,
        &record.scope,
        &contents.required()?,
        &contents.required()?,
    ));
    tx.assessments().keep(record, policy_digest, decision_record.clone());
    Ok(decision_record)
}

impl Engine {
    /// What the policy in `governance` says of a request, its session aside. `None` once it is erased.
    pub(crate) async fn assessment(
        &self,
        record: &RequestRecord,
        governance: &Arc<Governance>,
    ) -> Result<Option<Arc<DecisionRecord>>, Error> {
        let assessments = &self.0.assessments;
        let now = self.now();
        let policy_digest = digest::of_policy(
            &governance.policy(record.agent_id, &record.scope.tool, now)?.recorded(),
        );
        if let Some(cached) = assessments.get(record, &policy_digest) {
            return Ok(Some(cached));
        }
        let turn = assessments.turns.take(record.agent_id.to_string()).await?;
        if let Some(cached) = assessments.get(record, &policy_digest) {
            return Ok(Some(cached));
        }
        let contents =
            self.0.store.reader().await?.contents(record.id, &[Call::NAME, Derived::NAME]).await?;
        let assessments = assessments.clone();
        let governance = governance.clone();
        let record = record.clone();
        run_blocking(move || {
            // It goes on if the caller hangs up, and so must keep the turn and the result itself.
            let _turn = turn;
            let call = contents.at(record.call_seq())?;
            let derived = contents.at(record.call_seq())?;
            let Some(call) = call else { return Ok(None) };
            let Some(derived) = derived else { return Ok(None) };
            let policy = governance.policy(record.agent_id, &record.scope.tool, now)?;
            let decision_record =
                Arc::new(DecisionRecord::assess(&policy, &record.scope, &call, &derived));
            assessments.keep(&record, &policy_digest, decision_record.clone());
            Ok(Some(decision_record))
        })
        .await
    }

    /// For a command that found a request outdated. The rest of its batch is judged with it, since a
    /// command on the batch would find those outdated next.
    pub(crate) fn assess_again(&self, id: RequestId) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(self.assess_with_batch(id))
    }

    async fn assess_with_batch(&self, id: RequestId) -> Result<(), Error> {
        let governance = self.governance().await?;
        let mut reader = self.0.store.reader().await?;
        let Some(record) = reader.request(id).await? else { return Ok(()) };
        let mut records = Vec::new();
        if let Some(batch) = record.batch_id
            && record.approval.awaits_batch()
        {
            let ids = reader.batch(batch).await?.map(|batch| batch.request_ids).unwrap_or_default();
            records = reader.requests(&ids).await?;
            records.retain(|other| other.approval.awaits_batch());
        }
        drop(reader);
        records.push(record);
        for record in &records {
            self.assessment(record, &governance).await?;
        }
        Ok(())
    }
}
