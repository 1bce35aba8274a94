//! Closing an open request, because its time is up or because someone cancels it.

use twokey_core::{ReasonCode, Time};

use crate::{
    StoreError,
    model::{
        event::{Actor, EventKind},
        request::RequestRecord,
    },
    store::Transaction,
};

pub async fn expire(tx: &mut Transaction, record: &mut RequestRecord) -> Result<(), StoreError> {
    expire_at(tx, record, tx.now()).await
}

/// As if it were `time` now.
pub async fn expire_at(
    tx: &mut Transaction,
    record: &mut RequestRecord,
    time: Time,
) -> Result<(), StoreError> {
    if record.approval.expire(time) {
        tx.save_request(record, Actor::System, EventKind::RequestExpired {}, Vec::new()).await?;
    }
    Ok(())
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
