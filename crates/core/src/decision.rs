use serde::{Deserialize, Serialize};

words! {
    /// Why a request is in its state. Later releases may add codes.
    ReasonCode {
        AutonomyLevelDenied = "autonomy_level_denied",
        AgentNotActive = "agent_not_active",
        ToolNotGranted = "tool_not_granted",
        RiskClassificationMismatch = "risk_classification_mismatch",
        ApprovalUnavailable = "approval_unavailable",
        ApprovalRequired = "approval_required",
        PolicyAllowed = "policy_allowed",
        ApprovalGranted = "approval_granted",
        ApprovalRejected = "approval_rejected",
        DualControlApprovedManualOnly = "dual_control_approved_manual_only",
        ExecutionEvidenceRecorded = "execution_evidence_recorded",
        RequestExpired = "request_expired",
        RequestCancelled = "request_cancelled",
    }
}

words! {
    /// What one step of a decision found.
    Finding {
        Passed = "passed",
        NeedsPeople = "needs_people",
        Denied = "denied",
    }
}

/// One check on the way to a verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Step {
    pub finding: Finding,
    pub detail: String,
}
