use serde::{Deserialize, Serialize};

use crate::{
    AllowSession, PasskeyId, Prose, RequestId, Role, SignInMethod, Text, Time, Touch, UserId,
    Username,
};

words! {
    Choice {
        Approve = "approve",
        Deny = "deny",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewVote {
    pub id: RequestId,
    /// The hash of the call that the voter was shown.
    pub request_hash: Text<1, 200>,
    pub decision: Choice,
    /// Passed on to the agent.
    pub comment: Option<Prose>,
    /// With `approve`. If it cannot be allowed, the vote is refused too.
    pub allow_session: Option<AllowSession>,
    /// With `approve`: also let what is in the request's `rememberable` pass from now on. If that is empty, the vote is refused.
    pub remember: Option<bool>,
    /// With `approve`, on a request that accepts edits: approve the call with these arguments instead.
    pub arguments: Option<serde_json::Map<String, serde_json::Value>>,
    /// A passkey's answer, where `touch_required`. The console asks for its challenge.
    pub touch: Option<Touch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Vote {
    pub user_id: UserId,
    pub username: Username,
    pub decision: Choice,
    pub comment: Option<Prose>,
    /// The voter's roles when they voted.
    pub roles: Vec<Role>,
    pub signed_in_with: SignInMethod,
    /// The passkey that was touched for this vote.
    pub passkey_id: Option<PasskeyId>,
    pub at: Time,
    /// False for an approval that no longer counts, as when the voter was disabled while the request was open.
    pub valid: bool,
}
