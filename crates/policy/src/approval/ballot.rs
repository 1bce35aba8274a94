//! One person's vote, or confirmation of a batch.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use twokey_core::{Choice, PasskeyId, Role, SignInMethod, Time, UserId};

use crate::Seq;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    pub user_id: UserId,
    pub choice: Choice,
    pub roles: Vec<Role>,
    pub signed_in_with: SignInMethod,
    /// The passkey that was touched for this very vote.
    pub passkey_id: Option<PasskeyId>,
    pub at: Time,
    pub seq: Seq,
}

/// How many different people cast these.
pub(super) fn count_voters<'a>(ballots: impl Iterator<Item = &'a Ballot>) -> u8 {
    BTreeSet::from_iter(ballots.map(|ballot| ballot.user_id)).len().try_into().unwrap_or(u8::MAX)
}
