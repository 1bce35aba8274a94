//! A host's settings file, changed only where Twokey's hooks are.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Map, Value, json, ser::PrettyFormatter};
use twokey_core::json::{Bounds, read};

use super::Host;

pub struct SettingsFile {
    pub path: PathBuf,
    pub settings: Map<String, Value>,
    /// `None` if there is no file.
    before: Option<String>,
}

/// The words of a handler's command, if that is Twokey's hook for `host`.
pub fn own_words(handler: &Value, host: Host) -> Option<Vec<String>> {
    let words = shlex::split(handler.get("command")?.as_str()?)?;
    let is_own = |words: &[String]| matches!(words, [program, hook, name] if (program.contains("twokey") || is_this_program(program)) && hook == "hook" && *name == host.to_string());
    words.windows(3).any(is_own).then_some(words)
}

fn is_this_program(program: &str) -> bool {
    std::env::current_exe().is_ok_and(|own| own == Path::new(program))
}

impl SettingsFile {
    pub fn read(path: PathBuf) -> Result<Self> {
        let before = match fs::read_to_string(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            text => {
                Some(text.with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?)
            }
        };
        let text = before.as_deref().unwrap_or_default().trim_start_matches('\u{feff}').trim();
        let unusable = || {
            format!(
                "{} is not one plain JSON object (comments and trailing commas would be lost), so it was left alone",
                path.display()
            )
        };
        let settings = read(
            if text.is_empty() { "{}" } else { text },
            Bounds { nesting: 100, values: usize::MAX },
        );
        let settings = settings
            .map_err(|problem| anyhow::anyhow!(problem.message.replace("The body", "It")))
            .with_context(unusable)?;
        Ok(Self { settings: settings.as_object().cloned().with_context(unusable)?, path, before })
    }

    pub fn exists(&self) -> bool {
        self.before.is_some()
    }

    /// Twokey's handlers of `event`, each with its group's matcher.
    pub fn own_handlers(&self, event: &str, host: Host) -> Vec<(&Value, Option<&str>)> {
        let groups = self
            .settings
            .get("hooks")
            .and_then(|hooks| hooks.get(event)?.as_array())
            .into_iter()
            .flatten();
        let handlers = groups.flat_map(|group| {
            let matcher = group.get("matcher").and_then(Value::as_str);
            group
                .get("hooks")
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .map(move |handler| (handler, matcher))
        });
        handlers.filter(|(handler, _)| own_words(handler, host).is_some()).collect()
    }

    /// In the place of an earlier one, since Codex trusts hooks by their places.
    pub fn put(&mut self, event: &str, host: Host, group: Value) -> Result<()> {
        let odd = |what: &str| format!("{}: {what}, so it was left alone", self.path.display());
        let hooks = self
            .settings
            .entry("hooks")
            .or_insert(json!({}))
            .as_object_mut()
            .with_context(|| odd("hooks is not an object"))?;
        let groups = hooks
            .entry(event)
            .or_insert(json!([]))
            .as_array_mut()
            .with_context(|| odd(&format!("hooks.{event} is not a list")))?;
        let place = remove_own(groups, host).unwrap_or(groups.len());
        groups.insert(place.min(groups.len()), group);
        Ok(())
    }

    /// Also removes what that leaves empty. Returns whether there were any.
    pub fn remove(&mut self, host: Host) -> bool {
        let Some(hooks) = self.settings.get_mut("hooks").and_then(Value::as_object_mut) else {
            return false;
        };
        let mut found = false;
        hooks.retain(|_, groups| {
            let Some(groups) = groups.as_array_mut() else { return true };
            let had_own = remove_own(groups, host).is_some();
            found |= had_own;
            !(had_own && groups.is_empty())
        });
        if found && hooks.is_empty() {
            self.settings.shift_remove("hooks");
        }
        found
    }

    /// With the indentation, line ends and permissions that it had, and through any link.
    pub fn write(&self) -> Result<()> {
        let before = self.before.as_deref().unwrap_or_default();
        let indent = before
            .lines()
            .nth(1)
            .and_then(|line| line.strip_suffix(line.trim_start()))
            .filter(|indent| !indent.is_empty());
        let mut bytes = Vec::new();
        let formatter = PrettyFormatter::with_indent(indent.unwrap_or("  ").as_bytes());
        self.settings
            .serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))?;
        let text = String::from_utf8(bytes)? + "\n";
        let text = if before.contains("\r\n") { text.replace('\n', "\r\n") } else { text };
        replace(&self.path.canonicalize().unwrap_or(self.path.clone()), &text)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Returns the place of the first group that had one.
fn remove_own(groups: &mut Vec<Value>, host: Host) -> Option<usize> {
    let (mut first, mut place) = (None, 0);
    groups.retain_mut(|group| {
        place += 1;
        let Some(handlers) = group.get_mut("hooks").and_then(Value::as_array_mut) else {
            return true;
        };
        let before = handlers.len();
        handlers.retain(|handler| own_words(handler, host).is_none());
        if handlers.len() < before {
            first.get_or_insert(place - 1);
        }
        !handlers.is_empty() || before == 0
    });
    first
}

/// A new file is for its owner's eyes only.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(before) = path.metadata() {
        file.as_file().set_permissions(before.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
