use twokey_core::AgentId;

use super::{StoreError, Write, column::to_count};

impl Write {
    /// Adds to an agent's bytes for `day`, unless that would pass `quota`. Returns whether it did.
    pub async fn add_usage(
        &mut self,
        agent: AgentId,
        day: i64,
        bytes: usize,
        quota: u64,
    ) -> Result<bool, StoreError> {
        let (bytes, quota) = (to_count(bytes), to_count(quota));
        if bytes > quota {
            return Ok(false);
        }
        let spent = sqlx::query(
            "INSERT INTO usage (agent_id, day, bytes) VALUES ($1, $2, $3) \
             ON CONFLICT (agent_id) DO UPDATE \
             SET day = $2, bytes = $3 + CASE WHEN usage.day = $2 THEN usage.bytes ELSE 0 END \
             WHERE usage.day <> $2 OR usage.bytes + $3 <= $4",
        )
        .bind(agent.to_string())
        .bind(day)
        .bind(bytes)
        .bind(quota)
        .execute(self.db())
        .await?;
        Ok(spent.rows_affected() == 1)
    }
}
