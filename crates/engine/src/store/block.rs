//! A coarse index of the log: which terms occur in each whole block of events. An exact index would
//! cost each event five entries, on pages all over the database. This one is written once for a block.

use std::ops::Range;

use sqlx::AssertSqlSafe;
use twokey_policy::Seq;

use super::Reader;
use crate::model::error::StoreError;

/// Block `n` has the events above `n * BLOCK`, up to the next multiple. Stored rows depend on it.
pub(super) const BLOCK: Seq = 512;

#[derive(Clone, Copy)]
pub enum Term {
    Kind,
    Agent,
    Session,
    Tool,
    State,
}

impl Term {
    const ALL: [Self; 5] = [Self::Kind, Self::Agent, Self::Session, Self::Tool, Self::State];

    pub(super) fn column(self) -> &'static str {
        match self {
            Self::Kind => "kind",
            Self::Agent => "agent_id",
            Self::Session => "session_id",
            Self::Tool => "tool",
            Self::State => "state",
        }
    }
}

pub(super) fn block_of(event: Seq) -> i64 {
    (event - 1) / BLOCK
}

impl Reader {
    /// Indexes the blocks that the events above `after` and up to `last` complete.
    pub(super) async fn index_blocks(&mut self, after: Seq, last: Seq) -> Result<(), StoreError> {
        let after = after - after % BLOCK;
        let last = last - last % BLOCK;
        if after == last {
            return Ok(());
        }
        let selects = Term::ALL.map(Term::column).map(|column| {
            format!(
                "SELECT DISTINCT '{column} ' || {column}, (seq - 1) / {BLOCK} FROM events \
                 WHERE seq > $1 AND seq <= $2 AND {column} || '' <> ''"
            )
        });
        let sql = format!("INSERT INTO block_terms (term, block) {}", selects.join(" UNION ALL "));
        sqlx::query(AssertSqlSafe(sql)).bind(after).bind(last).execute(self.db().await?).await?;
        Ok(())
    }

    /// The newest blocks that can have an event `within` that has one of the values of each term.
    /// The last block is always among them, since it may not be whole yet.
    pub(super) async fn blocks_with(
        &mut self,
        wanted: &[(Term, &[String])],
        within: Range<Seq>,
        limit: usize,
    ) -> Result<Vec<i64>, StoreError> {
        if within.is_empty() {
            return Ok(Vec::new());
        }
        let last = block_of(within.end - 1);
        let mut terms = Vec::new();
        let mut conditions = Vec::new();
        for (term, values) in wanted {
            let mut list = Vec::new();
            for value in *values {
                terms.push(format!("{} {value}", term.column()));
                list.push(format!("${}", terms.len() + 2));
            }
            let list = list.join(", ");
            conditions.push(if conditions.is_empty() {
                format!("t.term IN ({list})")
            } else {
                format!("EXISTS (SELECT 1 FROM block_terms o WHERE o.term IN ({list}) AND o.block = t.block)")
            });
        }
        let sql = format!(
            "SELECT DISTINCT t.block FROM block_terms t WHERE t.block >= $1 AND t.block < $2 AND {} ORDER BY t.block DESC LIMIT {}",
            conditions.join(" AND "),
            limit - 1
        );
        let query = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false);
        let query = query.bind(block_of(within.start)).bind(last);
        let query = terms.into_iter().fold(query, |query, term| query.bind(term));
        let mut blocks = vec![last];
        blocks.extend::<Vec<i64>>(query.fetch_all(self.db().await?).await?);
        Ok(blocks)
    }
}
