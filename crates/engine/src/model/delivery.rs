//! A notification as it is stored, and which events can cause one.

use serde::{Deserialize, Serialize};
use twokey_core::{Checkpoint, Delivery, State, Topic};
use twokey_policy::Seq;

use super::event::{Event, EventKind};

#[derive(Clone, Serialize, Deserialize)]
pub struct Outgoing {
    pub delivery: Delivery,
    pub load: Payload,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Payload {
    Events(Vec<Seq>),
    /// All the events from `first` to `last`, as they are in the log.
    Log {
        first: Seq,
        last: Seq,
    },
    Checkpoint(Checkpoint),
    Test,
}

/// What an event is worth telling, if anything.
pub fn topic_of(event: &Event) -> Option<Topic> {
    match &event.event_kind {
        EventKind::SessionBlocked {} => return Some(Topic::SessionBlocked),
        EventKind::ProposalCreated { .. } => return Some(Topic::Proposal),
        other if other.changes_access() => return Some(Topic::AccessChange),
        _ => {}
    }
    let request = event.request.as_ref()?;
    let asks =
        if request.approvals > 0 { Topic::NeedsSecondApproval } else { Topic::NeedsApproval };
    let was_pending = request.state_before == Some(State::PendingApproval);
    let is_pending = request.state == State::PendingApproval;
    match (was_pending, is_pending, &event.event_kind) {
        (true, true, EventKind::RequestExpiring {}) => Some(Topic::Expiring),
        (
            true,
            true,
            EventKind::RequestVoted { .. }
            | EventKind::RequestRechecked { .. }
            | EventKind::RequestEscalated { .. },
        )
        | (false, true, _) => Some(asks),
        (true, false, _) => Some(Topic::Decided),
        _ => None,
    }
}
