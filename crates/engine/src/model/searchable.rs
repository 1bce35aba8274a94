//! The text that a request is found by.

use serde_json::Value;
use twokey_core::{ADDED_ARGUMENT, Call};

/// Text as it is compared in a search. Neither database folds all scripts, and PostgreSQL refuses NUL.
#[derive(Clone, Default)]
pub struct Folded(String);

impl Folded {
    pub fn new(text: &str) -> Self {
        Self(
            text.chars()
                .flat_map(char::to_lowercase)
                .map(|c| if c == '\0' { ' ' } else { c })
                .collect(),
        )
    }

    /// A line of `name=value` for each argument of a call whose secrets have been masked.
    pub fn of_arguments(call: &Call) -> Self {
        let mut text = String::new();
        for (name, value) in call.arguments.iter().flatten() {
            match value {
                // A hook's parts only quote the other arguments.
                Value::Object(added) if name == ADDED_ARGUMENT => {
                    for (name, value) in added.iter().filter(|(name, _)| *name != "parts") {
                        write_member(name, value, &mut text);
                    }
                }
                _ => write_member(name, value, &mut text),
            }
        }
        for declared in
            [call.egress_target.as_deref(), call.secret_scope.as_deref()].into_iter().flatten()
        {
            text.push('\n');
            text.push_str(declared);
        }
        Self::new(&text)
    }

    pub fn followed_by(self, rest: &Self) -> Self {
        Self(self.0 + &rest.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn write_member(name: &str, value: &Value, text: &mut String) {
    text.push('\n');
    text.push_str(name);
    text.push('=');
    write_value(value, text);
}

fn write_value(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.push_str(string),
        Value::Array(items) => {
            for item in items {
                write_value(item, text);
                text.push(' ');
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                write_member(name, member, text);
            }
        }
        scalar => text.push_str(&scalar.to_string()),
    }
}
