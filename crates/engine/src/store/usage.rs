//! How much each agent has stored today, and has waiting.

use sqlx::AssertSqlSafe;
use twokey_core::{AgentId, State};

use super::{
    Transaction,
    column::{from_word, padded, placeholders, to_count, to_millis},
    pending_rows::{OnConflict, Table, cells},
    tx_cache::Usage,
};
use crate::model::error::StoreError;

static USAGE: Table = Table {
    name: "usage",
    columns: "agent_id, day, bytes",
    on_conflict: OnConflict::Replaces(&["day", "bytes"]),
};

impl Transaction {
    pub(super) async fn read_usage(&mut self, agents: Vec<AgentId>) -> Result<(), StoreError> {
        if agents.is_empty() {
            return Ok(());
        }
        let agents = padded(agents);
        let sql = format!(
            "SELECT a.id, COALESCE(u.day, 0), COALESCE(u.bytes, 0), \
             (SELECT COUNT(*) FROM requests r WHERE r.agent_id = a.id AND r.state IN ('{}', '{}') AND r.deadline > ${}) \
             FROM agents a LEFT JOIN usage u ON u.agent_id = a.id WHERE a.id IN ({})",
            State::PendingApproval,
            State::Reviewing,
            agents.len() + 1,
            placeholders(agents.len()),
        );
        let mut query = sqlx::query_as(AssertSqlSafe(sql));
        for id in agents {
            query = query.bind(id.to_string());
        }
        let rows: Vec<(String, i64, i64, i64)> =
            query.bind(to_millis(self.now())).fetch_all(self.db().await?).await?;
        for (id, day, bytes, undecided) in rows {
            self.cache.usage.insert(from_word(&id)?, Usage { day, bytes, undecided });
        }
        Ok(())
    }

    async fn usage(&mut self, agent: AgentId) -> Result<&mut Usage, StoreError> {
        if !self.cache.usage.contains_key(&agent) {
            self.read_usage(vec![agent]).await?;
        }
        self.cache.usage.get_mut(&agent).ok_or(StoreError::Corrupt("agent"))
    }

    pub async fn has_undecided(
        &mut self,
        agent: AgentId,
        as_many_as: u32,
    ) -> Result<bool, StoreError> {
        // The cached count only rises, so it is read again before it refuses anything.
        if self.usage(agent).await?.undecided >= as_many_as.into() {
            self.read_usage(vec![agent]).await?;
        }
        Ok(self.usage(agent).await?.undecided >= as_many_as.into())
    }

    /// Adds to an agent's bytes for `day`, unless that would pass `quota`. Returns whether it did.
    pub async fn add_usage(
        &mut self,
        agent: AgentId,
        day: i64,
        bytes: usize,
        quota: u64,
    ) -> Result<bool, StoreError> {
        let usage = self.usage(agent).await?;
        let bytes = to_count(bytes).saturating_add(if usage.day == day { usage.bytes } else { 0 });
        if bytes > to_count(quota) {
            return Ok(false);
        }
        usage.day = day;
        usage.bytes = bytes;
        self.hold_back(USAGE.row(cells![agent.to_string(), day, bytes]));
        Ok(true)
    }
}
