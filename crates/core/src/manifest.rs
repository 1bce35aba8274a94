//! Groups, templates, agents, grants and rules as one document, to be kept in version control.

use serde::{Deserialize, Serialize};

use crate::{
    Action, AfterDualControl, AgentCode, AgentStatus, Approvers, Autonomy, Condition, Days, Domain,
    Effect, Environment, GroupName, Interface, Items, Label, Members, PromptPolicy, Prose, Reason,
    ReviewMode, Risk, Seconds, TemplateDefinition, TemplateName, Time, ToolPattern, Username,
    WhatIf,
};

/// What it does not list stays as it is, unless `prune` is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// Tools that admins prohibit.
    pub prohibited_tools: Option<Vec<ToolPattern>>,
    pub groups: Option<Vec<ManifestGroup>>,
    pub templates: Option<Vec<TemplateDefinition>>,
    #[serde(default)]
    pub agents: Vec<ManifestAgent>,
    pub rules: Option<Vec<ManifestRule>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ManifestGroup {
    pub name: GroupName,
    /// All of its members. Left out, they stay as they are.
    pub members: Option<Members>,
}

/// A manifest that lists everything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Export {
    pub prohibited_tools: Vec<ToolPattern>,
    pub groups: Vec<ManifestGroup>,
    pub templates: Vec<TemplateDefinition>,
    pub agents: Vec<ExportedAgent>,
    pub rules: Vec<ManifestRule>,
}

/// An agent of a manifest, with all that a template could have given it written out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ExportedAgent {
    pub code: AgentCode,
    pub name: Label,
    pub purpose: Prose,
    pub status: Option<AgentStatus>,
    pub owner: Username,
    pub personal: Option<bool>,
    pub template: Option<TemplateName>,
    pub tools: Option<Items<ToolPattern, 1, 100>>,
    pub autonomy: Autonomy,
    pub environments: Items<Environment, 1, 3>,
    pub domains: Items<Domain, 1, 200>,
    pub machine_subject: Option<Label>,
    pub prompt_policy: Option<PromptPolicy>,
    /// Without those of its template.
    pub grants: Vec<ManifestGrant>,
}

/// The fields of `agents/create`, with a status and grants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ManifestAgent {
    pub code: AgentCode,
    pub name: Option<Label>,
    pub purpose: Option<Prose>,
    /// Left out, it stays as it is; a new agent with a grant is activated.
    pub status: Option<AgentStatus>,
    /// Left out, it stays as it is; a new agent belongs to the caller.
    pub owner: Option<Username>,
    pub personal: Option<bool>,
    pub template: Option<TemplateName>,
    pub tools: Option<Items<ToolPattern, 1, 100>>,
    pub autonomy: Option<Autonomy>,
    pub environments: Option<Items<Environment, 1, 3>>,
    pub domains: Option<Items<Domain, 1, 200>>,
    pub machine_subject: Option<Label>,
    pub prompt_policy: Option<PromptPolicy>,
    /// All of the agent's grants, other than those of its template.
    #[serde(default)]
    pub grants: Vec<ManifestGrant>,
}

/// The fields of `grants/create`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ManifestGrant {
    pub tool: ToolPattern,
    pub interface: Option<Interface>,
    pub action: Action,
    pub domain: Domain,
    pub environment: Environment,
    pub risk: Risk,
    pub requires_approval: bool,
    pub when: Option<Condition>,
    pub requires_on_behalf_of: Option<bool>,
    pub after_dual_control: Option<AfterDualControl>,
    pub approvers: Option<Approvers>,
    pub review: Option<ReviewMode>,
    pub expires_at: Option<Time>,
    pub ttl_seconds: Option<Seconds>,
    pub max_ttl_seconds: Option<Seconds>,
    pub consume_window_seconds: Option<Seconds>,
    pub claim_window_seconds: Option<Seconds>,
    pub budget: Option<crate::Budget>,
    /// It can only add to what the agent's other grants ask. By default not.
    pub only_tightens: Option<bool>,
}

/// The fields of `rules/create`, with the agent named by its code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ManifestRule {
    pub name: Label,
    pub agent: Option<AgentCode>,
    pub tools: Option<Items<ToolPattern, 0, 200>>,
    pub when: Condition,
    pub effect: Effect,
    pub after_dual_control: Option<AfterDualControl>,
    pub approvers: Option<Approvers>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Apply {
    pub manifest: Manifest,
    /// Work out the changes, and make none.
    pub dry_run: Option<bool>,
    /// Remove the rules, prohibited tools, groups and templates that the manifest does not list. A kind
    /// that it leaves out altogether stays as it is, and so do agents.
    pub prune: Option<bool>,
    /// Remove only these, out of the `unlisted` of an earlier answer.
    pub remove: Option<Vec<String>>,
    /// How many days of past requests a dry run tries the changes on. By default 7.
    pub days: Option<Days>,
    /// Kept with each new version of an agent.
    pub reason: Option<Reason>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Applied {
    pub changes: Vec<Change>,
    /// What was left alone, and what else the changes bring about.
    pub notes: Vec<String>,
    /// What stays only because `prune` is not set.
    pub unlisted: Vec<String>,
    /// Only from a dry run.
    pub what_if: Option<WhatIf>,
}

words! {
    ChangeKind {
        Add = "add",
        Alter = "alter",
        Remove = "remove",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Change {
    pub kind: ChangeKind,
    pub what: String,
}
