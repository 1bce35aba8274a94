//! Large calls take turns, which bounds the memory that they hold.

use std::sync::atomic::Ordering::Relaxed;

use twokey_core::Problem;

use crate::{
    Engine,
    model::caller::{Caller, LARGE_BYTES, Principal},
};

impl Engine {
    /// Counts bytes that a call holds. Once they make it a large one, it waits here for its turn.
    pub async fn reserve_memory(&self, caller: &Caller, bytes: usize) -> Result<(), Problem> {
        if caller.memory.bytes.fetch_add(bytes, Relaxed) + bytes < LARGE_BYTES {
            return Ok(());
        }
        let owner = match caller.principal(&self.last_governance()) {
            Ok(Principal::Agent(agent)) => agent.agent_id.to_string(),
            Ok(Principal::Person(person)) => person.user.id.to_string(),
            Err(_) => String::new(),
        };
        caller.memory.turn.get_or_try_init(|| self.0.large_calls.take(owner)).await?;
        Ok(())
    }
}
