//! Changes that could weaken a demand for people, and so wait for another admin.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Change, Choice, PageSize, ProposalId, Prose, Text, Time, Username, WhatIf};

words! {
    /// Later releases may add to these.
    ProposalState {
        Pending = "pending",
        Applied = "applied",
        Denied = "denied",
        Cancelled = "cancelled",
        Expired = "expired",
        /// What it would change has changed since, so it was not applied.
        Outdated = "outdated",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Proposal {
    pub id: ProposalId,
    pub state: ProposalState,
    /// What was called, such as `grants/create`.
    pub operation: String,
    /// Covers the exact change, and the state of what it changes. A vote must repeat it.
    pub proposal_hash: String,
    pub proposed_by: Username,
    pub created_at: Time,
    pub expires_at: Time,
    /// All that it would do, in words.
    pub changes: Vec<Change>,
    /// Why it needs another admin, a sentence each.
    pub reasons: Vec<String>,
    /// Who approved, denied or cancelled it.
    pub decided_by: Option<Username>,
    pub decided_at: Option<Time>,
    pub comment: Option<Prose>,
    /// Its page in the console.
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ProposalDetail {
    #[serde(flatten)]
    pub proposal: Proposal,
    /// The operation's input.
    pub input: Value,
    /// What it would have changed for the last seven days' requests. Only while it can be applied.
    pub what_if: Option<WhatIf>,
    /// Why the caller cannot approve it, if it is pending and they cannot.
    pub cannot_approve: Option<String>,
    pub may_deny: bool,
    pub may_cancel: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ProposalQuery {
    pub id: ProposalId,
    /// Whether to try the change, on today's policy and on past requests. By default true.
    pub what_if: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ProposalRef {
    pub id: ProposalId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ProposalFilter {
    pub state: Option<ProposalState>,
    pub limit: Option<PageSize>,
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ProposalVote {
    pub id: ProposalId,
    /// The hash of the proposal that the voter was shown.
    pub proposal_hash: Text<1, 200>,
    pub decision: Choice,
    /// Kept in the log.
    pub comment: Option<Prose>,
}

/// A pending proposal, as the queue lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProposalRow {
    pub id: ProposalId,
    /// Its first change, and how many more there are.
    pub headline: String,
    pub proposed_by: Username,
    pub expires_at: Time,
    /// Whether the viewer can approve it.
    pub needs_me: bool,
}
