//! The hosts' tools for files. Each path is judged in every way that a host could read it.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;
use serde_json::Value;
use twokey_core::EffectKind;

use super::ToolCall;
use crate::{
    path::{exists, resolve},
    search::{Rules, Search},
    survey::Survey,
};

/// All of these are checked: a host ignores those that it does not know, so a harmless path in one
/// must not hide the path in another.
const PATH_ARGUMENTS: &[&str] = &[
    "file_path",
    "filePath",
    "absolute_path",
    "notebook_path",
    "path",
    "dir_path",
    "paths",
    "include",
];
const PATCH_HEADINGS: &[&str] =
    &["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
const WILDCARDS: [char; 6] = ['*', '?', '[', '{', '(', '!'];

/// Returns whether it is such a tool.
pub fn survey(call: &ToolCall<'_>, survey: &mut Survey<'_>) -> bool {
    let judge: fn(&ToolCall<'_>, &mut Survey<'_>) -> Option<()> = match call.tool {
        "Read" | "NotebookRead" | "LSP" | "view_image" | "read_file" => read,
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" | "write_file" | "replace" => edit,
        "apply_patch" => patch,
        "LS" | "Glob" | "list_directory" | "glob" => list,
        "Grep" | "grep_search" | "search_file_content" => search,
        "read_many_files" => read_many,
        _ => return false,
    };
    if judge(call, survey).is_none() || survey.effects.is_empty() {
        survey.unknown("does not say plainly which files it uses");
    }
    true
}

pub fn name_files(call: &ToolCall<'_>, survey: &mut Survey<'_>) {
    for path in paths(call, PATH_ARGUMENTS, survey).into_iter().flatten() {
        survey.locate(&path);
    }
}

/// `None` if one is not text.
fn texts<'a>(call: &ToolCall<'a>, names: &[&str]) -> Option<Vec<&'a str>> {
    let values = names.iter().filter_map(|name| call.arguments.get(*name));
    let items = values
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    items.filter(|item| !item.is_null()).map(Value::as_str).collect()
}

fn paths(call: &ToolCall<'_>, names: &[&str], survey: &Survey<'_>) -> Option<Vec<PathBuf>> {
    let mut found = BTreeSet::new();
    for reading in readings(texts(call, names)?)? {
        found.insert(survey.workspace.machine.expand_home(&reading));
        // The hosts take out `..` before they follow links, and the system after.
        found.insert(crate::path::tidy(&survey.cwd.join(reading)));
    }
    Some(Vec::from_iter(found))
}

/// Claude Code trims a path. Gemini CLI also drops NUL and a leading `@`, and decodes escapes.
fn readings(written: Vec<&str>) -> Option<BTreeSet<String>> {
    const MOST_READINGS: usize = 1000;
    let mut pending = Vec::from_iter(written.into_iter().map(|path| path.replace('\0', "")));
    let mut found = BTreeSet::new();
    while let Some(path) = pending.pop() {
        if path.to_ascii_lowercase().starts_with("file:") || found.len() > MOST_READINGS {
            return None;
        }
        if found.insert(path.clone()) {
            pending.push(path.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').into());
            pending.push(percent_decode_str(&path).decode_utf8_lossy().replace('\0', ""));
            if let Some(rest) = path.strip_prefix('@') {
                pending.push(rest.trim_start_matches(['/', '\\']).to_owned());
                if rest.starts_with("//") {
                    pending.push(rest.to_owned());
                }
            }
        }
    }
    Some(found)
}

pub fn is_rewritten(path: &str) -> bool {
    path.starts_with('~') || readings(vec![path]).is_none_or(|readings| readings.len() > 1)
}

/// Plans, and the long results that Claude Code saves for this session to read.
fn is_the_hosts_own(path: &Path, call: &ToolCall<'_>, survey: &mut Survey<'_>) -> bool {
    let machine = survey.workspace.machine;
    let real = resolve(&survey.cwd.join(path));
    let within = |folder: Option<PathBuf>, steps: &[&str]| {
        let inside =
            folder.and_then(|folder| Some(real.strip_prefix(resolve(&folder)).ok()?.to_owned()));
        inside.is_some_and(|inside| {
            inside.iter().count() == steps.len()
                && inside.iter().zip(steps).all(|(name, step)| *step == "*" || name == *step)
        })
    };
    let claude = || machine.folder("CLAUDE_CONFIG_DIR", ".claude");
    let gemini = machine.folder("GEMINI_CLI_HOME", "").map(|home| home.join(".gemini"));
    let is_plan = real.extension().is_some_and(|extension| extension == "md")
        && (within(claude(), &["plans", "*"]) || within(gemini, &["tmp", "*", "*", "plans", "*"]));
    let is_result = call.tool == "Read"
        && call.session.is_some_and(|session| {
            session != "*" && within(claude(), &["projects", "*", session, "tool-results", "*"])
        });
    if is_plan || is_result {
        survey.locate(path);
        survey.free(EffectKind::Housekeeping);
    }
    is_plan || is_result
}

fn read(call: &ToolCall<'_>, survey: &mut Survey<'_>) -> Option<()> {
    for path in paths(call, PATH_ARGUMENTS, survey)? {
        if !is_the_hosts_own(&path, call, survey) {
            survey.read(path);
        }
    }
    Some(())
}

fn edit(call: &ToolCall<'_>, survey: &mut Survey<'_>) -> Option<()> {
    for path in paths(call, PATH_ARGUMENTS, survey)? {
        if call.tool == "replace" && path.is_relative() && !exists(&survey.cwd.join(&path)) {
            survey.unknown(format!(
                "names {}, which is not there, so the host would pick any file whose path ends so",
                path.display()
            ));
        }
        if !is_the_hosts_own(&path, call, survey) {
            survey.edit(path);
        }
    }
    Some(())
}

fn patch(call: &ToolCall<'_>, survey: &mut Survey<'_>) -> Option<()> {
    let mut named = BTreeSet::new();
    for line in texts(call, &["patch", "command", "input"])?.into_iter().flat_map(str::lines) {
        if let Some(path) =
            PATCH_HEADINGS.iter().find_map(|heading| line.trim().strip_prefix(heading))
        {
            // Codex keeps all but the first space.
            for reading in [path.trim(), path.strip_prefix(' ').unwrap_or(path)] {
                named.extend([
                    survey.cwd.join(reading),
                    crate::path::tidy(&survey.cwd.join(reading)),
                ]);
            }
        }
    }
    for path in named {
        survey.edit(path);
    }
    Some(())
}

/// Without a path, these work in the working folder.
fn bases(call: &ToolCall<'_>, survey: &Survey<'_>) -> Option<Vec<PathBuf>> {
    let mut bases = paths(call, PATH_ARGUMENTS, survey)?;
    let own = if call.tool.starts_with(char::is_uppercase) { "path" } else { "dir_path" };
    if call.text(own).is_none() {
        bases.push(".".into());
    }
    Some(bases)
}

/// The folder that a pattern starts in. `None` if its wildcards could lead out of that.
fn fixed_start(pattern: &str) -> Option<&str> {
    let Some((before, _)) = pattern.split_once(WILDCARDS) else { return Some(pattern) };
    let start = before.rfind('/').and_then(|slash| before.get(..=slash)).unwrap_or_default();
    let rest = pattern.strip_prefix(start)?;
    let may_climb = rest.contains("..")
        || rest.contains('\\')
        || ["{/", ",/", "{~", ",~", ".}", ".,", ".{", "{,", ",}"].iter().any(|sign| {
            rest.contains(sign) && (*sign != ".{" || rest.starts_with(sign) || rest.contains("/.{"))
        });
    (!may_climb).then_some(start)
}

fn list(call: &ToolCall<'_>, survey: &mut Survey<'_>) -> Option<()> {
    let patterns = texts(call, &["pattern"])?;
    for base in bases(call, survey)? {
        survey.list_below(&base);
        for pattern in &patterns {
            survey
                .list_below(base.join(survey.workspace.machine.expand_home(fixed_start(pattern)?)));
        }
    }
    Some(())
}

fn search(call: &ToolCall<'_>, survey: &mut Survey<'_>) -> Option<()> {
    let mut search = Search { rules: Rules::Rg, hidden: true, ..Search::default() };
    if call.tool == "Grep" {
        for glob in texts(call, &["glob"])?.into_iter().flat_map(str::split_whitespace) {
            let has_braces = glob.contains('{') && glob.contains('}');
            search.globs.extend(
                glob.split(|c| c == ',' && !has_braces)
                    .filter(|glob| !glob.is_empty())
                    .map(str::to_owned),
            );
        }
        search.types = texts(call, &["type"])?
            .into_iter()
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect();
    } else {
        // Where it falls back on grep, such a pattern is an option.
        if call.text("pattern")?.starts_with('-') {
            return None;
        }
        search.no_ignore = call.is_set("no_ignore");
        search.globs = texts(call, &["include_pattern"])?
            .into_iter()
            .filter(|glob| !glob.is_empty())
            .map(str::to_owned)
            .collect();
    }
    search.globs.push("!.git".into());
    for base in bases(call, survey)? {
        survey.search(&base, &search);
        if call.tool != "Grep" {
            survey.search(&base, &Search { rules: Rules::Git, ..search.clone() });
        }
    }
    Some(())
}

fn read_many(call: &ToolCall<'_>, survey: &mut Survey<'_>) -> Option<()> {
    for pattern in readings(texts(call, PATH_ARGUMENTS)?)? {
        let start = fixed_start(&pattern)?;
        let name = pattern.rsplit('/').next().unwrap_or_default();
        let mut search = Search {
            rules: Rules::Rg,
            hidden: true,
            no_ignore: true,
            follow: true,
            any_case: true,
            ..Search::default()
        };
        if start != pattern && !pattern.contains(['(', '!', '{', '[']) && !name.is_empty() {
            search.globs.push(name.to_owned());
        }
        survey.search(Path::new(".").join(start), &search);
        if start == pattern && !exists(&survey.cwd.join(start)) {
            survey.unknown(format!(
                "names {pattern}, which is not there, so the host would look for it in any case"
            ));
        }
    }
    Some(())
}
