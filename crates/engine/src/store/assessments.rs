//! What policy was found to say of stored calls, kept in memory for the writer to look up.

use std::sync::Arc;

use hashlink::LruCache;
use parking_lot::Mutex;
use twokey_core::RequestId;
use twokey_policy::Seq;

use crate::model::{parts::DecisionRecord, request::RequestRecord, turns::Turns};

const MOST_KEPT: usize = 8192;

/// All that an assessment depends on, so none can be stale.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    request: RequestId,
    call: Seq,
    policy_digest: String,
}

impl Key {
    fn new(record: &RequestRecord, policy_digest: &str) -> Self {
        Self {
            request: record.id,
            call: record.call_seq(),
            policy_digest: policy_digest.to_owned(),
        }
    }
}

pub struct Assessments {
    kept: Mutex<LruCache<Key, Arc<DecisionRecord>>>,
    /// One at a time for each agent, so that many tries at one request judge it once.
    pub turns: Turns,
}

impl Default for Assessments {
    fn default() -> Self {
        Self { kept: Mutex::new(LruCache::new(MOST_KEPT)), turns: Turns::new(1, 8) }
    }
}

impl Assessments {
    pub fn get(&self, record: &RequestRecord, policy_digest: &str) -> Option<Arc<DecisionRecord>> {
        self.kept.lock().get(&Key::new(record, policy_digest)).cloned()
    }

    pub fn keep(&self, record: &RequestRecord, policy_digest: &str, assessed: Arc<DecisionRecord>) {
        self.kept.lock().insert(Key::new(record, policy_digest), assessed);
    }
}
