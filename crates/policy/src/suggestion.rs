//! A condition that is true of one call and its close relatives, for a person to edit.

use serde_json::{Value, json};
use twokey_core::{Call, Condition, Derived};

use crate::check_condition;

/// A longer text is a payload, such as a file's content, and tells nothing of the kind of call.
const LONGEST_PINNED: usize = 300;

pub fn condition_for(call: &Call, derived: &Derived) -> Option<Condition> {
    let mut parts = Vec::new();
    let argv = derived.shell.as_ref().filter(|shell| shell.plain).map(|shell| &shell.argv);
    for (name, value) in call.arguments.iter().flatten() {
        let is_identifier = name.starts_with(char::is_alphabetic)
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let place = match is_identifier && check_condition(&format!("args.{name}")).is_ok() {
            true => format!("args.{name}"),
            false => format!("args[{}]", json!(name)),
        };
        parts.push(match (name.as_str(), argv, value) {
            ("command", Some(argv), _) => format!("shell.plain && shell.argv == {}", json!(argv)),
            (name, _, Value::String(text)) if name != "command" && text.len() > LONGEST_PINNED => {
                format!("{} in args", json!(name))
            }
            _ => format!("{place} == {value}"),
        });
    }
    parts.push(format!("size(args) == {}", parts.len()));
    for (name, declared) in [
        ("mutation_verb", call.mutation_verb.as_deref()),
        ("egress_target", call.egress_target.as_deref()),
    ] {
        parts.extend(declared.map(|text| format!("{name} == {}", json!(text))));
    }
    let condition = Condition::try_from(parts.join("\n&& ")).ok()?;
    check_condition(&condition).is_ok().then_some(condition)
}
