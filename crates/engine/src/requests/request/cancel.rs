use twokey_core::{RawRequest, ReasonCode, RequestId, RequestRef, State};

use super::wrong_state;
use crate::{
    Caller, Engine, Error,
    model::{caller::Principal, error::Answer, request::RequestRecord},
    requests::{close::cancel_if_open, lookup::find},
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
) -> Result<Answer<RequestRecord>, Error> {
    let governance = tx.governance();
    let caller = caller.principal(&governance)?;
    let mut record = find(tx, caller, id).await?;
    if let Principal::Person(person) = caller {
        person.require_may_operate(record.agent_id)?;
    }
    cancel_if_open(tx, &mut record, caller.actor(), ReasonCode::RequestCancelled).await?;
    match record.approval.state() {
        State::Cancelled => Ok(Answer::Done(record)),
        _ => Ok(Answer::Refused(wrong_state(&record))),
    }
}
