//! What the queue's pages are sent. None of it is part of the public API.

use serde::{Deserialize, Serialize};

use crate::{
    AgentCode, AgentId, BatchRow, Environment, Grant, GroupName, Items, ReasonCode, RequestId,
    Risk, SignInMethods, State, Time, ToolName, User, Username,
};

words! {
    #[derive(Default)]
    QueueView {
        #[default]
        NeedsMe = "needs-me",
        SecondApproval = "second",
        All = "all",
        Manual = "manual",
        History = "history",
    }
}

/// The most rows that one view lists.
pub const MOST_ROWS: usize = 5000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueQuery {
    pub view: QueueView,
    #[serde(default)]
    pub filter: QueueFilter,
    pub limit: u16,
    /// Rows on screen, to be sent even if they have left the view.
    pub shown: Items<RequestId, 0, { 2 * MOST_ROWS }>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueFilter {
    /// Text in the summary, the arguments, the tool or the agent's code, in any case.
    pub search: Option<crate::Label>,
    pub agent: Option<AgentCode>,
    pub environment: Option<Environment>,
    pub risk: Option<Risk>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub view: QueueView,
    /// The view's first rows in order, then those that are only still on screen.
    pub rows: Vec<QueueRow>,
    pub has_more: bool,
    /// Set if a filter has not been tried on the requests before this time.
    pub searched_back_to: Option<Time>,
    pub next_step: NextStep,
}

/// What every page of the console needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Viewer {
    pub user: User,
    /// Whether requests can need this person: as an operator, or as the owner of a personal agent.
    pub decides: bool,
    pub counts: QueueCounts,
    pub now: Time,
    /// The public URL, for commands to copy.
    pub origin: String,
    pub has_reviewer: bool,
    pub ways: SignInMethods,
    pub groups: Vec<GroupName>,
    /// Those that are pending, oldest first.
    pub proposals: Vec<crate::ProposalRow>,
    /// Set until the instance has had two admins: the one admin, who can change all policy alone.
    pub trusted_admin: Option<Username>,
    /// Those that this person can see, or has a request of in their queue.
    pub agents: Vec<AgentCode>,
    /// Changes when policy does, or content is erased, and so ends what was worked out before.
    pub revision: Revision,
    /// What is wrong with the work that Twokey does by itself, or waits for this person outside the queue.
    pub troubles: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub policy: i64,
    pub erasure: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueCounts {
    pub pending: u32,
    pub needs_me: u32,
    pub second_approval: u32,
    pub all: u32,
    pub manual: u32,
}

/// What a row shows of the agent's text, cut to size when the request is made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub request_hash: String,
    /// The agent's summary, or else the tool and its first arguments.
    pub headline: String,
    /// The command, or the arguments that say most. Release 0.1.0 stored none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_summary: bool,
    pub mutation_verb: Option<String>,
    pub egress_target: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_untrusted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueRow {
    pub id: RequestId,
    /// False for a row that is only still on screen.
    pub in_view: bool,
    pub over_budget: bool,
    pub listing: Listing,
    pub agent_code: AgentCode,
    pub tool: ToolName,
    pub environment: Environment,
    pub risk: Option<Risk>,
    pub state: State,
    pub reason_code: ReasonCode,
    pub created_at: Time,
    pub expires_at: Time,
    pub approvals: u8,
    pub approvals_required: u8,
    pub last_voter: Option<Username>,
    pub claimed_by: Option<Username>,
    pub escalated: bool,
    /// Set while it waits for its batch, for which it then stands.
    pub batch: Option<BatchRow>,
}

/// What stands between this instance and its first request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum NextStep {
    /// Requests have come before, or it is for someone else to see that they do.
    Wait,
    AddAgent,
    FinishAgent {
        id: AgentId,
        code: AgentCode,
    },
    /// For the viewer's own personal agent, whose key `twokey login` has saved.
    RunCommand,
    SendRequest {
        id: AgentId,
        code: AgentCode,
        grant: Box<Grant>,
    },
}
