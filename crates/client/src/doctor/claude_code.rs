//! For one value of the wrong type, Claude Code drops a whole settings file, with its hooks.
//! Only Claude Code knows all its types, so it is asked.

use std::{io::ErrorKind, process::Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use super::{Flaw, with_timeout};
use crate::hook::{
    Host,
    settings::{SettingsFile, own_handlers},
};

/// With these it runs no hook and no MCP server, and sends nothing.
const OPTIONS: &str = "-p --bare --strict-mcp-config --no-session-persistence --verbose --input-format stream-json --output-format stream-json";
const QUIET: [&str; 4] = [
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
];

/// Returns whether Claude Code is there to confirm that it runs `handler`.
pub async fn confirm(file: &SettingsFile, handler: &Value) -> Result<bool, Flaw> {
    let loaded = match with_timeout(loaded_settings()).await {
        Ok(loaded) => loaded,
        Err(cause)
            if cause
                .downcast_ref::<std::io::Error>()
                .is_some_and(|cause| cause.kind() == ErrorKind::NotFound) =>
        {
            check_types(file)?;
            return Ok(false);
        }
        Err(cause) => {
            let finding =
                format!("Claude Code could not be asked whether it loads its hook ({cause:#})");
            return Err(Flaw::new(
                finding,
                "Update Claude Code, and look for the hook with /hooks.",
            ));
        }
    };
    let effective = loaded.get("effective").unwrap_or(&Value::Null);
    if let Some(name) = ["disableAllHooks", "allowManagedHooksOnly"]
        .iter()
        .find(|name| effective.get(name) == Some(&true.into()))
    {
        return Err(Flaw::new(
            format!("the setting {name} switches hooks off"),
            "Remove that setting.",
        ));
    }
    if own_handlers(effective, "PreToolUse", Host::ClaudeCode)
        .iter()
        .any(|own| own.definition.get("command") == handler.get("command"))
    {
        return Ok(true);
    }
    let errors = loaded.get("errors").and_then(Value::as_array).into_iter().flatten();
    let messages = errors.filter_map(|error| {
        Some(format!("{}: {}", error.get("path")?.as_str()?, error.get("message")?.as_str()?))
    });
    Err(dropped(file, &Vec::from_iter(messages).join("; ")))
}

fn dropped(file: &SettingsFile, cause: &str) -> Flaw {
    Flaw::new(
        format!("Claude Code does not load {} ({cause})", file.path.display()),
        "Correct that setting.",
    )
}

/// Checks the commonest settings, for a machine that has Claude Code only inside an editor.
fn check_types(file: &SettingsFile) -> Result<(), Flaw> {
    let examples = [
        ("/model", json!("")),
        ("/cleanupPeriodDays", json!(0)),
        ("/includeCoAuthoredBy", json!(true)),
        ("/disableAllHooks", json!(true)),
        ("/env", json!({})),
        ("/statusLine", json!({})),
        ("/sandbox", json!({})),
        ("/permissions", json!({})),
        ("/permissions/allow", json!([])),
        ("/permissions/deny", json!([])),
        ("/permissions/ask", json!([])),
    ];
    for (pointer, example) in examples {
        if let Some(value) = file.settings.pointer(pointer)
            && std::mem::discriminant(value) != std::mem::discriminant(&example)
        {
            let name = pointer.trim_start_matches('/').replace('/', ".");
            return Err(dropped(file, &format!("{name} has the wrong type")));
        }
    }
    Ok(())
}

async fn loaded_settings() -> Result<Value> {
    let mut claude = Command::new("claude")
        .args(OPTIONS.split(' '))
        .envs(QUIET.map(|name| (name, "1")))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let mut input = claude.stdin.take().context("it has no pipes")?;
    let output = claude.stdout.take().context("it has no pipes")?;
    let request = json!({"type": "control_request", "request_id": "1", "request": {"subtype": "get_settings"}});
    input.write_all(format!("{request}\n").as_bytes()).await?;
    let mut lines = BufReader::new(output).lines();
    loop {
        let line = lines.next_line().await?.context("it gave no answer")?;
        let answer: Value = serde_json::from_str(&line).unwrap_or_default();
        if answer.get("type").is_some_and(|kind| kind == "control_response") {
            return answer
                .pointer("/response/response")
                .cloned()
                .context("it does not list its settings");
        }
    }
}
