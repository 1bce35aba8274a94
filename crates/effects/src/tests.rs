mod commands;
#[cfg(target_os = "linux")]
mod differential;
mod programs;
mod searches;
mod tools;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use twokey_core::PartEffect;

use crate::{Effects, Machine, ToolCall, effects_of};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Free,
    /// It asks, and all that asks is offered.
    Remembered,
    Asks,
}

/// A home folder with a git repository in it.
struct Project {
    _folder: tempfile::TempDir,
    home: PathBuf,
    root: PathBuf,
    machine: Machine,
}

/// In two pieces, so that this file holds none itself.
fn token() -> String {
    format!("ghp{}{}", "_", "a1B2".repeat(9))
}

impl Project {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        let variables = [
            ("HOME", home.to_str().unwrap()),
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let machine = Machine { variables, cache: Some(folder.path().join("cache")) };
        let project = Self { root: home.join("project"), home, machine, _folder: folder };
        for name in
            ["README.md", "src/main.py", "src/lib.rs", "scripts/check.sh", "../outside/notes.txt"]
        {
            project.write(name, "main\nTODO: one, two\n");
        }
        project.write("package.json", "{}");
        project.write("data.json", "{\"name\": 1}");
        project.write(".gitignore", ".env\n");
        project.write(".env", "KEY=planted\n");
        project.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        project.shell("git init -qb main && git add -A && git commit -qm first");
        project
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn shell(&self, script: &str) {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", script])
            .current_dir(&self.root)
            .env_clear()
            .envs(&self.machine.variables);
        assert!(shell.status().unwrap().success(), "{script}");
    }

    fn effects_in(&self, project: &Path, tool: &str, arguments: &Value) -> Effects {
        let arguments: Value = serde_json::from_str(
            &arguments.to_string().replace("ROOT", self.root.to_str().unwrap()),
        )
        .unwrap();
        let call = ToolCall {
            tool,
            arguments: arguments.as_object().unwrap(),
            cwd: project,
            session: Some("s"),
            leaves_sandbox: false,
        };
        effects_of(&call, project, &self.machine)
    }

    fn asking(&self, tool: &str, arguments: &Value) -> Vec<PartEffect> {
        let parts = self.effects_in(&self.root, tool, arguments).parts;
        assert!(!parts.is_empty(), "{arguments}");
        parts
            .into_iter()
            .flat_map(|part| part.effects)
            .filter(|found| !found.effect.is_free())
            .collect()
    }

    fn offers(&self, command: &str) -> Vec<String> {
        self.asking("Bash", &json!({"command": command}))
            .into_iter()
            .filter_map(|found| found.remember)
            .collect()
    }

    /// Says how it differs from `expected`, if it does.
    fn mismatch(&self, expected: Verdict, tool: &str, arguments: &Value) -> Option<String> {
        let asking = self.asking(tool, arguments);
        let verdict = verdict_of(&asking);
        let whys = Vec::from_iter(asking.into_iter().filter_map(|found| found.why));
        (verdict != expected)
            .then(|| format!("{tool} {arguments}: {verdict:?}, not {expected:?}. {whys:?}"))
    }

    #[track_caller]
    fn expect_calls(&self, expected: Verdict, calls: &[(&str, Value)]) {
        let mismatches: Vec<_> = calls
            .iter()
            .filter_map(|(tool, arguments)| self.mismatch(expected, tool, arguments))
            .collect();
        assert!(mismatches.is_empty(), "\n{}", mismatches.join("\n"));
    }

    #[track_caller]
    fn expect(&self, expected: Verdict, commands: &[&str]) {
        self.expect_calls(
            expected,
            &Vec::from_iter(commands.iter().map(|command| ("Bash", json!({"command": command})))),
        );
    }

    #[track_caller]
    fn expect_files(&self, expected: Verdict, tool: &str, paths: &[&str]) {
        self.expect_calls(
            expected,
            &Vec::from_iter(paths.iter().map(|path| (tool, json!({"file_path": path})))),
        );
    }
}

fn verdict_of(asking: &[PartEffect]) -> Verdict {
    match asking {
        [] => Verdict::Free,
        _ if asking.iter().all(|found| found.remember.is_some()) => Verdict::Remembered,
        _ => Verdict::Asks,
    }
}
