//! A device that a person has turned push on in, as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{PushDevice, PushSubscription, SignInId, Time, User, UserId};
use twokey_policy::Seq;

use super::{governance::Governance, seal::Sealed};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredPushDevice {
    pub device: PushDevice,
    pub endpoint_digest: String,
    /// Sealed.
    pub subscription: String,
    pub user_id: UserId,
    /// It outlasts a sign-in that runs out, but not one that is ended.
    pub sign_in_id: SignInId,
    pub epoch: u32,
    /// It has been told of what came to need its person up to this event.
    pub told: Seq,
    /// Since the last one that succeeded.
    pub tries: u32,
    pub next_try_at: Time,
}

impl Sealed for PushSubscription {
    const LABEL: &str = "push subscription";
}

impl StoredPushDevice {
    /// `None` once they have lost access, or all their sign-ins have been ended.
    pub fn person<'a>(&self, governance: &'a Governance) -> Option<&'a User> {
        let account = governance.account(self.user_id).ok()?;
        (account.epoch == self.epoch && account.user.has_access()).then_some(&account.user)
    }
}
