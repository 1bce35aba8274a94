//! Everything that a decision depends on.

use serde::{Deserialize, Serialize};
use twokey_core::{
    ALWAYS_PROHIBITED, Action, Agent, AgentCode, AgentStatus, Autonomy, Call, Derived, Domain,
    Environment, Grant, GrantId, Interface, Prohibition, PromptSignal, Risk, Rule, RuleId, Time,
    ToolName, UntrustedArguments, Username,
};

use twokey_inspect::{find_hosts, read_command};

use crate::{NearMiss, slips_between};

const MOST_NEAR_MISSES: usize = 6;

/// What policy reads of a request beside its call, with defaults resolved. It holds no free text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub tool: ToolName,
    pub interface: Interface,
    /// `None` leaves it to the matching grant.
    pub action: Option<Action>,
    pub domain: Domain,
    pub environment: Environment,
    pub declared_risk: Option<Risk>,
    pub unattended: bool,
    pub within_credential: bool,
    pub names_a_person: bool,
    pub cites_evidence: bool,
    pub prompt_signals: Vec<PromptSignal>,
    /// Beside the calls before it, it would pass a budget.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub over_budget: bool,
}

/// The part of the policy that bears on one agent's calls of one tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy<G, R> {
    pub agent: AgentCode,
    pub agent_version: u32,
    pub owner: Username,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub personal: bool,
    pub status: AgentStatus,
    pub autonomy: Autonomy,
    pub citation_required: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_if_untrusted: bool,
    pub is_prohibited: bool,
    /// Its MCP definition is not the one that was granted, and nobody has accepted the difference.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_tool_changed: bool,
    /// Nearest first. Only where no grant names the tool.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub near_misses: Vec<NearMiss>,
    pub grants: Vec<G>,
    pub rules: Vec<R>,
}

/// Grants and rules never change, so their ids say all there is to keep.
pub type RecordedPolicy = Policy<GrantId, RuleId>;

pub struct Facts<'a> {
    pub policy: &'a Policy<&'a Grant, &'a Rule>,
    pub scope: &'a Scope,
    pub call: &'a Call,
    pub derived: &'a Derived,
}

impl<'a> Policy<&'a Grant, &'a Rule> {
    /// `grants` are the agent's own.
    pub fn gather(
        agent: &Agent,
        tool: &ToolName,
        grants: impl Iterator<Item = &'a Grant>,
        rules: impl Iterator<Item = &'a Rule>,
        is_prohibited: bool,
        now: Time,
    ) -> Self {
        let applies = |rule: &&Rule| {
            rule.revoked_at.is_none()
                && rule.agent_id.is_none_or(|id| id == agent.id)
                && (rule.tools.is_empty() || rule.tools.iter().any(|pattern| pattern.matches(tool)))
        };
        let (matching, others): (Vec<_>, Vec<_>) =
            grants.filter(|grant| grant.is_live(now)).partition(|grant| grant.tool.matches(tool));
        Self {
            has_tool_changed: false,
            near_misses: if matching.is_empty() { near_misses(&others, tool) } else { Vec::new() },
            agent: agent.code.clone(),
            agent_version: agent.version,
            owner: agent.owner.clone(),
            personal: agent.personal,
            status: agent.status,
            autonomy: agent.autonomy,
            citation_required: agent.prompt_policy.citation_required,
            asks_if_untrusted: agent.prompt_policy.on_untrusted() == UntrustedArguments::Ask,
            is_prohibited,
            grants: matching,
            rules: rules.filter(applies).collect(),
        }
    }

    pub fn recorded(&self) -> RecordedPolicy {
        self.with(
            self.grants.iter().map(|grant| grant.id).collect(),
            self.rules.iter().map(|rule| rule.id).collect(),
        )
    }
}

impl<G, R> Policy<G, R> {
    /// The same policy, with its grants and rules in another form.
    pub fn with<H, S>(&self, grants: Vec<H>, rules: Vec<S>) -> Policy<H, S> {
        Policy {
            agent: self.agent.clone(),
            agent_version: self.agent_version,
            owner: self.owner.clone(),
            personal: self.personal,
            status: self.status,
            autonomy: self.autonomy,
            citation_required: self.citation_required,
            asks_if_untrusted: self.asks_if_untrusted,
            is_prohibited: self.is_prohibited,
            has_tool_changed: self.has_tool_changed,
            near_misses: self.near_misses.clone(),
            grants,
            rules,
        }
    }
}

fn near_misses(grants: &[&Grant], tool: &ToolName) -> Vec<NearMiss> {
    let mut near = Vec::from_iter(
        grants.iter().filter_map(|grant| Some((slips_between(&grant.tool, tool)?, *grant))),
    );
    near.sort_by_key(|(slips, _)| *slips);
    let miss = |(_, grant): (usize, &Grant)| NearMiss {
        tool: grant.tool.clone(),
        domain: grant.domain.clone(),
        environment: grant.environment,
    };
    near.into_iter().take(MOST_NEAR_MISSES).map(miss).collect()
}

pub fn is_prohibited<'a>(tool: &str, mut added: impl Iterator<Item = &'a Prohibition>) -> bool {
    ALWAYS_PROHIBITED.iter().any(|name| name.eq_ignore_ascii_case(tool))
        || added.any(|added| added.revoked_at.is_none() && added.tool.matches_in_any_case(tool))
}

pub fn derive(call: &Call) -> Derived {
    let command = call.arguments.as_ref().and_then(|arguments| arguments.get("command"));
    let (shell, words) = command.map(read_command).unzip();
    // A command's words too: quotes can split a host in its text.
    Derived {
        hosts: find_hosts(call.arguments.as_ref(), words.iter().flatten()),
        shell,
        untrusted: Vec::new(),
    }
}
