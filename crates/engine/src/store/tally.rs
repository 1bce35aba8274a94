use twokey_core::Time;

use super::{
    Reader, StoreError, Write,
    column::{from_millis, from_word, to_count, to_millis},
};
use crate::overview::Tally;

impl Reader {
    pub async fn tallies_since(&mut self, start: Time) -> Result<Vec<Tally>, StoreError> {
        let query = sqlx::query_as(
            "SELECT hour, agent_id, settlement, reason_code, wait_range, requests FROM tallies WHERE hour >= $1",
        );
        let rows: Vec<(i64, String, String, String, i64, i64)> =
            query.bind(to_millis(start)).fetch_all(self.db()).await?;
        let read = |(hour, agent_id, settlement, reason_code, wait_range, requests): (
            i64,
            String,
            String,
            String,
            i64,
            i64,
        )| {
            Ok(Tally {
                hour: from_millis(hour)?,
                agent_id: from_word(&agent_id)?,
                settlement: from_word(&settlement)?,
                reason_code: from_word(&reason_code)?,
                wait_range: wait_range.try_into().unwrap_or(usize::MAX),
                requests: requests.unsigned_abs(),
            })
        };
        rows.into_iter().map(read).collect()
    }
}

impl Write {
    pub(super) async fn add_tally(&mut self, tally: Tally) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO tallies (hour, agent_id, settlement, reason_code, wait_range, requests) VALUES ($1, $2, $3, $4, $5, $6) \
             ON CONFLICT (hour, agent_id, settlement, reason_code, wait_range) DO UPDATE SET requests = tallies.requests + $6",
        )
        .bind(to_millis(tally.hour))
        .bind(tally.agent_id.to_string())
        .bind(tally.settlement.as_str())
        .bind(tally.reason_code.as_str())
        .bind(to_count(tally.wait_range))
        .bind(to_count(tally.requests))
        .execute(self.db())
        .await?;
        Ok(())
    }
}
