//! What an agent's page is sent. None of it is part of the public API.

use serde::{Deserialize, Serialize};

use crate::{
    Agent, AgentVersion, Credential, GrantReport, Key, QueueRow, Remembered, Time, Username,
};

/// An agent with all that its page shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentDetail {
    pub agent: Agent,
    /// The live ones.
    pub grants: Vec<GrantReport>,
    /// For each of their budgets, the keys that have taken the most.
    pub budgets: Vec<crate::BudgetStanding>,
    /// What keeps a grant's calls from being decided as it says.
    pub obstacles: Vec<(crate::GrantId, String)>,
    pub keys: Vec<Key>,
    /// Those that are refused because the person whom they act for is disabled.
    pub keys_of_the_disabled: Vec<crate::KeyId>,
    /// The live ones.
    pub credentials: Vec<Credential>,
    pub remembered: Vec<Remembered>,
    /// Its latest call that came through a hook, with that hook's host.
    pub last_hook_call: Option<(String, Time)>,
    pub versions: Vec<AgentVersion>,
    pub requests: Vec<QueueRow>,
    /// Enabled people.
    pub people: Vec<Username>,
}
