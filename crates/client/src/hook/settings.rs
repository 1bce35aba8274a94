//! A host's settings file, changed only where Twokey's hooks are.

use std::{fs, io::ErrorKind, path::PathBuf};

use anyhow::{Context, Result, bail};
use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstObject, CstRootNode},
};
use serde_json::Value;

use super::Host;
use crate::private_file::replace;

pub struct SettingsFile {
    pub path: PathBuf,
    /// As it was read.
    pub settings: Value,
    host: Host,
    /// With its comments and layout.
    text: CstRootNode,
    root: CstObject,
    exists: bool,
}

pub struct Handler<'a> {
    pub definition: &'a Value,
    /// That of the group that it is in.
    pub matcher: Option<&'a str>,
}

/// The words of a handler's command from its program on, if that is Twokey's hook for `host`.
pub fn own_words(handler: &Value, host: Host) -> Option<Vec<String>> {
    let mut words = shlex::split(handler.get("command")?.as_str()?)?;
    let is_own = |words: &[String]| match words {
        [program, hook, name] => {
            hook == "hook"
                && *name == host.to_string()
                && (program.contains("twokey") || is_this_program(program))
        }
        _ => false,
    };
    let start = words.windows(3).position(is_own)?;
    Some(words.split_off(start))
}

fn is_this_program(program: &str) -> bool {
    std::env::current_exe().is_ok_and(|own| own == twokey_effects::resolve(program.as_ref()))
}

impl SettingsFile {
    pub fn read(host: Host, path: PathBuf) -> Result<Self> {
        let found = match fs::read_to_string(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            text => {
                Some(text.with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?)
            }
        };
        let text = found.as_deref().unwrap_or_default().trim_start_matches('\u{feff}');
        let text = if text.trim().is_empty() { "{}\n" } else { text };
        // No more than the host itself accepts.
        let options = ParseOptions {
            allow_comments: host == Host::Gemini,
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let unusable = || {
            format!(
                "{} is not a JSON object that {} can read, so it was left alone",
                path.display(),
                host.title()
            )
        };
        let text = CstRootNode::parse(text, &options).with_context(unusable)?;
        let root = text.object_value_or_create().with_context(unusable)?;
        if repeats_a_name(&root) || root.object_value("hooks").as_ref().is_some_and(repeats_a_name)
        {
            bail!("{} has one name twice in an object, so it was left alone", path.display());
        }
        let settings = root.to_serde_value().with_context(unusable)?;
        Ok(Self { path, settings, host, text, root, exists: found.is_some() })
    }

    pub fn exists(&self) -> bool {
        self.exists
    }

    /// Without a setting or a comment.
    pub fn is_empty(&self) -> bool {
        self.text.to_string().split_whitespace().collect::<String>() == "{}"
    }

    /// Twokey's handlers of `event`.
    pub fn own_handlers(&self, event: &str) -> Vec<Handler<'_>> {
        own_handlers(&self.settings, event, self.host)
    }

    /// Keeps the position of an earlier group, since Codex trusts hooks by their positions.
    pub fn put(&mut self, event: &str, group: Value) -> Result<()> {
        let odd = |what: &str| format!("{}: {what}, so it was left alone", self.path.display());
        let hooks = self
            .root
            .object_value_or_create("hooks")
            .with_context(|| odd("hooks is not an object"))?;
        let groups = hooks
            .array_value_or_create(event)
            .with_context(|| odd(&format!("hooks.{event} is not a list")))?;
        let is_there =
            groups.elements().iter().any(|known| known.to_serde_value().as_ref() == Some(&group));
        if !is_there || self.own_handlers(event).len() > 1 {
            let index = self.remove_own(&groups).unwrap_or(usize::MAX);
            groups.insert(index.min(groups.elements().len()), to_cst(group));
        }
        Ok(())
    }

    /// Also removes what that leaves empty. Returns whether there were any.
    pub fn remove(&mut self) -> bool {
        let Some(hooks) = self.root.object_value("hooks") else { return false };
        let has_no_comment = |text: String| !text.contains("//") && !text.contains("/*");
        let mut found = false;
        for event in hooks.properties() {
            if let Some(groups) = event.array_value()
                && self.remove_own(&groups).is_some()
            {
                found = true;
                if groups.elements().is_empty() && has_no_comment(groups.to_string()) {
                    event.remove();
                }
            }
        }
        if found
            && hooks.properties().is_empty()
            && has_no_comment(hooks.to_string())
            && let Some(hooks) = self.root.get("hooks")
        {
            hooks.remove();
        }
        found
    }

    /// Returns the index of the first group that had one.
    fn remove_own(&self, groups: &CstArray) -> Option<usize> {
        let mut first = None;
        for (index, group) in groups.elements().into_iter().enumerate() {
            let Some(handlers) = group.as_object().and_then(|group| group.array_value("hooks"))
            else {
                continue;
            };
            let mut own = handlers.elements();
            own.retain(|handler| {
                handler
                    .to_serde_value()
                    .is_some_and(|handler| own_words(&handler, self.host).is_some())
            });
            if own.is_empty() {
                continue;
            }
            first.get_or_insert(index);
            if own.len() == handlers.elements().len() {
                group.remove();
            } else {
                for handler in own {
                    handler.remove();
                }
            }
        }
        first
    }

    /// With the permissions that it had, and through any link, even to a file that is not there yet.
    pub fn write(&self) -> Result<()> {
        replace(&twokey_effects::resolve(&self.path), &self.text.to_string())
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

pub fn own_handlers<'a>(settings: &'a Value, event: &str, host: Host) -> Vec<Handler<'a>> {
    let groups =
        settings.get("hooks").and_then(|hooks| hooks.get(event)?.as_array()).into_iter().flatten();
    let handlers = groups.flat_map(|group| {
        let matcher = group.get("matcher").and_then(Value::as_str);
        let handlers = group.get("hooks").and_then(Value::as_array).into_iter().flatten();
        handlers.map(move |definition| Handler { definition, matcher })
    });
    handlers.filter(|handler| own_words(handler.definition, host).is_some()).collect()
}

/// The host would read the last of them, and an edit would change the first.
fn repeats_a_name(object: &CstObject) -> bool {
    let distinct = object.to_serde_value().and_then(|value| Some(value.as_object()?.len()));
    distinct != Some(object.properties().len())
}

fn to_cst(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_cst).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.into_iter().map(|(name, member)| (name, to_cst(member))).collect(),
        ),
    }
}
