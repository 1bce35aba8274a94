//! [`Visibility`] as SQL. Each query that lists or counts requests, sessions or events takes one.

use twokey_core::{Agent, RequestId};

use super::{
    Transaction,
    pending_rows::{OnConflict, Table, cells},
};
use crate::model::{
    error::StoreError,
    visibility::{Audience, Limited, Visibility},
};

static AUDIENCES: Table =
    Table { name: "audiences", columns: "request_id, audience", on_conflict: OnConflict::Never };

/// A condition on rows whose agent is in the column `agent`. One without an agent counts as shared.
///
/// Ids and the names of groups have no quote in their alphabets, so they are written out.
pub(super) fn of_agents(visibility: &Visibility, agent: &str) -> String {
    let Visibility::Limited(Limited { owner, shared, .. }) = visibility else {
        return "1 = 1".into();
    };
    let owner = owner.map(|id| id.to_string()).unwrap_or_default();
    if *shared {
        format!(
            "NOT EXISTS (SELECT 1 FROM personal_agents p WHERE p.agent_id = {agent} AND p.owner_id <> '{owner}')"
        )
    } else {
        format!(
            "{agent} IN (SELECT p.agent_id FROM personal_agents p WHERE p.owner_id = '{owner}')"
        )
    }
}

/// The same for rows that may be about a request, whose id is in the column `request`.
pub(super) fn of_requests(visibility: &Visibility, agent: &str, request: &str) -> String {
    let by_agent = of_agents(visibility, agent);
    match visibility {
        Visibility::Limited(Limited { audiences, .. }) if !audiences.is_empty() => {
            let names = audiences.iter().map(|audience| format!("'{}'", name_of(audience)));
            format!(
                "({by_agent} OR EXISTS (SELECT 1 FROM audiences a WHERE a.request_id = {request} AND a.audience IN ({})))",
                Vec::from_iter(names).join(", ")
            )
        }
        _ => by_agent,
    }
}

fn name_of(audience: &Audience) -> String {
    match audience {
        Audience::Operators => "operators".into(),
        Audience::Group(name) => format!("group:{name}"),
    }
}

impl Transaction {
    /// A personal agent stays so, and keeps its owner.
    pub(super) async fn note_personal_agent(&mut self, agent: &Agent) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO personal_agents (agent_id, owner_id) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        )
        .bind(agent.id.to_string())
        .bind(agent.owner_id.to_string())
        .execute(self.db().await?)
        .await?;
        Ok(())
    }

    pub(super) fn insert_audience(&mut self, request: RequestId, audience: &Audience) {
        self.hold_back(AUDIENCES.row(cells![request.to_string(), name_of(audience)]));
    }
}
