//! What a host writes to the hook.

use std::{io::Read, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use twokey_core::json::{Bounds, read};

use super::host::HookEvent;
use crate::adapter::lenient;

const MOST_BYTES: usize = 64 << 20;
/// More than any host can write. Once a tool has run, a refusal would only lose its outcome.
const MOST_BYTES_AFTER_A_TOOL: u64 = 1 << 30;
const BOUNDS: Bounds = Bounds { nesting: 100, values: 2_000_000 };

/// Only the tool's input is read strictly: an odd number in its output must not lose the outcome.
#[derive(Deserialize)]
pub struct Input {
    hook_event_name: String,
    pub session_id: Option<String>,
    pub turn_id: Option<String>,
    pub prompt_id: Option<String>,
    pub cwd: Option<PathBuf>,
    pub tool_use_id: Option<String>,
    /// Gemini CLI gives no id, but all hooks of one call get the same time.
    pub timestamp: Option<Value>,
    pub transcript_path: Option<PathBuf>,
    tool_name: Option<String>,
    tool_input: Option<Box<RawValue>>,
    tool_response: Option<Box<RawValue>>,
    error: Option<Box<RawValue>>,
    prompt: Option<Box<RawValue>>,
    source: Option<Value>,
}

impl Input {
    pub fn read(from: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        from.take(MOST_BYTES_AFTER_A_TOOL)
            .read_to_end(&mut bytes)
            .context("cannot read the hook's input")?;
        let mistake = match Self::read_exactly(&bytes) {
            Ok(input) => return Ok(input),
            Err(mistake) => mistake,
        };
        // Repaired input is good enough only to report an outcome or a message.
        if let Some(repaired) = lenient::read(&bytes)
            && let Ok(input) = serde_json::from_str::<Self>(&repaired.to_string())
            && matches!(input.event(), Ok(HookEvent::AfterTool { .. } | HookEvent::UserMessage))
        {
            return Ok(input);
        }
        Err(mistake)
    }

    fn read_exactly(bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).context("the hook's input is not UTF-8 text")?;
        ensure!(
            text.len() <= MOST_BYTES,
            "the hook's input is larger than {} MiB",
            MOST_BYTES >> 20
        );
        let text = text.trim_start_matches('\u{feff}').trim_start();
        ensure!(text.starts_with('{'), "the hook's input is not a JSON object");
        serde_json::from_str(text).context("the hook's input is not what the host should send")
    }

    pub fn event(&self) -> Result<HookEvent> {
        Ok(match self.hook_event_name.as_str() {
            "PreToolUse" | "BeforeTool" => HookEvent::BeforeTool,
            "PermissionRequest" => HookEvent::HostWouldAsk,
            "PostToolUse" | "AfterTool" => HookEvent::AfterTool { failed: false },
            "PostToolUseFailure" => HookEvent::AfterTool { failed: true },
            "SessionStart" if self.source.as_ref().is_some_and(|source| source == "resume") => {
                HookEvent::SessionResumed
            }
            "UserPromptSubmit" | "BeforeAgent" => HookEvent::UserMessage,
            "SessionEnd" => HookEvent::SessionEnd,
            // It may be a new name for "before a tool".
            other if self.tool_name.is_some() => {
                bail!("the hook does not know the event {other:?}")
            }
            _ => HookEvent::Other,
        })
    }

    pub fn tool(&self) -> Result<&str> {
        self.tool_name
            .as_deref()
            .filter(|name| !name.is_empty())
            .context("the hook's input names no tool")
    }

    pub fn tool_input(&self) -> Result<Value> {
        let text = self.tool_input.as_ref().context("the hook's input has no tool_input")?.get();
        read(text, BOUNDS).context("the tool's input cannot be bound exactly")
    }

    pub fn user_message(&self) -> Option<String> {
        match lenient::read(self.prompt.as_ref()?.get().as_bytes())? {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn output(&self) -> Value {
        let raw = self.tool_response.as_ref().or(self.error.as_ref());
        raw.and_then(|raw| lenient::read(raw.get().as_bytes())).unwrap_or_default()
    }
}
