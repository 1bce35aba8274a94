//! Codex skips a hook that the user has not trusted, or that has changed since, without a word.
//! Only Codex knows how it tells, so it is asked.

use std::{path::Path, process::Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use super::{Flaw, with_timeout};
use crate::hook::{Host, settings::own_words};

/// Succeeds if Codex will run the hook in `file`.
pub async fn check_trust(file: &Path) -> Result<(), Flaw> {
    let listed = match with_timeout(list_hooks()).await {
        Ok(listed) => listed,
        Err(cause) => {
            let finding =
                format!("Codex could not be asked whether you trust its hook ({cause:#})");
            return Err(Flaw::new(
                finding,
                "Put `codex` on the PATH, and trust the hook with /hooks in Codex.",
            ));
        }
    };
    let is_the_gate = |hook: &&Value| {
        let text = |name| hook.get(name).and_then(Value::as_str).unwrap_or_default();
        let is_from_file =
            Path::new(text("sourcePath")).canonicalize().ok() == file.canonicalize().ok();
        text("eventName") == "preToolUse" && is_from_file && own_words(hook, Host::Codex).is_some()
    };
    let Some(hook) = listed.iter().find(is_the_gate) else {
        return Err(Flaw::new(
            "Codex does not load its hook",
            "Trust this folder in Codex, and leave its `hooks` feature on.",
        ));
    };
    let finding = match hook.get("trustStatus").and_then(Value::as_str) {
        _ if hook.get("enabled") == Some(&false.into()) => "its hook is switched off",
        Some("trusted" | "managed") => return Ok(()),
        Some("modified") => "its hook has changed since you trusted it, so Codex skips it",
        _ => "you have not trusted its hook, so Codex skips it",
    };
    Err(Flaw::new(finding, "Run /hooks in Codex, and trust Twokey's."))
}

async fn list_hooks() -> Result<Vec<Value>> {
    let mut codex = Command::new("codex")
        .arg("app-server")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let mut input = codex.stdin.take().context("it has no pipes")?;
    let output = codex.stdout.take().context("it has no pipes")?;
    let client = json!({"name": "twokey", "version": env!("CARGO_PKG_VERSION")});
    for message in [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}}),
        json!({"method": "initialized"}),
        json!({"id": 2, "method": "hooks/list", "params": {"cwds": [std::env::current_dir()?.to_string_lossy()]}}),
    ] {
        input.write_all(format!("{message}\n").as_bytes()).await?;
    }
    let mut lines = BufReader::new(output).lines();
    loop {
        let line = lines.next_line().await?.context("it gave no answer")?;
        let answer: Value = serde_json::from_str(&line).unwrap_or_default();
        if answer.get("id") == Some(&2.into()) {
            return answer
                .pointer("/result/data/0/hooks")
                .and_then(Value::as_array)
                .cloned()
                .context("it does not list its hooks");
        }
    }
}
