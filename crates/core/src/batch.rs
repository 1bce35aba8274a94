//! Calls that are asked for together.

use serde::{Deserialize, Serialize};

use crate::{
    AgentId, BatchId, Call, Choice, Items, Label, NewRequest, Prose, Request, SessionId,
    SessionRisk, Text, Time, Username,
};

words! {
    BatchState {
        /// The session was not escalated, or no call was left open.
        NotRequired = "not_required",
        Pending = "pending",
        Confirmed = "confirmed",
        Declined = "declined",
        /// Its calls ended before anyone answered.
        Lapsed = "lapsed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewBatch {
    pub session: Label,
    pub turn: Option<Label>,
    pub requests: Items<NewRequest, 1, 100>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Batch"))]
pub struct Batch<C = Call> {
    pub id: BatchId,
    pub agent_id: AgentId,
    pub session_id: SessionId,
    pub created_at: Time,
    /// Whether the session was escalated, so that its open calls wait for one confirmation.
    pub confirmation_required: bool,
    pub state: BatchState,
    /// SHA-256 of the RFC 8785 form of `{"agent": agent_id, "batch": id, "requests": […]}`, which
    /// lists the calls' hashes in order. In hex.
    pub batch_hash: String,
    pub decided_by: Option<Username>,
    /// As it stood when the batch was decided on.
    pub session_risk: SessionRisk,
    pub requests: Vec<Request<C>>,
    /// Where to confirm it in the console.
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct BatchRef {
    pub id: BatchId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct BatchVote {
    pub id: BatchId,
    /// The hash of the batch that the voter was shown.
    pub batch_hash: Text<1, 200>,
    pub decision: Choice,
    /// Passed on to the agent.
    pub comment: Option<Prose>,
}

/// What a queue row says of the batch that it stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchRow {
    pub id: BatchId,
    pub calls: u32,
    pub tools: String,
    pub score: f64,
}
