//! How much one agent may ask.

use twokey_core::{AgentId, ErrorCode, Problem, Seconds};

use crate::{Engine, Error, StoreError, model::request::RequestRecord, store::Transaction};

const DAY: i64 = Seconds::DAY.get() as i64;

impl Engine {
    pub(crate) fn rate_limit(&self, agent: AgentId) -> Result<(), Problem> {
        self.0.throttles.requests.take(agent, self.now()).map_err(|seconds| {
            let most = self.settings().limits.requests_per_second_per_agent;
            let message =
                format!("An agent may send at most {most} new requests and signals a second.");
            ErrorCode::RateLimited.because(message).retry_after(seconds)
        })
    }
}

pub async fn require_room_to_wait(
    tx: &mut Transaction,
    record: &RequestRecord,
) -> Result<(), Error> {
    let most = tx.settings().limits.pending_per_agent;
    if record.approval.state().is_undecided()
        && tx.has_undecided(record.agent_id, most.get()).await?
    {
        let message =
            format!("An agent may have at most {most} requests pending. Wait, or cancel some.");
        return Err(ErrorCode::RateLimited.because(message).retry_after(5).into());
    }
    Ok(())
}

pub async fn spend_quota(tx: &mut Transaction, agent: AgentId, bytes: usize) -> Result<(), Error> {
    let now = tx.now().timestamp();
    let quota = tx.settings().limits.bytes_per_day_per_agent.get();
    if !tx.add_usage(agent, now / DAY, bytes, quota).await? {
        let message = format!(
            "This would pass the agent's daily quota of {quota} bytes, which starts anew at midnight UTC."
        );
        return Err(ErrorCode::RateLimited
            .because(message)
            .retry_after((DAY - now % DAY).unsigned_abs())
            .into());
    }
    Ok(())
}

/// For what no limit may stop. It leaves less for new requests.
pub async fn charge_quota(
    tx: &mut Transaction,
    agent: AgentId,
    bytes: usize,
) -> Result<(), StoreError> {
    tx.add_usage(agent, tx.now().timestamp() / DAY, bytes, u64::MAX).await?;
    Ok(())
}
