//! Works out what a coding agent's call would do on this machine: what it reads, writes and runs,
//! and where it sends. Whatever is not understood has the effect `unknown`.

mod machine;
mod path;
mod program;
mod repository;
mod scan;
mod search;
mod secret;
mod setup;
mod shell;
mod survey;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod tool;
mod web;
mod wildcard;
mod workspace;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub use machine::Machine;
pub use path::resolve;
pub use tool::{SHELL_WITH_FOLDER, ToolCall};
use twokey_core::{CallPart, EffectKind, MOST_EFFECTS, MOST_PARTS, PartEffect, shorten};

use self::{
    survey::{Scene, Survey},
    workspace::Workspace,
};

const MOST_PATHS: usize = 200;
const LONGEST_TEXT: usize = 160;
/// Among paths, it stands for whatever the others do not tell.
const ANYWHERE: &str = "/";

pub struct Effects {
    /// `None` if the host was started in a folder that holds the home folder.
    pub workspace: Option<PathBuf>,
    /// The main worktree of the workspace's repository, or else the workspace.
    pub repository: Option<PathBuf>,
    pub parts: Vec<CallPart>,
    /// Each as written and as it resolves: relative inside the workspace, and otherwise absolute.
    pub paths: BTreeSet<String>,
}

/// `project` is the folder that the host was started in.
pub fn effects_of(call: &ToolCall<'_>, project: &Path, machine: &Machine) -> Effects {
    let scene = Scene::new(Workspace::at(project, machine));
    let mut found = Parts::default();
    tool::survey(call, &scene, &mut found);
    if found.parts.is_empty() {
        found.add(call.tool, Survey::new(&scene, call.cwd));
    }
    let Parts { mut parts, mut paths } = found;
    if parts.len() > MOST_PARTS
        || parts.iter().map(|part| part.effects.len()).sum::<usize>() > MOST_EFFECTS
    {
        parts.truncate(1);
        parts.retain(|part| {
            part.effects.iter().any(|found| found.effect == EffectKind::LeaveSandbox)
        });
        let why = Some("It has too many parts to list.".into());
        parts.push(CallPart {
            text: call.tool.into(),
            effects: vec![PartEffect { effect: EffectKind::Unknown, why, remember: None }],
        });
        paths.insert(ANYWHERE.into());
    }
    if paths.len() > MOST_PATHS {
        paths = BTreeSet::from([ANYWHERE.into()]);
    }
    Effects { workspace: scene.workspace.root, repository: scene.workspace.identity, parts, paths }
}

#[derive(Default)]
struct Parts {
    parts: Vec<CallPart>,
    paths: BTreeSet<String>,
}

impl Parts {
    /// A command that a loop runs again adds to its first part.
    fn add(&mut self, text: &str, mut survey: Survey<'_>) {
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
