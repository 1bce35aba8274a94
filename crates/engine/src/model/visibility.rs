//! Who may see which agents, with their requests, sessions and events. This is the one rule, and
//! `store/visibility.rs` is the same in SQL.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use twokey_core::{Agent, AgentId, GroupName, Role, State, User, UserId};
use twokey_policy::Approval;

/// People other than its owner who are asked to decide a personal agent's request.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    Operators,
    Group(GroupName),
}

impl Audience {
    /// Those whom a request asks just now.
    pub fn of(approval: &Approval) -> Vec<Self> {
        let waits_for_votes =
            approval.state() == State::PendingApproval && !approval.awaits_batch();
        if !waits_for_votes || approval.sole_decider().is_some() {
            return Vec::new();
        }
        let groups = Vec::from_iter(approval.voting_groups().cloned().map(Self::Group));
        if groups.is_empty() { vec![Self::Operators] } else { groups }
    }
}

#[derive(Clone)]
pub enum Visibility {
    Everything,
    Limited(Limited),
}

#[derive(Clone)]
pub struct Limited {
    /// Whose personal agents are seen.
    pub owner: Option<UserId>,
    /// Whether all agents that are not personal are seen.
    pub shared: bool,
    /// Single requests that have asked one of these are seen too.
    pub audiences: BTreeSet<Audience>,
}

impl Visibility {
    pub fn of(user: &User) -> Self {
        if user.has(Role::Admin) || user.has(Role::Auditor) {
            return Self::Everything;
        }
        let owner = Some(user.id);
        if user.has(Role::Operator) {
            return Self::of_operators(owner, user.groups.iter().cloned());
        }
        Self::Limited(Limited { owner, shared: false, audiences: BTreeSet::new() })
    }

    /// That of an operator in these groups.
    pub fn of_operators(owner: Option<UserId>, groups: impl Iterator<Item = GroupName>) -> Self {
        let audiences = groups.map(Audience::Group).chain([Audience::Operators]).collect();
        Self::Limited(Limited { owner, shared: true, audiences })
    }

    pub fn sees_agent(&self, agent: &Agent) -> bool {
        match self {
            Self::Everything => true,
            Self::Limited(limited) if agent.personal => limited.owner == Some(agent.owner_id),
            Self::Limited(limited) => limited.shared,
        }
    }

    /// `asked` are those whom the request has asked.
    pub fn sees_request(&self, agent: &Agent, asked: &BTreeSet<Audience>) -> bool {
        match self {
            Self::Limited(limited) if !limited.audiences.is_disjoint(asked) => true,
            _ => self.sees_agent(agent),
        }
    }

    /// For a rule or a proposal, which is about one agent or about the instance.
    pub fn sees_policy<'a>(
        &self,
        agent_id: Option<AgentId>,
        find: impl FnOnce(AgentId) -> Option<&'a Agent>,
    ) -> bool {
        match (self, agent_id) {
            (Self::Everything, _) => true,
            (Self::Limited(limited), None) => limited.shared,
            (Self::Limited(_), Some(id)) => find(id).is_some_and(|agent| self.sees_agent(agent)),
        }
    }
}
