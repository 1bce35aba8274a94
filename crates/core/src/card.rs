//! What a request's card is sent. None of it is part of the public API.

use serde::{Deserialize, Serialize};

use crate::{
    Agent, AllowanceOffer, Batch, Derived, FrozenFile, Need, NewGrant, Preview, Request, RequestId,
    SessionDetail, Step, Time,
};

/// A request as one person sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub request: Request,
    pub steps: Vec<Step>,
    pub facts: CallFacts,
    pub tool_guide: Option<crate::ToolGuide>,
    /// A narrow grant for calls like this one, if this person could make it and it would help.
    pub suggestion: Option<(Agent, NewGrant)>,
    pub session: Option<SessionDetail>,
    /// Set while the request waits for its batch to be confirmed.
    pub batch: Option<BatchCard>,
    /// Set if approving it could also allow later requests.
    pub allowance: Option<AllowanceOffer>,
    /// Those of the call's needs that are remembered already.
    pub remembered: Vec<Need>,
    /// Set if too few people are left who could approve.
    pub shortfall: Option<String>,
    /// Why this person cannot approve, if the request is pending and they cannot.
    pub cannot_approve: Option<String>,
    /// Whether policy has changed, and now denies this open request.
    pub is_now_denied: bool,
    /// Whether this person may act on its agent's requests at all: as an operator, or as its owner.
    pub may_operate: bool,
    /// False for someone who sees only this request of another person's agent.
    pub sees_agent: bool,
    pub is_personal: bool,
    pub may_deny: bool,
    pub may_edit: bool,
    /// Whether this person may see the secrets of the call and its evidence, if there are any.
    pub may_reveal: bool,
    /// Whether this person is the one to record the outcome.
    pub may_report: bool,
    /// The latest that the deadline can be extended to.
    pub extend_until: Option<Time>,
}

/// A batch as its confirmation card shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchCard {
    pub batch: Batch,
    /// In the order of its requests.
    pub calls: Vec<CallFacts>,
    /// The open ones that policy has since come to deny.
    pub now_denied: Vec<RequestId>,
}

/// What a card shows of a call beside its request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallFacts {
    pub derived: Derived,
    /// Hosts in the arguments that are not the declared egress target.
    pub undeclared_hosts: Vec<String>,
    pub evidence: Vec<FrozenFile>,
    pub preview: Option<Preview>,
}
