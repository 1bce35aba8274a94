//! A condition that is true of one call and its close relatives, for a person to edit.

use serde_json::{Value, json};
use twokey_core::{ADDED_ARGUMENT, Call, Condition, Derived};

use crate::check_condition;

/// Arguments that carry what is written or said, and tell nothing of the kind of call.
const PAYLOADS: &[&str] = &["body", "content", "description", "new_string", "old_string"];

pub fn condition_for(call: &Call, derived: &Derived) -> Option<Condition> {
    let mut parts = Vec::new();
    let argv = derived.shell.as_ref().filter(|shell| shell.plain).map(|shell| &shell.argv);
    // With these, quotes decide what a word means.
    let argv = argv.filter(|argv| !argv.iter().any(|word| word.contains(['*', '?', '[', '~'])));
    let has_more_than_payloads =
        call.arguments.iter().flatten().any(|(name, _)| !PAYLOADS.contains(&name.as_str()));
    for (name, value) in call.arguments.iter().flatten() {
        let is_identifier = name.starts_with(char::is_alphabetic)
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let selector = if is_identifier && check_condition(&format!("args.{name}")).is_ok() {
            format!("args.{name}")
        } else {
            format!("args[{}]", json!(name))
        };
        parts.push(match (name.as_str(), argv, value) {
            ("command", Some(argv), _) => format!("shell.plain && shell.argv == {}", json!(argv)),
            (ADDED_ARGUMENT, _, Value::Object(added)) if added.contains_key("parts") => {
                let kept = added.iter().filter(|(name, _)| {
                    ["cwd", "scripts", "workspace", "paths"].contains(&name.as_str())
                });
                let mut tests = Vec::from_iter(
                    kept.map(|(name, value)| format!("{selector}.{name} == {value}")),
                );
                tests.push(format!("effects == {}", json!(call.effects())));
                tests.join("\n&& ")
            }
            (name, _, Value::String(_)) if has_more_than_payloads && PAYLOADS.contains(&name) => {
                format!("{} in args", json!(name))
            }
            _ => format!("{selector} == {value}"),
        });
    }
    parts.push(format!("size(args) == {}", parts.len()));
    for (name, declared) in [
        ("mutation_verb", call.mutation_verb.as_deref()),
        ("egress_target", call.egress_target.as_deref()),
    ] {
        if let Some(text) = declared {
            parts.push(format!("{name} == {}", json!(text)));
        }
    }
    let condition = Condition::try_from(parts.join("\n&& ")).ok()?;
    check_condition(&condition).is_ok().then_some(condition)
}
