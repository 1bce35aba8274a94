//! Finding a request for a caller.

use twokey_core::{Problem, RequestId};

use crate::{
    Error,
    model::{caller::Principal, request::RequestRecord},
    store::Transaction,
};

/// Another agent's request is as good as missing.
pub fn if_seen_by(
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
