//! Finding a request for a caller.

use twokey_core::{Problem, RequestId};

use crate::{
    Error,
    model::{
        caller::{Person, Principal},
        request::RequestRecord,
    },
    store::Transaction,
};

/// A request that the caller cannot see is as good as missing.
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

/// For a person who is to act on it.
pub(crate) async fn find_to_operate(
    tx: &mut Transaction,
    person: Person<'_>,
    id: RequestId,
) -> Result<RequestRecord, Error> {
    let record = find(tx, Principal::Person(person), id).await?;
    person.require_may_operate(record.agent_id)?;
    Ok(record)
}
