//! What git, the host or the shell runs or loads by itself. To write there is to run code later,
//! with no call that anyone sees.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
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
/// Programs that take what they run from a file, without naming it.
const RUNNERS: &[(&[&str], &[&str])] = &[
    (&["npm", "pnpm", "yarn", "bun"], &["package.json"]),
    (&["make"], &["GNUmakefile", "Makefile"]),
    (&["just"], &["justfile"]),
    (&["mise"], &["mise.toml", ".mise.toml"]),
];
const DEEPEST_SCRIPT: usize = 3;
const MOST_FILES: usize = 2000;

/// Who loads a path, by its name alone. `shown` is as the workspace shows it.
pub fn role_by_name(shown: &str) -> Option<&'static str> {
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
    } else {
        (has(SHELL_NAMES) || EDITOR_FILES.iter().any(|end| path.ends_with(end))).then_some(SHELL)
    }
}

/// Who loads a file, by where settings and links point. `real` is a resolved path.
pub fn role_on_disk(real: &Path, workspace: &Workspace<'_>) -> Option<&'static str> {
    if real.ancestors().skip(1).any(is_git_folder) {
        return Some(GIT);
    }
    let machine = workspace.machine;
    let mut setup = Setup { workspace, loaded: BTreeMap::new() };
    let around = Repository::around(real);
    let own = workspace.root.as_deref().and_then(Repository::around);
    let mut projects = Vec::from_iter(workspace.root.clone());
    let user = Configuration::of_the_user(machine);
    let mut repositories = Vec::from_iter(around.into_iter().chain(own));
    repositories.dedup_by(|a, b| a.worktree == b.worktree);
    for repository in repositories {
        setup.add_git(&repository, &user);
        projects.extend(repository.worktree);
    }
    user.files.iter().for_each(|file| setup.add(file, GIT));
    projects.dedup();
    for project in &projects {
        setup.add_hosts(project);
    }
    for name in SHELL_FILES {
        machine.home().inspect(|home| setup.add(&home.join(name), SHELL));
    }
    for folder in machine.program_folders().iter().filter(|folder| folder.is_absolute()) {
        if real.parent().is_some_and(|parent| parent.file_name() == folder.file_name()) {
            setup.add(folder, SHELL);
        }
    }
    for variable in ["BASH_ENV", "RIPGREP_CONFIG_PATH"] {
        machine.variable(variable).inspect(|file| setup.add(file.as_ref(), SHELL));
    }
    machine.cache.as_ref().inspect(|cache| setup.add(cache, HOST));
    // A worktree inside `.claude` is not part of the settings around it.
    let holds_project = |folder: &Path| {
        projects.iter().any(|project| {
            project != folder && project.starts_with(folder) && real.starts_with(project)
        })
    };
    let mut roles = setup.loaded.iter();
    roles.find(|(path, _)| is_within(real, path) && !holds_project(path)).map(|(_, role)| *role)
}

struct Setup<'a> {
    workspace: &'a Workspace<'a>,
    loaded: BTreeMap<PathBuf, &'static str>,
}

impl Setup<'_> {
    fn add(&mut self, path: &Path, role: &'static str) {
        self.loaded.insert(resolve(path), role);
    }

    fn add_git(&mut self, repository: &Repository, user: &Configuration) {
        let base = repository.worktree.as_ref().unwrap_or(&repository.common_folder);
        let own = repository.configuration(self.workspace.machine);
        own.files.iter().for_each(|file| self.add(file, GIT));
        let mut hook_folders = vec![repository.common_folder.join("hooks")];
        for setting in own.settings.iter().chain(&user.settings) {
            let named = || base.join(self.workspace.machine.expand_home(&setting.value));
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
            // Husky's hooks hand on to those in the folder above.
            let above = folder.parent().filter(|_| folder.ends_with("_"));
            for hook in children(&folder).chain(above.into_iter().flat_map(children)) {
                if hook.path().extension().is_none_or(|extension| extension != "sample") {
                    self.add_script(&hook.path(), base, GIT, 0);
                }
            }
        }
    }

    fn add_hosts(&mut self, project: &Path) {
        let machine = self.workspace.machine;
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
            for servers in
                [Some(&state), here].into_iter().filter_map(|part| part?.get("mcpServers"))
            {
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
        let settings = match file.extension().is_some_and(|extension| extension == "toml") {
            true => toml::from_str(&text).ok(),
            false => jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok(),
        };
        // What cannot be parsed here may still mean something to the host.
        self.add_commands_in(&settings.unwrap_or(Value::String(text)), project);
    }

    /// Any text counts, so that a setting which a host adds later is covered too.
    fn add_commands_in(&mut self, settings: &Value, project: &Path) {
        match settings {
            Value::String(text) => self.add_command(text, project, HOST, 0),
            Value::Array(items) => {
                items.iter().for_each(|item| self.add_commands_in(item, project))
            }
            Value::Object(members) => {
                for (_, member) in
                    members.iter().filter(|(name, _)| !NOT_RUN.contains(&name.as_str()))
                {
                    self.add_commands_in(member, project);
                }
            }
            _ => {}
        }
    }

    /// The files that a command names, whether or not they exist yet.
    fn add_command(&mut self, command: &str, base: &Path, role: &'static str, depth: usize) {
        let unquoted = command.replace(['"', '\''], "");
        let rough = unquoted.split(|c: char| c.is_whitespace() || ";&|<>()`=,![]".contains(c));
        let mut words = shlex::split(command).unwrap_or_default();
        words.retain(|word| word.contains(' '));
        words.extend(rough.filter(|word| !word.is_empty()).map(str::to_owned));
        let mut before = "";
        for word in &words {
            let path = self.named_by(word, base);
            let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
            let is_script = twokey_policy::SCRIPT_EXTENSIONS.contains(&extension);
            let is_run = match depth {
                0 => is_script || word.contains('/') || before.ends_with("sh") && path.is_file(),
                _ => {
                    (is_script
                        || word.contains('/') && extension.is_empty()
                        || word.starts_with("./"))
                        && path.is_file()
                }
            };
            if is_run && !word.contains("://") && !path.is_dir() {
                self.add_script(&path, base, role, depth);
            }
            if before == "-m" {
                let module = base.join(word.replace('.', "/"));
                self.add(&module.with_extension("py"), role);
                self.add(&module, role);
            }
            // A hook of git's runs only with a command that is known to run project code.
            for (_, files) in
                RUNNERS.iter().filter(|(names, _)| role == HOST && names.contains(&word.as_str()))
            {
                files.iter().for_each(|file| self.add(&base.join(file), role));
            }
            before = word;
        }
    }

    /// A variable at the start, such as `$CLAUDE_PROJECT_DIR`, is taken to be the project.
    fn named_by(&self, word: &str, base: &Path) -> PathBuf {
        let machine = self.workspace.machine;
        match word.split_once('/') {
            Some(("$HOME" | "${HOME}", rest)) => machine.expand_home(&format!("~/{rest}")),
            Some((first, rest)) if first.starts_with('$') => base.join(rest),
            // What is left of `$(git rev-parse --show-toplevel)/script`.
            Some(("", rest)) if !Path::new(word).exists() && base.join(rest).exists() => {
                base.join(rest)
            }
            _ => base.join(machine.expand_home(word)),
        }
    }

    /// With the scripts that it calls in turn.
    fn add_script(&mut self, script: &Path, base: &Path, role: &'static str, depth: usize) {
        const LONGEST_SCRIPT: u64 = 64 << 10;
        let real = resolve(script);
        let is_new = self.loaded.insert(real.clone(), role).is_none();
        let is_short = real.metadata().is_ok_and(|found| found.len() <= LONGEST_SCRIPT);
        if is_new && is_short && depth < DEEPEST_SCRIPT && self.loaded.len() < MOST_FILES {
            let text = read_small(&real);
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let code = Vec::from_iter(lines).join("\n");
            for folder in [Some(base), real.parent()].into_iter().flatten() {
                self.add_command(&code, folder, role, depth + 1);
            }
        }
    }
}
