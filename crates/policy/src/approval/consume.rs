//! Spending an approval: by the agent, or by a person who claims it.

use serde::{Deserialize, Serialize};
use twokey_core::{Outcome, Seconds, State, Time, UserId};

use super::{Approval, WrongState};
use crate::{Verdict, Voters};

/// How long the same attempt can ask again for a `granted` whose answer was lost.
const RETRY_WINDOW: Seconds = Seconds::MINUTE;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub at: Time,
    pub by: Spender,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spender {
    Agent { attempt_digest: Option<String> },
    Person(UserId),
}

pub struct Attempt {
    pub is_approved_call: bool,
    pub digest: Option<String>,
}

impl Approval {
    pub fn spent(&self) -> Option<&Spent> {
        self.spent.as_ref()
    }

    pub fn claimed_by(&self) -> Option<UserId> {
        match self.spent.as_ref()?.by {
            Spender::Person(user) => Some(user),
            Spender::Agent { .. } => None,
        }
    }

    pub fn consume(
        &mut self,
        attempt: Attempt,
        today: &Verdict,
        voters: &Voters,
        now: Time,
    ) -> Outcome {
        match self.state {
            State::Consumed
                if self.is_retry(&attempt, now)
                    && self.would_stay_authorized(today, voters, now) =>
            {
                Outcome::Granted
            }
            State::Consumed | State::Executed | State::Failed => Outcome::AlreadyConsumed,
            State::Denied => Outcome::Denied,
            State::Cancelled => Outcome::Cancelled,
            State::Expired => Outcome::Expired,
            _ if self.is_overdue(now) => Outcome::Expired,
            _ if !attempt.is_approved_call => Outcome::RequestMismatch,
            State::Reviewing | State::PendingApproval => Outcome::Pending,
            State::ApprovedForManualExecution => Outcome::ManualOnly,
            State::Authorized => {
                self.spend(Spender::Agent { attempt_digest: attempt.digest }, now);
                Outcome::Granted
            }
        }
    }

    pub fn claim(&mut self, user: UserId, now: Time) -> Result<(), WrongState> {
        if self.state != State::ApprovedForManualExecution || self.is_overdue(now) {
            return Err(WrongState);
        }
        self.spend(Spender::Person(user), now);
        Ok(())
    }

    fn spend(&mut self, by: Spender, at: Time) {
        self.state = State::Consumed;
        self.spent = Some(Spent { at, by });
    }

    fn is_retry(&self, attempt: &Attempt, now: Time) -> bool {
        let Some(Spent { at, by: Spender::Agent { attempt_digest: Some(first) } }) = &self.spent
        else {
            return false;
        };
        attempt.is_approved_call
            && attempt.digest.as_ref() == Some(first)
            && now <= RETRY_WINDOW.after(*at)
    }

    /// Whether a recheck would leave this approval authorized, had it not been spent.
    fn would_stay_authorized(&self, today: &Verdict, voters: &Voters, now: Time) -> bool {
        let mut unspent = self.clone();
        unspent.state = State::Authorized;
        unspent.recheck(today, voters, now);
        unspent.state == State::Authorized
    }
}
