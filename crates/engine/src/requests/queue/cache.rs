//! The requests that wait for people, kept in step with the log. All open consoles share them.

use std::{collections::HashSet, sync::Arc};

use tokio::sync::Mutex;
use twokey_policy::Seq;

use crate::{Engine, Error, StoreError, model::request::RequestRecord, store::Reader};

/// Past this many events, reading the queue anew is less work than following them.
const MOST_FOLLOWED: Seq = 2000;

/// In the queue's order.
type Records = Arc<[Arc<RequestRecord>]>;

#[derive(Default)]
pub struct QueueCache(Mutex<Option<Snapshot>>);

struct Snapshot {
    /// The records reflect every event up to this one.
    seq: Seq,
    records: Records,
}

impl Engine {
    /// It also brings the governance up to date.
    pub(crate) async fn waiting(&self) -> Result<Records, Error> {
        let waiting = self.stored_as_waiting().await?;
        let now = self.now();
        if !waiting.iter().any(|record| record.approval.is_overdue(now)) {
            return Ok(waiting);
        }
        self.expire_overdue().await?;
        Ok(self.stored_as_waiting().await?)
    }

    async fn stored_as_waiting(&self) -> Result<Records, StoreError> {
        let mut head = self.0.store.reader().await?.head().await?;
        let mut cached = self.0.queue.0.lock().await;
        let records = match &*cached {
            Some(snapshot) if snapshot.seq >= head.seq => snapshot.records.clone(),
            outdated => {
                let mut reader = self.0.store.reader().await?;
                let base =
                    outdated.as_ref().filter(|snapshot| head.seq - snapshot.seq <= MOST_FOLLOWED);
                let records = read(&mut reader, base).await?;
                *cached = Some(Snapshot { seq: head.seq, records: records.clone() });
                // The requests may be newer than the head, and name people and agents who are too.
                head = reader.head().await?;
                records
            }
        };
        if self.last_governance().version() < head.governance {
            self.governance().await?;
        }
        Ok(records)
    }
}

/// With a `base`, only the requests that have changed since are read.
async fn read(reader: &mut Reader, base: Option<&Snapshot>) -> Result<Records, StoreError> {
    let changed = match base {
        Some(base) => reader.requests_changed_since(base.seq).await?,
        None => reader.queued_requests().await?,
    };
    let mut records: Vec<Arc<RequestRecord>> = Vec::new();
    if let Some(base) = base {
        let changed_ids: HashSet<_> = changed.iter().map(|record| record.id).collect();
        records.extend(
            base.records.iter().filter(|record| !changed_ids.contains(&record.id)).cloned(),
        );
    }
    records.extend(changed.into_iter().filter(RequestRecord::waits_for_a_person).map(Arc::new));
    records.sort_by_key(|record| record.queue_sort_key());
    Ok(records.into())
}
