//! Keeping an agent's grants in step with its template. They are ordinary grants, so decisions,
//! replay and the guard on policy need know nothing of templates.

use std::collections::HashSet;

use serde_json::json;
use twokey_core::{Agent, Grant, Problem, Time};
use twokey_policy::check_grant;

use super::grant;
use crate::{
    Error,
    model::{event::Actor, governance::Governance, template::expand},
    store::Transaction,
};

const MOST_GRANTS: usize = 1000;

/// Adds the grants that the agent's template gives it, and revokes those that it no longer does.
/// Returns the revoked ones.
pub(crate) async fn follow(
    tx: &mut Transaction,
    actor: &Actor,
    agent: &Agent,
) -> Result<Vec<Grant>, Error> {
    let governance = tx.governance();
    let now = tx.now();
    let wanted = wanted_grants(agent, &governance, now)?;
    let mut missing: HashSet<_> = wanted.iter().map(terms_of).collect();
    let mut revoked = Vec::new();
    for live in governance.live_grants_of(agent.id, now) {
        if live.template.is_some() && !missing.remove(&terms_of(live)) {
            revoked.push(grant::revoke(tx, actor.clone(), live.clone()).await?);
        }
    }
    for new in wanted {
        if missing.remove(&terms_of(&new)) {
            grant::insert(tx, actor.clone(), new).await?;
        }
    }
    Ok(revoked)
}

/// Those that fit within the agent's autonomy, domains and environments.
fn wanted_grants(agent: &Agent, governance: &Governance, now: Time) -> Result<Vec<Grant>, Problem> {
    let refuse = |field, rule: String| Err(Problem::invalid(field, rule));
    let Some(name) = &agent.template else {
        if !agent.tools.is_empty() {
            return refuse("tools", "can only go with a template".into());
        }
        return Ok(Vec::new());
    };
    let template = governance.known_template(name)?;
    if template.needs_tools() && agent.tools.is_empty() {
        return refuse("tools", format!("is required, since grants of {name} name no tool"));
    }
    if !template.needs_tools() && !agent.tools.is_empty() {
        return refuse(
            "tools",
            format!("cannot go with {name}, whose grants all name their tools"),
        );
    }
    let all = template.grants().flat_map(|entry| expand(entry, agent, now));
    let mut grants = Vec::from_iter(all.take(MOST_GRANTS + 1));
    if grants.len() > MOST_GRANTS {
        return refuse("template", format!("would make more than {MOST_GRANTS} grants"));
    }
    grants.retain(|grant| check_grant(agent, grant).is_ok());
    Ok(grants)
}

/// The same for two grants that do the same.
fn terms_of(grant: &Grant) -> String {
    json!(Grant { id: uuid::Uuid::nil().into(), created_at: Time::UNIX_EPOCH, ..grant.clone() })
        .to_string()
}
