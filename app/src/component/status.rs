//! A request's state in a few words.

use twokey_core::{QueueRow, ReasonCode, Request, State, Username};

use super::{Tone, Worded};

pub struct Status<'a> {
    pub state: State,
    pub reason_code: ReasonCode,
    pub last_voter: Option<&'a Username>,
    pub claimed_by: Option<&'a Username>,
}

impl Worded for Status<'_> {
    fn label(&self) -> String {
        let by = |verb: &str, who: Option<&Username>| {
            who.map_or(verb.to_owned(), |who| format!("{verb} by {who}"))
        };
        match (self.state, self.reason_code) {
            (State::Reviewing, _)
            | (_, ReasonCode::ReviewBlocked)
            | (State::Authorized, ReasonCode::ReviewAllowed) => self.reason_code.label(),
            (State::PendingApproval, _) => "Pending".into(),
            (State::Authorized, ReasonCode::PolicyAllowed) => "Allowed by policy".into(),
            (State::Authorized, ReasonCode::SessionAllowance) => by("Allowed", self.last_voter),
            (State::Authorized, ReasonCode::Remembered) => by("Remembered", self.last_voter),
            (State::Authorized, _) => by("Approved", self.last_voter),
            (State::ApprovedForManualExecution, _) => "To carry out by hand".into(),
            (State::Consumed, _) if self.claimed_by.is_some() => "Claimed · outcome unknown".into(),
            (State::Consumed, _) => "Consumed · outcome unknown".into(),
            (State::Executed, _) => by("Executed", self.claimed_by),
            (State::Failed, _) => "Failed".into(),
            (State::Denied, ReasonCode::ApprovalRejected) => by("Denied", self.last_voter),
            (State::Denied, ReasonCode::TrajectoryBlocked) => "Session blocked".into(),
            (State::Cancelled, ReasonCode::BatchDeclined) => "Batch declined".into(),
            (State::Denied, code) if code.is_from_review() => "Denied in review".into(),
            (State::Denied, _) => "Denied by policy".into(),
            (State::Expired, _) => "Expired".into(),
            (State::Cancelled, _) => "Cancelled".into(),
        }
    }

    fn tone(&self) -> Tone {
        match self.state {
            State::Authorized | State::Executed => Tone::Ok,
            State::ApprovedForManualExecution | State::Consumed => Tone::Warn,
            State::Denied | State::Failed => Tone::Bad,
            State::Reviewing | State::PendingApproval | State::Expired | State::Cancelled => {
                Tone::Plain
            }
        }
    }
}

impl<'a> From<&'a QueueRow> for Status<'a> {
    fn from(row: &'a QueueRow) -> Self {
        Self {
            state: row.state,
            reason_code: row.reason_code,
            last_voter: row.last_voter.as_ref(),
            claimed_by: row.claimed_by.as_ref(),
        }
    }
}

impl<'a> From<&'a Request> for Status<'a> {
    fn from(request: &'a Request) -> Self {
        let voter = request.votes.last().map(|vote| &vote.username);
        Self {
            state: request.state,
            reason_code: request.reason_code,
            last_voter: voter.or(request.confirmed_by.as_ref()).or(request.allowed_by.first()),
            claimed_by: request.claimed_by.as_ref(),
        }
    }
}
