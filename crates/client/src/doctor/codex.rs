//! Codex skips a hook that the user has not trusted, or that has changed since, without a word.
//! Only Codex knows how it tells, so it is asked.

use std::{path::Path, process::Stdio};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use super::{Flaw, in_time};
use crate::hook::{Host, settings::own_words};

/// What is wrong, unless Codex will run the hook in `file`.
pub async fn distrust(file: &Path) -> Option<Flaw> {
    let listed = match in_time(list_hooks()).await {
        Ok(listed) => listed,
        Err(cause) => {
            let flaw = format!("Codex could not be asked whether you trust its hook ({cause:#})");
            return Some(Flaw::new(
                flaw,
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
        return Some(Flaw::new(
            "Codex does not load its hook",
            "Trust this folder in Codex, and leave its `hooks` feature on.",
        ));
    };
    let flaw = match hook.get("trustStatus").and_then(Value::as_str) {
        _ if hook.get("enabled") == Some(&false.into()) => "its hook is switched off",
        Some("trusted" | "managed") => return None,
        Some("modified") => "its hook has changed since you trusted it, so Codex skips it",
        _ => "you have not trusted its hook, so Codex skips it",
    };
    Some(Flaw::new(flaw, "Run /hooks in Codex, and trust Twokey's."))
}

async fn list_hooks() -> Result<Vec<Value>> {
    let mut codex = Command::new("codex");
    let mut codex = codex
        .arg("app-server")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let (mut input, output) =
        codex.stdin.take().zip(codex.stdout.take()).context("it has no pipes")?;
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
        let answer: Value =
            serde_json::from_str(&lines.next_line().await?.context("it gave no answer")?)
                .unwrap_or_default();
        if answer.get("id") == Some(&2.into()) {
            return answer
                .pointer("/result/data/0/hooks")
                .and_then(Value::as_array)
                .cloned()
                .context("it does not list its hooks");
        }
    }
}
