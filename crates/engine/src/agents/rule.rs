//! What admins lay down for all agents: rules on arguments, and prohibited tools.

use twokey_core::{
    AgentStatus, Condition, Effect, Empty, List, NewProhibition, NewRule, Paging, Problem,
    Prohibition, ProhibitionRef, Role, Rule, RuleRef, Rulebook, Time, ToolPattern,
};

use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        caller::Person, digest, error::conflict, event::EventKind, grant::require_not_retired,
        paging::page, proposal::ProposedChange,
    },
    people::group::check_approvers,
    store::Transaction,
};

impl Engine {
    pub async fn create_rule(&self, caller: Caller, input: NewRule) -> Result<Rule, Error> {
        caller.with_role(Role::Admin, &*self.governance().await?)?;
        require_valid(&input.when)?;
        let change = ProposedChange::CreateRule(input.clone());
        self.write_or_propose(caller.clone(), change, move |tx| {
            Box::pin(create_as(tx, caller, input))
        })
        .await
    }

    pub async fn revoke_rule(&self, caller: Caller, input: RuleRef) -> Result<Rule, Error> {
        let change = ProposedChange::RevokeRule(input.clone());
        self.write_or_propose(caller.clone(), change, move |tx| {
            Box::pin(revoke_as(tx, caller, input))
        })
        .await
    }

    pub async fn list_rules(&self, caller: Caller, paging: Paging) -> Result<List<Rule>, Error> {
        let governance = self.governance().await?;
        let viewer = caller.staff(&governance)?;
        let rules = governance.live_rules().filter(|rule| viewer.sees_policy(rule.agent_id));
        Ok(page(rules, |rule| rule.id, paging.limit, paging.cursor)?)
    }

    pub async fn create_prohibition(
        &self,
        caller: Caller,
        input: NewProhibition,
    ) -> Result<Prohibition, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let admin = caller.with_role(Role::Admin, &governance)?;
                if governance.prohibits(input.tool.as_str()) {
                    return Err(conflict(format!("{} is prohibited already.", input.tool))
                        .at("tool")
                        .into());
                }
                Ok(prohibit(tx, admin, input.tool).await?)
            })
        })
        .await
    }

    pub async fn revoke_prohibition(
        &self,
        caller: Caller,
        input: ProhibitionRef,
    ) -> Result<Prohibition, Error> {
        let change = ProposedChange::RevokeProhibition(input.clone());
        self.write_or_propose(caller.clone(), change, move |tx| {
            Box::pin(lift_as(tx, caller, input))
        })
        .await
    }

    pub async fn list_prohibitions(
        &self,
        caller: Caller,
        paging: Paging,
    ) -> Result<List<Prohibition>, Error> {
        let governance = self.governance().await?;
        caller.staff(&governance)?;
        Ok(page(
            governance.live_prohibitions(),
            |prohibition| prohibition.id,
            paging.limit,
            paging.cursor,
        )?)
    }

    pub async fn rulebook(&self, caller: Caller, _: Empty) -> Result<Rulebook, Error> {
        let governance = self.governance().await?;
        let viewer = caller.staff(&governance)?;
        let rules = governance.live_rules().filter(|rule| viewer.sees_policy(rule.agent_id));
        let mut rules: Vec<_> = rules.cloned().collect();
        rules.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Rulebook {
            agents: viewer
                .agents()
                .filter(|agent| agent.status != AgentStatus::Retired)
                .cloned()
                .collect(),
            prohibitions: governance.live_prohibitions().cloned().collect(),
            mistakes: rules
                .iter()
                .filter_map(|rule| {
                    let mistake = twokey_policy::check_condition(&rule.when)
                        .err()
                        .map(|mistake| format!("This condition {mistake}"));
                    Some((
                        rule.id,
                        mistake.or_else(|| super::obstacles::of_rule(rule, &governance))?,
                    ))
                })
                .collect(),
            rules,
        })
    }
}

pub(crate) async fn create_as(
    tx: &mut Transaction,
    caller: Caller,
    input: NewRule,
) -> Result<Rule, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    if let Some(id) = input.replaces {
        let old = governance.rule(id)?;
        if old.revoked_at.is_some() {
            return Err(conflict("That rule has been changed or revoked meanwhile.")
                .at("replaces")
                .into());
        }
        return replace(tx, admin, old.clone(), draft(input, tx.now())).await;
    }
    add(tx, admin, draft(input, tx.now())).await
}

pub(crate) async fn replace(
    tx: &mut Transaction,
    admin: Person<'_>,
    old: Rule,
    new: Rule,
) -> Result<Rule, Error> {
    end(tx, admin, old, Some(&new)).await?;
    add(tx, admin, new).await
}

pub(crate) async fn revoke_as(
    tx: &mut Transaction,
    caller: Caller,
    RuleRef { rule_id }: RuleRef,
) -> Result<Rule, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    Ok(revoke(tx, admin, governance.rule(rule_id)?.clone()).await?)
}

pub(crate) async fn lift_as(
    tx: &mut Transaction,
    caller: Caller,
    input: ProhibitionRef,
) -> Result<Prohibition, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    Ok(lift(tx, admin, governance.prohibition(input.prohibition_id)?.clone()).await?)
}

/// Slow only the first time, so use cases call it before they enter the writer too.
pub(crate) fn require_valid(when: &Condition) -> Result<(), Problem> {
    twokey_policy::check_condition(when).map_err(|mistake| Problem::invalid("when", mistake))
}

pub(crate) fn draft(input: NewRule, now: Time) -> Rule {
    let after_dual_control =
        if input.effect == Effect::RequireDualControl { input.after_dual_control } else { None };
    Rule {
        id: digest::new_id(),
        name: input.name,
        when: input.when,
        effect: input.effect,
        after_dual_control: after_dual_control.unwrap_or_default(),
        approvers: input.approvers.and_then(twokey_core::Approvers::tidied),
        agent_id: input.agent_id,
        tools: input.tools.map(Vec::from).unwrap_or_default(),
        created_at: now,
        revoked_at: None,
    }
}

pub(crate) async fn add(
    tx: &mut Transaction,
    admin: Person<'_>,
    rule: Rule,
) -> Result<Rule, Error> {
    let governance = tx.governance();
    if let Some(id) = rule.agent_id {
        require_not_retired(governance.agent(id)?)?;
    }
    if governance.live_rules().any(|other| other.name == rule.name) {
        return Err(conflict("A rule with this name exists.").at("name").into());
    }
    if rule.effect == Effect::Deny && rule.approvers.is_some() {
        return Err(Problem::invalid("approvers", "cannot go with the effect deny").into());
    }
    if let Some(approvers) = &rule.approvers {
        check_approvers(approvers, &governance)?;
    }
    let grants =
        governance.agents().flat_map(|agent| governance.live_grants_of(agent.id, tx.now()));
    twokey_policy::check_escalation(&rule, grants)?;
    require_valid(&rule.when)?;
    tx.save(rule.clone()).await?;
    tx.record(admin.actor(), rule.agent_id, EventKind::RuleCreated(rule.clone()));
    Ok(rule)
}

pub(crate) async fn revoke(
    tx: &mut Transaction,
    admin: Person<'_>,
    rule: Rule,
) -> Result<Rule, StoreError> {
    end(tx, admin, rule, None).await
}

async fn end(
    tx: &mut Transaction,
    admin: Person<'_>,
    mut rule: Rule,
    successor: Option<&Rule>,
) -> Result<Rule, StoreError> {
    if rule.revoked_at.is_none() {
        rule.revoked_at = Some(tx.now());
        tx.save(rule.clone()).await?;
        let upheld = tx
            .governance()
            .live_rules()
            .chain(successor)
            .any(|other| twokey_policy::stands_in_for(other, &rule));
        tx.record(
            admin.actor(),
            rule.agent_id,
            EventKind::RuleRevoked { rule_id: rule.id, upheld },
        );
    }
    Ok(rule)
}

pub(crate) async fn prohibit(
    tx: &mut Transaction,
    admin: Person<'_>,
    tool: ToolPattern,
) -> Result<Prohibition, StoreError> {
    let prohibition =
        Prohibition { id: digest::new_id(), tool, created_at: tx.now(), revoked_at: None };
    tx.save(prohibition.clone()).await?;
    tx.record(admin.actor(), None, EventKind::ProhibitionCreated(prohibition.clone()));
    Ok(prohibition)
}

pub(crate) async fn lift(
    tx: &mut Transaction,
    admin: Person<'_>,
    mut prohibition: Prohibition,
) -> Result<Prohibition, StoreError> {
    if prohibition.revoked_at.is_none() {
        prohibition.revoked_at = Some(tx.now());
        tx.save(prohibition.clone()).await?;
        tx.record(
            admin.actor(),
            None,
            EventKind::ProhibitionRevoked { prohibition_id: prohibition.id },
        );
    }
    Ok(prohibition)
}
