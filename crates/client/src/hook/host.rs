//! What differs between the coding agents.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::{Map, json};
use twokey_core::Seconds;

use crate::adapter::variable;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Host {
    ClaudeCode,
    Codex,
    Gemini,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HookEvent {
    BeforeTool,
    /// Codex is about to show its own prompt for a call.
    HostWouldAsk,
    AfterTool {
        failed: bool,
    },
    UserMessage,
    SessionResumed,
    SessionEnd,
    Other,
}

/// An event that the hook is installed for.
pub struct Subscription {
    pub event: &'static str,
    pub timeout_seconds: u32,
}

/// Codex's own prompt is answered: with a denial if there is a reason, and otherwise with a yes.
pub fn prompt_answer(denial: Option<&str>) -> String {
    let decision = match denial {
        Some(message) => json!({"behavior": "deny", "message": message}),
        None => json!({"behavior": "allow"}),
    };
    json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
        .to_string()
}

/// For these the host's prompt is the tool itself.
const QUESTIONS: [&str; 2] = ["AskUserQuestion", "ExitPlanMode"];

impl Host {
    pub const ALL: [Self; 3] = [Self::ClaudeCode, Self::Codex, Self::Gemini];

    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        }
    }

    /// Whether this user seems to have it: by its settings folder, or its program on the PATH.
    pub fn is_present(self) -> bool {
        let program = match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        };
        let has_settings =
            self.settings_file(None).is_ok_and(|file| file.parent().is_some_and(Path::is_dir));
        let folders = std::env::var_os("PATH").unwrap_or_default();
        has_settings || std::env::split_paths(&folders).any(|folder| folder.join(program).is_file())
    }

    pub fn usual_timeout(self) -> Seconds {
        if self == Self::Gemini { Seconds::MINUTE } else { Seconds::TEN_MINUTES }
    }

    /// The event before a tool comes first.
    pub fn subscriptions(self) -> Vec<Subscription> {
        const HOUR: u32 = 3600;
        let on =
            |event: &'static str, timeout_seconds: u32| Subscription { event, timeout_seconds };
        match self {
            Self::ClaudeCode => vec![
                on("PreToolUse", HOUR),
                on("PostToolUse", 15),
                on("PostToolUseFailure", 15),
                on("UserPromptSubmit", 5),
                on("SessionStart", 5),
                on("SessionEnd", 3),
            ],
            Self::Codex => vec![
                on("PreToolUse", HOUR),
                on("PermissionRequest", HOUR),
                on("PostToolUse", 15),
                on("UserPromptSubmit", 5),
                on("SessionStart", 5),
                on("SessionEnd", 3),
            ],
            Self::Gemini => {
                vec![
                    on("BeforeTool", HOUR),
                    on("AfterTool", 15),
                    on("BeforeAgent", 5),
                    on("SessionStart", 5),
                    on("SessionEnd", 3),
                ]
            }
        }
    }

    /// What to print for a call that may run. Codex takes any explicit allow for a failure.
    pub fn permission(self, tool: &str, note: Option<String>) -> String {
        let mut fields = Map::new();
        match self {
            Self::Gemini => return json!({"decision": "allow"}).to_string(),
            Self::ClaudeCode if !QUESTIONS.contains(&tool) => {
                fields.insert("permissionDecision".into(), "allow".into());
                fields.insert("permissionDecisionReason".into(), "Allowed through Twokey".into());
            }
            Self::ClaudeCode | Self::Codex => {}
        }
        if let Some(note) = note {
            fields.insert("additionalContext".into(), note.into());
        }
        if fields.is_empty() {
            return String::new();
        }
        fields.insert("hookEventName".into(), "PreToolUse".into());
        json!({"hookSpecificOutput": fields}).to_string()
    }

    /// Without this, Claude Code shows the model the hook's whole command line. The others show only the reason.
    pub fn denial(self, reason: &str) -> Option<String> {
        if self != Self::ClaudeCode {
            return None;
        }
        let fields = json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason});
        Some(json!({"hookSpecificOutput": fields}).to_string())
    }

    /// What to print once a call has run. Only now does Gemini CLI take a note for the model.
    pub fn after_tool(self, note: Option<String>) -> String {
        match note {
            Some(note) if self == Self::Gemini => {
                let fields = json!({"hookEventName": "AfterTool", "additionalContext": note});
                json!({"hookSpecificOutput": fields}).to_string()
            }
            _ => String::new(),
        }
    }

    /// Where the host was started. The `cwd` that it sends can be one that the model chose.
    pub fn project_folder(self) -> Option<PathBuf> {
        match self {
            Self::ClaudeCode => variable("CLAUDE_PROJECT_DIR").map(PathBuf::from),
            Self::Codex => std::env::current_dir().ok(),
            Self::Gemini => variable("GEMINI_PROJECT_DIR").map(PathBuf::from),
        }
    }

    /// In `project`, or else the user's.
    pub fn settings_file(self, project: Option<&Path>) -> Result<PathBuf> {
        let (folder, file, configured) = match self {
            Self::ClaudeCode => {
                (".claude", "settings.json", variable("CLAUDE_CONFIG_DIR").map(PathBuf::from))
            }
            Self::Codex => (".codex", "hooks.json", variable("CODEX_HOME").map(PathBuf::from)),
            Self::Gemini => (
                ".gemini",
                "settings.json",
                variable("GEMINI_CLI_HOME").map(|home| PathBuf::from(home).join(".gemini")),
            ),
        };
        let folder = match (project, configured) {
            (Some(project), _) => project.join(folder),
            (None, Some(configured)) => configured,
            (None, None) => std::env::home_dir().context("found no home folder")?.join(folder),
        };
        Ok(std::path::absolute(folder.join(file))?)
    }
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.to_possible_value().ok_or(std::fmt::Error)?.get_name())
    }
}
