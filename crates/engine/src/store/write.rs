//! The writer's open transaction, and appending to the log within it.

use std::{collections::BTreeMap, sync::Arc};

use sqlx::AnyConnection;
use twokey_core::{AgentId, Time};
use twokey_policy::Seq;

use super::{Head, Reader, Store, StoreError, column::to_millis, connect::Locked};
use crate::{
    Clock,
    event::{Actor, Event, Happened, Standing},
    governance::{Governance, GovernanceCache},
};

pub struct Write {
    locked: Locked,
    now: Time,
    head_at_start: Head,
    events: Vec<Event>,
    pub(super) governance: Arc<Governance>,
}

/// What is to stay of a command that succeeds.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Changes,
    /// It ran only to show what it would do.
    Nothing,
}

pub struct Savepoint {
    events: usize,
    governance: Arc<Governance>,
}

pub struct Committed {
    pub events: Vec<Event>,
    pub governance: Arc<Governance>,
}

impl Store {
    pub async fn begin(&self, clock: &Clock, cache: &GovernanceCache) -> Result<Write, StoreError> {
        let mut locked = self.lock().await?;
        let head = locked.reader.head().await?;
        let governance = cache.at_least(head.governance, &mut locked.reader).await?;
        // Only now: waiting for the lock may have taken a request past its deadline.
        let now = clock.now();
        Ok(Write { locked, now, head_at_start: head, events: Vec::new(), governance })
    }
}

impl Write {
    pub fn now(&self) -> Time {
        self.now
    }

    /// Exact, this transaction's own changes included.
    pub fn governance(&self) -> Arc<Governance> {
        self.governance.clone()
    }

    pub fn read(&mut self) -> &mut Reader {
        &mut self.locked.reader
    }

    pub(super) fn db(&mut self) -> &mut AnyConnection {
        self.locked.reader.db()
    }

    /// The number that the next event will get.
    pub fn next_seq(&self) -> Seq {
        self.last_seq() + 1
    }

    fn last_seq(&self) -> Seq {
        self.events.last().map_or(self.head_at_start.seq, |event| event.seq)
    }

    /// Logs something that is not about a request.
    pub async fn record(
        &mut self,
        actor: Actor,
        agent_id: Option<AgentId>,
        happened: Happened,
    ) -> Result<(), StoreError> {
        self.append(actor, agent_id, happened, None, BTreeMap::new()).await
    }

    pub(super) async fn append(
        &mut self,
        actor: Actor,
        agent_id: Option<AgentId>,
        happened: Happened,
        request: Option<Standing>,
        content: BTreeMap<&'static str, String>,
    ) -> Result<(), StoreError> {
        let event = Event {
            seq: self.next_seq(),
            at: self.now,
            actor,
            happened,
            agent_id,
            request,
            content,
        };
        let (kind, body) = event.encode();
        sqlx::query("INSERT INTO events (seq, at, kind, agent_id, request_id, body) VALUES ($1, $2, $3, $4, $5, $6)")
            .bind(event.seq)
            .bind(to_millis(event.at))
            .bind(kind)
            .bind(agent_id.map(|id| id.to_string()))
            .bind(request.map(|request| request.id.to_string()))
            .bind(body)
            .execute(self.db())
            .await?;
        self.events.push(event);
        Ok(())
    }

    /// Savepoints of one name stack up, and the commit releases them all.
    pub async fn savepoint(&mut self) -> Result<Savepoint, StoreError> {
        sqlx::query("SAVEPOINT command").execute(self.db()).await?;
        Ok(Savepoint { events: self.events.len(), governance: self.governance() })
    }

    pub async fn roll_back_to(&mut self, savepoint: Savepoint) -> Result<(), StoreError> {
        sqlx::query("ROLLBACK TO SAVEPOINT command").execute(self.db()).await?;
        self.events.truncate(savepoint.events);
        self.governance = savepoint.governance;
        Ok(())
    }

    pub async fn commit(mut self) -> Result<Committed, StoreError> {
        let head = Head { seq: self.last_seq(), governance: self.governance.version() };
        if head != self.head_at_start {
            sqlx::query("UPDATE head SET seq = $1, governance = $2")
                .bind(head.seq)
                .bind(head.governance)
                .execute(self.db())
                .await?;
        }
        self.locked.commit().await?;
        Ok(Committed { events: self.events, governance: self.governance })
    }
}
