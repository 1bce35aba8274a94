//! The requests that this process last wrote, with the content that their view shows, so that an
//! answer need not read back what was just stored. Only the view can read them, so nothing is
//! decided from them.

use std::sync::Arc;

use hashlink::LruCache;
use parking_lot::Mutex;
use twokey_core::RequestId;
use twokey_policy::Seq;

use crate::{
    model::{content::Contents, request::RequestRecord},
    store::{MOST_SHOWN_BYTES, Saved},
};

const MOST_REQUESTS: usize = 1024;

pub struct Recent(Mutex<LruCache<RequestId, Kept>>);

struct Kept {
    record: Arc<RequestRecord>,
    contents: Arc<Contents>,
}

impl Default for Recent {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MOST_REQUESTS)))
    }
}

impl Recent {
    pub fn note(&self, committed: Vec<Saved>) {
        let mut requests = self.0.lock();
        for Saved { record, follows, added } in committed {
            let mut contents = match (follows, requests.remove(&record.id)) {
                (None, _) => Arc::default(),
                (_, Some(before)) if before.record.last_seq() == follows => before.contents,
                _ => continue,
            };
            if let Some(added) = added
                && added.bytes() + contents.bytes() <= MOST_SHOWN_BYTES
            {
                Arc::make_mut(&mut contents).append(added);
                requests.insert(record.id, Kept { record, contents });
            }
        }
    }

    /// Content changes only with an event, also by an erasure. So what is kept holds for exactly
    /// those records whose last event is the same.
    pub(super) fn contents_of(&self, record: &RequestRecord) -> Option<Arc<Contents>> {
        let requests = self.0.lock();
        let kept = requests.peek(&record.id)?;
        (kept.record.last_seq() == record.last_seq()).then(|| kept.contents.clone())
    }

    /// A later state of the request, though perhaps not the latest.
    pub(super) fn after(&self, id: RequestId, seen: Option<Seq>) -> Option<Arc<RequestRecord>> {
        let record = self.0.lock().peek(&id)?.record.clone();
        (record.last_seq() > seen).then_some(record)
    }
}
