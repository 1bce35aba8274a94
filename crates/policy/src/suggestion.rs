//! A condition that is true of some calls and their close relatives, for a person to edit.

use serde_json::{Value, json};
use twokey_core::{ADDED_ARGUMENT, Call, Condition, Derived};

use twokey_inspect::ArgumentRole;

use crate::check_condition;

/// An argument that has had more values than this is too free for a narrow condition.
const MOST_LISTED_VALUES: usize = 20;

/// `others` differ from `call` only in the values of their arguments, and not in a command.
pub fn condition_for(call: &Call, derived: &Derived, others: &[&Call]) -> Option<Condition> {
    let mut parts = Vec::new();
    let argv = derived.shell.as_ref().filter(|shell| shell.plain).map(|shell| &shell.argv);
    // With these, quotes decide what a word means.
    let argv = argv.filter(|argv| !argv.iter().any(|word| word.contains(['*', '?', '[', '~'])));
    let has_more_than_payloads = call
        .arguments
        .iter()
        .flatten()
        .any(|(name, _)| ArgumentRole::of(name) != ArgumentRole::Payload);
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
            (name, _, Value::String(_))
                if has_more_than_payloads && ArgumentRole::of(name) == ArgumentRole::Payload =>
            {
                format!("{} in args", json!(name))
            }
            _ => {
                let theirs = others.iter().filter_map(|other| other.arguments.as_ref()?.get(name));
                test_of_values(name, &selector, std::iter::once(value).chain(theirs))?
            }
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

/// The narrowest test that all the values pass, and that the next call is likely to pass too.
fn test_of_values<'a>(
    name: &str,
    selector: &str,
    values: impl Iterator<Item = &'a Value>,
) -> Option<String> {
    let mut distinct: Vec<_> = values.collect();
    distinct.sort_by_cached_key(ToString::to_string);
    distinct.dedup();
    if let [only] = distinct.as_slice() {
        return Some(format!("{selector} == {only}"));
    }
    let numbers: Option<Vec<_>> =
        distinct.iter().map(|value| Some((value.as_f64()?, *value))).collect();
    match (ArgumentRole::of(name), numbers) {
        (ArgumentRole::Identifier, _) => Some(format!("{} in args", json!(name))),
        (ArgumentRole::Amount | ArgumentRole::Other, Some(mut numbers)) => {
            numbers.sort_by(|(one, _), (other, _)| one.total_cmp(other));
            Some(format!(
                "{selector} >= {} && {selector} <= {}",
                numbers.first()?.1,
                numbers.last()?.1
            ))
        }
        _ if distinct.len() <= MOST_LISTED_VALUES => {
            Some(format!("{selector} in {}", json!(distinct)))
        }
        _ => None,
    }
}
