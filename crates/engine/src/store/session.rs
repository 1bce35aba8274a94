use sqlx::AssertSqlSafe;
use twokey_core::{AgentId, SessionId, Time};
use twokey_policy::Seq;

use super::{
    Reader, Transaction,
    column::{from_documents, placeholders, to_count, to_millis},
    pending_rows::cells,
    transaction::About,
    visibility,
};
use crate::model::{
    content::{Content, to_document},
    error::StoreError,
    event::{Actor, EventKind},
    request::RequestRecord,
    session::SessionRecord,
    visibility::Visibility,
};

type Query = sqlx::query::QueryScalar<'static, sqlx::Any, String, sqlx::any::AnyArguments>;

fn select(rest: &str) -> Query {
    sqlx::query_scalar(AssertSqlSafe(format!("SELECT document FROM sessions {rest}")))
}

impl Reader {
    async fn session_records(&mut self, query: Query) -> Result<Vec<SessionRecord>, StoreError> {
        from_documents(query.fetch_all(self.db().await?).await?)
    }

    pub async fn session(&mut self, id: SessionId) -> Result<Option<SessionRecord>, StoreError> {
        Ok(self.session_records(select("WHERE id = $1").bind(id.to_string())).await?.pop())
    }

    /// For an id that came from the store. Sessions are never deleted.
    pub async fn known_session(&mut self, id: SessionId) -> Result<SessionRecord, StoreError> {
        self.session(id).await?.ok_or(StoreError::Corrupt("session"))
    }

    pub async fn session_of(
        &mut self,
        request: &RequestRecord,
    ) -> Result<Option<SessionRecord>, StoreError> {
        match request.session_id {
            Some(id) => self.known_session(id).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn session_named(
        &mut self,
        digest: &str,
    ) -> Result<Option<SessionRecord>, StoreError> {
        Ok(self
            .session_records(select("WHERE name_digest = $1").bind(digest.to_owned()))
            .await?
            .pop())
    }

    pub async fn ids_of_sessions_named(
        &mut self,
        digests: &[String],
    ) -> Result<Vec<String>, StoreError> {
        let mut ids = Vec::new();
        for digests in digests.chunks(1000) {
            let sql = format!(
                "SELECT id FROM sessions WHERE name_digest IN ({})",
                placeholders(digests.len())
            );
            let mut query: Query = sqlx::query_scalar(AssertSqlSafe(sql));
            for digest in digests {
                query = query.bind(digest.clone());
            }
            ids.extend(query.fetch_all(self.db().await?).await?);
        }
        Ok(ids)
    }

    pub async fn newest_sessions(
        &mut self,
        visible: &Visibility,
        agent: Option<AgentId>,
        before: Seq,
        limit: usize,
    ) -> Result<Vec<SessionRecord>, StoreError> {
        let of_agent = if agent.is_some() { " AND agent_id = $3" } else { "" };
        let is_visible = visibility::of_agents(visible, "sessions.agent_id");
        let query = select(&format!(
            "WHERE seq < $1{of_agent} AND {is_visible} ORDER BY seq DESC LIMIT $2"
        ));
        let mut query = query.bind(before).bind(to_count(limit));
        if let Some(agent) = agent {
            query = query.bind(agent.to_string());
        }
        self.session_records(query).await
    }

    /// Chosen by the score that each had when it was last written, which may have faded since.
    pub async fn riskiest_sessions(
        &mut self,
        visible: &Visibility,
        agent: Option<AgentId>,
        since: Time,
        limit: usize,
    ) -> Result<Vec<SessionRecord>, StoreError> {
        let is_visible = visibility::of_agents(visible, "s.agent_id");
        let query = select(&format!(
            "WHERE seq IN (SELECT seq FROM sessions s WHERE active_at > $1 AND $2 IN ('', agent_id) \
             AND {is_visible} ORDER BY standing DESC, active_at DESC LIMIT $3) ORDER BY seq",
        ));
        self.session_records(query.bind(to_millis(since)).bind(any_or(agent)).bind(to_count(limit)))
            .await
    }
}

fn any_or(agent: Option<AgentId>) -> String {
    agent.map(|id| id.to_string()).unwrap_or_default()
}

impl Transaction {
    /// For changes that a request's event goes on to log. Others take [`Self::record_in`].
    pub fn save_session(&mut self, session: &SessionRecord) -> Result<(), StoreError> {
        let standing = if session.ended { -1 } else { (session.trajectory.ceiling() * 1e6) as i64 };
        let cells = cells![
            session.seq,
            session.id.to_string(),
            session.agent_id.to_string(),
            session.name_digest.clone(),
            to_millis(session.active_at),
            standing,
            to_document(session)?
        ];
        let row = self.cache.session_row(session.clone(), cells);
        self.hold_back(row);
        Ok(())
    }

    /// Saves a session, and logs what happened to it.
    pub fn record_in(
        &mut self,
        session: &SessionRecord,
        actor: Actor,
        event_kind: EventKind,
        contents: Vec<Content>,
    ) -> Result<(), StoreError> {
        self.save_session(session)?;
        let content = self.insert_contents(contents);
        let about =
            About { agent_id: Some(session.agent_id), request: None, session: Some(session) };
        self.append(actor, event_kind, about, content);
        Ok(())
    }

    /// Returns whether the turn is new to the session.
    pub async fn note_turn(
        &mut self,
        session: SessionId,
        digest: &str,
    ) -> Result<bool, StoreError> {
        let Err(miss) = self.cache.turn(session, digest) else { return Ok(false) };
        let query = sqlx::query("SELECT 1 FROM turns WHERE session_id = $1 AND digest = $2");
        let query = query.bind(session.to_string()).bind(digest);
        let is_new = query.fetch_optional(self.read().db_after(miss)).await?.is_none();
        if is_new {
            let row = self.cache.turn_row(session, digest);
            self.hold_back(row);
        } else {
            self.cache.keep_turn(session, digest);
        }
        Ok(is_new)
    }
}
