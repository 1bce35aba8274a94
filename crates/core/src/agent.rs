use serde::{Deserialize, Serialize};

use crate::{
    Action, AgentCode, AgentId, Domain, Environment, Grant, Items, Label, Prose, Reason, Role,
    TemplateName, Time, ToolName, ToolPattern, UntrustedArguments, User, UserId, Username,
};

words! {
    /// The most that an agent may ever do, whatever it is granted.
    Autonomy {
        /// May read.
        ReadOnly = "read_only",
        /// May read and suggest.
        Suggestion = "suggestion",
        /// May also execute, always with approval.
        ApprovalExecution = "approval_execution",
        /// May execute without approval, at low risk only.
        LowRiskAutomatic = "low_risk_automatic",
    }
}

impl Autonomy {
    pub fn permits(self, action: Action) -> bool {
        match self {
            Self::ReadOnly => action == Action::Read,
            Self::Suggestion => action != Action::Execute,
            Self::ApprovalExecution | Self::LowRiskAutomatic => true,
        }
    }
}

words! {
    AgentStatus {
        Draft = "draft",
        Active = "active",
        Suspended = "suspended",
        Retired = "retired",
    }
}

words! {
    Transition {
        Activate = "activate",
        Suspend = "suspend",
        Retire = "retire",
    }
}

words! {
    InstructionSource {
        PlatformSystem = "platform_system",
        PublishedPolicy = "published_policy",
        OwnerApproved = "owner_approved",
    }
}

words! {
    /// What the agent's harness is to do with text from any other source.
    UntrustedContext {
        QuoteOnly = "quote_only",
        Discard = "discard",
    }
}

words! {
    /// What injection patterns in a call's output do to its session.
    OutputInjection {
        Escalate = "escalate",
        /// They are logged, and weigh nothing.
        Record = "record",
    }
}

/// How the agent treats what it reads. The harness fetches and applies `trusted_sources` and
/// `untrusted_context`, and Twokey enforces the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[serde(default)]
pub struct PromptPolicy {
    pub trusted_sources: Items<InstructionSource, 1, 3>,
    pub untrusted_context: UntrustedContext,
    /// Suggestions and completions need an evidence reference.
    pub citation_required: bool,
    pub output_injection: OutputInjection,
    /// By default `ask`. An agent from release 0.1.0 has none until one is set, and only marks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untrusted_arguments: Option<UntrustedArguments>,
    /// Names or patterns of the tools whose output is trusted. Left out if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted_tools: Option<Items<ToolPattern, 0, 200>>,
}

impl PromptPolicy {
    /// Of a stored agent.
    pub fn on_untrusted(&self) -> UntrustedArguments {
        self.untrusted_arguments.unwrap_or(UntrustedArguments::Mark)
    }

    pub fn trusted_tools(&self) -> &[ToolPattern] {
        self.trusted_tools.as_deref().unwrap_or_default()
    }

    pub fn trusts(&self, tool: &ToolName) -> bool {
        self.trusted_tools().iter().any(|pattern| pattern.matches(tool))
    }
}

impl Default for PromptPolicy {
    fn default() -> Self {
        Self {
            trusted_sources: Items::one(InstructionSource::PlatformSystem),
            untrusted_context: UntrustedContext::QuoteOnly,
            citation_required: false,
            output_injection: OutputInjection::Escalate,
            untrusted_arguments: None,
            trusted_tools: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Agent {
    pub id: AgentId,
    pub code: AgentCode,
    pub name: Label,
    pub purpose: Prose,
    pub autonomy: Autonomy,
    pub environments: Vec<Environment>,
    pub domains: Vec<Domain>,
    /// The agent's identity in other systems, such as a service account.
    pub machine_subject: Label,
    pub prompt_policy: PromptPolicy,
    pub owner_id: UserId,
    pub owner: Username,
    /// It acts for its owner, who gives its single approvals. Left out if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub personal: bool,
    /// The template whose grants it has. Left out if there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<TemplateName>,
    /// The tools of those grants of its template that name none. Left out if empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolPattern>,
    pub status: AgentStatus,
    /// Starts at 1, and rises with each change.
    pub version: u32,
    pub created_at: Time,
    /// SHA-256 of the RFC 8785 form of the other fields, in hex.
    pub content_hash: String,
}

impl Agent {
    pub fn is_managed_by(&self, user: &User) -> bool {
        user.has(Role::Admin) || user.id == self.owner_id
    }

    pub fn is_personal_to(&self, user: UserId) -> bool {
        self.personal && self.owner_id == user
    }

    /// The fields in which `self` differs from `before`.
    pub fn differences(&self, before: &Self) -> Vec<Difference> {
        let mut differences = Vec::new();
        for ((field, before), (_, after)) in before.fields().into_iter().zip(self.fields()) {
            if before != after {
                differences.push(Difference { field: field.into(), before, after });
            }
        }
        differences
    }

    fn fields(&self) -> [(&'static str, String); 17] {
        fn list<T: ToString>(items: &[T]) -> String {
            items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
        }
        let prompts = &self.prompt_policy;
        [
            ("status", self.status.to_string()),
            ("name", self.name.to_string()),
            ("purpose", self.purpose.to_string()),
            ("owner", self.owner.to_string()),
            ("personal", self.personal.to_string()),
            ("template", self.template.as_ref().map_or("none", TemplateName::as_str).to_owned()),
            ("tools", list(&self.tools)),
            ("autonomy", self.autonomy.to_string()),
            ("environments", list(&self.environments)),
            ("domains", list(&self.domains)),
            ("machine_subject", self.machine_subject.to_string()),
            ("trusted_sources", list(&prompts.trusted_sources)),
            ("untrusted_context", prompts.untrusted_context.to_string()),
            ("citation_required", prompts.citation_required.to_string()),
            ("output_injection", prompts.output_injection.to_string()),
            ("untrusted_arguments", prompts.on_untrusted().to_string()),
            ("trusted_tools", list(prompts.trusted_tools())),
        ]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Difference {
    pub field: String,
    pub before: String,
    pub after: String,
}

/// An agent as one change left it. It never changes again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AgentVersion {
    #[serde(flatten)]
    pub agent: Agent,
    pub changed_by: Username,
    pub changed_at: Time,
    pub reason: String,
    /// From the version before.
    pub differences: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewAgent {
    pub code: AgentCode,
    /// This and the next four are required, unless a template gives them.
    pub name: Option<Label>,
    pub purpose: Option<Prose>,
    pub autonomy: Option<Autonomy>,
    pub environments: Option<Items<Environment, 1, 3>>,
    pub domains: Option<Items<Domain, 1, 200>>,
    /// By default whoever creates the agent.
    pub owner: Option<Username>,
    /// It acts for its owner, who gives its single approvals. By default not.
    pub personal: Option<bool>,
    /// It has this template's grants, and follows each change to them.
    pub template: Option<TemplateName>,
    /// Required if grants of its template name no tool.
    pub tools: Option<Items<ToolPattern, 1, 100>>,
    /// By default `agent:` and the code.
    pub machine_subject: Option<Label>,
    pub prompt_policy: Option<PromptPolicy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AgentRef {
    /// An agent may leave this out, and means itself.
    pub agent_id: Option<AgentId>,
}

/// Fields that are left out stay as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AgentRevision {
    pub agent_id: AgentId,
    /// The version that the caller saw. Any other is refused as stale.
    pub expected_version: u32,
    pub change_reason: Reason,
    /// Activate the agent in the same step. Otherwise it returns to draft, or stays suspended.
    pub activate: Option<bool>,
    pub name: Option<Label>,
    pub purpose: Option<Prose>,
    pub autonomy: Option<Autonomy>,
    pub environments: Option<Items<Environment, 1, 3>>,
    pub domains: Option<Items<Domain, 1, 200>>,
    pub machine_subject: Option<Label>,
    pub prompt_policy: Option<PromptPolicy>,
    /// Follow this template from now on.
    pub template: Option<TemplateName>,
    /// Follow no template from now on, and lose its grants.
    pub leave_template: Option<bool>,
    pub tools: Option<Items<ToolPattern, 1, 100>>,
}

/// What would end with a revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RevisionEffects {
    pub grants: Vec<Grant>,
    /// The tool of each open request.
    pub request_tools: Vec<ToolName>,
    /// What the agent's calls would have to do differently.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AgentTransition {
    pub agent_id: AgentId,
    /// The version that the caller saw. Any other is refused as stale.
    pub expected_version: u32,
    pub action: Transition,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AgentTransfer {
    pub agent_id: AgentId,
    /// The version that the caller saw. Any other is refused as stale.
    pub expected_version: u32,
    pub owner: Username,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentWithKey {
    pub agent: Agent,
    pub grants: Vec<Grant>,
    pub key_id: crate::KeyId,
    pub key: crate::Secret,
}
