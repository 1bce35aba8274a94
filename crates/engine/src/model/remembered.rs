//! A remembered approval as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{Domain, Environment, Remembered, UserId};
use twokey_policy::{AllowanceUse, Seq};

use super::{content::Part, digest, governance::Governance};

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredRemembered {
    pub remembered: Remembered,
    pub user_id: UserId,
    pub seq: Seq,
}

impl Part for Remembered {
    const NAME: &str = "remembered";
}

impl StoredRemembered {
    /// It rests on one person's word, and so ends with their right to give it.
    pub fn stands(&self, governance: &Governance) -> bool {
        governance.still_vouches(self.user_id, self.seq, self.remembered.agent_id)
    }

    pub fn allowance_use(&self) -> AllowanceUse {
        AllowanceUse {
            allowance_id: self.remembered.id,
            user_id: self.user_id,
            risk: self.remembered.risk,
            remembered: true,
        }
    }

    pub fn place(&self) -> String {
        place(&self.remembered.repository, &self.remembered.domain, self.remembered.environment)
    }
}

pub fn place(repository: &str, domain: &Domain, environment: Environment) -> String {
    digest::sha256(&[format!("{environment} {domain}\n{repository}").as_bytes()])
}
