//! Whether the work that Twokey does by itself is going well, for the console and the metrics.

use std::{collections::BTreeMap, fmt::Display};

use parking_lot::Mutex;
use twokey_core::shorten;

use crate::{Engine, model::chore::Chore};

/// The chores whose last round failed, and why.
#[derive(Default)]
pub struct FailingChores(Mutex<BTreeMap<Chore, String>>);

impl FailingChores {
    pub fn contains(&self, chore: Chore) -> bool {
        self.0.lock().contains_key(&chore)
    }

    pub fn includes_name(&self, name: &str) -> bool {
        self.0.lock().keys().any(|chore| chore.name() == name)
    }

    pub fn sentences(&self, with_causes: bool) -> Vec<String> {
        let sentence = |(chore, cause): (&Chore, &String)| {
            if with_causes {
                format!("{} Cause: {cause}.", chore.trouble())
            } else {
                chore.trouble().to_owned()
            }
        };
        let mut sentences: Vec<_> = self.0.lock().iter().map(sentence).collect();
        sentences.dedup();
        sentences
    }
}

impl Engine {
    pub(crate) fn note_round<T>(&self, chore: Chore, result: &Result<T, impl Display>) {
        let Err(cause) = result else {
            self.0.failing.0.lock().remove(&chore);
            return;
        };
        let cause = shorten(cause.to_string().trim_end_matches('.'), 300);
        self.0.metrics.count_failed_round(chore.name());
        let previous_cause = self.0.failing.0.lock().insert(chore, cause.clone());
        if previous_cause.as_ref() != Some(&cause) {
            tracing::warn!(task = chore.name(), cause, "background work is failing");
        }
    }
}
