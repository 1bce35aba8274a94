use sqlx::AssertSqlSafe;
use twokey_core::{AgentId, SessionId, Time};
use twokey_policy::Seq;

use super::{
    Content, Reader, StoreError, Write,
    column::{from_documents, placeholders, to_count, to_document, to_millis},
    write::About,
};
use crate::{
    event::{Actor, Happened},
    request::Record,
    session::SessionRecord,
};

type Query = sqlx::query::QueryScalar<'static, sqlx::Any, String, sqlx::any::AnyArguments>;

fn select(rest: &str) -> Query {
    sqlx::query_scalar(AssertSqlSafe(format!("SELECT document FROM sessions {rest}")))
}

impl Reader {
    async fn session_records(&mut self, query: Query) -> Result<Vec<SessionRecord>, StoreError> {
        from_documents(query.fetch_all(self.db()).await?)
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
        request: &Record,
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
            let query: Query = sqlx::query_scalar(AssertSqlSafe(sql));
            ids.extend(
                digests.iter().cloned().fold(query, Query::bind).fetch_all(self.db()).await?,
            );
        }
        Ok(ids)
    }

    pub async fn newest_sessions(
        &mut self,
        agent: Option<AgentId>,
        before: Seq,
        limit: usize,
    ) -> Result<Vec<SessionRecord>, StoreError> {
        let query = select("WHERE seq < $1 AND $2 IN ('', agent_id) ORDER BY seq DESC LIMIT $3");
        self.session_records(query.bind(before).bind(any_or(agent)).bind(to_count(limit))).await
    }

    /// By the score that each had when it was last written, which may have faded since.
    pub async fn riskiest_sessions(
        &mut self,
        agent: Option<AgentId>,
        since: Time,
        limit: usize,
    ) -> Result<Vec<SessionRecord>, StoreError> {
        let query = select(
            "WHERE active_at > $1 AND $2 IN ('', agent_id) ORDER BY standing DESC, active_at DESC LIMIT $3",
        );
        self.session_records(query.bind(to_millis(since)).bind(any_or(agent)).bind(to_count(limit)))
            .await
    }
}

fn any_or(agent: Option<AgentId>) -> String {
    agent.map(|id| id.to_string()).unwrap_or_default()
}

impl Write {
    pub async fn session_of(
        &mut self,
        request: &Record,
    ) -> Result<Option<SessionRecord>, StoreError> {
        if self.session.as_ref().map(|session| session.id) != request.session_id {
            self.session = self.read().session_of(request).await?;
        }
        Ok(self.session.clone())
    }

    /// For changes that a request's event goes on to log. Others take [`Self::record_in`].
    pub async fn save_session(&mut self, session: &SessionRecord) -> Result<(), StoreError> {
        let standing = if session.ended { -1 } else { (session.trajectory.ceiling() * 1e6) as i64 };
        sqlx::query(
            "INSERT INTO sessions (seq, id, agent_id, name_digest, active_at, standing, document) \
             VALUES ($1, $2, $3, $4, $5, $6, $7) \
             ON CONFLICT (seq) DO UPDATE SET name_digest = $4, active_at = $5, standing = $6, document = $7",
        )
        .bind(session.seq)
        .bind(session.id.to_string())
        .bind(session.agent_id.to_string())
        .bind(session.name_digest.clone())
        .bind(to_millis(session.active_at))
        .bind(standing)
        .bind(to_document(session)?).execute(self.db()).await?;
        self.session = Some(session.clone());
        Ok(())
    }

    /// Saves a session, and logs what happened to it.
    pub async fn record_in(
        &mut self,
        session: &SessionRecord,
        actor: Actor,
        happened: Happened,
        contents: Vec<Content>,
    ) -> Result<(), StoreError> {
        self.save_session(session).await?;
        let content = self.insert_contents(session.id.to_string(), contents).await?;
        let about =
            About { agent_id: Some(session.agent_id), request: None, session: Some(session) };
        self.append(actor, happened, about, content).await
    }

    /// Returns whether the turn is new to the session.
    pub async fn note_turn(
        &mut self,
        session: SessionId,
        digest: &str,
    ) -> Result<bool, StoreError> {
        let query = sqlx::query(
            "INSERT INTO turns (session_id, digest) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        );
        Ok(query.bind(session.to_string()).bind(digest).execute(self.db()).await?.rows_affected()
            == 1)
    }
}
