//! What a hook's call needs a person for, and whether remembered approvals give all of it.

use serde::{Deserialize, Serialize};
use twokey_core::{Call, EffectKind, Need};

const LONGEST_SUBJECT: usize = 400;
const LONGEST_REPOSITORY: usize = 4096;
const MOST_NEEDS: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Needs {
    pub repository: String,
    /// Never empty.
    pub offered: Vec<Need>,
    /// False if the call also does something that may not be remembered.
    pub is_complete: bool,
}

impl Needs {
    /// `None` if nothing of the call may be remembered.
    pub fn of(call: &Call) -> Option<Self> {
        let repository =
            call.added("repository")?.as_str().filter(|path| path.len() <= LONGEST_REPOSITORY)?;
        let mut needs =
            Self { repository: repository.into(), offered: Vec::new(), is_complete: true };
        let effects = call.parts().into_iter().flat_map(|part| part.effects);
        for found in effects.filter(|found| !found.effect.is_free()) {
            if found.effect == EffectKind::LeaveSandbox {
                return None;
            }
            let subject = found.remember.filter(|subject| {
                found.effect.is_rememberable() && subject.len() <= LONGEST_SUBJECT
            });
            match subject.map(|subject| Need { effect: found.effect, subject }) {
                None => needs.is_complete = false,
                Some(need) if needs.offered.contains(&need) => {}
                Some(need) => needs.offered.push(need),
            }
        }
        (1..=MOST_NEEDS).contains(&needs.offered.len()).then_some(needs)
    }

    /// The indices of those in `remembered` that together cover the whole call. Otherwise empty.
    pub fn covered_by(&self, remembered: &[&Need]) -> Vec<usize> {
        if !self.is_complete {
            return Vec::new();
        }
        let mut indices = Vec::new();
        for need in &self.offered {
            let Some(index) = remembered.iter().position(|known| known.covers(need)) else {
                return Vec::new();
            };
            indices.push(index);
        }
        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

/// No allowance reaches such a call: it is a decision of its own, each time.
pub fn leaves_sandbox(call: &Call) -> bool {
    call.effects().contains(&EffectKind::LeaveSandbox)
}
