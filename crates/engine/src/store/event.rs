//! The log's rows.

use serde::Deserialize;
use serde_json::Value;
use sqlx::AssertSqlSafe;
use twokey_core::{AgentId, RequestId, SessionId, Time};
use twokey_policy::Seq;

use super::{
    Reader, Transaction,
    column::{from_documents, from_word, placeholders, to_count, to_millis},
    pending_rows::{OnConflict, Table, cells},
    visibility,
};
use crate::model::{
    content::from_document, delivery::topic_of, error::StoreError, event::Event, exception,
    tree::StoredHashes, visibility::Visibility,
};

static EVENTS: Table = Table {
    name: "events",
    columns: "seq, at, kind, family, agent_id, user_id, subject_id, request_id, session_id, tool, state, exception, notice, hashes, body",
    on_conflict: OnConflict::Never,
};

/// An event, also as it stands in the log.
pub struct Logged {
    pub event: Event,
    pub json: Value,
}

fn logged(bodies: Vec<String>) -> Result<Vec<Logged>, StoreError> {
    let read = |body: &String| {
        let json = from_document(body)?;
        Ok(Logged {
            event: Event::deserialize(&json).map_err(|_| StoreError::Corrupt("event"))?,
            json,
        })
    };
    bodies.iter().map(read).collect()
}

impl Reader {
    /// Newest first.
    pub async fn events(&mut self, numbers: &[Seq]) -> Result<Vec<Logged>, StoreError> {
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT body FROM events WHERE seq IN ({}) ORDER BY seq DESC",
            placeholders(numbers.len())
        );
        let mut query = sqlx::query_scalar(AssertSqlSafe(sql));
        for seq in numbers {
            query = query.bind(*seq);
        }
        logged(query.fetch_all(self.db().await?).await?)
    }

    /// Oldest first.
    pub async fn events_of_request(
        &mut self,
        request: RequestId,
    ) -> Result<Vec<Logged>, StoreError> {
        let query =
            sqlx::query_scalar("SELECT body FROM events WHERE request_id = $1 ORDER BY seq");
        logged(query.bind(request.to_string()).fetch_all(self.db().await?).await?)
    }

    /// Newest first.
    pub async fn events_of_session(
        &mut self,
        session: SessionId,
        limit: usize,
    ) -> Result<Vec<Event>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT body FROM events WHERE session_id = $1 ORDER BY seq DESC LIMIT $2",
        );
        from_documents(
            query
                .bind(session.to_string())
                .bind(to_count(limit))
                .fetch_all(self.db().await?)
                .await?,
        )
    }

    /// The events that left its versions, newest first.
    pub async fn versioning_events(&mut self, agent: AgentId) -> Result<Vec<Event>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT body FROM events WHERE family = 'agent' AND agent_id || '' = $1 ORDER BY seq DESC",
        );
        from_documents(query.bind(agent.to_string()).fetch_all(self.db().await?).await?)
    }

    /// Those that the events above `after` and up to `last` are about.
    pub async fn requests_between(
        &mut self,
        after: Seq,
        last: Seq,
    ) -> Result<Vec<RequestId>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT request_id FROM events WHERE seq > $1 AND seq <= $2 AND request_id || '' <> ''",
        );
        let ids: Vec<String> = query.bind(after).bind(last).fetch_all(self.db().await?).await?;
        ids.iter().map(|id| from_word(id)).collect()
    }

    pub async fn last_event_of_kind(&mut self, kind: &str) -> Result<Option<Event>, StoreError> {
        // With `=`, PostgreSQL goes back through the whole log for a kind that is not in it.
        let query = sqlx::query_scalar(
            "SELECT body FROM events WHERE kind BETWEEN $1 AND $1 ORDER BY kind DESC, seq DESC LIMIT 1",
        );
        Ok(from_documents(query.bind(kind).fetch_all(self.db().await?).await?)?.pop())
    }

    /// The number below which all events before `time` lie. Times rise with numbers, but for a clock that was put right.
    pub async fn end_of_events_before(&mut self, time: Time) -> Result<Seq, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT COALESCE((SELECT e.seq FROM events e, head WHERE e.seq = head.seq AND e.at < $1), \
             (SELECT seq FROM events WHERE at < $1 ORDER BY at DESC, seq DESC LIMIT 1), 0) + 1",
        );
        Ok(query.bind(to_millis(time)).fetch_one(self.db().await?).await?)
    }

    pub async fn first_event_since(&mut self, time: Time) -> Result<Option<Seq>, StoreError> {
        let query =
            sqlx::query_scalar("SELECT seq FROM events WHERE at >= $1 ORDER BY at, seq LIMIT 1");
        Ok(query.bind(to_millis(time)).fetch_optional(self.db().await?).await?)
    }

    pub async fn count_events(
        &mut self,
        visible: &Visibility,
        kind: &str,
        since: Time,
    ) -> Result<u64, StoreError> {
        let first = self.first_event_since(since).await?.unwrap_or(Seq::MAX);
        let is_visible = visibility::of_requests(visible, "e.agent_id", "e.request_id");
        let query = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT COUNT(*) FROM events e WHERE kind = $1 AND seq >= $2 AND {is_visible}"
        )));
        let count: i64 = query.bind(kind).bind(first).fetch_one(self.db().await?).await?;
        Ok(count.unsigned_abs())
    }
}

impl Transaction {
    pub(super) fn insert_event(
        &mut self,
        event: &Event,
        kind: &str,
        hashes: &StoredHashes,
        body: String,
    ) {
        let row = cells![
            event.seq,
            to_millis(event.at),
            kind,
            kind.split('.').next().filter(|family| *family != "request"),
            event.agent_id.map(|id| id.to_string()),
            event.person().map(|id| id.to_string()),
            event.subject().map(|id| id.to_string()),
            event.request_id().map(|id| id.to_string()),
            event.session.map(|session| session.id.to_string()),
            event.tool_or_pattern(),
            event.request.as_ref().map(|request| request.state.as_str()),
            // Changes of access are found by their families, and so are those that older releases logged.
            exception::exception(&event.event_kind)
                .filter(|exception| *exception != twokey_core::Exception::AccessChange)
                .map(|exception| exception.as_str()),
            topic_of(event).map(|topic| topic.as_str()),
            hashes.bytes(),
            body,
        ];
        self.hold_back(EVENTS.row(row));
    }
}
