//! The gate: a request from its creation to its outcome.

mod cancel;
mod complete;
mod consume;
mod content;
mod create;
mod read;
mod reason;
mod view;
mod vote;

pub(crate) use cancel::cancel_all_of;
use content::Details;
pub(crate) use content::{Evidence, Grounds};
pub(crate) use reason::{shortfall, vote_refusal};
use serde::{Deserialize, Serialize};
use twokey_core::{AgentId, ErrorCode, KeyId, Listing, Problem, RequestId, State, Time};
use twokey_policy::{Approval, Recheck, Scope, Seq, Verdict};

use crate::{
    Error, StoreError,
    caller::Known,
    event::{Actor, Happened},
    store::{Content, Reader, Write},
};

/// A request without its content: nothing in it is an agent's free text.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub id: RequestId,
    pub agent_id: AgentId,
    pub key_id: KeyId,
    pub created_at: Time,
    pub idempotency_digest: Option<String>,
    pub scope: Scope,
    pub approval: Approval,
}

impl Record {
    /// The event that created it, under which its content is kept.
    pub fn seq(&self) -> Seq {
        self.approval.opened()
    }

    pub fn waits_for_a_person(&self) -> bool {
        match self.approval.state() {
            State::PendingApproval | State::ApprovedForManualExecution => true,
            State::Consumed => self.approval.claimed_by().is_some(),
            _ => false,
        }
    }
}

/// Another agent's request is as good as missing.
async fn find(reader: &mut Reader, caller: Known<'_>, id: RequestId) -> Result<Record, Error> {
    let record = reader.request(id).await?.filter(|record| caller.sees(record.agent_id));
    Ok(record.ok_or_else(|| Problem::not_found("request"))?)
}

pub(crate) async fn expire(tx: &mut Write, record: &mut Record) -> Result<(), StoreError> {
    if record.approval.expire(tx.now()) {
        tx.save_request(record, Actor::System, Happened::RequestExpired {}, Vec::new()).await?;
    }
    Ok(())
}

/// Brings a request up to date with the clock and with today's policy, whose verdict it returns.
async fn recheck(tx: &mut Write, record: &mut Record) -> Result<Verdict, Error> {
    expire(tx, record).await?;
    let governance = tx.governance();
    let grounds = Grounds::from(governance.facts(record.agent_id, record.scope.clone())?);
    let today = grounds.decision.verdict;
    let contents = match record.approval.recheck(today, governance.operators(), tx.now()) {
        Recheck::Unchanged => return Ok(today),
        Recheck::VoteVoided => Vec::new(),
        Recheck::PolicyTightened => vec![Content::new(&grounds)?],
    };
    let happened = Happened::RequestRechecked { terms: record.approval.terms() };
    tx.save_request(record, Actor::System, happened, contents).await?;
    Ok(today)
}

async fn is_hash_of(tx: &mut Write, record: &Record, hash: &str) -> Result<bool, StoreError> {
    Ok(tx.read().part::<Listing>(record.seq()).await?.request_hash == hash)
}

/// A person acts on the call that they were shown, or not at all.
async fn require_shown(tx: &mut Write, record: &Record, hash: &str) -> Result<(), Error> {
    if !is_hash_of(tx, record, hash).await? {
        let message = "The hash is not that of this request's call. Load the request again.";
        return Err(ErrorCode::Stale.because(message).at("request_hash").into());
    }
    Ok(())
}
