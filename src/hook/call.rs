//! A host's tool input, with what the hook has worked out about it.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use twokey_core::ADDED_ARGUMENT;

use super::{
    Host,
    input::Input,
    paths::{Project, SHELL_WITH_FOLDER},
};
use crate::adapter::scripts;

pub fn arguments(host: Host, input: &Input) -> Result<Map<String, Value>> {
    let (tool, mut arguments) = (
        input.tool()?,
        match input.tool_input()? {
            Value::Object(arguments) => arguments,
            other => Map::from_iter([("input".to_owned(), other)]),
        },
    );
    ensure!(
        !arguments.contains_key(ADDED_ARGUMENT),
        "the argument {ADDED_ARGUMENT:?} is the hook's own"
    );
    // Codex sends a patch as a command, and policy would read it as shell.
    if tool == "apply_patch" && !arguments.contains_key("patch") {
        let patch = arguments.shift_remove("command");
        arguments.extend(patch.map(|patch| ("patch".to_owned(), patch)));
    }
    let host_cwd = input
        .cwd
        .clone()
        .filter(|cwd| cwd.is_absolute())
        .map_or_else(std::env::current_dir, Ok)
        .context("cannot tell the working folder")?;
    let project = Project::at(&host.project_folder().unwrap_or(host_cwd.clone()));
    let command = arguments.get("command");
    // The model can add any argument, so only the one that the host obeys may move the folder.
    let named_folder =
        arguments.get("dir_path").and_then(Value::as_str).filter(|_| tool == SHELL_WITH_FOLDER);
    let cwd = named_folder.map_or(host_cwd.clone(), |folder| host_cwd.join(folder));

    let mut added = Map::new();
    if let Some(command) = command {
        let scripts = scripts(command, &cwd)?;
        added.insert("cwd".into(), cwd.to_string_lossy().into());
        added.extend((!scripts.is_empty()).then(|| ("scripts".to_owned(), json!(scripts))));
    }
    if let Some(paths) = project.paths(tool, &arguments, &cwd) {
        added.extend(
            project.root().map(|root| ("workspace".to_owned(), root.to_string_lossy().into())),
        );
        added.insert("paths".into(), json!(paths));
    }
    arguments.extend((!added.is_empty()).then(|| (ADDED_ARGUMENT.to_owned(), added.into())));
    Ok(arguments)
}
