//! What the overview counts of a settled request.

use chrono::{DurationRound, TimeDelta};
use twokey_core::{AgentId, ReasonCode, Settlement, State, Time, WAIT_LIMITS};

use super::request::RequestRecord;

pub struct Tally {
    pub hour: Time,
    pub agent_id: AgentId,
    pub settlement: Settlement,
    pub reason_code: ReasonCode,
    /// How many of [`WAIT_LIMITS`] had passed.
    pub wait_range: usize,
    pub requests: u64,
}

impl Tally {
    /// `None` while the request is pending.
    pub fn of(record: &RequestRecord, now: Time) -> Option<Self> {
        let reason_code = record.approval.reason_code();
        let settlement = match (record.approval.state(), reason_code) {
            (State::Reviewing | State::PendingApproval, _) => return None,
            (_, ReasonCode::BatchDeclined) => Settlement::Rejected,
            (State::Expired | State::Cancelled, _) => Settlement::Lapsed,
            (State::Denied, ReasonCode::ApprovalRejected) => Settlement::Rejected,
            (State::Denied, _) => Settlement::Denied,
            (_, ReasonCode::PolicyAllowed) => Settlement::Allowed,
            (_, ReasonCode::SessionAllowance | ReasonCode::Remembered) => Settlement::Covered,
            (_, ReasonCode::ReviewAllowed) => Settlement::Reviewed,
            _ => Settlement::Approved,
        };
        let waited = (now - record.created_at).num_seconds();
        Some(Self {
            hour: record.created_at.duration_trunc(TimeDelta::hours(1)).ok()?,
            agent_id: record.agent_id,
            settlement,
            reason_code,
            wait_range: WAIT_LIMITS.iter().filter(|limit| waited >= **limit).count(),
            requests: 1,
        })
    }
}
