//! The requests that this process last wrote, with the content that their view shows, so that an
//! answer need not read back what was just stored. Nothing is decided from these.
//!
//! Content changes only with an event, an erasure too. So what is here holds for exactly those
//! records whose last event is the same.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use twokey_core::RequestId;
use twokey_policy::Seq;

use crate::model::{
    content::{Content, Contents},
    event::EventKind,
    parts::SHOWN_PARTS,
    request::RequestRecord,
};

const MOST_REQUESTS: usize = 1024;
const MOST_BYTES_EACH: usize = 8 << 10;

/// A request as one event left it.
pub struct Saved {
    record: Arc<RequestRecord>,
    /// Its event before that one.
    follows: Option<Seq>,
    /// `None` if it is not to be kept.
    added: Option<Contents>,
}

impl Saved {
    pub fn new(
        record: Arc<RequestRecord>,
        follows: Option<Seq>,
        event_kind: &EventKind,
        contents: &[Content],
    ) -> Self {
        let shown = || contents.iter().filter(|content| SHOWN_PARTS.contains(&content.name()));
        let is_kept = record.erased_at.is_none()
            && !matches!(event_kind, EventKind::CommentErased { .. })
            && shown().map(Content::bytes).sum::<usize>() <= MOST_BYTES_EACH;
        let added = record.last_seq().filter(|_| is_kept).map(|seq| Contents::of(seq, shown()));
        Self { record, follows, added }
    }
}

#[derive(Default)]
pub struct Recent(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    requests: HashMap<RequestId, (Arc<RequestRecord>, Arc<Contents>)>,
    oldest_first: VecDeque<RequestId>,
}

impl Recent {
    pub fn note(&self, committed: Vec<Saved>) {
        let Kept { requests, oldest_first } = &mut *self.0.lock();
        for Saved { record, follows, added } in committed {
            let mut contents = match (follows, requests.remove(&record.id)) {
                (None, _) => {
                    oldest_first.push_back(record.id);
                    Arc::default()
                }
                (_, Some((before, contents))) if before.last_seq() == follows => contents,
                _ => continue,
            };
            if let Some(added) =
                added.filter(|added| added.bytes() + contents.bytes() <= MOST_BYTES_EACH)
            {
                Arc::make_mut(&mut contents).append(added);
                requests.insert(record.id, (record, contents));
            }
        }
        for id in oldest_first.drain(..oldest_first.len().saturating_sub(MOST_REQUESTS)) {
            requests.remove(&id);
        }
    }

    pub(crate) fn contents_of(&self, record: &RequestRecord) -> Option<Arc<Contents>> {
        let (known, contents) = self.0.lock().requests.get(&record.id)?.clone();
        (known.last_seq() == record.last_seq()).then_some(contents)
    }

    /// A later state of the request, though perhaps not the latest.
    pub(crate) fn after(&self, id: RequestId, seen: Option<Seq>) -> Option<RequestRecord> {
        let known = self.0.lock().requests.get(&id)?.0.clone();
        (known.last_seq() > seen).then(|| RequestRecord::clone(&known))
    }
}
