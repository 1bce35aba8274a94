use sqlx::AssertSqlSafe;
use twokey_core::Time;

use super::{
    Reader, Transaction,
    column::{from_millis, from_word, to_count, to_millis},
    pending_rows::{OnConflict, Table, cells},
    visibility,
};
use crate::model::{error::StoreError, tally::Tally, visibility::Visibility};

static TALLIES: Table = Table {
    name: "tallies",
    columns: "hour, agent_id, settlement, reason_code, wait_range, requests",
    on_conflict: OnConflict::Adds,
};

impl Reader {
    pub async fn tallies_since(
        &mut self,
        visible: &Visibility,
        start: Time,
    ) -> Result<Vec<Tally>, StoreError> {
        let is_visible = visibility::of_agents(visible, "tallies.agent_id");
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT hour, agent_id, settlement, reason_code, wait_range, requests FROM tallies \
             WHERE hour >= $1 AND {is_visible}",
        )));
        let rows: Vec<(i64, String, String, String, i64, i64)> =
            query.bind(to_millis(start)).fetch_all(self.db().await?).await?;
        let mut tallies = Vec::new();
        for (hour, agent_id, settlement, reason_code, wait_range, requests) in rows {
            tallies.push(Tally {
                hour: from_millis(hour)?,
                agent_id: from_word(&agent_id)?,
                settlement: from_word(&settlement)?,
                reason_code: from_word(&reason_code)?,
                wait_range: wait_range.try_into().unwrap_or(usize::MAX),
                requests: requests.unsigned_abs(),
            });
        }
        Ok(tallies)
    }
}

impl Transaction {
    pub(super) fn add_tally(&mut self, tally: &Tally) {
        let row = cells![
            to_millis(tally.hour),
            tally.agent_id.to_string(),
            tally.settlement.as_str(),
            tally.reason_code.as_str(),
            to_count(tally.wait_range),
            to_count(tally.requests)
        ];
        self.hold_back(TALLIES.row(row));
    }
}
