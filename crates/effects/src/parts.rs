//! Collects the surveyed parts of one call, and the paths that they name.

use std::collections::BTreeSet;

use twokey_core::{CallPart, EffectKind, shorten};

use crate::survey::Survey;

const LONGEST_TEXT: usize = 160;
/// Added to a call's paths when the others do not show all that it may touch.
pub const ANYWHERE: &str = "/";

#[derive(Default)]
pub struct Parts {
    pub parts: Vec<CallPart>,
    pub paths: BTreeSet<String>,
}

impl Parts {
    /// A command that a loop runs again adds to its first part.
    pub fn add(&mut self, text: &str, mut survey: Survey<'_>) {
        let text = shorten(text, LONGEST_TEXT);
        // A condition that goes by names and paths would take such a part for harmless.
        let is_told_by_paths = |effect: EffectKind| {
            effect.is_free()
                || matches!(
                    effect,
                    EffectKind::ReadOutside | EffectKind::WriteOutside | EffectKind::Fetch
                )
        };
        if survey.seems_harmless
            && !survey.effects.iter().all(|found| is_told_by_paths(found.effect))
        {
            self.paths.insert(ANYWHERE.into());
        }
        self.paths.append(&mut survey.paths);
        let place =
            self.parts.iter().position(|part| part.text == text).unwrap_or(self.parts.len());
        if place == self.parts.len() {
            self.parts.push(CallPart { text, effects: Vec::new() });
        }
        let Some(part) = self.parts.get_mut(place) else { return };
        for found in std::mem::take(&mut part.effects) {
            survey.push(found);
        }
        if survey.effects.is_empty() {
            survey.free(EffectKind::Read);
        }
        // What may not be remembered is not offered piece by piece either.
        if survey.always_asks() {
            survey.effects.iter_mut().for_each(|found| found.remember = None);
        }
        part.effects = survey.effects;
        part.effects.sort_by(|a, b| (b.effect, &b.remember).cmp(&(a.effect, &a.remember)));
        part.effects.dedup_by(|a, b| (a.effect, &a.remember) == (b.effect, &b.remember));
    }
}
