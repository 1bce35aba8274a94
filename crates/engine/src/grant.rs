use twokey_core::{AfterDualControl, AgentPaging, Grant, GrantRef, List, NewGrant, Role, Seconds};

use crate::{
    Caller, Engine, Error, agent::require_not_retired, digest, error::forbidden, event::Happened,
    governance::page, store::Write,
};

impl Engine {
    pub async fn create_grant(&self, caller: Caller, input: NewGrant) -> Result<Grant, Error> {
        self.write(move |tx| Box::pin(create(tx, caller, input))).await
    }

    pub async fn revoke_grant(&self, caller: Caller, input: GrantRef) -> Result<Grant, Error> {
        self.write(move |tx| Box::pin(revoke(tx, caller, input))).await
    }

    pub async fn list_grants(
        &self,
        caller: Caller,
        input: AgentPaging,
    ) -> Result<List<Grant>, Error> {
        let governance = self.governance().await?;
        caller.person(&governance)?;
        let grants = governance.grants_of(governance.agent(input.agent_id)?.id);
        Ok(page(grants, |grant| grant.id, input.limit, input.cursor)?)
    }
}

async fn create(tx: &mut Write, caller: Caller, input: NewGrant) -> Result<Grant, Error> {
    let governance = tx.governance();
    let (manager, agent) = caller.manager_of(input.agent_id, &governance)?;
    require_not_retired(agent)?;
    let after_dual_control = input.after_dual_control.unwrap_or_default();
    if after_dual_control == AfterDualControl::Agent && !manager.user.has(Role::Admin) {
        let message = "Only an admin can let the agent run a call after dual control.";
        return Err(forbidden(message).at("after_dual_control").into());
    }
    let max_ttl_seconds = input.max_ttl_seconds.unwrap_or(Seconds::WEEK);
    let grant = Grant {
        id: digest::new_id(),
        agent_id: agent.id,
        interface: input.interface,
        tool: input.tool,
        action: input.action,
        domain: input.domain,
        environment: input.environment,
        risk: input.risk,
        requires_approval: input.requires_approval,
        after_dual_control,
        ttl_seconds: input.ttl_seconds.unwrap_or(Seconds::FIVE_MINUTES.min(max_ttl_seconds)),
        max_ttl_seconds,
        consume_window_seconds: input.consume_window_seconds.unwrap_or(Seconds::TEN_MINUTES),
        claim_window_seconds: input.claim_window_seconds.unwrap_or(Seconds::DAY),
        created_at: tx.now(),
        revoked_at: None,
    };
    twokey_policy::check_grant(agent, &grant)?;
    tx.save(grant.clone()).await?;
    tx.record(manager.actor(), Some(agent.id), Happened::GrantCreated(grant.clone())).await?;
    Ok(grant)
}

async fn revoke(
    tx: &mut Write,
    caller: Caller,
    GrantRef { grant_id }: GrantRef,
) -> Result<Grant, Error> {
    let governance = tx.governance();
    caller.person(&governance)?;
    let mut grant = governance.grant(grant_id)?.clone();
    let (manager, agent) = caller.manager_of(grant.agent_id, &governance)?;
    if grant.is_live() {
        grant.revoked_at = Some(tx.now());
        tx.save(grant.clone()).await?;
        tx.record(manager.actor(), Some(agent.id), Happened::GrantRevoked { grant_id }).await?;
    }
    Ok(grant)
}
