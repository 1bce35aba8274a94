//! A batch as it is stored.

use serde::{Deserialize, Serialize};
use serde_json::json;
use twokey_core::{
    AgentId, BatchId, Choice, RequestId, SessionId, SessionRisk, Time, ToolName, UserId,
};

use super::{digest, request::RequestRecord};

#[derive(Clone, Serialize, Deserialize)]
pub struct BatchRecord {
    pub id: BatchId,
    pub session_id: SessionId,
    pub risk: SessionRisk,
    pub request_ids: Vec<RequestId>,
    pub tools: Vec<ToolName>,
    pub agent_id: AgentId,
    pub created_at: Time,
    pub confirmation_required: bool,
    pub vote: Option<(UserId, Choice)>,
}

impl BatchRecord {
    pub fn voter(&self) -> Option<UserId> {
        self.vote.map(|(user, _)| user)
    }

    pub fn holds(&self, record: &RequestRecord) -> bool {
        record.batch_id == Some(self.id) && record.approval.awaits_batch()
    }

    pub fn hash<'a>(&self, request_hashes: impl Iterator<Item = &'a str>) -> String {
        digest::of_json(
            &json!({"agent": self.agent_id, "batch": self.id, "requests": Vec::from_iter(request_hashes)}),
        )
    }
}
