//! Sessions, and the risk that builds up in them.

use serde::{Deserialize, Serialize};

use crate::{
    AgentCode, AgentId, Allowance, Label, PageSize, Reason, ReasonCode, RequestId, SessionId, Time,
    ToolName,
};

words! {
    SignalKind {
        PolicyViolation = "policy_violation",
        PromptInjection = "prompt_injection",
        ToolChainAnomaly = "tool_chain_anomaly",
        ConfidenceDrop = "confidence_drop",
    }
}

words! {
    /// Multiplies a signal's weight by 0.5, 1 or 2.
    Severity {
        Low = "low",
        Medium = "medium",
        High = "high",
    }
}

words! {
    /// What raised a signal. Later releases may add origins.
    SignalOrigin {
        Denial = "denial",
        MismatchedConsume = "mismatched_consume",
        /// Injection patterns in a completed call's output.
        Output = "output",
        Harness = "harness",
        /// The safety reviewer was unsure.
        Review = "review",
    }
}

words! {
    /// What a session's score means for its calls.
    Band {
        /// Policy alone decides.
        Allow = "allow",
        /// Every call needs a person.
        Escalate = "escalate",
        /// Every call is denied.
        Block = "block",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Signal {
    pub kind: SignalKind,
    pub severity: Severity,
    pub origin: SignalOrigin,
    /// Its weight times its severity, less what has faded since. Zero if it was only recorded.
    pub weight: f64,
    pub at: Time,
    pub request_id: Option<RequestId>,
    pub tool: Option<ToolName>,
    /// Set if a denial raised it.
    pub reason_code: Option<ReasonCode>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SessionRisk {
    /// From 0 to 1, to six decimals. For people and the harness: keep it from the model.
    pub score: f64,
    pub band: Band,
    /// The three that weigh most, heaviest first.
    pub top_signals: Vec<Signal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Session {
    pub id: SessionId,
    /// The harness's name for it. Null once that has been erased.
    pub session: Option<Label>,
    pub agent_id: AgentId,
    pub agent_code: AgentCode,
    #[serde(flatten)]
    pub risk: SessionRisk,
    /// The live ones.
    pub allowances: Vec<Allowance>,
    pub ended: bool,
    pub started_at: Time,
    /// When its agent last sent a call or a signal.
    pub active_at: Time,
    #[serde(flatten)]
    pub counts: SessionCounts,
    /// The session's page in the console.
    pub url: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SessionCounts {
    pub calls: u64,
    pub signals: u64,
    /// How often its score has risen into the `escalate` band.
    pub escalations: u64,
    /// How often its score has risen into the `block` band.
    pub blocks: u64,
}

/// A session, by the harness's name for it or by its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SessionRef {
    pub session: Option<Label>,
    /// People give this with `session`. An agent leaves it out.
    pub agent_id: Option<AgentId>,
    pub session_id: Option<SessionId>,
    /// With `session`: the last one that was resumed from it, if any was.
    pub resumed: Option<bool>,
}

impl From<SessionId> for SessionRef {
    fn from(id: SessionId) -> Self {
        Self { session: None, agent_id: None, session_id: Some(id), resumed: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewSignal {
    pub session: Label,
    /// As in `requests/create`.
    pub turn: Option<Label>,
    pub kind: SignalKind,
    pub severity: Severity,
}

/// Names the session as `sessions/get` does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SessionReset {
    pub session: Option<Label>,
    pub agent_id: Option<AgentId>,
    pub session_id: Option<SessionId>,
    pub reason: Reason,
    /// The `signals` that the caller saw. If more have come since, the reset is refused as stale.
    pub expected_signals: Option<u64>,
}

words! {
    #[derive(Default)]
    SessionOrder {
        /// Those active in the last seven days, by score. Ended ones come last.
        #[default]
        Riskiest = "riskiest",
        Newest = "newest",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SessionFilter {
    pub agent_id: Option<AgentId>,
    /// By default `riskiest`.
    pub order: Option<SessionOrder>,
    pub limit: Option<PageSize>,
    pub cursor: Option<String>,
}

/// Rounded down, so that a score just under a threshold never reads as the threshold.
pub fn score_text(score: f64) -> String {
    format!("{:.2}", (score * 100.0 + 1e-6).floor() / 100.0)
}
