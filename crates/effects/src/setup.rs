//! What git, the host or the shell runs or loads by itself. To write there is to run code later,
//! with no call that anyone sees.

mod command;

use std::path::{Path, PathBuf};

use serde_json::Value;

use self::command::Loaded;
use crate::{
    Machine,
    path::{children, is_within, read_small, resolve},
    repository::{Configuration, Repository, is_git_folder},
    workspace::Workspace,
};

const GIT: &str = "git runs or loads";
const HOST: &str = "the coding agent runs or loads";
const SHELL: &str = "the shell or the editor runs or loads";

const GIT_NAMES: &[&str] = &[
    ".git",
    ".githooks",
    ".husky",
    ".gitattributes",
    ".gitmodules",
    ".gitconfig",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    "lefthook-local.yml",
    ".lefthook.yml",
];
const HOST_NAMES: &[&str] = &[
    ".claude",
    ".codex",
    ".gemini",
    ".cursor",
    ".agents",
    ".mcp.json",
    ".claude.json",
    ".lsp.json",
    ".worktreeinclude",
];
const SHELL_NAMES: &[&str] = &[".envrc", ".ripgreprc"];
const EDITOR_FILES: &[&str] = &["/.vscode/tasks.json", "/.vscode/settings.json"];
const SHELL_FILES: &[&str] =
    &[".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"];
pub const INSTRUCTIONS: &[&str] =
    &["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md"];

const HOST_SETTINGS: &[&str] =
    &["settings.json", "settings.local.json", "hooks.json", "config.toml"];
const HOST_EXTENSIONS: &[&str] = &["hooks", "agents", "commands", "skills"];
/// Settings that name files which are not run.
const NOT_RUN: &[&str] = &["permissions", "sandbox", "projects", "allowed", "exclude", "context"];
/// The last part of the names of git's settings that hold a command.
pub const GIT_COMMANDS: &[&str] = &[
    "fsmonitor",
    "pager",
    "editor",
    "external",
    "command",
    "cmd",
    "textconv",
    "clean",
    "smudge",
    "process",
    "driver",
    "helper",
    "program",
    "sshcommand",
    "askpass",
    "difffilter",
    "gitproxy",
    "uploadpack",
];

/// Who loads a path, by its name alone. `shown` is as the workspace shows it.
pub fn loader_by_name(shown: &str) -> Option<&'static str> {
    let path = format!("/{}", shown.to_ascii_lowercase());
    // A worktree of Claude Code's is a project like any other.
    let in_worktree = path.split_once("/.claude/worktrees/").and_then(|(before, rest)| {
        rest.split_once('/').map(|(_, inside)| format!("{before}/{inside}"))
    });
    let path = in_worktree.unwrap_or(path);
    // Windows drops dots and spaces at the end of a name, and macOS some unseen characters.
    let names = || {
        path.split('/')
            .map(|name| name.trim_end_matches(['.', ' ']).replace(|c: char| !c.is_ascii(), ""))
    };
    let has = |known: &[&str]| names().any(|name| known.contains(&name.as_str()));
    if has(GIT_NAMES) || path.ends_with("/head") {
        Some(GIT)
    } else if has(HOST_NAMES) {
        Some(HOST)
    } else if has(SHELL_NAMES) || EDITOR_FILES.iter().any(|end| path.ends_with(end)) {
        Some(SHELL)
    } else {
        None
    }
}

/// What settings and links point to, for the workspace and for one repository.
pub struct Setup {
    projects: Vec<PathBuf>,
    loaded: Loaded,
}

impl Setup {
    pub fn of(workspace: &Workspace<'_>, around: Option<Repository>) -> Self {
        let machine = workspace.machine;
        let mut finder = Finder { machine, loaded: Loaded::default() };
        let own = workspace.root.as_deref().and_then(Repository::around);
        let mut projects = Vec::from_iter(workspace.root.clone());
        let user = Configuration::of_the_user(machine);
        let mut repositories = Vec::from_iter(around);
        repositories.extend(own);
        repositories.dedup_by(|a, b| a.worktree == b.worktree);
        for repository in repositories {
            finder.add_git(&repository, &user);
            projects.extend(repository.worktree);
        }
        for file in &user.files {
            finder.add(file, GIT);
        }
        projects.dedup();
        for project in &projects {
            finder.add_hosts(project);
        }
        finder.add_shell();
        if let Some(cache) = &machine.cache {
            finder.add(cache, HOST);
        }
        Self { projects, loaded: finder.loaded }
    }

    /// Who loads a file. `real` is a resolved path.
    pub fn loader_of(&self, real: &Path) -> Option<&'static str> {
        if real.ancestors().skip(1).any(is_git_folder) {
            return Some(GIT);
        }
        // A project inside a host's folder is not part of the settings around it.
        let holds_its_project = |folder: &Path| {
            let in_worktrees = real
                .strip_prefix(folder.join("worktrees"))
                .is_ok_and(|inside| inside.iter().count() > 1);
            let mut projects = self.projects.iter().filter(|project| real.starts_with(project));
            folder.ends_with(".claude") && in_worktrees
                || projects.any(|project| project != folder && project.starts_with(folder))
        };
        let mut paths = self.loaded.paths.iter();
        let named = paths.find(|(path, _)| is_within(real, path) && !holds_its_project(path));
        named.map(|(_, loader)| *loader).or_else(|| self.loaded.implicit_loader_of(real))
    }
}

struct Finder<'a> {
    machine: &'a Machine,
    loaded: Loaded,
}

impl Finder<'_> {
    fn add(&mut self, path: &Path, loader: &'static str) {
        self.loaded.paths.insert(resolve(path), loader);
    }

    fn add_shell(&mut self) {
        let machine = self.machine;
        let start_up = SHELL_FILES.iter().filter_map(|name| Some(machine.home()?.join(name)));
        let named = ["BASH_ENV", "RIPGREP_CONFIG_PATH"]
            .into_iter()
            .filter_map(|name| machine.variable(name));
        let programs = machine.program_folders().into_iter().filter(|folder| folder.is_absolute());
        for path in start_up.chain(named.map(PathBuf::from)).chain(programs) {
            self.add(&path, SHELL);
        }
    }

    fn add_git(&mut self, repository: &Repository, user: &Configuration) {
        let base = repository.worktree.as_ref().unwrap_or(&repository.common_folder);
        let own = repository.configuration(self.machine);
        for file in &own.files {
            self.add(file, GIT);
        }
        let mut hook_folders = vec![repository.common_folder.join("hooks")];
        for setting in own.settings.iter().chain(&user.settings) {
            let named = || base.join(self.machine.expand_home(&setting.value));
            let (section, key) = setting.name.split_once('.').unwrap_or_default();
            match key {
                "hookspath" => hook_folders.push(named()),
                "attributesfile" | "templatedir" => self.add(&named(), GIT),
                _ if GIT_COMMANDS.contains(&key) || ["alias", "pager"].contains(&section) => {
                    self.add_command(&setting.value, base, GIT, 0);
                }
                _ => {}
            }
        }
        for folder in hook_folders {
            self.add(&folder, GIT);
            let mut hooks = Vec::from_iter(children(&folder));
            // Husky's hooks hand on to those in the folder above.
            if folder.ends_with("_")
                && let Some(above) = folder.parent()
            {
                hooks.extend(children(above));
            }
            for hook in hooks {
                if hook.path().extension().is_none_or(|extension| extension != "sample") {
                    self.add_script(&hook.path(), base, GIT, 0);
                }
            }
        }
    }

    fn add_hosts(&mut self, project: &Path) {
        let machine = self.machine;
        let of_the_user = [
            machine.folder("CLAUDE_CONFIG_DIR", ".claude"),
            machine.folder("CODEX_HOME", ".codex"),
            machine.folder("GEMINI_CLI_HOME", "").map(|home| home.join(".gemini")),
            Some("/etc/claude-code".into()),
            Some("/etc/gemini-cli".into()),
        ];
        let of_the_project =
            [".claude", ".codex", ".gemini", ".agents"].map(|name| project.join(name));
        for folder in of_the_user.into_iter().flatten().chain(of_the_project) {
            if folder.symlink_metadata().is_err() {
                continue;
            }
            self.add(&folder, HOST);
            for name in HOST_SETTINGS.iter().chain(&["managed-settings.json"]) {
                self.add_settings(&folder.join(name), project);
            }
            let extensions = HOST_EXTENSIONS.iter().flat_map(|name| children(&folder.join(name)));
            for entry in children(&folder).chain(extensions) {
                let is_instructions = INSTRUCTIONS.iter().any(|name| entry.file_name() == *name);
                if entry.file_type().is_ok_and(|kind| kind.is_symlink()) && !is_instructions {
                    self.add(&entry.path(), HOST);
                }
            }
        }
        self.add_settings(&project.join(".mcp.json"), project);
        // Claude Code keeps the user's MCP servers there, among much else.
        if let Some(file) = machine.home().map(|home| home.join(".claude.json")) {
            self.add(&file, HOST);
            let state: Value = serde_json::from_str(&read_small(&file)).unwrap_or_default();
            let here = state.get("projects").and_then(|all| all.get(project.to_str()?));
            if let Some(servers) = state.get("mcpServers") {
                self.add_commands_in(servers, project);
            }
            if let Some(servers) = here.and_then(|here| here.get("mcpServers")) {
                self.add_commands_in(servers, project);
            }
        }
    }

    fn add_settings(&mut self, file: &Path, project: &Path) {
        if file.symlink_metadata().is_err() {
            return;
        }
        self.add(file, HOST);
        let text = read_small(file);
        let settings = if file.extension().is_some_and(|extension| extension == "toml") {
            toml::from_str(&text).ok()
        } else {
            jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok()
        };
        // What cannot be parsed here may still mean something to the host.
        self.add_commands_in(&settings.unwrap_or(Value::String(text)), project);
    }

    /// Any text counts, so that a setting which a host adds later is covered too.
    fn add_commands_in(&mut self, settings: &Value, project: &Path) {
        match settings {
            Value::String(text) => self.add_command(text, project, HOST, 0),
            Value::Array(items) => {
                for item in items {
                    self.add_commands_in(item, project);
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    if !NOT_RUN.contains(&name.as_str()) {
                        self.add_commands_in(member, project);
                    }
                }
            }
            _ => {}
        }
    }
}
