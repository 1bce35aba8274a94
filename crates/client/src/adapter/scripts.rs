//! The local scripts that a command names, by digest, so that an approval covers their content too.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};
use twokey_inspect::CodeOrigin;

const INTERPRETERS: &[&str] = &[
    ".", "awk", "bash", "bun", "dash", "deno", "ksh", "lua", "node", "perl", "php", "pwsh",
    "python", "ruby", "sh", "source", "zsh",
];
const MOST_FOLDERS: usize = 32;
const MOST_SCRIPTS: usize = 1000;

/// From each script's path to its SHA-256. What those scripts load in turn is not followed.
pub fn scripts(command: &Value, cwd: &Path) -> Result<BTreeMap<String, String>> {
    let (shell, parsed) = twokey_inspect::read_command(command);
    let origins = twokey_inspect::code_origins(command);
    let is_run = |word: &str| {
        origins.iter().any(|origin| matches!(origin, CodeOrigin::File { path, .. } if path == word))
    };
    // The parser leaves out redirections, and all of a command that it is unsure of.
    let pieces = command
        .as_array()
        .map_or(std::slice::from_ref(command), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str);
    let rough = pieces
        .flat_map(|text| text.split(|c: char| c.is_whitespace() || ";&|<>()'\"`=".contains(c)))
        .filter(|word| !word.is_empty());
    // A list's words are whole as they stand, spaces and all.
    let listed = command.as_array().into_iter().flatten().filter_map(Value::as_str);
    let words: Vec<&str> = listed.chain(parsed.iter().map(String::as_str)).chain(rough).collect();

    let mut folders = vec![cwd.to_owned()];
    let mut found = BTreeMap::new();
    let mut follows_interpreter = false;
    let mut before = "";
    for &word in &words {
        if ["cd", "pushd", "-C"].contains(&before) {
            let entered: Vec<_> = folders
                .iter()
                .map(|folder| folder.join(expand_home(word)))
                .filter(|folder| folder.is_dir())
                .collect();
            folders.extend(entered.into_iter().take(MOST_FOLDERS.saturating_sub(folders.len())));
        }
        let is_interpreter =
            |word: &str| INTERPRETERS.contains(&word) || INTERPRETERS.contains(&program_name(word));
        follows_interpreter =
            is_interpreter(before) || follows_interpreter && before.starts_with('-');
        // A guess only where the parser cannot tell: `grep node app.log` runs no file.
        let is_code =
            is_run(word) || follows_interpreter && (!shell.programs_complete || before == "-f");
        for path in folders.iter().map(|folder| folder.join(expand_home(word))) {
            let path: PathBuf = path.components().collect();
            let name = path.to_string_lossy().into_owned();
            if !found.contains_key(&name) && path.is_file() && (is_code || is_script(&path, cwd)) {
                ensure!(
                    found.len() < MOST_SCRIPTS,
                    "the command names more than {MOST_SCRIPTS} scripts"
                );
                found.insert(
                    name,
                    digest(&path)
                        .with_context(|| format!("cannot read the script {}", path.display()))?,
                );
            }
        }
        before = word;
    }
    // A script of one's own that is run by its bare name.
    let programs = shell.programs.iter().map(String::as_str).chain(words.first().copied());
    for path in programs.filter_map(on_path).filter(|path| starts_with_interpreter(path)) {
        found.insert(path.to_string_lossy().into_owned(), digest(&path)?);
    }
    Ok(found)
}

fn expand_home(word: &str) -> PathBuf {
    let in_home = if word == "~" { Some("") } else { word.strip_prefix("~/") };
    if let Some(rest) = in_home
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest);
    }
    word.into()
}

/// `/usr/bin/python3.12` is `python`.
fn program_name(word: &str) -> &str {
    word.rsplit('/')
        .next()
        .unwrap_or(word)
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn is_script(path: &Path, cwd: &Path) -> bool {
    reads_as_a_script(path) || path.starts_with(cwd) && is_executable(path)
}

/// By its own name or first line, whatever a command does with it.
pub fn reads_as_a_script(path: &Path) -> bool {
    let extension = path
        .extension()
        .and_then(|extension| extension.to_str())
        .unwrap_or_default()
        .to_lowercase();
    twokey_inspect::SCRIPT_EXTENSIONS.contains(&extension.as_str()) || starts_with_interpreter(path)
}

fn starts_with_interpreter(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_executable(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "exe")
}

fn on_path(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return None;
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file() && is_executable(path))
}

fn digest(path: &Path) -> std::io::Result<String> {
    let mut file = File::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0_u8; 1 << 16];
    loop {
        let length = file.read(&mut buffer)?;
        if length == 0 {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(buffer.get(..length).unwrap_or_default());
    }
}
