//! The hosts' own tools, by name.

mod file;

use std::path::Path;

use serde_json::{Map, Value};
use twokey_core::EffectKind;

use crate::{
    parts::Parts,
    program::project::{suggested_effect, words_in},
    shell,
    survey::{CallContext, Survey},
    web,
};

/// Gemini CLI's shell, which runs in its `dir_path`. The other hosts send the folder as `cwd`.
pub const SHELL_WITH_FOLDER: &str = "run_shell_command";

/// They change only what the host itself keeps. A subagent's own calls pass the hook.
const HOUSEKEEPING: &[&str] = &[
    // Claude Code
    "Agent",
    "AskUserQuestion",
    "BashOutput",
    "CronList",
    "EnterPlanMode",
    "ExitPlanMode",
    "KillShell",
    "ListAgents",
    "ListMcpResourcesTool",
    "ReadNotifications",
    "ReportFindings",
    "ScheduleWakeup",
    "Task",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskOutput",
    "TaskStop",
    "TaskUpdate",
    "TodoRead",
    "TodoWrite",
    "ToolSearch",
    // Codex
    "clockcurr_time",
    "clocksleep",
    "close_agent",
    "collaborationfollowup_task",
    "collaborationinterrupt_agent",
    "collaborationlist_agents",
    "collaborationsend_message",
    "collaborationspawn_agent",
    "collaborationwait_agent",
    "list_agent_models",
    "request_user_input",
    "send_input",
    "spawn_agent",
    "update_plan",
    "wait_agent",
    // Gemini CLI
    "ask_user",
    "complete_task",
    "enter_plan_mode",
    "exit_plan_mode",
    "get_internal_docs",
    "invoke_agent",
    "list_background_processes",
    "list_mcp_resources",
    "read_background_output",
    "tracker_add_dependency",
    "tracker_create_task",
    "tracker_get_task",
    "tracker_list_tasks",
    "tracker_update_task",
    "tracker_visualize",
    "update_topic",
    "write_todos",
];
const MCP_CHANGES: &[&str] = &[
    "add", "approve", "archive", "bash", "cancel", "charge", "close", "command", "comment",
    "create", "edit", "evaluate", "execute", "grant", "insert", "invite", "kill", "move",
    "password", "pay", "post", "put", "refund", "rename", "reply", "revoke", "run", "save", "set",
    "share", "sql", "submit", "transfer", "update", "write",
];

pub struct ToolCall<'a> {
    pub tool: &'a str,
    pub arguments: &'a Map<String, Value>,
    /// The folder that the call works in.
    pub cwd: &'a Path,
    pub session: Option<&'a str>,
    /// Set where the host asks for that apart from the call's arguments.
    pub leaves_sandbox: bool,
}

impl ToolCall<'_> {
    fn text(&self, name: &str) -> Option<&str> {
        self.arguments.get(name)?.as_str()
    }

    fn is_set(&self, name: &str) -> bool {
        let is_off = |value: &Value| {
            [Value::Null, false.into(), "use_default".into(), Map::new().into()].contains(value)
        };
        self.arguments.get(name).is_some_and(|value| !is_off(value))
    }

    /// The addresses that a tool for the web would fetch.
    pub fn addresses(&self) -> Vec<&str> {
        let mut addresses = Vec::from_iter(self.text("url"));
        if self.tool == "web_fetch"
            && let Some(prompt) = self.text("prompt")
        {
            addresses.extend(prompt.split_whitespace().filter(|word| word.contains("://")));
        }
        addresses
    }
}

pub fn survey(call: &ToolCall<'_>, context: &CallContext<'_>, parts: &mut Parts) {
    const LEAVING: &[&str] = &[
        "dangerouslyDisableSandbox",
        "additional_permissions",
        "sandbox_permissions",
        "with_escalated_permissions",
    ];
    let mut survey = Survey::new(context, call.cwd);
    if call.leaves_sandbox || LEAVING.iter().any(|name| call.is_set(name)) {
        let mut leaving = Survey::new(context, call.cwd);
        leaving.ask(
            EffectKind::LeaveSandbox,
            "runs outside the host's sandbox, with all the user's rights",
        );
        parts.add("Leaving the sandbox", leaving);
    }
    if matches!(call.tool, "Bash" | "Monitor" | SHELL_WITH_FOLDER)
        && let Some(command) = call.text("command")
    {
        if call.tool == SHELL_WITH_FOLDER && call.text("dir_path").is_some_and(file::is_rewritten) {
            survey.unknown("runs in a folder whose name the host may rewrite");
            parts.add(command, survey);
        }
        parts.paths.extend(Survey::new(context, call.cwd).names_of(call.cwd));
        return shell::survey(command, call.cwd, context, parts);
    }
    if file::survey(call, &mut survey) {
        let text = match survey.paths.first() {
            Some(path) if survey.paths.len() == 1 => format!("{} {path}", call.tool),
            _ => call.tool.to_owned(),
        };
        return parts.add(&text, survey);
    }
    match call.tool {
        "Agent" | "Task" if call.text("isolation") == Some("remote") => {
            survey.ask(
                EffectKind::Send,
                "starts an agent on another machine, whose calls pass no hook",
            );
        }
        "invoke_agent" if has_remote_agents(context) => {
            survey.ask(
                EffectKind::Send,
                "may start an agent on another machine, whose calls pass no hook",
            );
        }
        name if HOUSEKEEPING.contains(&name) => survey.free(EffectKind::Housekeeping),
        "ExitWorktree" if call.text("action") == Some("keep") => {
            survey.free(EffectKind::Housekeeping)
        }
        "EnterWorktree" if !call.is_set("path") => {
            survey.offer(
                EffectKind::ChangeRepository,
                "makes a worktree",
                Some("making a worktree".into()),
            );
        }
        "WebFetch" | "web_fetch" if !call.addresses().is_empty() => {
            for address in call.addresses() {
                web::fetch(address, &mut survey);
            }
        }
        "WebSearch" | "google_web_search" => {
            survey.offer(EffectKind::Fetch, "searches the web", Some("searching the web".into()));
        }
        "Skill" | "activate_skill" => {
            let name = call.text(if call.tool == "Skill" { "skill" } else { "name" });
            let name = name
                .filter(|name| !words_in(name).iter().any(|word| suggested_effect(word).is_some()));
            survey.offer(
                EffectKind::RunProjectCode,
                "loads a skill, which can run commands that pass no hook",
                name.map(|name| format!("the skill {name}")),
            );
        }
        name if name.starts_with("mcp_") => mcp(name, &mut survey),
        name => {
            survey.unknown(format!(
                "uses {name}, which is not a known tool or lacks what that needs"
            ));
            survey.seems_harmless = false;
            file::name_files(call, &mut survey);
        }
    }
    parts.add(call.tool, survey);
}

/// Only its name says what it does. The server's own name says nothing.
fn mcp(name: &str, survey: &mut Survey<'_>) {
    survey.seems_harmless = false;
    let tool = name
        .strip_prefix("mcp__")
        .and_then(|rest| rest.split_once("__"))
        .map_or(name, |(_, tool)| tool);
    let words = words_in(tool);
    let only_reads = words
        .first()
        .is_some_and(|verb| ["get", "list", "search", "read"].contains(&verb.as_str()));
    let is_risky = |word: &String| match suggested_effect(word) {
        Some(effect) => {
            !only_reads || matches!(effect, EffectKind::ReadSecret | EffectKind::Delete)
        }
        None => word == "password" || !only_reads && MCP_CHANGES.contains(&word.as_str()),
    };
    match words.iter().find(|word| is_risky(word)) {
        Some(word) => survey.ask(
            EffectKind::CallMcpTool,
            format!("calls an MCP tool that has \"{word}\" in its name"),
        ),
        None => survey.offer(
            EffectKind::CallMcpTool,
            "calls an MCP tool",
            Some(format!("the MCP tool {name}")),
        ),
    }
}

/// Gemini CLI's definitions of agents can point to another machine.
fn has_remote_agents(context: &CallContext<'_>) -> bool {
    let workspace = &context.workspace;
    let folders = [workspace.machine.folder("GEMINI_CLI_HOME", ""), Some(workspace.named.clone())];
    let mut files = folders
        .into_iter()
        .flatten()
        .flat_map(|folder| crate::path::children(&folder.join(".gemini/agents")));
    files.any(|file| crate::path::read_small(&file.path()).contains("agent_card"))
}
