//! The log's rows.

use serde::Deserialize;
use serde_json::Value;
use sqlx::AssertSqlSafe;
use twokey_core::{AgentId, RequestId, SessionId, Time};
use twokey_policy::Seq;

use super::{
    Reader, Transaction,
    block::{BLOCK, Term},
    column::{from_packed_rows, from_word, placeholders, to_millis},
    pending_rows::{OnConflict, Table, cells},
    visibility,
};
use crate::model::{
    delivery::topic_of,
    error::StoreError,
    event::Event,
    exception,
    packed::{from_packed, pack},
    tree::StoredHashes,
    visibility::Visibility,
};

static EVENTS: Table = Table {
    name: "events",
    columns: "seq, at, kind, family, agent_id, user_id, subject_id, request_id, session_id, tool, state, exception, notice, hashes, packed",
    on_conflict: OnConflict::Never,
};

/// A query must repeat this to use the index on kinds, which leaves out those that most calls have.
const IS_RARE: &str =
    "kind NOT IN ('request.created', 'request.voted', 'request.consumed', 'request.completed')";

/// An event, also as it stands in the log.
pub struct Logged {
    pub event: Event,
    pub json: Value,
}

fn logged(rows: Vec<Vec<u8>>) -> Result<Vec<Logged>, StoreError> {
    let read = |packed| {
        let json = from_packed(packed)?;
        Ok(Logged {
            event: Event::deserialize(&json).map_err(|_| StoreError::Corrupt("event"))?,
            json,
        })
    };
    rows.into_iter().map(read).collect()
}

impl Reader {
    /// Newest first.
    pub async fn events(&mut self, numbers: &[Seq]) -> Result<Vec<Logged>, StoreError> {
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT packed FROM events WHERE seq IN ({}) ORDER BY seq DESC",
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
            sqlx::query_scalar("SELECT packed FROM events WHERE request_id = $1 ORDER BY seq");
        logged(query.bind(request.to_string()).fetch_all(self.db().await?).await?)
    }

    /// Newest first.
    pub async fn events_of_session(
        &mut self,
        session: SessionId,
        limit: usize,
    ) -> Result<Vec<Event>, StoreError> {
        let id = session.to_string();
        let wanted = [(Term::Session, std::slice::from_ref(&id))];
        let end = self.head().await?.seq + 1;
        let mut events = Vec::new();
        for block in self.blocks_with(&wanted, 1..end, limit + 1).await? {
            let query = sqlx::query_scalar(
                "SELECT packed FROM events WHERE seq > $1 AND seq <= $2 AND session_id = $3 ORDER BY seq DESC",
            );
            let query = query.bind(block * BLOCK).bind((block + 1) * BLOCK).bind(&id);
            events.extend(from_packed_rows(query.fetch_all(self.db().await?).await?)?);
            if events.len() >= limit {
                break;
            }
        }
        events.truncate(limit);
        Ok(events)
    }

    /// The events that left its versions, newest first.
    pub async fn versioning_events(&mut self, agent: AgentId) -> Result<Vec<Event>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT packed FROM events WHERE family = 'agent' AND agent_id || '' = $1 ORDER BY seq DESC",
        );
        from_packed_rows(query.bind(agent.to_string()).fetch_all(self.db().await?).await?)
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

    /// For any kind but the four that most calls have.
    pub async fn last_event_of_kind(&mut self, kind: &str) -> Result<Option<Event>, StoreError> {
        Ok(self.last_events_of_kind(kind, 1).await?.pop())
    }

    /// Newest first.
    pub(super) async fn last_events_of_kind(
        &mut self,
        kind: &str,
        limit: i64,
    ) -> Result<Vec<Event>, StoreError> {
        // With `=`, PostgreSQL goes back through the whole log for a kind that is not in it.
        let query = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT packed FROM events WHERE kind BETWEEN $1 AND $1 AND {IS_RARE} ORDER BY kind DESC, seq DESC LIMIT {limit}"
        )));
        from_packed_rows(query.bind(kind).fetch_all(self.db().await?).await?)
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
            "SELECT COUNT(*) FROM events e WHERE kind = $1 AND {IS_RARE} AND seq >= $2 AND {is_visible}"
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
        body: &str,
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
            pack(body),
        ];
        self.hold_back(EVENTS.row(row));
    }
}
