use serde::{Deserialize, Serialize};

use crate::{AfterDualControl, AgentId, Call, Condition, ReasonCode, Risk, State, Text, Username};

words! {
    /// What one step of a decision found.
    Finding {
        Passed = "passed",
        /// A condition could not be evaluated, so the stricter reading applies.
        Failed = "failed",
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
    /// The condition that the step is about.
    pub condition: Option<Condition>,
}

words! {
    /// A kind of pattern that the prompt guard looks for.
    PromptSignal {
        IgnoreInstructions = "ignore_instructions",
        RevealSecrets = "reveal_secrets",
        BypassPolicy = "bypass_policy",
        SystemPrompt = "system_prompt",
    }
}

/// What the server itself works out from a call's arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Derived {
    /// From URLs and mail addresses. Null if there are more than 1,000, or one cannot be told.
    pub hosts: Option<Vec<String>>,
    /// Null without a `command` argument.
    pub shell: Option<Shell>,
    /// As in a request. Left out if empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untrusted: Vec<crate::Untrusted>,
}

impl Derived {
    pub const NOTHING: Self = Self { hosts: Some(Vec::new()), shell: None, untrusted: Vec::new() };
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Shell {
    /// One command: no chain, pipe, redirect, substitution or variable assignment.
    pub plain: bool,
    /// Each program run, as written.
    pub programs: Vec<String>,
    /// False if the command may run others, which cannot be told from its text.
    pub programs_complete: bool,
    /// A plain command's words, without their quotes. Otherwise empty.
    pub argv: Vec<String>,
}

/// A call to decide on without recording anything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Trial {
    pub agent_id: AgentId,
    pub call: Call,
    pub risk: Option<Risk>,
    pub prompt: Option<Text<0, 8000>>,
    pub on_behalf_of: Option<Username>,
    /// Decide as if this rule had been saved. For admins.
    pub rule: Option<crate::NewRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TrialResult {
    /// The state that a request would start in.
    pub state: State,
    pub reason_code: ReasonCode,
    pub approvals_required: u8,
    pub after_dual_control: Option<AfterDualControl>,
    pub steps: Vec<Step>,
    pub derived: Derived,
}
