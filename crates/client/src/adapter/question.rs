//! What an adapter asks at the gate, and what it can be answered.

use serde_json::Value;
use tokio::{sync::watch, time::Instant};
use twokey_core::{Interface, RequestId, Seconds};

use super::Workspace;

pub const DO_NOT_RUN: &str =
    "The call was not run. Do not try to reach the same effect another way.";

/// A call to ask about, without its arguments.
#[derive(Default)]
pub struct Question {
    pub tool: String,
    pub interface: Interface,
    pub summary: Option<String>,
    pub session: Option<String>,
    /// Whether the host may go on with a session that it has ended.
    pub resume: bool,
    pub turn: Option<String>,
    pub source: String,
    /// The adapter's own configuration. With the connection, it makes the source's generation.
    pub configuration: Value,
    pub ttl: Option<Seconds>,
    /// Whether the caller gives up once `ttl` is over, so that no extension could help.
    pub ttl_is_final: bool,
    /// Where in the arguments the adapter itself has listed scripts, as a JSON pointer.
    pub scripts_at: Option<&'static str>,
    pub workspace: Option<Workspace>,
    /// Set where two processes may ask about one call. With the same id, they share one request and its answer.
    pub shared_id: Option<String>,
    /// Whether the adapter can run the call with other arguments.
    pub accepts_edits: bool,
    /// If set, an approval is spent only before this time, which moves on whenever the caller asks again.
    pub wanted_until: Option<watch::Receiver<Instant>>,
}

impl Question {
    pub(super) fn key(&self) -> String {
        self.shared_id.clone().unwrap_or_else(super::random_id)
    }
}

pub struct Waiting {
    pub url: String,
    pub reason: String,
    pub until: Instant,
    /// If so, it waits only for its caller to ask again.
    pub is_approved: bool,
}

/// Permission to run the call, once.
#[derive(Clone, Debug)]
pub struct Permit {
    pub id: RequestId,
    pub by_a_person: bool,
    /// Set if an operator changed the call. Only these arguments may run.
    pub edited_arguments: Option<Value>,
    /// For the model: what was changed, and what the approvers wrote.
    pub note: Option<String>,
}

/// Each holds the words for the model.
#[derive(Debug)]
pub enum Refusal {
    Denied(String),
    Unanswered(String),
    HandedToPerson(String),
    Unreachable(String),
    /// The key, the settings or the call itself is not acceptable.
    Mistaken(String),
    GaveUp,
}

pub fn refusal_text(failure: &anyhow::Error) -> String {
    format!(
        "No approval could be had: {}. {DO_NOT_RUN}",
        format!("{failure:#}").trim_end_matches('.')
    )
}

pub fn mistaken(failure: anyhow::Error) -> Refusal {
    Refusal::Mistaken(refusal_text(&failure))
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Denied(text)
            | Self::Unanswered(text)
            | Self::HandedToPerson(text)
            | Self::Unreachable(text)
            | Self::Mistaken(text) => f.write_str(text),
            Self::GaveUp => write!(f, "Nobody answered before the wait was given up. {DO_NOT_RUN}"),
        }
    }
}
