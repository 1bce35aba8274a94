use std::sync::Arc;

use sqlx::AssertSqlSafe;
use twokey_core::{AgentId, RequestFilter, RequestId, SessionId, State, UserId};
use twokey_policy::Seq;

use super::{
    Head, Reader, Saved, Transaction,
    audit::NEAR,
    column::{from_packed_rows, placeholders, to_count, to_millis},
    pending_rows::cells,
    transaction::{About, Settled},
    visibility,
};
use crate::model::{
    content::{Content, from_document, to_document},
    error::StoreError,
    event::{Actor, EventKind, RequestSnapshot},
    packed::{from_packed, pack, unpack},
    request::{RequestRecord, count_agreement},
    session::SessionRecord,
    tally::Tally,
    visibility::{Audience, Visibility},
};

type Query = sqlx::query::QueryScalar<'static, sqlx::Any, Vec<u8>, sqlx::any::AnyArguments>;

pub struct RequestCounts {
    pub all: u64,
    pub denied: u64,
}

fn select(rest: &str) -> Query {
    sqlx::query_scalar(AssertSqlSafe(format!("SELECT packed FROM requests {rest}")))
}

impl Reader {
    async fn records(&mut self, query: Query) -> Result<Vec<RequestRecord>, StoreError> {
        from_packed_rows(query.fetch_all(self.db().await?).await?)
    }

    pub async fn request(&mut self, id: RequestId) -> Result<Option<RequestRecord>, StoreError> {
        Ok(self.requests(&[id]).await?.pop())
    }

    pub async fn requests(&mut self, ids: &[RequestId]) -> Result<Vec<RequestRecord>, StoreError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut query = select(&format!("WHERE id IN ({})", placeholders(ids.len())));
        for id in ids {
            query = query.bind(id.to_string());
        }
        self.records(query).await
    }

    /// With the head of that same moment.
    pub async fn request_and_head(
        &mut self,
        id: RequestId,
    ) -> Result<(Option<RequestRecord>, Head), StoreError> {
        let query = sqlx::query_as(
            "SELECT seq, governance, (SELECT packed FROM requests WHERE id = $1) FROM head",
        );
        let (seq, governance, packed): (Seq, i64, Option<Vec<u8>>) =
            query.bind(id.to_string()).fetch_one(self.db().await?).await?;
        Ok((packed.map(from_packed).transpose()?, Head { seq, governance }))
    }

    /// As they now are, those that any event above `after` is about.
    pub async fn requests_changed_since(
        &mut self,
        after: Seq,
    ) -> Result<Vec<RequestRecord>, StoreError> {
        // The `||` keeps a planner from going through the index of all requests' events.
        let has_changed = self.among("id", "SELECT request_id || '' FROM events WHERE seq > $1");
        self.records(select(&format!("WHERE {has_changed}")).bind(after)).await
    }

    /// Newest first, starting below `before`.
    pub async fn requests_matching(
        &mut self,
        visible: &Visibility,
        filter: &RequestFilter,
        before: Seq,
        limit: usize,
    ) -> Result<Vec<RequestRecord>, StoreError> {
        let wanted = [
            ("state", filter.state.map(|state| state.to_string())),
            ("agent_id", filter.agent_id.map(|id| id.to_string())),
            ("session_id", filter.session_id.map(|id| id.to_string())),
            ("tool", filter.tool.as_ref().map(ToString::to_string)),
        ];
        let mut conditions = visibility::of_requests(visible, "requests.agent_id", "requests.id");
        let mut values = Vec::new();
        for (column, value) in wanted {
            if let Some(value) = value {
                // `$1` and `$2` are taken.
                conditions.push_str(&format!(" AND {column} = ${}", values.len() + 3));
                values.push(value);
            }
        }
        let query = select(&format!("WHERE seq < $1 AND {conditions} ORDER BY seq DESC LIMIT $2"));
        let mut query = query.bind(before).bind(to_count(limit));
        for value in values {
            query = query.bind(value);
        }
        self.records(query).await
    }

    /// Without any that cannot be read, which nobody could act on.
    pub async fn queued_requests(&mut self) -> Result<Vec<RequestRecord>, StoreError> {
        let rows = select("WHERE queued = 1").fetch_all(self.db().await?).await?;
        Ok(rows.into_iter().filter_map(|packed| from_packed(packed).ok()).collect())
    }

    pub async fn open_requests(&mut self) -> Result<Vec<RequestRecord>, StoreError> {
        self.records(select("WHERE deadline IS NOT NULL")).await
    }

    pub async fn open_requests_of(
        &mut self,
        agent: AgentId,
    ) -> Result<Vec<RequestRecord>, StoreError> {
        // The `||` keeps SQLite from going through all the requests that the agent ever made.
        let query = select("WHERE agent_id || '' = $1 AND deadline IS NOT NULL");
        self.records(query.bind(agent.to_string())).await
    }

    /// Those that hold this person's id anywhere.
    pub async fn open_requests_naming(
        &mut self,
        user: UserId,
    ) -> Result<Vec<RequestRecord>, StoreError> {
        let rows = select("WHERE deadline IS NOT NULL").fetch_all(self.db().await?).await?;
        let user = user.to_string();
        // One that cannot be unpacked cannot be granted either.
        let documents = rows.into_iter().filter_map(|packed| unpack(packed).ok());
        documents
            .filter(|document| document.contains(&user))
            .map(|document| from_document(&document))
            .collect()
    }

    pub async fn open_requests_in(
        &mut self,
        session: &SessionRecord,
    ) -> Result<Vec<RequestRecord>, StoreError> {
        let query =
            select("WHERE agent_id = $1 AND deadline IS NOT NULL AND session_id = $2 ORDER BY seq");
        self.records(query.bind(session.agent_id.to_string()).bind(session.id.to_string())).await
    }

    /// Counts a session's requests that came before the event `before`.
    pub async fn count_requests_in(
        &mut self,
        session: SessionId,
        before: Seq,
    ) -> Result<RequestCounts, StoreError> {
        let query = sqlx::query_as(
            "SELECT COUNT(*), COUNT(CASE WHEN state = $3 THEN 1 END) FROM requests WHERE session_id = $1 AND seq < $2",
        );
        let query = query.bind(session.to_string()).bind(before).bind(State::Denied.as_str());
        let (all, denied): (i64, i64) = query.fetch_one(self.db().await?).await?;
        Ok(RequestCounts { all: all.unsigned_abs(), denied: denied.unsigned_abs() })
    }
}

impl Transaction {
    pub async fn reset_timer(&mut self, record: &RequestRecord) -> Result<(), StoreError> {
        let query = sqlx::query("UPDATE requests SET timer = $1 WHERE seq = $2");
        query
            .bind(record.next_timer(&self.governance).map(to_millis))
            .bind(record.seq())
            .execute(self.db().await?)
            .await?;
        Ok(())
    }

    /// The only way to write a request, so that none changes without an event.
    pub async fn save_request(
        &mut self,
        record: &mut RequestRecord,
        actor: Actor,
        event_kind: EventKind,
        contents: Vec<Content>,
    ) -> Result<(), StoreError> {
        if !record.is_tallied
            && let Some(tally) = Tally::of(record, self.now())
        {
            if let Some(counts) = count_agreement(record, tally.settlement) {
                self.add_review_counts(counts).await?;
            }
            self.add_tally(&tally);
            self.settled.push(Settled { tally, waited: self.now() - record.created_at });
            record.is_tallied = true;
        }
        if self.governance.agent(record.agent_id).is_ok_and(|agent| agent.personal) {
            for audience in Audience::of(&record.approval) {
                if record.asked.insert(audience.clone()) {
                    self.insert_audience(record.id, &audience);
                }
            }
        }
        if record.has_shares {
            self.settle_shares(record).await?;
        }
        record.approval.close_count(self.governance.voters());
        if record.approval.state() != State::Consumed {
            record.unreported = None;
        } else if record.unreported.is_none() {
            record.unreported = Some(self.next_seq());
        }
        // Nothing would come back to erase what was added later.
        let contents = if record.erased_at.is_some() { Vec::new() } else { contents };
        let follows = record.last_seq();
        let state_before = record.last_event.map(|(_, state)| state);
        record.last_event = Some((self.next_seq(), record.approval.state()));
        let is_late = self.next_seq() - record.seq() > NEAR && record.erased_at.is_none();
        let approval = &record.approval;
        let cells = cells![
            record.seq(),
            record.id.to_string(),
            record.agent_id.to_string(),
            record.session_id.map(|id| id.to_string()),
            record.scope.tool.as_str(),
            record.idempotency_digest.clone(),
            approval.state().as_str(),
            approval.state().is_open().then(|| to_millis(approval.expires_at())),
            record.next_timer(&self.governance).map(to_millis),
            i64::from(record.waits_for_a_person()),
            record.unreported,
            is_late.then_some(self.next_seq()),
            i64::from(record.erased_at.is_some()),
            pack(&to_document(record)?),
        ];

        let shared = Arc::new(record.clone());
        self.saved.push(Saved::new(shared.clone(), follows, &event_kind, &contents));
        let row = self.cache.request_row(shared, cells);
        self.hold_back(row);
        if let Some(usage) = self.cache.usage.get_mut(&record.agent_id) {
            usage.undecided += i64::from(approval.state().is_undecided());
        }

        let content = self.insert_contents(contents);
        let snapshot = RequestSnapshot {
            id: record.id,
            tool: record.scope.tool.clone(),
            approvals: approval.approvals(self.governance.voters()),
            approvals_required: approval.approvals_required(self.governance.voters()),
            groups: approval.voting_groups().cloned().collect(),
            state_before,
            state: approval.state(),
            reason_code: approval.reason_code(),
            expires_at: approval.expires_at(),
        };
        let session = self.session_of(record).await?;
        let about = About {
            agent_id: Some(record.agent_id),
            request: Some(snapshot),
            session: session.as_ref(),
        };
        self.append(actor, event_kind, about, content);
        Ok(())
    }
}
