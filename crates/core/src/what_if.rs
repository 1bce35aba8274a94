//! A draft of the policy, run over past requests.

use serde::{Deserialize, Serialize};

use crate::{
    AgentCode, Count, GrantId, NewGrant, NewRule, Prospect, RequestId, RuleId, TemplateDefinition,
    Time, ToolName,
};

pub type Days = Count<3650>;

/// Changes to try together. None is saved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Draft {
    /// How far back to look. By default 7.
    pub days: Option<Days>,
    pub rule: Option<NewRule>,
    pub grant: Option<NewGrant>,
    /// As `templates/save` takes it.
    pub template: Option<TemplateDefinition>,
    pub revoke_rule_id: Option<RuleId>,
    pub revoke_grant_id: Option<GrantId>,
}

/// How past requests would go under a draft, where today's policy would decide them otherwise.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct WhatIf {
    pub days: u32,
    pub examined: u64,
    /// Requests that the draft bears on, but whose content has been erased.
    pub erased: u64,
    /// Set if there were too many. Those made before this were not examined.
    pub stopped_at: Option<Time>,
    pub fewer_prompts: u64,
    pub more_prompts: u64,
    pub newly_denied: u64,
    pub no_longer_denied: u64,
    /// They still need people, but other ones, or other numbers of them.
    pub other_terms: u64,
    /// The newest 200.
    pub shifts: Vec<Shift>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Shift {
    pub request_id: RequestId,
    pub created_at: Time,
    pub agent_code: AgentCode,
    pub tool: ToolName,
    pub summary: String,
    pub before: Prospect,
    pub after: Prospect,
    /// How many people each of the two asks for.
    pub approvals_before: u8,
    pub approvals_after: u8,
}

impl WhatIf {
    pub fn headline(&self) -> String {
        let counts = [
            (self.fewer_prompts, "fewer prompt", "fewer prompts"),
            (self.more_prompts, "more prompt", "more prompts"),
            (self.newly_denied, "newly denied", "newly denied"),
            (self.no_longer_denied, "no longer denied", "no longer denied"),
            (self.other_terms, "with other approvers", "with other approvers"),
        ];
        let found = counts.into_iter().filter(|(count, ..)| *count > 0);
        let found: Vec<_> = found.map(|(count, one, many)| counted(count, one, many)).collect();
        if found.is_empty() { "No difference".to_owned() } else { found.join(", ") }
    }

    /// What was looked at, and what could not be.
    pub fn basis(&self) -> String {
        let requests = counted(self.examined, "request", "requests");
        let days = counted(self.days.into(), "day", "days");
        let mut basis = match self.stopped_at {
            None => format!("Against today's policy, over {requests} from the last {days}."),
            Some(_) => format!(
                "Against today's policy, over only the newest {requests} from the last {days}."
            ),
        };
        if self.erased > 0 {
            basis += &format!(
                " {} could not be tried, since the content has been erased.",
                counted(self.erased, "request", "requests")
            );
        }
        basis
    }

    pub fn unlisted(&self) -> u64 {
        let all = self.fewer_prompts
            + self.more_prompts
            + self.newly_denied
            + self.no_longer_denied
            + self.other_terms;
        all.saturating_sub(self.shifts.len() as u64)
    }
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
