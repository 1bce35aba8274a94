//! What requests have taken from budgets.

use twokey_core::{Amount, RequestId, Time};

use super::{
    Reader, Transaction,
    column::{from_word, to_count, to_millis},
};
use crate::model::{error::StoreError, request::RequestRecord};

pub struct Share {
    pub pool: String,
    pub key_digest: String,
    pub amount: Amount,
    pub window_seconds: u32,
}

/// In two parts, since millionths alone could overflow.
macro_rules! total {
    () => {
        "CAST(COALESCE(SUM(amount / 1000000), 0) AS BIGINT), CAST(COALESCE(SUM(amount % 1000000), 0) AS BIGINT)"
    };
}

impl Reader {
    /// What is taken of the same budget, under the same key.
    pub async fn taken_beside(&mut self, share: &Share, now: Time) -> Result<Amount, StoreError> {
        let query = sqlx::query_as(concat!(
            "SELECT ",
            total!(),
            " FROM shares WHERE pool = $1 AND key_digest = $2 AND counts = 1 AND ends_at > $3"
        ));
        let query =
            query.bind(share.pool.clone()).bind(share.key_digest.clone()).bind(to_millis(now));
        let (whole, millionths) = query.fetch_one(self.db().await?).await?;
        Ok(Amount::total(whole, millionths))
    }

    /// For the keys that have taken the most: how much, and their latest request.
    pub async fn most_taken(
        &mut self,
        pool: &str,
        now: Time,
        limit: usize,
    ) -> Result<Vec<(Amount, RequestId)>, StoreError> {
        let query = sqlx::query_as(concat!(
            "SELECT ",
            total!(),
            ", MAX(request_id) FROM shares WHERE pool = $1 AND counts = 1 AND ends_at > $2 \
             GROUP BY key_digest ORDER BY SUM(amount * 1.0) DESC LIMIT $3"
        ));
        let query = query.bind(pool.to_owned()).bind(to_millis(now)).bind(to_count(limit));
        let rows: Vec<(i64, i64, String)> = query.fetch_all(self.db().await?).await?;
        rows.into_iter()
            .map(|(whole, millionths, id)| Ok((Amount::total(whole, millionths), from_word(&id)?)))
            .collect()
    }
}

impl Transaction {
    /// It counts once [`Self::settle_shares`] says so.
    pub async fn insert_share(
        &mut self,
        request: RequestId,
        share: Share,
    ) -> Result<(), StoreError> {
        let query = sqlx::query(
            "INSERT INTO shares (request_id, pool, key_digest, amount, window_millis, counts, ends_at) \
             VALUES ($1, $2, $3, $4, $5, 0, 0) ON CONFLICT DO NOTHING",
        );
        let query = query.bind(request.to_string()).bind(share.pool).bind(share.key_digest);
        query
            .bind(share.amount.millionths())
            .bind(i64::from(share.window_seconds) * 1000)
            .execute(self.db().await?)
            .await?;
        Ok(())
    }

    /// An open request holds its shares until its deadline, so that approvals cannot be saved up, and
    /// one that has run holds them for the window. One past a budget holds none until it is approved.
    pub async fn settle_shares(&mut self, record: &RequestRecord) -> Result<(), StoreError> {
        let state = record.approval.state();
        let (from, windows) = match record.approval.spent() {
            Some(spent) => (spent.at, 1_i64),
            None if state.is_open() => (record.approval.expires_at(), 0),
            None => return self.delete_shares(record.id).await,
        };
        let counts = !(record.scope.over_budget && state.is_undecided());
        let query = sqlx::query(
            "UPDATE shares SET counts = $2, ends_at = $3 + $4 * window_millis WHERE request_id = $1",
        );
        let query = query
            .bind(record.id.to_string())
            .bind(i64::from(counts))
            .bind(to_millis(from))
            .bind(windows);
        query.execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn delete_shares(&mut self, request: RequestId) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM shares WHERE request_id = $1");
        query.bind(request.to_string()).execute(self.db().await?).await?;
        Ok(())
    }

    pub async fn delete_ended_shares(&mut self) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM shares WHERE ends_at < $1");
        query.bind(to_millis(self.now())).execute(self.db().await?).await?;
        Ok(())
    }
}
