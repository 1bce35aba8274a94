//! What happens to a pending request because time passes, short of its expiry.

use chrono::TimeDelta;
use twokey_core::{State, Time, Topic};

use super::close::expire;
use crate::{
    StoreError,
    model::{
        event::{Actor, EventKind},
        governance::Governance,
        request::RequestRecord,
    },
    store::Transaction,
};

const LONGEST_NOTICE: TimeDelta = TimeDelta::minutes(15);

impl RequestRecord {
    /// When the last quarter of its time begins, if a channel is to be told of that.
    fn reminder_due(&self, governance: &Governance) -> Option<Time> {
        let approval = &self.approval;
        let deadline = self.approval.expires_at();
        let is_wanted = approval.state() == State::PendingApproval
            && self.reminded_of != Some(deadline)
            && governance.channels().any(|stored| stored.wants(Topic::Expiring));
        if !is_wanted {
            return None;
        }
        let last_quarter = (deadline - approval.window_from()) / 4;
        Some(deadline - last_quarter.min(LONGEST_NOTICE))
    }

    pub fn next_timer(&self, governance: &Governance) -> Option<Time> {
        let reminder = self.reminder_due(governance);
        let escalation = self.approval.next_escalation(governance.voters());
        [reminder, escalation].into_iter().flatten().min()
    }
}

pub async fn escalate_if_due(
    tx: &mut Transaction,
    record: &mut RequestRecord,
) -> Result<(), StoreError> {
    let groups = record.approval.escalate_overdue_groups(tx.governance().voters(), tx.now());
    if !groups.is_empty() {
        tx.save_request(record, Actor::System, EventKind::RequestEscalated { groups }, Vec::new())
            .await?;
    }
    Ok(())
}

pub async fn run_timers(
    tx: &mut Transaction,
    record: &mut RequestRecord,
) -> Result<(), StoreError> {
    expire(tx, record).await?;
    escalate_if_due(tx, record).await?;
    if record.reminder_due(&tx.governance()).is_some_and(|due| due <= tx.now()) {
        record.reminded_of = Some(record.approval.expires_at());
        return tx
            .save_request(record, Actor::System, EventKind::RequestExpiring {}, Vec::new())
            .await;
    }
    // What set the timer may be gone.
    tx.reset_timer(record).await
}
