//! An allowance as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{AgentId, Allowance, SessionId, UserId};
use twokey_policy::{AllowanceUse, Seq};

use super::{content::Part, governance::Governance};

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredAllowance {
    pub allowance: Allowance,
    pub session_id: SessionId,
    pub revoked: bool,
    pub agent_id: AgentId,
    pub user_id: UserId,
    pub seq: Seq,
}

impl Part for Allowance {
    const NAME: &str = "allowance";
}

impl StoredAllowance {
    /// Whether a request that it let through may still rest on it. Its time and uses limit only new ones.
    pub fn stands(&self, governance: &Governance) -> bool {
        !self.revoked
            && governance
                .agent(self.agent_id)
                .is_ok_and(|agent| agent.version == self.allowance.agent_version)
            && governance.still_vouches(self.user_id, self.seq, self.agent_id)
    }

    pub fn allowance_use(&self) -> AllowanceUse {
        AllowanceUse {
            allowance_id: self.allowance.id,
            user_id: self.user_id,
            risk: self.allowance.risk,
            remembered: false,
        }
    }
}
