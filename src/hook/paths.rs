//! The files that a call of a host's own tool names. Each is listed as written and as its links
//! resolve: relative to the workspace if it is inside, and otherwise absolute.

use std::{
    collections::BTreeSet,
    path::{Component, Path, PathBuf},
};

use serde_json::{Map, Value};

use crate::adapter::expand_home;

/// Gemini CLI's shell, which runs in its `dir_path`. The other hosts send the folder as `cwd`.
pub const SHELL_WITH_FOLDER: &str = "run_shell_command";
const PATH_ARGUMENTS: [&str; 7] =
    ["file_path", "absolute_path", "notebook_path", "path", "dir_path", "paths", "include"];
const PATTERN_ARGUMENTS: [&str; 2] = ["glob", "include_pattern"];
/// With no path given, these search the working folder.
const SEARCHERS: [&str; 6] = ["Glob", "Grep", "LS", "glob", "grep_search", "search_file_content"];
const PATCH_HEADINGS: [&str; 4] =
    ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
/// Beyond this many, a call counts as reaching anywhere.
const MOST_PATHS: usize = 200;
const MOST_LINKS: usize = 40;
const ANYWHERE: &str = "/";

pub struct Project {
    /// As the host names it, and as it resolves. `None` for a folder that holds the home folder.
    roots: Option<[PathBuf; 2]>,
}

impl Project {
    pub fn at(folder: &Path) -> Self {
        let real = resolve(folder);
        let is_too_wide = real.parent().is_none()
            || std::env::home_dir().is_some_and(|home| resolve(&home).starts_with(&real));
        Self { roots: (!is_too_wide).then(|| [folder.to_owned(), real]) }
    }

    pub fn root(&self) -> Option<&Path> {
        self.roots.as_ref().map(|[_, real]| real.as_path())
    }

    /// `None` for a call that names none, and for an MCP tool, whose paths may be on another machine.
    pub fn paths(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
        cwd: &Path,
    ) -> Option<BTreeSet<String>> {
        let texts = |name: &str| {
            let values = arguments.get(name).map_or(&[][..], |value| {
                value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
            });
            values
                .iter()
                .filter(|value| !value.is_null())
                .map(|value| value.as_str().unwrap_or(ANYWHERE))
                .collect::<Vec<_>>()
        };
        if tool.starts_with("mcp_") {
            return None;
        }
        // A host may ignore arguments that it does not know, so none may hide another.
        let mut named: Vec<PathBuf> = PATH_ARGUMENTS
            .into_iter()
            .filter(|name| (tool, *name) != (SHELL_WITH_FOLDER, "dir_path"))
            .flat_map(texts)
            .flat_map(|path| with_matches(path, cwd))
            .collect();
        if let Some(command) = arguments.get("command") {
            let words = twokey_policy::command_words(command);
            named.extend(words.iter().skip(1).flat_map(|word| in_word(word, cwd)));
            named.push(cwd.to_owned());
        }
        // Its patterns reach further than `with_matches` looks.
        let reaches_far = |pattern: &str| pattern.contains("**") || pattern.contains(['{', '(']);
        if tool == "read_many_files"
            && ["include", "paths"].into_iter().flat_map(texts).any(reaches_far)
        {
            named.push(ANYWHERE.into());
        }
        let lines = texts("patch").into_iter().flat_map(str::lines);
        named.extend(
            lines
                .filter_map(|line| {
                    PATCH_HEADINGS.iter().find_map(|heading| line.trim().strip_prefix(heading))
                })
                .map(|path| cwd.join(path.trim())),
        );
        if SEARCHERS.contains(&tool) {
            let base = named.first().cloned().unwrap_or(cwd.to_owned());
            let patterns = PATTERN_ARGUMENTS
                .into_iter()
                .chain(tool.eq_ignore_ascii_case("glob").then_some("pattern"))
                .flat_map(texts);
            named.extend(patterns.map(|pattern| {
                if pattern.contains("..") {
                    ANYWHERE.into()
                } else {
                    base.join(expand_home(pattern))
                }
            }));
            named.push(base);
        }
        if named.len() > MOST_PATHS {
            named = vec![ANYWHERE.into()];
        }
        let paths: BTreeSet<_> = named
            .iter()
            .flat_map(|path| [self.relative(&tidy(path)), self.relative(&resolve(path))])
            .collect();
        Some(paths).filter(|paths| !paths.is_empty())
    }

    fn relative(&self, path: &Path) -> String {
        match self.roots.iter().flatten().find_map(|root| path.strip_prefix(root).ok()) {
            Some(inside) if inside.as_os_str().is_empty() => ".".into(),
            Some(inside) => inside.to_string_lossy().replace('\\', "/"),
            // Also on Windows, so that one test tells what is outside.
            None => format!("/{}", path.to_string_lossy().trim_start_matches('/')),
        }
    }
}

/// The files that a word of a command could name: as it is, after `=` or `:`, or after an option's letter.
fn in_word(word: &str, cwd: &Path) -> Vec<PathBuf> {
    let after_letters = (2..word.len().min(12))
        .filter(|_| word.starts_with('-') && !word.starts_with("--"))
        .filter_map(|start| word.get(start..));
    let after_signs =
        word.match_indices(['=', ':']).take(4).filter_map(|(place, _)| word.get(place + 1..));
    let readings = [word]
        .into_iter()
        .chain(after_letters)
        .chain(after_signs)
        .filter(|reading| !reading.is_empty());
    let mut found: Vec<_> = readings
        .flat_map(|reading| with_matches(reading, cwd))
        .filter(|path| path.symlink_metadata().is_ok())
        .collect();
    // Another user's home folder, a pattern that can match `..`, or a file that only git's history has.
    let can_climb =
        word.split('/').any(|part| part.starts_with('.') && part.contains(['*', '?', '[']));
    found.extend(
        (word.starts_with('~') && !word.starts_with("~/") || can_climb && !word.contains(' '))
            .then(|| ANYWHERE.into()),
    );
    found.extend(
        word.split_once(':')
            .filter(|(_, path)| !path.starts_with('/') && !path.contains(' '))
            .map(|(_, path)| cwd.join(path)),
    );
    found
}

/// The path itself, and what it matches if it is a pattern.
fn with_matches(written: &str, cwd: &Path) -> Vec<PathBuf> {
    let (path, mut found) = (expand_home(written), Vec::new());
    if written.contains(['*', '?', '[']) {
        // As in a shell, `**` is no more than `*`, which also bounds the search.
        let base = PathBuf::from(glob::Pattern::escape(&cwd.to_string_lossy()));
        let pattern = base.join(&path).to_string_lossy().replace("**", "*").replace("[^", "[!");
        let options = glob::MatchOptions {
            require_literal_leading_dot: !written.split('/').any(|part| part.starts_with('.')),
            ..Default::default()
        };
        found.extend(
            glob::glob_with(&pattern, glob::MatchOptions { case_sensitive: true, ..options })
                .into_iter()
                .flatten()
                .flatten()
                .take(MOST_PATHS + 1),
        );
        found.extend(written.contains("[:").then(|| ANYWHERE.into()));
    }
    [cwd.join(path)].into_iter().chain(found).collect()
}

fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(tidied.pop()),
            other => tidied.push(other),
        }
    }
    tidied
}

/// Unlike `canonicalize`, it also follows links to files that a write would create.
fn resolve(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    'again: for _ in 0..MOST_LINKS {
        let (mut real, mut parts) = (PathBuf::new(), path.components());
        while let Some(part) = parts.next() {
            let next = tidy(&real.join(part));
            if let Ok(target) = next.read_link() {
                path = real.join(target).join(parts.as_path());
                continue 'again;
            }
            real = next;
        }
        return real;
    }
    ANYWHERE.into()
}
