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
pub struct QueueCache(Mutex<Option<(Seq, Records)>>);

impl Engine {
    /// Of the calls that wait for one batch to be confirmed, the first stands for all.
    pub(super) async fn queued(&self) -> Result<Vec<Arc<RequestRecord>>, Error> {
        let waiting = self.waiting().await?;
        let mut batches = HashSet::new();
        let listed = waiting
            .iter()
            .filter(|record| !record.approval.awaits_batch() || batches.insert(record.batch_id));
        Ok(listed.cloned().collect())
    }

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
            Some((seq, records)) if *seq >= head.seq => records.clone(),
            known => {
                let mut reader = self.0.store.reader().await?;
                let known = known.as_ref().filter(|(seq, _)| head.seq - seq <= MOST_FOLLOWED);
                let records = read(&mut reader, known).await?;
                *cached = Some((head.seq, records.clone()));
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

async fn read(reader: &mut Reader, known: Option<&(Seq, Records)>) -> Result<Records, StoreError> {
    let (before, changed) = match known {
        Some((seq, records)) => (&records[..], reader.requests_changed_since(*seq).await?),
        None => (&[][..], reader.queued_requests().await?),
    };
    let changed_ids: HashSet<_> = changed.iter().map(|record| record.id).collect();
    let unchanged = before.iter().filter(|record| !changed_ids.contains(&record.id)).cloned();
    let mut records: Vec<_> = unchanged
        .chain(changed.into_iter().filter(RequestRecord::waits_for_a_person).map(Arc::new))
        .collect();
    records.sort_by_key(|record| record.place_in_queue());
    Ok(records.into())
}
