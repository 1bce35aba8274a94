//! The writer's open transaction, and appending to the log within it.

use std::{collections::BTreeMap, sync::Arc};

use sqlx::AnyConnection;
use twokey_core::{AgentId, Time};
use twokey_policy::Seq;

use super::{Head, Reader, Store, StoreError, connect::Locked};
use crate::{
    Clock, Settings,
    event::{Actor, Event, Happened, SessionStanding, Standing},
    governance::{Governance, GovernanceCache},
    log::Peaks,
    session::SessionRecord,
};

pub struct Write {
    locked: Locked,
    settings: Arc<Settings>,
    now: Time,
    head_at_start: Head,
    events: Vec<Event>,
    peaks: Peaks,
    pub(super) governance: Arc<Governance>,
    /// The one last saved or read, since each of a request's events needs its session.
    pub(super) session: Option<SessionRecord>,
}

/// What is to stay of a command that succeeds.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Changes,
    /// It ran only to show what it would do.
    Nothing,
}

pub(super) struct About<'a> {
    pub agent_id: Option<AgentId>,
    pub request: Option<Standing>,
    pub session: Option<&'a SessionRecord>,
}

pub struct Savepoint {
    events: usize,
    peaks: Peaks,
    governance: Arc<Governance>,
}

pub struct Committed {
    pub events: Vec<Event>,
    pub governance: Arc<Governance>,
}

impl Store {
    pub async fn begin(
        &self,
        settings: Arc<Settings>,
        clock: &Clock,
        cache: &GovernanceCache,
    ) -> Result<Write, StoreError> {
        let mut locked = self.lock().await?;
        let (head, peaks) = locked.reader.tree().await?;
        let governance = cache.at_least(head.governance, &mut locked.reader).await?;
        // Only now: waiting for the lock may have taken a request past its deadline.
        let now = clock.now();
        Ok(Write {
            locked,
            settings,
            now,
            head_at_start: head,
            events: Vec::new(),
            peaks,
            governance,
            session: None,
        })
    }
}

impl Write {
    pub fn now(&self) -> Time {
        self.now
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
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

    /// Logs something that is about neither a request nor a session.
    pub async fn record(
        &mut self,
        actor: Actor,
        agent_id: Option<AgentId>,
        happened: Happened,
    ) -> Result<(), StoreError> {
        self.append(
            actor,
            happened,
            About { agent_id, request: None, session: None },
            BTreeMap::new(),
        )
        .await
    }

    pub(super) async fn append(
        &mut self,
        actor: Actor,
        happened: Happened,
        about: About<'_>,
        content: BTreeMap<String, String>,
    ) -> Result<(), StoreError> {
        let About { agent_id, request, session } = about;
        let session = session.map(|session| {
            let risk = session.trajectory.risk(&self.settings.trajectory, self.now);
            SessionStanding { id: session.id, score: risk.score, band: risk.band }
        });
        let event = Event {
            seq: self.next_seq(),
            at: self.now,
            actor,
            happened,
            agent_id,
            request,
            session,
            content,
        };
        let (kind, body) = event.encode();
        let hashes = self.peaks.push(&body);
        self.insert_event(&event, &kind, &hashes, body).await?;
        self.events.push(event);
        Ok(())
    }

    /// Savepoints of one name stack up, and the commit releases them all.
    pub async fn savepoint(&mut self) -> Result<Savepoint, StoreError> {
        sqlx::query("SAVEPOINT command").execute(self.db()).await?;
        Ok(self.at_start_of_command())
    }

    /// The savepoint that the writer has just set, for a command that has done nothing yet.
    pub fn at_start_of_command(&self) -> Savepoint {
        Savepoint {
            events: self.events.len(),
            peaks: self.peaks.clone(),
            governance: self.governance(),
        }
    }

    pub async fn roll_back_to(&mut self, savepoint: Savepoint) -> Result<(), StoreError> {
        sqlx::query("ROLLBACK TO SAVEPOINT command").execute(self.db()).await?;
        self.events.truncate(savepoint.events);
        self.peaks = savepoint.peaks;
        self.session = None;
        self.governance = savepoint.governance;
        Ok(())
    }

    pub async fn commit(mut self) -> Result<Committed, StoreError> {
        let head = Head { seq: self.last_seq(), governance: self.governance.version() };
        if head != self.head_at_start {
            sqlx::query("UPDATE head SET seq = $1, governance = $2, peaks = $3")
                .bind(head.seq)
                .bind(head.governance)
                .bind(self.peaks.bytes())
                .execute(self.db())
                .await?;
        }
        self.locked.commit().await?;
        Ok(Committed { events: self.events, governance: self.governance })
    }
}
