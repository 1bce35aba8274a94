//! The writer's open transaction, and appending to the log within it.

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;
use twokey_core::{AgentId, Time};
use twokey_policy::Seq;

use super::{
    Connection, GovernanceCache, Head, Reader, Saved, Store, assessments::Assessments,
    connect::Locked, pending_rows::Row, reader::LogEnd, tx_cache::TxCache,
};
use crate::model::{
    clock::Clock,
    error::StoreError,
    event::{Actor, EncodedEvent, Event, EventKind, RequestSnapshot, SessionSnapshot},
    governance::Governance,
    session::SessionRecord,
    settings::Settings,
    tally::Tally,
    tree::Peaks,
};

pub struct Transaction {
    locked: Locked,
    settings: Arc<Settings>,
    now: Time,
    head_at_start: Head,
    events: Vec<Event>,
    peaks: Peaks,
    pub(super) governance: Arc<Governance>,
    pub(super) cache: TxCache,
    pub(super) settled: Vec<Settled>,
    pub(super) saved: Vec<Saved>,
    before_command: Option<Before>,
    assessments: Arc<Assessments>,
    /// Why the command under way changes policy.
    reason: Option<String>,
    keep: Keep,
}

/// A request that has had its first answer.
pub struct Settled {
    pub tally: Tally,
    pub waited: TimeDelta,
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
    pub request: Option<RequestSnapshot>,
    pub session: Option<&'a SessionRecord>,
}

/// What undoing a command goes back to.
#[derive(Clone)]
struct Before {
    events: usize,
    settled: usize,
    saved: usize,
    peaks: Peaks,
    governance: Arc<Governance>,
}

pub struct Committed {
    pub events: Vec<Event>,
    pub settled: Vec<Settled>,
    pub saved: Vec<Saved>,
    pub governance: Arc<Governance>,
}

impl Store {
    pub async fn begin(
        &self,
        settings: Arc<Settings>,
        clock: &Clock,
        cache: &GovernanceCache,
        assessments: Arc<Assessments>,
    ) -> Result<Transaction, StoreError> {
        let mut locked = self.lock().await?;
        if let Some(time) = locked.time {
            clock.set_by(time);
        }
        let LogEnd { head, peaks, at } = locked.reader.log_end().await?;
        clock.keep_up_with(at);
        // Only now: waiting for the lock may have taken a request past its deadline.
        let now = clock.now();
        let governance = cache.at_least(head.governance, &mut locked.reader).await?;
        Ok(Transaction {
            locked,
            settings,
            now,
            head_at_start: head,
            events: Vec::new(),
            peaks,
            governance,
            cache: TxCache::default(),
            settled: Vec::new(),
            saved: Vec::new(),
            before_command: None,
            assessments,
            reason: None,
            keep: Keep::Changes,
        })
    }
}

impl Transaction {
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

    pub fn assessments(&self) -> &Assessments {
        &self.assessments
    }

    /// It is logged with each change that this command goes on to make to grants, rules and prohibitions.
    pub fn give_reason(&mut self, reason: Option<String>) {
        self.reason = reason;
    }

    /// With [`Keep::Nothing`], this command is undone when it ends, and its answer is a preview.
    pub fn keep(&mut self, keep: Keep) {
        self.keep = keep;
    }

    /// Undoes all that this command has written so far, and lets it go on.
    pub async fn start_over(&mut self) -> Result<(), StoreError> {
        self.reason = None;
        self.undo_command().await
    }

    /// Those that this transaction has logged, from the number `first` on.
    pub fn events_from(&self, first: Seq) -> &[Event] {
        let start = self.events.partition_point(|event| event.seq < first);
        self.events.get(start..).unwrap_or_default()
    }

    pub(super) fn kept(&self) -> Keep {
        self.keep
    }

    pub fn read(&mut self) -> &mut Reader {
        &mut self.locked.reader
    }

    pub(super) async fn db(&mut self) -> Result<&mut Connection, StoreError> {
        self.locked.reader.db().await
    }

    pub(super) fn hold_back(&mut self, row: Row) {
        self.locked.reader.hold_back(row);
    }

    /// The number that the next event will get.
    pub fn next_seq(&self) -> Seq {
        self.last_seq() + 1
    }

    fn last_seq(&self) -> Seq {
        self.events.last().map_or(self.head_at_start.seq, |event| event.seq)
    }

    /// Logs something that is about neither a request nor a session.
    pub fn record(&mut self, actor: Actor, agent_id: Option<AgentId>, event_kind: EventKind) {
        self.append(
            actor,
            event_kind,
            About { agent_id, request: None, session: None },
            BTreeMap::new(),
        );
    }

    pub(super) fn append(
        &mut self,
        actor: Actor,
        event_kind: EventKind,
        about: About<'_>,
        content: BTreeMap<String, String>,
    ) {
        let About { agent_id, request, session } = about;
        let session = session.map(|session| {
            let risk = session.trajectory.risk(&self.settings.trajectory, self.now);
            SessionSnapshot { id: session.id, score: risk.score, band: risk.band }
        });
        let event = Event {
            seq: self.next_seq(),
            at: self.now,
            actor,
            reason: if event_kind.changes_policy() { self.reason.clone() } else { None },
            event_kind,
            agent_id,
            request,
            session,
            content,
        };
        let EncodedEvent { kind, body } = event.encode();
        let hashes = self.peaks.push(&body);
        self.insert_event(&event, &kind, &hashes, &body);
        self.events.push(event);
    }

    pub(super) fn start_command(&mut self) {
        self.locked.reader.start_command();
        self.keep = Keep::Changes;
        self.reason = None;
        self.before_command = Some(Before {
            events: self.events.len(),
            settled: self.settled.len(),
            saved: self.saved.len(),
            peaks: self.peaks.clone(),
            governance: self.governance(),
        });
    }

    pub(super) async fn undo_command(&mut self) -> Result<(), StoreError> {
        // A refusal that needed no statement then costs the commands around it nothing.
        if !self.locked.reader.has_command_written() {
            return Ok(());
        }
        let before = self.before_command.clone().ok_or(StoreError::NotCommitted)?;
        self.locked.reader.undo_command().await?;
        self.events.truncate(before.events);
        self.settled.truncate(before.settled);
        self.saved.truncate(before.saved);
        self.peaks = before.peaks;
        self.governance = before.governance;
        self.cache = TxCache::default();
        Ok(())
    }

    pub async fn commit(mut self) -> Result<Committed, StoreError> {
        self.locked.reader.end_commands();
        let head = Head { seq: self.last_seq(), governance: self.governance.version() };
        self.locked.reader.index_blocks(self.head_at_start.seq, head.seq).await?;
        if head != self.head_at_start {
            sqlx::query("UPDATE head SET seq = $1, governance = $2, peaks = $3")
                .bind(head.seq)
                .bind(head.governance)
                .bind(self.peaks.bytes())
                .execute(self.db().await?)
                .await?;
        }
        self.locked.commit().await?;
        Ok(Committed {
            events: self.events,
            settled: self.settled,
            saved: self.saved,
            governance: self.governance,
        })
    }
}
