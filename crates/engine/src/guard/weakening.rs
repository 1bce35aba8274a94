//! Comparing policy after a change with what it was before.

use std::{collections::BTreeSet, sync::Arc};

use twokey_core::{Agent, AgentId, AgentStatus, Approvers, Effect, GroupName, Role, Time, UserId};
use twokey_policy::{Seq, is_demanding_grant, is_demanding_rule, stands_in_for};

use super::differences::{changes_in, direct_events};
use crate::{
    Error,
    model::{
        caller::Person,
        event::EventKind,
        exception::loosens,
        governance::Governance,
        proposal::{ChangeEffects, RevokedDemand},
    },
    store::Transaction,
};

/// How things stood before a change. The change is all that has been logged since.
pub(crate) struct Baseline {
    pub governance: Arc<Governance>,
    first_event: Seq,
}

impl Baseline {
    pub fn of(tx: &Transaction) -> Self {
        Self { governance: tx.governance(), first_event: tx.next_seq() }
    }

    pub fn trusts(&self, person: Person<'_>) -> bool {
        person.user.has(Role::Admin) && !self.governance.has_had_two_admins()
    }

    pub fn changed_agents(&self, tx: &Transaction) -> BTreeSet<AgentId> {
        tx.events_from(self.first_event).iter().filter_map(|event| event.agent_id).collect()
    }

    /// The one agent that the change is about, unless it is about a template.
    pub fn sole_agent(&self, tx: &Transaction) -> Result<Option<AgentId>, Error> {
        let events = tx.events_from(self.first_event);
        let is_direct = direct_events(events, &tx.governance())?.len() == events.len();
        let agents = self.changed_agents(tx);
        let only = agents.first().copied().filter(|_| is_direct && agents.len() == 1);
        // An agent that the change would have made does not exist.
        Ok(only.filter(|id| self.governance.agent(*id).is_ok()))
    }

    pub async fn effects(
        &self,
        tx: &mut Transaction,
        changer: UserId,
    ) -> Result<ChangeEffects, Error> {
        let before = &self.governance;
        let after = tx.governance();
        let now = tx.now();
        let is_admin = before.account(changer)?.user.has(Role::Admin);
        let mut reasons = Vec::new();
        for agent in self.changed_live_agents(tx) {
            let policy = before.policy_of(agent, now);
            let changed = after.policy_of(after.agent(agent.id)?, now);
            if !is_admin {
                reasons.extend(policy.departures_from_template(&changed));
                reasons.extend(loosened_fields(agent, changed.agent));
            }
            let has_own_grants = self.is_own_draft(tx, "grant", agent, changer).await?;
            if !has_own_grants {
                reasons.extend(policy.weakenings_by_grants(&changed));
            }
            if !has_own_grants || !self.is_own_draft(tx, "agent", agent, changer).await? {
                let rules = before
                    .live_rules()
                    .filter(|rule| rule.agent_id.is_none_or(|id| id == agent.id));
                reasons
                    .extend(policy.weakenings_by_definition(changed.agent, &Vec::from_iter(rules)));
            }
        }
        let events = direct_events(tx.events_from(self.first_event), &after)?;
        let changes = changes_in(&events, &after)?;
        for event in &events {
            reasons.extend(self.weakening_by(&event.event_kind, &after, now)?);
        }
        let mut seen = BTreeSet::new();
        reasons.retain(|reason| seen.insert(reason.clone()));

        let agents = BTreeSet::from_iter(events.iter().filter_map(|event| event.agent_id));
        let agents = agents.into_iter().filter_map(|id| before.agent(id).ok());
        let agent_hashes = agents.map(|agent| agent.content_hash.clone()).collect();
        Ok(ChangeEffects { changes, reasons, agent_hashes })
    }

    /// For a change that one person makes alone.
    pub async fn keep_revoked_demands(
        &self,
        tx: &mut Transaction,
        changer: UserId,
    ) -> Result<(), Error> {
        let after = tx.governance();
        for agent in self.changed_live_agents(tx) {
            if self.is_own_draft(tx, "grant", agent, changer).await? {
                continue;
            }
            for grant in self.governance.live_grants_of(agent.id, tx.now()) {
                if is_demanding_grant(grant) && after.grant(grant.id)?.revoked_at.is_some() {
                    tx.save(RevokedDemand { grant_id: grant.id, stands: true }).await?;
                }
            }
        }
        Ok(())
    }

    /// For a change that two people, or the one trusted admin, have made.
    pub async fn lift_replaced_demands(&self, tx: &mut Transaction) -> Result<(), Error> {
        let after = tx.governance();
        for id in self.changed_agents(tx) {
            let policy = after.policy_of(after.agent(id)?, tx.now());
            for demand in policy.revoked_demands.iter().filter(|demand| policy.has_replaced(demand))
            {
                tx.save(RevokedDemand { grant_id: demand.id, stands: false }).await?;
            }
        }
        Ok(())
    }

    /// As they were, and without those that are new or retired.
    fn changed_live_agents(&self, tx: &Transaction) -> Vec<&Agent> {
        let live =
            self.changed_agents(tx).into_iter().filter(|id| !is_retired(*id, &tx.governance()));
        live.filter_map(|id| self.governance.agent(id).ok()).collect()
    }

    /// Whether the agent never ran, and all events of this family about it are the changer's own.
    /// They could then as well have made it otherwise.
    async fn is_own_draft(
        &self,
        tx: &mut Transaction,
        family: &str,
        agent: &Agent,
        changer: UserId,
    ) -> Result<bool, Error> {
        if agent.status != AgentStatus::Draft
            || tx.read().have_others_changed(family, agent.id, changer, self.first_event).await?
        {
            return Ok(false);
        }
        let mut versions = tx.read().versioning_events(agent.id).await?;
        versions.retain(|event| event.seq < self.first_event);
        Ok(versions.iter().all(|event| match &event.event_kind {
            EventKind::AgentCreated(version)
            | EventKind::AgentRevised(version)
            | EventKind::AgentTransferred(version) => version.agent.status == AgentStatus::Draft,
            _ => false,
        }))
    }

    fn weakening_by(
        &self,
        event_kind: &EventKind,
        after: &Governance,
        now: Time,
    ) -> Result<Option<String>, Error> {
        Ok(match event_kind {
            EventKind::RuleRevoked { rule_id, .. } => {
                let rule = after.rule(*rule_id)?;
                let is_needed = is_demanding_rule(rule)
                    && !rule.agent_id.is_some_and(|id| is_retired(id, after))
                    && !after.live_rules().any(|other| stands_in_for(other, rule));
                let does = if rule.effect == Effect::Deny {
                    "denies calls"
                } else {
                    "says who must approve calls"
                };
                is_needed.then(|| format!("The rule “{}” {does}, and no rule that is sure to be as strict would remain.", rule.name))
            }
            EventKind::ProhibitionRevoked { prohibition_id } => {
                let tool = &after.prohibition(*prohibition_id)?.tool;
                let is_needed = !after.live_prohibitions().any(|other| other.tool.includes(tool));
                is_needed.then(|| format!("{tool} would no longer be prohibited."))
            }
            EventKind::GroupJoined { user_id, group } if self.is_approving(group, now) => {
                Some(format!(
                    "{} could then approve calls that only {group} may.",
                    after.username(*user_id)?
                ))
            }
            _ => None,
        })
    }

    fn is_approving(&self, group: &GroupName, now: Time) -> bool {
        let before = &self.governance;
        let names_it = |approvers: &Option<Approvers>| {
            approvers.iter().flat_map(Approvers::groups).any(|named| named == group)
        };
        let has_a_grant = |agent: &Agent| {
            let policy = before.policy_of(agent, now);
            policy
                .live_grants
                .iter()
                .chain(&policy.revoked_demands)
                .any(|grant| names_it(&grant.approvers))
        };
        before.live_rules().any(|rule| names_it(&rule.approvers))
            || before.agents().filter(|agent| agent.status != AgentStatus::Retired).any(has_a_grant)
    }
}

/// The definition of an agent that follows a template is an admin's to loosen too.
fn loosened_fields(before: &Agent, after: &Agent) -> Vec<String> {
    let Some(template) = &before.template else { return Vec::new() };
    let loosened = after.differences(before).into_iter().filter(loosens);
    let reason = |field: String| {
        let field = field.replace('_', " ");
        format!("{} follows the template {template}, and this loosens its {field}.", before.code)
    };
    loosened.map(|difference| reason(difference.field)).collect()
}

fn is_retired(agent: AgentId, governance: &Governance) -> bool {
    governance.agent(agent).is_ok_and(|agent| agent.status == AgentStatus::Retired)
}
