//! The text that requests are found by: a row in `summaries` each, and any in `added_texts`.

use std::ops::Range;

use sqlx::AssertSqlSafe;
use twokey_core::{AgentId, RequestId, ToolName};
use twokey_policy::Seq;

use super::{
    Reader, Transaction,
    column::{from_packed_rows, from_word, to_count},
    pending_rows::{OnConflict, Table, cells},
    visibility,
};
use crate::model::{
    digest, error::StoreError, request::RequestRecord, searchable::Folded, visibility::Visibility,
};

static SUMMARIES: Table = Table {
    name: "summaries",
    columns: "seq, correlation_digest, folded",
    on_conflict: OnConflict::Never,
};
pub(super) const TEXT_TABLES: [&str; 2] = ["summaries", "added_texts"];

/// For `LIKE … ESCAPE '!'`.
pub(super) fn escaped(text: &str) -> String {
    text.replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

pub(super) fn pattern_holding(text: &str) -> String {
    format!("%{}%", escaped(Folded::new(text).as_str()))
}

/// A condition on a request `r`, whose text is like the pattern `$1`.
fn has_text() -> String {
    let tests = TEXT_TABLES.map(|table| {
        format!("(SELECT COUNT(*) FROM {table} s WHERE s.seq = r.seq AND s.folded LIKE $1 ESCAPE '!') > 0")
    });
    format!("({})", tests.join(" OR "))
}

/// The same, or its tool is, or its agent is among `agents`.
fn is_found(agents: &[AgentId]) -> String {
    // Ids have no quote in their alphabet.
    let agents: String = agents.iter().map(|id| format!(", '{id}'")).collect();
    format!(
        "(lower(r.tool) LIKE $1 ESCAPE '!' OR r.agent_id || '' IN (''{agents}) OR {})",
        has_text()
    )
}

/// What the queue's search box asks for.
pub struct TextSearch<'a> {
    pub text: &'a str,
    /// Those whose code holds the text.
    pub agents: Vec<AgentId>,
}

impl Reader {
    pub async fn queued_requests_found(
        &mut self,
        search: &TextSearch<'_>,
    ) -> Result<Vec<RequestId>, StoreError> {
        let sql = format!(
            "SELECT r.id FROM requests r WHERE r.queued = 1 AND {}",
            is_found(&search.agents)
        );
        let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(pattern_holding(search.text));
        let ids: Vec<String> = query.persistent(false).fetch_all(self.db().await?).await?;
        ids.iter().map(|id| from_word(id)).collect()
    }

    /// Newest first.
    pub async fn requests_found(
        &mut self,
        visible: &Visibility,
        agent: Option<AgentId>,
        search: &TextSearch<'_>,
        within: Range<Seq>,
        limit: usize,
    ) -> Result<Vec<RequestRecord>, StoreError> {
        let of_agent = agent.map(|id| format!("AND r.agent_id = '{id}'")).unwrap_or_default();
        let sql = format!(
            "SELECT r.packed FROM requests r WHERE r.seq >= {} AND r.seq < {} {of_agent} AND {} AND {} \
             ORDER BY r.seq DESC LIMIT {limit}",
            within.start,
            within.end,
            is_found(&search.agents),
            visibility::of_requests(visible, "r.agent_id", "r.id"),
        );
        let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(pattern_holding(search.text));
        from_packed_rows(query.persistent(false).fetch_all(self.db().await?).await?)
    }

    /// The number of the oldest of an agent's latest `count` requests below `before`, if it has more.
    pub async fn start_of_latest(
        &mut self,
        agent: AgentId,
        before: Seq,
        count: u32,
    ) -> Result<Option<Seq>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT seq + 1 FROM requests WHERE agent_id = $1 AND seq < $2 ORDER BY seq DESC LIMIT 1 OFFSET $3",
        );
        let query = query.bind(agent.to_string()).bind(before).bind(i64::from(count));
        Ok(query.fetch_optional(self.db().await?).await?)
    }

    /// An agent's requests for a tool, newest first.
    pub async fn requests_for_tool(
        &mut self,
        agent: AgentId,
        tool: &ToolName,
        within: Range<Seq>,
    ) -> Result<Vec<RequestRecord>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT packed FROM requests WHERE agent_id = $1 AND tool || '' = $2 AND seq >= $3 AND seq < $4 \
             ORDER BY seq DESC",
        );
        let query = query
            .bind(agent.to_string())
            .bind(tool.to_string())
            .bind(within.start)
            .bind(within.end);
        from_packed_rows(query.fetch_all(self.db().await?).await?)
    }

    /// An agent's requests that have been run and whose text holds `text`, newest first.
    pub async fn run_requests_holding(
        &mut self,
        agent: AgentId,
        text: &str,
        within: Range<Seq>,
        limit: usize,
    ) -> Result<Vec<RequestRecord>, StoreError> {
        let sql = format!(
            "SELECT r.packed FROM requests r WHERE r.agent_id = $2 AND r.seq >= $3 AND r.seq < $4 \
             AND r.state || '' IN ('consumed', 'executed', 'failed') AND {} ORDER BY r.seq DESC LIMIT $5",
            has_text()
        );
        let query = sqlx::query_scalar(AssertSqlSafe(sql))
            .bind(pattern_holding(text))
            .bind(agent.to_string())
            .bind(within.start)
            .bind(within.end)
            .bind(to_count(limit));
        from_packed_rows(query.fetch_all(self.db().await?).await?)
    }
}

impl Transaction {
    pub fn insert_searchable(
        &mut self,
        request: &RequestRecord,
        text: &Folded,
        correlation_id: Option<&str>,
    ) {
        let correlation_digest = correlation_id.map(|id| digest::sha256(&[id.as_bytes()]));
        self.hold_back(SUMMARIES.row(cells![request.seq(), correlation_digest, text.as_str()]));
    }

    /// Adds nothing to a request that has been erased.
    pub async fn add_searchable(&mut self, request: Seq, text: &Folded) -> Result<(), StoreError> {
        let query = sqlx::query(
            "INSERT INTO added_texts (seq, folded) \
             SELECT seq, $2 FROM requests WHERE seq = $1 AND erased = 0 AND $2 <> ''",
        );
        query.bind(request).bind(text.as_str()).execute(self.db().await?).await?;
        Ok(())
    }
}
