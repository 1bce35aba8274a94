//! Where a request stands, and why.

words! {
    /// Where a request stands. Later releases may add states; only `authorized` can be consumed.
    State {
        /// The safety reviewer is looking at it.
        Reviewing = "reviewing",
        PendingApproval = "pending_approval",
        Authorized = "authorized",
        ApprovedForManualExecution = "approved_for_manual_execution",
        /// Spent. Until it is completed, its outcome is unknown.
        Consumed = "consumed",
        Executed = "executed",
        Failed = "failed",
        Denied = "denied",
        Expired = "expired",
        Cancelled = "cancelled",
    }
}

impl State {
    /// Whether the call could still come to run.
    pub fn is_open(self) -> bool {
        self.is_undecided() || matches!(self, Self::Authorized | Self::ApprovedForManualExecution)
    }

    pub fn is_undecided(self) -> bool {
        matches!(self, Self::Reviewing | Self::PendingApproval)
    }
}

words! {
    /// Why a request is in its state. Later releases may add codes.
    ReasonCode {
        ProhibitedAction = "prohibited_action",
        PromptInjectionDetected = "prompt_injection_detected",
        AutonomyLevelDenied = "autonomy_level_denied",
        AgentNotActive = "agent_not_active",
        CredentialScopeDenied = "credential_scope_denied",
        ToolNotGranted = "tool_not_granted",
        RiskClassificationMismatch = "risk_classification_mismatch",
        RuleDenied = "rule_denied",
        TrajectoryBlocked = "trajectory_blocked",
        /// Only after a change of policy. A new request is refused as invalid instead.
        OnBehalfOfRequired = "on_behalf_of_required",
        /// Only after a change of policy. A new request is refused as invalid instead.
        CitationRequired = "citation_required",
        ApprovalUnavailable = "approval_unavailable",
        ApprovalRequired = "approval_required",
        PolicyAllowed = "policy_allowed",
        SessionAllowance = "session_allowance",
        Remembered = "remembered",
        UnderReview = "under_review",
        ReviewAllowed = "review_allowed",
        ReviewBlocked = "review_blocked",
        ReviewUnavailable = "review_unavailable",
        ReviewError = "review_error",
        MissingEvidenceUninspected = "missing_evidence_uninspected",
        InspectionRepeated = "inspection_repeated",
        InspectionIncomplete = "inspection_incomplete",
        IncompleteEvidence = "incomplete_evidence",
        LowConfidence = "low_confidence",
        ApprovalGranted = "approval_granted",
        ApprovalRejected = "approval_rejected",
        DualControlApprovedManualOnly = "dual_control_approved_manual_only",
        ExecutionEvidenceRecorded = "execution_evidence_recorded",
        RequestExpired = "request_expired",
        RequestCancelled = "request_cancelled",
        BatchDeclined = "batch_declined",
        SessionEnded = "session_ended",
        ContentErased = "content_erased",
        DatabaseRestored = "database_restored",
    }
}

impl ReasonCode {
    pub fn is_from_review(self) -> bool {
        (Self::UnderReview..=Self::LowConfidence).contains(&self)
    }
}
