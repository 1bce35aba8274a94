//! The gate: a request from its creation to its outcome.

mod assessment;
mod cancel;
mod complete;
mod consume;
mod create;
mod edit;
mod prepare;
mod quota;
mod read;
mod reason;
mod recheck;
mod refusal;
mod timer;
mod view;
mod vote;

use self::refusal::wrong_state;
use crate::{
    Error, StoreError,
    model::{caller::Principal, request::RequestRecord},
    store::Transaction,
};
pub(crate) use cancel::cancel_if_open;
pub(crate) use complete::may_report;
pub(crate) use create::{admit, in_batch};
pub(crate) use prepare::{Prepared, check_evidence, run_blocking};
pub(crate) use quota::{charge_quota, spend_quota};
pub(crate) use reason::shortfall;
pub(crate) use recheck::{expire, expire_at, recheck, recheck_approved_by, recheck_support};
pub(crate) use refusal::vote_refusal;
pub(crate) use timer::run_timers;
use twokey_core::{ErrorCode, Problem, RequestId};
pub(crate) use vote::ballot;

/// Another agent's request is as good as missing.
fn if_seen_by(
    record: Option<RequestRecord>,
    caller: Principal<'_>,
) -> Result<RequestRecord, Problem> {
    record.filter(|record| record.is_seen_by(caller)).ok_or_else(|| Problem::not_found("request"))
}

pub(crate) async fn find(
    tx: &mut Transaction,
    caller: Principal<'_>,
    id: RequestId,
) -> Result<RequestRecord, Error> {
    Ok(if_seen_by(tx.request(id).await?, caller)?)
}

async fn is_hash_of(
    tx: &mut Transaction,
    record: &RequestRecord,
    hash: &str,
) -> Result<bool, StoreError> {
    Ok(record.erased_at.is_none() && tx.hash_of(record).await? == hash)
}

/// A person acts on the call that they were shown, or not at all.
async fn require_shown(
    tx: &mut Transaction,
    record: &RequestRecord,
    hash: &str,
) -> Result<(), Error> {
    if record.erased_at.is_some() {
        return Err(wrong_state(record).into());
    }
    if !is_hash_of(tx, record, hash).await? {
        let message = "The hash is not that of this request's call. Load the request again.";
        return Err(ErrorCode::Stale.because(message).at("request_hash").into());
    }
    Ok(())
}
