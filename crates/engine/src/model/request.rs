//! A request as it is stored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use twokey_core::{
    AgentId, BatchId, CredentialId, KeyId, Outcome, RequestId, ReviewCounts, ReviewDecision,
    SessionId, Settlement, State, Time, UserId, Username,
};
use twokey_policy::{AllowanceUse, Approval, Scope, Seq, Verdict};

use super::{
    caller::Principal,
    error::StoreError,
    governance::Governance,
    review::{ReviewRecord, Stage},
    visibility::Audience,
};

/// A request without its content: nothing in it is an agent's free text.
#[derive(Clone, Serialize, Deserialize)]
pub struct RequestRecord {
    pub id: RequestId,
    pub agent_id: AgentId,
    pub key_id: Option<KeyId>,
    pub credential_id: Option<CredentialId>,
    pub created_at: Time,
    pub idempotency_digest: Option<String>,
    pub session_id: Option<SessionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Conversation>,
    /// Whether it has taken a share of any budget.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_shares: bool,
    pub batch_id: Option<BatchId>,
    /// The allowances that it was let through with.
    pub cover: Vec<AllowanceUse>,
    pub scope: Scope,
    /// What policy last said of it, its session aside, and a digest of that policy.
    pub verdict: Verdict,
    pub policy_digest: String,
    pub approval: Approval,
    /// For a personal agent: who else has been asked to decide it, and so sees it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub asked: BTreeSet<Audience>,
    pub review: Option<ReviewRecord>,
    /// The event that last edited its call, and who did.
    pub edit: Option<(Seq, UserId)>,
    /// The deadline that channels have been reminded of.
    pub reminded_of: Option<Time>,
    /// The number of its last event, and the state that this left it in.
    pub last_event: Option<(Seq, State)>,
    /// Whether the overview has counted it.
    pub is_tallied: bool,
    /// The event that spent it, for as long as its outcome is unknown.
    pub unreported: Option<Seq>,
    pub erased_at: Option<Time>,
    /// How many consumes were refused or repeated, by outcome.
    pub refusals: BTreeMap<Outcome, u32>,
}

/// A session, with those that resume it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Conversation {
    /// Of the name that its harness gives it.
    pub digest: String,
    /// Whether this request's output can bring text from outside into it.
    pub reads_outside: bool,
}

impl RequestRecord {
    /// The event that created it, under which its content is kept.
    pub fn seq(&self) -> Seq {
        self.approval.opened()
    }

    /// Whether a change of policy could still make a difference to it.
    pub fn could_be_granted(&self) -> bool {
        let state = self.approval.state();
        (state.is_open() || state == State::Consumed) && self.erased_at.is_none()
    }

    pub fn last_seq(&self) -> Option<Seq> {
        self.last_event.map(|(seq, _)| seq)
    }

    /// The event under which its call as it now stands is kept.
    pub fn call_seq(&self) -> Seq {
        self.edit.map_or(self.seq(), |(seq, _)| seq)
    }

    /// A person sees what their visibility covers, and what they have claimed. An agent sees its own, as far as its credential reaches.
    pub fn is_seen_by(&self, caller: Principal<'_>) -> bool {
        let agent = match caller {
            Principal::Agent(agent) => agent,
            Principal::Person(person) => {
                return person.sees_request(self.agent_id, &self.asked)
                    || self.approval.claimed_by() == Some(person.user.id);
            }
        };
        let made_it = agent.credential.map(|credential| credential.id) == self.credential_id;
        agent.agent_id == self.agent_id
            && (made_it || agent.covers(&self.scope.domain, self.scope.environment))
    }

    /// Whose vote, confirmation or allowance it last got.
    pub fn last_voter(&self) -> Option<UserId> {
        match self.approval.ballots().last().or(self.approval.confirmation()) {
            Some(ballot) => Some(ballot.user_id),
            None => self.allowances_in_force().first().map(|allowance| allowance.user_id),
        }
    }

    /// Whether people's votes approved it, whatever became of it afterwards.
    pub fn was_approved(&self) -> bool {
        let ballots = self.approval.ballots();
        let has_votes =
            !ballots.is_empty() && ballots.len() >= usize::from(self.approval.quorum().approvals());
        has_votes && !matches!(self.approval.state(), State::PendingApproval | State::Denied)
    }

    pub fn allowed_by(&self, governance: &Governance) -> Result<Vec<Username>, StoreError> {
        let mut names = BTreeSet::new();
        for allowance in self.allowances_in_force() {
            names.insert(governance.username(allowance.user_id)?);
        }
        Ok(names.into_iter().collect())
    }

    /// Empty unless they still stand in for its approval.
    fn allowances_in_force(&self) -> &[AllowanceUse] {
        if self.approval.is_covered() { self.cover.as_slice() } else { &[] }
    }

    /// Also if the setting is newer than the last time that the request was written.
    pub fn needs_touch(&self, settings: &super::settings::Settings) -> bool {
        self.approval.needs_touch()
            || settings.sign_in.passkey_for_dual_control
                && self.approval.state().is_open()
                && self.approval.quorum().after_dual_control().is_some()
    }

    /// Only a passkey that is older than the request can be touched for it.
    pub fn can_be_touched_by(&self, user: UserId, governance: &Governance) -> bool {
        governance
            .account(user)
            .is_ok_and(|account| account.passkeys.iter().any(|stored| stored.since < self.seq()))
    }

    pub fn queue_sort_key(&self) -> (Time, Seq) {
        (self.approval.expires_at(), self.seq())
    }

    pub fn waits_for_a_person(&self) -> bool {
        match self.approval.state() {
            State::PendingApproval | State::ApprovedForManualExecution => true,
            State::Consumed => self.approval.claimed_by().is_some(),
            _ => false,
        }
    }

    pub fn review_stage(&self) -> Option<Stage> {
        self.review.as_ref().map(|review| review.stage)
    }

    pub fn enter_stage(&mut self, stage: Stage) {
        if let Some(review) = &mut self.review {
            review.stage = stage;
        }
    }

    /// Whether a review's result could still matter.
    pub fn has_use_for_review(&self) -> bool {
        self.approval.state().is_undecided()
    }

    pub fn waits_for_files(&self) -> bool {
        self.review_stage() == Some(Stage::AwaitsFiles) && self.has_use_for_review()
    }
}

/// For a request that has just been settled.
pub fn count_agreement(record: &RequestRecord, settlement: Settlement) -> Option<ReviewCounts> {
    let Stage::Finished { decision, .. } = record.review_stage()? else { return None };
    let agrees = match (decision?, settlement) {
        (ReviewDecision::Allow, Settlement::Approved)
        | (ReviewDecision::Block, Settlement::Rejected) => true,
        (ReviewDecision::Allow, Settlement::Rejected)
        | (ReviewDecision::Block, Settlement::Approved) => false,
        _ => return None,
    };
    Some(ReviewCounts { agreed: agrees.into(), disagreed: (!agrees).into(), ..Default::default() })
}
