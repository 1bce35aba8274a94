//! The narrow grants that the console offers.

use twokey_core::{
    Action, Agent, Autonomy, Call, Derived, NewGrant, Prospect, ReasonCode, Risk, Role, State,
    Time, User,
};
use twokey_inspect::MASK_START;
use twokey_policy::{Facts, Scope, Verdict, assess, check_grant, condition_for, leaves_sandbox};

use crate::model::{
    governance::Governance,
    grant::{draft_grant, require_not_retired},
    request::RequestRecord,
};

/// One past call, with its secrets masked, and whom a grant for it would be offered to.
pub struct Occasion<'a> {
    pub record: &'a RequestRecord,
    pub call: &'a Call,
    pub derived: &'a Derived,
    pub viewer: &'a User,
    pub governance: &'a Governance,
    pub now: Time,
}

impl Occasion<'_> {
    /// For a call without a grant, one that asks a person. For one that waits, one that would not.
    pub fn suggestion(&self) -> Option<(Agent, NewGrant)> {
        let agent = self.governance.agent(self.record.agent_id).ok()?;
        if !agent.is_managed_by(self.viewer)
            || require_not_retired(agent).is_err()
            || self.record.erased_at.is_some()
        {
            return None;
        }
        let grant = match &self.record.verdict {
            Verdict::Denied(ReasonCode::ToolNotGranted) => self.asking_grant(agent)?,
            _ if self.record.approval.state() == State::Denied => return None,
            verdict => self.freeing_grant(agent, verdict, &[]).ok()?,
        };
        Some((agent.clone(), grant))
    }

    fn asking_grant(&self, agent: &Agent) -> Option<NewGrant> {
        let scope = &self.record.scope;
        let most = Action::ALL.iter().copied().rfind(|action| agent.autonomy.permits(*action));
        let grant = NewGrant::plain(
            agent.id,
            scope.interface,
            scope.tool.as_str().parse().ok()?,
            scope.action.or(most)?,
            scope.domain.clone(),
            scope.environment,
            scope.declared_risk.unwrap_or(Risk::Medium),
        );
        check_grant(agent, &draft_grant(grant.clone(), self.now)).ok()?;
        Some(grant)
    }

    /// The narrowest grant under which this call and `others` like it would pass, or why there is none.
    pub fn freeing_grant(
        &self,
        agent: &Agent,
        verdict: &Verdict,
        others: &[&Call],
    ) -> Result<NewGrant, &'static str> {
        const OUTRANKED: &str = "Its grant would outrank a new one, and so must be changed itself.";
        let current = match verdict {
            Verdict::Permitted(permit) if permit.is_allowable() && !leaves_sandbox(self.call) => {
                self.governance.grant(permit.grant_id).map_err(|_| OUTRANKED)?
            }
            _ => {
                return Err(
                    "A rule, its approvers or what it does asks for people, which no new grant changes.",
                );
            }
        };
        let asking = self.asking_grant(agent).ok_or(OUTRANKED)?;
        if asking.action == Action::Execute && agent.autonomy == Autonomy::ApprovalExecution {
            return Err("At the agent's autonomy, every call that executes needs a person.");
        }
        let when = condition_for(self.call, self.derived, others)
            // A condition that quotes a mask would never hold.
            .filter(|when| !when.contains(MASK_START))
            .ok_or("Its arguments vary too much for a narrow grant, or hold a secret.")?;
        let grant = NewGrant {
            risk: self.record.scope.declared_risk.unwrap_or(Risk::Low),
            requires_approval: false,
            requires_on_behalf_of: Some(current.requires_on_behalf_of),
            when: Some(when),
            ..asking
        };
        let mut draft = draft_grant(grant.clone(), self.now);
        check_grant(agent, &draft)
            .map_err(|_| "The agent's autonomy or the call's risk needs a person.")?;
        draft.only_tightens = !self.viewer.has(Role::Admin)
            && self.governance.policy_of(agent, self.now).is_within_template(&draft);
        if draft.only_tightens {
            return Err("Only an admin can let pass what the agent's template asks about.");
        }
        if self.verdict(agent, Some(&draft)).prospect() != Prospect::Allowed {
            return Err(OUTRANKED);
        }
        Ok(grant)
    }

    /// Under today's policy and any `added` grant, the call's session and budget aside.
    pub fn verdict(&self, agent: &Agent, added: Option<&twokey_core::Grant>) -> Verdict {
        let scope = Scope { over_budget: false, ..self.record.scope.clone() };
        let Ok(policy) = self.governance.policy_with(added, agent.id, &scope.tool, self.now) else {
            return Verdict::Denied(ReasonCode::AgentNotActive);
        };
        assess(&Facts { policy: &policy, scope: &scope, call: self.call, derived: self.derived })
            .verdict
    }
}
