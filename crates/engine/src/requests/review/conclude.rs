//! Recording a review, and letting it take effect.

use twokey_core::{
    ReasonCode, RequestId, ReviewCase, ReviewCounts, ReviewMode, Ruling, Severity, SignalKind,
    SignalOrigin, State,
};
use twokey_policy::rule_on;

use crate::{
    Error, StoreError,
    model::{
        content::Content,
        event::{Actor, EventKind},
        review::Stage,
    },
    requests::{
        quota::charge_quota,
        recheck::recheck,
        session::{self, Cause},
    },
    store::Transaction,
};

/// Only the first conclusion of a review counts.
pub async fn conclude(tx: &mut Transaction, id: RequestId, case: ReviewCase) -> Result<(), Error> {
    if !tx.delete_review(id).await? {
        return Ok(());
    }
    let mut record = tx.read().request(id).await?.ok_or(StoreError::Corrupt("request"))?;
    let mode = record.review.as_ref().map_or(ReviewMode::Off, |review| review.mode);
    let ruling = rule_on(&case, !record.scope.unattended);
    let is_unsure = matches!(
        ruling,
        Ruling::ToAPerson(ReasonCode::LowConfidence) | Ruling::Deny(ReasonCode::LowConfidence)
    );
    recheck(tx, &mut record).await?;
    let decision = case.opinion().map(|opinion| opinion.decision);
    let decides = record.approval.state() == State::Reviewing;
    record.enter_stage(Stage::Finished { at: tx.now(), decision, ruling });
    record.approval.conclude_review(ruling, tx.now());

    let content = Content::new(&case)?;
    charge_quota(tx, record.agent_id, content.bytes()).await?;
    let counts = ReviewCounts {
        reviews: 1,
        faults: decision.is_none().into(),
        tokens: case.tokens,
        ..Default::default()
    };
    tx.add_review_counts(counts).await?;
    let event_kind = EventKind::RequestReviewed { mode, decision, ruling, tokens: case.tokens };
    tx.save_request(&mut record, Actor::System, event_kind, vec![content]).await?;

    if is_unsure
        && decides
        && let Some(mut session) = tx.session_of(&record).await?
    {
        let call = id.to_string();
        let cause = Cause {
            request: Some((id, &record.scope.tool)),
            calls: vec![&call],
            ..Cause::new(SignalKind::ConfidenceDrop, Severity::Medium, SignalOrigin::Review)
        };
        session::raise(tx, &mut session, Actor::System, cause).await?;
    }
    Ok(())
}
