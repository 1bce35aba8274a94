use twokey_core::{
    AfterDualControl, Grant, GrantFilter, GrantRef, GrantReport, GrantUse, List, NewGrant, Problem,
    Role, Time,
};
use twokey_policy::{AgentPolicy, check_grant, uncovered_by};

use super::{obstacles, rule::require_valid};
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        caller::{Person, Principal},
        error::{conflict, forbidden, require_future},
        event::{Actor, EventKind},
        governance::Governance,
        grant::{draft_grant, require_not_retired},
        paging::page,
        proposal::ProposedChange,
    },
    people::group::check_approvers,
    store::Transaction,
};

impl Engine {
    pub async fn create_grant(
        &self,
        caller: Caller,
        input: NewGrant,
    ) -> Result<GrantReport, Error> {
        caller.manager_of(input.agent_id, &*self.governance().await?)?;
        if let Some(when) = &input.when {
            require_valid(when)?;
        }
        let change = ProposedChange::CreateGrant(input.clone());
        self.write_or_propose(caller.clone(), change, move |tx| {
            Box::pin(create_as(tx, caller, input))
        })
        .await
    }

    pub async fn revoke_grant(
        &self,
        caller: Caller,
        input: GrantRef,
    ) -> Result<GrantReport, Error> {
        let change = ProposedChange::RevokeGrant(input.clone());
        self.write_or_propose(caller.clone(), change, move |tx| {
            Box::pin(revoke_as(tx, caller, input))
        })
        .await
    }

    pub async fn list_grants(
        &self,
        caller: Caller,
        input: GrantFilter,
    ) -> Result<List<GrantReport>, Error> {
        let governance = self.governance().await?;
        let now = self.now();
        let caller = caller.principal(&governance)?;
        let agents: Vec<_> = match (caller, input.agent_id) {
            (Principal::Person(person), None) => person.agents().collect(),
            (_, named) => vec![governance.agent(caller.subject(named)?)?],
        };
        let is_seen = |grant: &&Grant| match caller {
            Principal::Agent(agent) => agent.covers(&grant.domain, grant.environment),
            Principal::Person(_) => true,
        };
        let mut grants = Vec::from_iter(
            agents.iter().flat_map(|agent| governance.grants_of(agent.id)).filter(is_seen),
        );
        grants.sort_by_key(|grant| grant.id);
        let idle_since =
            if input.unused == Some(true) { Some(Time::MIN_UTC) } else { input.unused_since };
        if let Some(since) = idle_since {
            grants.retain(|grant| {
                grant.is_live(now)
                    && input.unused_since.is_none_or(|since| grant.created_at < since)
            });
            let ids = Vec::from_iter(grants.iter().map(|grant| grant.id));
            let uses = self.0.store.reader().await?.grant_uses(&ids).await?;
            grants.retain(|grant| {
                uses.get(&grant.id).is_none_or(|used| used.last_used_at < Some(since))
            });
        }
        let List { items, next_cursor } =
            page(grants.into_iter(), |grant| grant.id, input.limit, input.cursor)?;
        let mut items = self.grant_reports(items, &governance).await?;
        // An agent has no business knowing who could approve.
        if matches!(caller, Principal::Person(_)) {
            for report in items.iter_mut().filter(|report| report.grant.is_live(now)) {
                report.warnings.extend(obstacles::of_grant(
                    &report.grant,
                    &governance,
                    self.settings(),
                ));
            }
        }
        Ok(List { items, next_cursor })
    }

    pub(crate) async fn grant_reports(
        &self,
        grants: Vec<Grant>,
        governance: &Governance,
    ) -> Result<Vec<GrantReport>, Error> {
        let now = self.now();
        let ids = Vec::from_iter(grants.iter().map(|grant| grant.id));
        let uses = self.0.store.reader().await?.grant_uses(&ids).await?;
        let with_use = |grant: Grant| GrantReport {
            used: uses.get(&grant.id).copied().unwrap_or_default(),
            ..report(grant.clone(), grant.is_live(now).then_some(now), governance)
        };
        Ok(grants.into_iter().map(with_use).collect())
    }
}

pub(crate) async fn create_as(
    tx: &mut Transaction,
    caller: Caller,
    input: NewGrant,
) -> Result<GrantReport, Error> {
    let governance = tx.governance();
    let (manager, agent) = caller.manager_of(input.agent_id, &governance)?;
    let mut grant = draft_grant(input, tx.now());
    // No admin sees such a grant, so it must not outrank what the template comes to ask later.
    grant.only_tightens = !manager.user.has(Role::Admin)
        && governance.policy_of(agent, tx.now()).is_within_template(&grant);
    let grant = add(tx, manager, grant).await?;
    let mut report = report(grant.clone(), grant.expires_at, &governance);
    report.warnings.extend(obstacles::of_grant(&grant, &governance, tx.settings()));
    Ok(report)
}

pub(crate) async fn revoke_as(
    tx: &mut Transaction,
    caller: Caller,
    GrantRef { grant_id }: GrantRef,
) -> Result<GrantReport, Error> {
    let governance = tx.governance();
    let person = caller.person(&governance)?;
    let grant = governance.grant(grant_id)?.clone();
    person.agent(grant.agent_id).map_err(|_| Problem::not_found("grant"))?;
    let (manager, _) = caller.manager_of(grant.agent_id, &governance)?;
    let ends_at = grant.is_live(tx.now()).then_some(tx.now());
    let used = tx.read().grant_uses(&[grant_id]).await?.remove(&grant_id).unwrap_or_default();
    Ok(GrantReport { used, ..report(revoke_own(tx, manager, grant).await?, ends_at, &governance) })
}

pub(crate) async fn add(
    tx: &mut Transaction,
    manager: Person<'_>,
    grant: Grant,
) -> Result<Grant, Error> {
    let governance = tx.governance();
    let agent = governance.agent(grant.agent_id)?;
    require_not_retired(agent)?;
    if grant.after_dual_control == AfterDualControl::Agent && !manager.user.has(Role::Admin) {
        let message = "Only an admin can let the agent run a call after dual control.";
        return Err(forbidden(message).at("after_dual_control").into());
    }
    if grant.tool.is_exact() && governance.prohibits(grant.tool.as_str()) {
        return Err(
            Problem::invalid("tool", "names a tool that is prohibited for all agents").into()
        );
    }
    if let Some(approvers) = &grant.approvers {
        check_approvers(approvers, &governance)?;
    }
    check_grant(agent, &grant)?;
    require_future(grant.expires_at, tx.now())?;
    if let Some(when) = &grant.when {
        require_valid(when)?;
    }
    Ok(insert(tx, manager.actor(), grant).await?)
}

/// For a grant that has been checked.
pub(crate) async fn insert(
    tx: &mut Transaction,
    actor: Actor,
    grant: Grant,
) -> Result<Grant, StoreError> {
    let governance = tx.governance();
    let now = tx.now();
    // One that this same change has revoked is being replaced.
    let before = governance
        .grants_of(grant.agent_id)
        .filter(|other| other.is_live(now) || other.revoked_at == Some(now))
        .collect();
    let agent = governance.agent(grant.agent_id).map_err(|_| StoreError::Corrupt("agent"))?;
    let loosens = AgentPolicy { agent, live_grants: before, revoked_demands: Vec::new() }
        .loosenings_by(&grant);
    tx.save(grant.clone()).await?;
    tx.record(
        actor,
        Some(grant.agent_id),
        EventKind::GrantCreated { grant: grant.clone(), loosens: Some(loosens) },
    );
    Ok(grant)
}

/// Refuses a grant that comes from a template, which would only give it again.
pub(crate) async fn revoke_own(
    tx: &mut Transaction,
    manager: Person<'_>,
    grant: Grant,
) -> Result<Grant, Error> {
    if let Some(template) = &grant.template
        && grant.revoked_at.is_none()
    {
        return Err(conflict(format!(
            "This grant comes from the template {template}. An admin can change the template, or give the agent another."
        ))
        .into());
    }
    Ok(revoke(tx, manager.actor(), grant).await?)
}

pub(crate) async fn revoke(
    tx: &mut Transaction,
    actor: Actor,
    mut grant: Grant,
) -> Result<Grant, StoreError> {
    if grant.revoked_at.is_none() {
        let ends_at = grant.is_live(tx.now()).then_some(tx.now());
        let uncovers = !report(grant.clone(), ends_at, &tx.governance()).warnings.is_empty();
        grant.revoked_at = Some(tx.now());
        tx.save(grant.clone()).await?;
        tx.record(
            actor,
            Some(grant.agent_id),
            EventKind::GrantRevoked { grant_id: grant.id, tool: grant.tool.clone(), uncovers },
        );
    }
    Ok(grant)
}

/// The grant, with a warning for each looser one that would take over if it ended at `ends_at`.
pub(crate) fn report(grant: Grant, ends_at: Option<Time>, governance: &Governance) -> GrantReport {
    let (Ok(agent), Some(ends_at)) = (governance.agent(grant.agent_id), ends_at) else {
        return GrantReport { grant, warnings: Vec::new(), used: GrantUse::default() };
    };
    let uncovered = uncovered_by(agent, &grant, governance.grants_of(agent.id), ends_at);
    let warn = |looser: &Grant| {
        let approval = if looser.requires_approval { "with" } else { "without" };
        format!(
            "Once this grant for {} ends, the looser one for {} covers its calls: {} risk, {approval} approval.",
            grant.tool, looser.tool, looser.risk
        )
    };
    GrantReport {
        warnings: uncovered.into_iter().map(warn).collect(),
        grant,
        used: GrantUse::default(),
    }
}
