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
    /// Parts with the same text are merged, so a command in a loop is listed once.
    pub fn add(&mut self, text: &str, mut survey: Survey<'_>) {
        let text = shorten(text, LONGEST_TEXT);
        // A rule that checks only names and paths would miss any other effect of a program that
        // seems harmless, so such a part counts as touching any path.
        let is_shown_by_paths = |effect: EffectKind| {
            effect.is_free()
                || matches!(
                    effect,
                    EffectKind::ReadOutside | EffectKind::WriteOutside | EffectKind::Fetch
                )
        };
        if survey.seems_harmless
            && !survey.effects.iter().all(|found| is_shown_by_paths(found.effect))
        {
            self.paths.insert(ANYWHERE.into());
        }
        self.paths.append(&mut survey.paths);
        let index =
            self.parts.iter().position(|part| part.text == text).unwrap_or(self.parts.len());
        if index == self.parts.len() {
            self.parts.push(CallPart { text, effects: Vec::new() });
        }
        let Some(part) = self.parts.get_mut(index) else { return };
        for found in std::mem::take(&mut part.effects) {
            survey.push(found);
        }
        if survey.effects.is_empty() {
            survey.free(EffectKind::Read);
        }
        // If one of its effects cannot be remembered, none of them is offered.
        if survey.always_asks() {
            for found in &mut survey.effects {
                found.remember = None;
            }
        }
        part.effects = survey.effects;
        part.effects.sort_by(|a, b| (b.effect, &b.remember).cmp(&(a.effect, &a.remember)));
        part.effects.dedup_by(|a, b| (a.effect, &a.remember) == (b.effect, &b.remember));
    }
}
