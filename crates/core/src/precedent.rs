//! What an agent's past says about its calls. None of it is part of the public API.

use serde::{Deserialize, Serialize};

use crate::{NewGrant, RequestId, Time, ToolName, Username};

/// How an agent's earlier calls like one request's were decided.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Precedents {
    /// What makes them alike: their tool, or the start of their command.
    pub kind: String,
    pub approved: u32,
    pub denied: u32,
    /// By policy, an allowance or the reviewer.
    pub passed: u32,
    /// Set if the agent has made more requests than this, and only so many were looked at.
    pub among_latest: Option<u32>,
    /// The latest that people decided, newest first.
    pub decisions: Vec<Precedent>,
    /// New ones first.
    pub contacts: Vec<Contact>,
    /// How many more hosts and recipients the call has.
    pub unchecked_contacts: usize,
    /// As `among_latest`, for the contacts.
    pub contacts_among_latest: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Precedent {
    pub id: RequestId,
    pub facts: String,
    pub is_same_call: bool,
    pub is_approved: bool,
    pub by: Option<Username>,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contact {
    pub kind: ContactKind,
    pub name: String,
    /// When the agent last asked for a call with it that was then run.
    pub last_reached_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ContactKind {
    Recipient,
    Host,
}

pub const INTERRUPTION_DAYS: u32 = 30;

/// A kind of call that people keep being asked about, and have always approved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interruption {
    pub tool: ToolName,
    /// The latest such request, with what it leads with.
    pub example_id: RequestId,
    pub example: String,
    pub approvals: usize,
    /// The narrowest grant that would let them pass, or why there is none.
    pub remedy: Result<NewGrant, String>,
}
