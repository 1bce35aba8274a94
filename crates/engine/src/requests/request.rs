//! The gate: a request from its creation to its outcome.

mod cancel;
mod complete;
mod consume;
mod create;
mod edit;
mod prepare;
mod read;
mod reason;
mod refusal;
mod reveal;
mod view;
mod vote;

use twokey_core::ErrorCode;

use self::refusal::wrong_state;
pub(crate) use self::{
    complete::may_report,
    create::{Admitted, admit, in_batch},
    prepare::Prepared,
    reason::shortfall,
    refusal::vote_refusal,
    reveal::may_reveal,
    view::Recent,
    vote::ballot,
};
use crate::{Error, StoreError, model::request::RequestRecord, store::Transaction};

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
