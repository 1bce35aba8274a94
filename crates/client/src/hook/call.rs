//! A host's tool input, with what the hook has worked out about it.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use twokey_core::ADDED_ARGUMENT;
use twokey_effects::{Machine, SHELL_WITH_FOLDER, ToolCall, effects_of};

use super::{Host, host::Moment, input::Input};
use crate::adapter::scripts;

pub fn arguments(host: Host, input: &Input) -> Result<Map<String, Value>> {
    let tool = input.tool()?;
    let mut arguments = match input.tool_input()? {
        Value::Object(arguments) => arguments,
        other => Map::from_iter([("input".to_owned(), other)]),
    };
    ensure!(
        !arguments.contains_key(ADDED_ARGUMENT),
        "the argument {ADDED_ARGUMENT:?} is the hook's own"
    );
    // Codex sends a patch as a command, and policy would read it as shell.
    if tool == "apply_patch" && !arguments.contains_key("patch") {
        let patch = arguments.shift_remove("command");
        arguments.extend(patch.map(|patch| ("patch".to_owned(), patch)));
    }
    let host_cwd = input.cwd.clone().filter(|cwd| cwd.is_absolute());
    let host_cwd = host_cwd
        .map_or_else(std::env::current_dir, Ok)
        .context("cannot tell the working folder")?;
    // The model can add any argument, so only the one that the host obeys may move the folder.
    let named_folder =
        arguments.get("dir_path").and_then(Value::as_str).filter(|_| tool == SHELL_WITH_FOLDER);
    let cwd = named_folder.map_or(host_cwd.clone(), |folder| host_cwd.join(folder));
    let call = ToolCall {
        tool,
        arguments: &arguments,
        cwd: &cwd,
        session: input.session_id.as_deref(),
        leaves_sandbox: input.moment()? == Moment::HostWouldAsk,
    };
    let effects = effects_of(&call, &host.project_folder().unwrap_or(host_cwd), &this_machine());
    let mut added = Map::new();
    if let Some(command) = arguments.get("command") {
        let scripts = scripts(command, &cwd)?;
        added.insert("cwd".into(), cwd.to_string_lossy().into());
        added.extend((!scripts.is_empty()).then(|| ("scripts".to_owned(), json!(scripts))));
    }
    if !effects.paths.is_empty() {
        added.extend(
            effects.workspace.map(|root| ("workspace".into(), root.to_string_lossy().into())),
        );
        added.insert("paths".into(), json!(effects.paths));
    }
    added.extend(
        effects.repository.map(|root| ("repository".into(), root.to_string_lossy().into())),
    );
    added.insert("parts".into(), json!(effects.parts));
    arguments.insert(ADDED_ARGUMENT.into(), added.into());
    Ok(arguments)
}

fn this_machine() -> Machine {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let cache = directories::BaseDirs::new().map(|folders| folders.cache_dir().join("twokey"));
    Machine { variables: variables.collect(), cache }
}
