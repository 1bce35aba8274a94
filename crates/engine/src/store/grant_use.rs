//! How often each grant has permitted a request.

use std::collections::HashMap;

use sqlx::AssertSqlSafe;
use twokey_core::{GrantId, GrantUse};

use super::{
    Reader, Transaction,
    column::{from_millis, from_word, placeholders, to_millis},
    pending_rows::{OnConflict, Table, cells},
};
use crate::model::error::StoreError;

static GRANT_USES: Table = Table {
    name: "grant_uses",
    columns: "grant_id, last_used_at, uses",
    on_conflict: OnConflict::Counts,
};

impl Reader {
    /// Without those that have never been used.
    pub async fn grant_uses(
        &mut self,
        grants: &[GrantId],
    ) -> Result<HashMap<GrantId, GrantUse>, StoreError> {
        let mut found = HashMap::new();
        for grants in grants.chunks(1000) {
            let sql = format!(
                "SELECT grant_id, last_used_at, uses FROM grant_uses WHERE grant_id IN ({})",
                placeholders(grants.len())
            );
            let query = grants
                .iter()
                .fold(sqlx::query_as(AssertSqlSafe(sql)), |query, id| query.bind(id.to_string()));
            let rows: Vec<(String, i64, i64)> = query.fetch_all(self.db().await?).await?;
            for (id, at, uses) in rows {
                found.insert(
                    from_word(&id)?,
                    GrantUse { uses: uses.unsigned_abs(), last_used_at: Some(from_millis(at)?) },
                );
            }
        }
        Ok(found)
    }
}

impl Transaction {
    pub fn count_grant_use(&mut self, grant: GrantId) {
        self.hold_back(GRANT_USES.row(cells![grant.to_string(), to_millis(self.now()), 1_i64]));
    }
}
