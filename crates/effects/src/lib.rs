//! Works out what a coding agent's call would do on this machine: what it reads, writes and runs,
//! and where it sends. Whatever is not understood has the effect `unknown`.

mod machine;
mod parts;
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
use twokey_core::{CallPart, EffectKind, MOST_EFFECTS, MOST_PARTS, PartEffect};

use self::{
    parts::{ANYWHERE, Parts},
    survey::{CallContext, Survey},
    workspace::Workspace,
};

const MOST_PATHS: usize = 200;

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
    let context = CallContext::new(Workspace::at(project, machine));
    let mut found = Parts::default();
    tool::survey(call, &context, &mut found);
    if found.parts.is_empty() {
        found.add(call.tool, Survey::new(&context, call.cwd));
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
    Effects {
        workspace: context.workspace.root,
        repository: context.workspace.identity,
        parts,
        paths,
    }
}
