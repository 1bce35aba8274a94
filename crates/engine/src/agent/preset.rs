//! A new agent's first grants.

use twokey_core::{Action, Interface, Preset, Risk, ToolPattern};

/// A grant, less where it applies.
pub struct Leave {
    pub tool: String,
    pub interface: Interface,
    pub action: Action,
    pub risk: Risk,
    pub requires_approval: bool,
    pub when: Option<String>,
}

/// Paths outside the workspace, version control, the hosts' own settings, and usual homes of secrets.
const GUARDED: &str = concat!(
    r"(?i)^/|(^|[/:=])(\.(git|claude|codex|gemini|cursor|ssh|aws|gnupg|kube|docker)|secrets)(/|$)",
    r"|(^|[/:=])(\.env[^/]*|\.(mcp|claude)\.json|\.(npmrc|pypirc|netrc|pgpass|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)[^/]*",
    r"|\.?(secrets?|credentials)\.(json|ya?ml|toml|txt|ini)|credentials)$|\.(env|pem|key|p12|pfx|jks|kdbx|tfstate|tfvars)$",
);
const PLANNERS: &str = "['TodoWrite', 'TodoRead', 'TaskCreate', 'TaskUpdate', 'TaskList', 'TaskGet', 'TaskOutput', 'BashOutput', \
    'ToolSearch', 'AskUserQuestion', 'EnterPlanMode', 'ExitPlanMode', 'update_plan', 'write_todos', 'ask_user']";
const READERS: &str = "['Read', 'Glob', 'Grep', 'LS', 'NotebookRead', 'view_image', 'read_file', 'read_many_files', \
    'list_directory', 'glob', 'grep_search', 'search_file_content']";
const EDITORS: &str =
    "['Write', 'Edit', 'MultiEdit', 'NotebookEdit', 'apply_patch', 'write_file', 'replace']";
/// Each program with the options by which it would write, run another, follow links or read a list of files.
const READ_ONLY_COMMAND: &str = r"(shell.argv[0] in ['basename', 'cat', 'cut', 'dirname', 'echo', 'head', 'ls', 'nl', 'pwd', 'realpath', 'stat', 'tail', 'which']
  || shell.argv[0] == 'wc' && !shell.argv.exists(w, w.startsWith('--f'))
  || shell.argv[0] == 'grep' && !shell.argv.exists(w, w.matches('^(-[^-]*R|--der)'))
  || shell.argv[0] == 'rg' && !shell.argv.exists(w, w.matches('^(-[^-]*[uzL.]|--(pre|hostname|hidden|no-ignore|unrestricted|follow|search-zip))'))
  || shell.argv[0] == 'find' && !shell.argv.exists(w, w.matches('^-(exec|ok|delete|fprint|fls|files0|follow|L)'))
  || shell.argv[0] == 'sed' && size(shell.argv) == 4 && shell.argv[1] == '-n' && shell.argv[2].matches('^[0-9]+(,[0-9$]+)?p$') && !shell.argv[3].startsWith('-')
  || shell.argv in [['git', 'branch'], ['git', 'branch', '--show-current']]
  || shell.argv[0] == 'git' && size(shell.argv) > 1 && shell.argv[1] in ['blame', 'diff', 'log', 'ls-files', 'rev-parse', 'show', 'status']
    && !shell.argv.exists(w, w.matches('^--(ou|ext|no-index)')))";

pub fn leaves(preset: Preset, tools: &[ToolPattern]) -> Vec<Leave> {
    let (action, risk) = match preset {
        Preset::AskOne => (Action::Execute, Risk::Medium),
        Preset::AskTwo => (Action::Execute, Risk::High),
        Preset::ReadFreely => (Action::Read, Risk::Low),
        Preset::CodingAgent => return for_coding(),
    };
    let leave = |tool: &ToolPattern| Leave {
        tool: tool.to_string(),
        interface: Interface::Api,
        action,
        risk,
        requires_approval: preset != Preset::ReadFreely,
        when: None,
    };
    tools.iter().map(leave).collect()
}

fn for_coding() -> Vec<Leave> {
    let ask = |interface| Leave {
        tool: "*".into(),
        interface,
        action: Action::Execute,
        risk: Risk::Medium,
        requires_approval: true,
        when: None,
    };
    let free = |action, when| Leave {
        action,
        risk: Risk::Low,
        requires_approval: false,
        when: Some(when),
        ..ask(Interface::Api)
    };
    let unguarded = format!(
        "has(args.twokey) && has(args.twokey.paths)\n&& !args.twokey.paths.exists(p, p.matches(r'{GUARDED}'))"
    );
    vec![
        ask(Interface::Api),
        ask(Interface::Mcp),
        free(Action::Read, format!("tool in {PLANNERS}")),
        free(Action::Read, format!("tool in {READERS}\n&& {unguarded}")),
        free(
            Action::Read,
            format!(
                "tool in ['Bash', 'run_shell_command'] && shell.plain\n&& {unguarded}\n&& {READ_ONLY_COMMAND}"
            ),
        ),
        free(
            Action::Execute,
            format!("tool in {EDITORS}\n&& {unguarded}\n&& size(args.twokey.paths) > 0"),
        ),
    ]
}
