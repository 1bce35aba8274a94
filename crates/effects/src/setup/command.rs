//! The files that a configured command runs, and those that they load in turn.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{Finder, HOST};
use crate::path::{exists, read_small, resolve};

/// Programs that take what they run from a file, without naming it.
const RUNNERS: &[(&[&str], &[&str])] = &[
    (&["make"], &["GNUmakefile", "Makefile"]),
    (&["just"], &["justfile"]),
    (&["mise"], &["mise.toml", ".mise.toml"]),
];
const PACKAGE_RUNNERS: &[&str] = &["npm", "npx", "pnpm", "yarn", "bun", "bunx"];
/// What an import of `./name` may mean.
const MODULE_ENDINGS: &[&str] = &[".js", ".mjs", ".cjs", ".ts", ".rb", "/index.js", "/index.ts"];
const DEEPEST: usize = 4;
const MOST_FILES: usize = 2000;
const LONGEST_SCRIPT: u64 = 256 << 10;

#[derive(Default)]
pub struct Loaded {
    /// Resolved, each with who loads it and all below it.
    pub paths: BTreeMap<PathBuf, &'static str>,
    /// Python looks here first for any module, also one of its own.
    python_folders: BTreeMap<PathBuf, &'static str>,
    /// A tool's configuration may be code: each is the start of a path, such as `prettier.config.`.
    starts: Vec<String>,
}

impl Loaded {
    pub fn implicit_loader_of(&self, real: &Path) -> Option<&'static str> {
        if self.starts.iter().any(|start| real.to_string_lossy().starts_with(start)) {
            return Some(HOST);
        }
        let module = if real.ends_with("__init__.py") { real.parent()? } else { real };
        let is_new_module = real.extension()? == "py" && !exists(real);
        if !is_new_module {
            return None;
        }
        self.python_folders.get(module.parent()?).copied()
    }
}

impl Finder<'_> {
    /// Adds the files that a command runs. At depth 0, that includes those that do not exist yet.
    pub fn add_command(&mut self, command: &str, base: &Path, loader: &'static str, depth: usize) {
        let unquoted = command.replace(['"', '\''], "");
        let rough = unquoted.split(|c: char| c.is_whitespace() || ";&|<>()`=,![]".contains(c));
        let mut words = shlex::split(command).unwrap_or_default();
        words.retain(|word| word.contains(' '));
        words.extend(rough.filter(|word| !word.is_empty()).map(str::to_owned));
        let mut bases = vec![base.to_owned()];
        let mut before = "";
        for word in &words {
            let word = word.trim_start_matches('@');
            if ["cd", "-C", "--prefix", "--cwd", "--directory"].contains(&before) && bases.len() < 8
            {
                bases.push(self.named_by(word, base));
            }
            for base in &bases {
                self.add_word(word, before, base, loader, depth);
                // A hook of git's runs only with a command that is known to run project code.
                if loader == HOST {
                    self.add_runner(word, &words, base, depth);
                }
            }
            before = word;
        }
    }

    fn add_word(
        &mut self,
        word: &str,
        before: &str,
        base: &Path,
        loader: &'static str,
        depth: usize,
    ) {
        let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_script = twokey_inspect::SCRIPT_EXTENSIONS.contains(&extension);
        let path = self.named_by(word, base);
        let is_run = match depth {
            0 => is_script || word.contains('/') || before.ends_with("sh") && path.is_file(),
            _ => {
                (is_script || word.starts_with("./") || word.contains('/') && extension.is_empty())
                    && path.is_file()
            }
        };
        if is_run && !word.contains("://") && !path.is_dir() {
            self.add_script(&path, base, loader, depth);
        }
        if before == "-m" {
            self.loaded.python_folders.insert(resolve(base), loader);
        }
        let mut modules = Vec::new();
        if ["-m", "import", "from"].contains(&before) && !word.contains('/') {
            let module = base.join(word.trim_start_matches('.').replace('.', "/"));
            modules.extend([
                module.with_extension("py"),
                module.join("__init__.py"),
                module.join("__main__.py"),
            ]);
        }
        if word.starts_with("./") || word.starts_with("../") {
            modules
                .extend(MODULE_ENDINGS.iter().map(|ending| base.join(format!("{word}{ending}"))));
        }
        for module in modules.iter().filter(|module| module.is_file()) {
            self.add_script(module, base, loader, depth);
        }
    }

    fn add_runner(&mut self, word: &str, words: &[String], base: &Path, depth: usize) {
        for (_, files) in RUNNERS.iter().filter(|(names, _)| names.contains(&word)) {
            for file in *files {
                self.add_script(&base.join(file), base, HOST, depth);
            }
        }
        if !PACKAGE_RUNNERS.contains(&word) || depth >= DEEPEST {
            return;
        }
        let package = base.join("package.json");
        self.add(&package, HOST);
        self.add(&base.join("node_modules"), HOST);
        let package: Value = serde_json::from_str(&read_small(&package)).unwrap_or_default();
        for name in words.iter().skip_while(|other| *other != word).skip(1).take(3) {
            let body = package.get("scripts").and_then(|scripts| scripts.get(name)?.as_str());
            let tool = body.unwrap_or(name).split_whitespace().next().unwrap_or_default();
            let starts = [format!("{tool}.config."), format!(".{tool}rc")];
            self.loaded.starts.extend(
                starts.map(|start| resolve(base).join(start).to_string_lossy().into_owned()),
            );
            if let Some(body) = body {
                self.add_command(body, base, HOST, depth + 1);
            }
        }
    }

    /// A variable at the start, such as `$CLAUDE_PROJECT_DIR`, is taken to be the project.
    fn named_by(&self, word: &str, base: &Path) -> PathBuf {
        match word.split_once('/') {
            Some(("$HOME" | "${HOME}", rest)) => self.machine.expand_home(&format!("~/{rest}")),
            Some((first, rest)) if first.starts_with('$') => base.join(rest),
            // What is left of `$(git rev-parse --show-toplevel)/script`.
            Some(("", rest)) if !Path::new(word).exists() && base.join(rest).exists() => {
                base.join(rest)
            }
            _ => base.join(self.machine.expand_home(word)),
        }
    }

    /// Adds a script, and the scripts that it calls in turn.
    pub fn add_script(&mut self, script: &Path, base: &Path, loader: &'static str, depth: usize) {
        let real = resolve(script);
        let is_new = self.loaded.paths.insert(real.clone(), loader).is_none();
        let folder = real.parent().unwrap_or(base);
        if real.extension().is_some_and(|extension| extension == "py") {
            self.loaded.python_folders.insert(folder.to_owned(), loader);
        }
        let is_short = real.metadata().is_ok_and(|found| found.len() <= LONGEST_SCRIPT);
        if is_new && is_short && depth < DEEPEST && self.loaded.paths.len() < MOST_FILES {
            let text = read_small(&real);
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let code = Vec::from_iter(lines).join("\n");
            self.add_command(&code, base, loader, depth + 1);
            if folder != base {
                self.add_command(&code, folder, loader, depth + 1);
            }
        }
    }
}
