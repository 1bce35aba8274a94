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
        for found in call
            .parts()
            .into_iter()
            .flat_map(|part| part.effects)
            .filter(|found| !found.effect.is_free())
        {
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

    /// The places of those in `remembered` that together cover the whole call. Otherwise empty.
    pub fn covered_by(&self, remembered: &[&Need]) -> Vec<usize> {
        let places =
            self.offered.iter().map(|need| remembered.iter().position(|known| known.covers(need)));
        let mut places =
            places.collect::<Option<Vec<_>>>().filter(|_| self.is_complete).unwrap_or_default();
        places.sort_unstable();
        places.dedup();
        places
    }
}

/// No allowance reaches such a call: it is a decision of its own, each time.
pub fn leaves_sandbox(call: &Call) -> bool {
    call.effects().contains(&EffectKind::LeaveSandbox)
}
