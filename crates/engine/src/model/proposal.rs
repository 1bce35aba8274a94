//! A proposal as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{
    AgentId, AgentRevision, AgentTransfer, Apply, Change, GrantId, GrantRef, MemberChange,
    NewGrant, NewGroup, NewRule, ProhibitionRef, ProposalId, ProposalState, Prose, RuleRef,
    TemplateChange, Time, UserId, Username,
};
use twokey_policy::Seq;

/// Each operation that could weaken a demand, with its input.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "operation", content = "input")]
pub enum ProposedChange {
    #[serde(rename = "agents/revise")]
    ReviseAgent(AgentRevision),
    #[serde(rename = "agents/transfer")]
    TransferAgent(AgentTransfer),
    #[serde(rename = "grants/create")]
    CreateGrant(NewGrant),
    #[serde(rename = "grants/revoke")]
    RevokeGrant(GrantRef),
    #[serde(rename = "groups/change_members")]
    ChangeMembers(MemberChange),
    #[serde(rename = "groups/create")]
    CreateGroup(NewGroup),
    #[serde(rename = "policy/apply")]
    ApplyPolicy(Apply),
    #[serde(rename = "prohibitions/revoke")]
    RevokeProhibition(ProhibitionRef),
    #[serde(rename = "rules/create")]
    CreateRule(NewRule),
    #[serde(rename = "rules/revoke")]
    RevokeRule(RuleRef),
    #[serde(rename = "templates/save")]
    SaveTemplate(TemplateChange),
    #[serde(rename = "tools/grant")]
    GrantTools(twokey_core::ToolGrants),
}

/// What a change does to the policy of one moment. A proposal applies only while this stays the same.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangeEffects {
    pub changes: Vec<Change>,
    /// Empty if it weakens nothing.
    pub reasons: Vec<String>,
    /// Of the agents that it changes, as they were before.
    pub agent_hashes: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProposalRecord {
    pub id: ProposalId,
    /// The event that created it.
    pub seq: Seq,
    pub state: ProposalState,
    pub operation: String,
    pub headline: String,
    /// Set if it changes just one agent. Only those who see that agent see it.
    #[serde(default)]
    pub agent_id: Option<AgentId>,
    /// Of its change and that change's effects, so the same for a repeat.
    pub digest: String,
    pub proposer: UserId,
    /// The proposer, and whoever else could have been using their account. None of them may approve.
    pub authors: Vec<Username>,
    pub created_at: Time,
    pub expires_at: Time,
    pub decided_by: Option<Username>,
    pub decided_at: Option<Time>,
    pub comment: Option<Prose>,
}

impl ProposalRecord {
    pub fn hash(&self) -> String {
        super::digest::of_json(&serde_json::json!([self.id, self.digest]))
    }

    /// Also before the sweeper has noticed that its time is up.
    pub fn state_at(&self, now: Time) -> ProposalState {
        match self.state {
            ProposalState::Pending if now >= self.expires_at => ProposalState::Expired,
            state => state,
        }
    }
}

/// Whether a revoked grant's demand for people still counts.
#[derive(Clone, Serialize, Deserialize)]
pub struct RevokedDemand {
    pub grant_id: GrantId,
    pub stands: bool,
}
