//! A host's tool input, with what the hook has worked out about it.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use twokey_core::ADDED_ARGUMENT;
use twokey_effects::{Machine, SHELL_WITH_FOLDER, ToolCall, effects_of};

use super::{Host, host::HookEvent, input::Input};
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
    if tool == "apply_patch"
        && !arguments.contains_key("patch")
        && let Some(patch) = arguments.shift_remove("command")
    {
        arguments.insert("patch".to_owned(), patch);
    }
    let host_cwd = match &input.cwd {
        Some(cwd) if cwd.is_absolute() => cwd.clone(),
        _ => std::env::current_dir().context("cannot tell the working folder")?,
    };
    // The model can add any argument, so only the one that the host obeys may move the folder.
    let cwd = match arguments.get("dir_path").and_then(Value::as_str) {
        Some(folder) if tool == SHELL_WITH_FOLDER => host_cwd.join(folder),
        _ => host_cwd.clone(),
    };
    let call = ToolCall {
        tool,
        arguments: &arguments,
        cwd: &cwd,
        session: input.session_id.as_deref(),
        leaves_sandbox: input.event()? == HookEvent::HostWouldAsk,
    };
    let effects = effects_of(&call, &host.project_folder().unwrap_or(host_cwd), &this_machine());
    let mut added = Map::new();
    if let Some(command) = arguments.get("command") {
        let scripts = scripts(command, &cwd)?;
        added.insert("cwd".into(), cwd.to_string_lossy().into());
        if !scripts.is_empty() {
            added.insert("scripts".into(), json!(scripts));
        }
    }
    if !effects.paths.is_empty() {
        if let Some(root) = effects.workspace {
            added.insert("workspace".into(), root.to_string_lossy().into());
        }
        added.insert("paths".into(), json!(effects.paths));
    }
    if let Some(root) = effects.repository {
        added.insert("repository".into(), root.to_string_lossy().into());
    }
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
