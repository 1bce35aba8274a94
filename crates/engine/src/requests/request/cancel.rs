use twokey_core::{RawRequest, ReasonCode, RequestId, RequestRef, Role, State};

use super::{expire, find, wrong_state};
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        caller::Principal,
        event::{Actor, EventKind},
        request::RequestRecord,
    },
    store::Transaction,
};

impl Engine {
    pub async fn cancel_request(
        &self,
        caller: Caller,
        RequestRef { id }: RequestRef,
    ) -> Result<RawRequest, Error> {
        self.write_and_view(caller, id, move |tx, caller| Box::pin(cancel(tx, caller, id))).await
    }
}

async fn cancel(
    tx: &mut Transaction,
    caller: Caller,
    id: RequestId,
) -> Result<RequestRecord, Error> {
    let governance = tx.governance();
    let caller = caller.known(&governance)?;
    if let Principal::Person(person) = caller {
        person.require(Role::Operator)?;
    }
    let mut record = find(tx, caller, id).await?;
    cancel_if_open(tx, &mut record, caller.actor(), ReasonCode::RequestCancelled).await?;
    match record.approval.state() {
        State::Cancelled => Ok(record),
        _ => Err(wrong_state(&record).into()),
    }
}

pub async fn cancel_if_open(
    tx: &mut Transaction,
    record: &mut RequestRecord,
    actor: Actor,
    why: ReasonCode,
) -> Result<(), StoreError> {
    expire(tx, record).await?;
    if record.approval.cancel(why).is_ok() {
        tx.save_request(record, actor, EventKind::RequestCancelled {}, Vec::new()).await?;
    }
    Ok(())
}
