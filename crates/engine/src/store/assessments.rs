//! What policy was found to say of stored calls, kept in memory for the writer to look up.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use twokey_core::RequestId;
use twokey_policy::Seq;

use crate::model::{parts::DecisionRecord, request::RequestRecord, turns::Turns};

pub const MOST_KEPT: usize = 8192;

/// A request, the event that holds its call, and the digest of a policy.
pub type Key = (RequestId, Seq, String);

pub struct Assessments {
    kept: Mutex<Kept>,
    /// One at a time for each agent, so that many tries at one request judge it once.
    pub turns: Turns,
}

#[derive(Default)]
pub struct Kept {
    grounds: HashMap<Key, Arc<DecisionRecord>>,
    oldest_first: VecDeque<Key>,
}

impl Default for Assessments {
    fn default() -> Self {
        Self { kept: Mutex::default(), turns: Turns::new(1, 8) }
    }
}

impl Assessments {
    pub(crate) fn get(
        &self,
        record: &RequestRecord,
        policy_digest: &str,
    ) -> Option<Arc<DecisionRecord>> {
        self.kept
            .lock()
            .grounds
            .get(&(record.id, record.call_seq(), policy_digest.to_owned()))
            .cloned()
    }

    pub(crate) fn keep(
        &self,
        record: &RequestRecord,
        policy_digest: &str,
        assessed: Arc<DecisionRecord>,
    ) {
        let key = (record.id, record.call_seq(), policy_digest.to_owned());
        let Kept { grounds, oldest_first } = &mut *self.kept.lock();
        grounds.insert(key.clone(), assessed);
        oldest_first.push_back(key);
        for key in oldest_first.drain(..oldest_first.len().saturating_sub(MOST_KEPT)) {
            grounds.remove(&key);
        }
    }
}
