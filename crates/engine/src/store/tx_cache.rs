//! What the writer has read or written in its open transaction, so that the usual commands need no
//! statement of their own. The writer holds the lock, so none of this can be stale. It is dropped
//! with the transaction, and when a command is undone.
//!
//! The tables below are private, and their rows come only from the methods that also cache them.
//! So whatever is held back is also here, and a [`Miss`] proves that a row is not.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use twokey_core::{AgentId, RequestId, SessionId};
use twokey_policy::Seq;

use super::pending_rows::{Cell, OnConflict, Row, Table, cells};
use crate::model::{request::RequestRecord, session::SessionRecord};

static REQUESTS: Table = Table {
    name: "requests",
    columns: "seq, id, agent_id, session_id, tool, idempotency_digest, state, deadline, timer, queued, unreported, late, erased, packed",
    on_conflict: OnConflict::Replaces(&[
        "state",
        "deadline",
        "timer",
        "queued",
        "unreported",
        "late",
        "erased",
        "packed",
    ]),
};

static SESSIONS: Table = Table {
    name: "sessions",
    columns: "seq, id, agent_id, name_digest, active_at, standing, document",
    on_conflict: OnConflict::Replaces(&["name_digest", "active_at", "standing", "document"]),
};

static TURNS: Table =
    Table { name: "turns", columns: "session_id, digest", on_conflict: OnConflict::Never };

/// What a command will need, to be read for all waiting commands at once.
#[derive(Clone)]
pub enum Subject {
    Request(RequestId),
    NewCall(NewCall),
}

#[derive(Clone)]
pub struct NewCall {
    pub agent_id: AgentId,
    pub idempotency_digest: Option<String>,
    pub session_digest: Option<String>,
    pub turn_digest: Option<String>,
}

/// What was looked for is not cached.
pub struct Miss(());

#[derive(Default)]
pub(super) struct TxCache {
    requests: HashMap<RequestId, Arc<RequestRecord>>,
    sessions: HashMap<SessionId, SessionRecord>,
    turns: HashSet<(SessionId, String)>,
    /// Idempotency keys that no request had when the transaction began.
    pub unused_keys: HashSet<String>,
    /// These two are read with all rows sent, so they need no such care.
    pub usage: HashMap<AgentId, Usage>,
    /// By the event that holds the call.
    pub hashes: HashMap<Seq, String>,
}

pub(super) struct Usage {
    pub day: i64,
    pub bytes: i64,
    pub undecided: i64,
}

impl TxCache {
    pub fn request(&self, id: RequestId) -> Option<&RequestRecord> {
        self.requests.get(&id).map(Arc::as_ref)
    }

    pub fn request_by_idempotency(&self, digest: &str) -> Result<&RequestRecord, Miss> {
        let mut cached = self.requests.values().map(Arc::as_ref);
        cached.find(|record| record.idempotency_digest.as_deref() == Some(digest)).ok_or(Miss(()))
    }

    pub fn session(&self, id: SessionId) -> Result<&SessionRecord, Miss> {
        self.sessions.get(&id).ok_or(Miss(()))
    }

    pub fn session_named(&self, digest: &str) -> Result<&SessionRecord, Miss> {
        self.sessions.values().find(|session| session.name_digest == digest).ok_or(Miss(()))
    }

    pub fn turn(&self, session: SessionId, digest: &str) -> Result<(), Miss> {
        if self.turns.contains(&(session, digest.to_owned())) { Ok(()) } else { Err(Miss(())) }
    }

    pub fn keep_request(&mut self, record: Arc<RequestRecord>) {
        self.requests.insert(record.id, record);
    }

    pub fn keep_session(&mut self, session: SessionRecord) {
        self.sessions.insert(session.id, session);
    }

    pub fn keep_turn(&mut self, session: SessionId, digest: &str) {
        self.turns.insert((session, digest.to_owned()));
    }

    pub fn request_row(&mut self, record: Arc<RequestRecord>, cells: Vec<Cell>) -> Row {
        self.keep_request(record);
        REQUESTS.row(cells)
    }

    pub fn session_row(&mut self, session: SessionRecord, cells: Vec<Cell>) -> Row {
        self.keep_session(session);
        SESSIONS.row(cells)
    }

    pub fn turn_row(&mut self, session: SessionId, digest: &str) -> Row {
        self.keep_turn(session, digest);
        TURNS.row(cells![session.to_string(), digest])
    }
}
