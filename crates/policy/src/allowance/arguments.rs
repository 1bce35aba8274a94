//! What a narrowed allowance lets vary in a call's arguments. All others must stay as they were
//! approved, since an unknown one could undo the narrowing: `env`, `shell`, `output`.

use serde_json::{Map, Value};
use twokey_core::{ADDED_ARGUMENT, Call};

use super::paths::{added_by_hook, names_paths};

/// In lower case and without `_` and `-`.
const HARMLESS: &[&str] = &["description", "justification", "timeout", "timeoutms"];
/// What is written or read, which says nothing of where.
const PAYLOADS: &[&str] = &[
    "body",
    "content",
    "edits",
    "head",
    "limit",
    "newstring",
    "newtext",
    "offset",
    "oldstring",
    "oldtext",
    "replaceall",
    "tail",
    "text",
];

#[derive(Clone, Copy)]
pub enum Narrowing {
    Prefix,
    Folder,
}

pub fn fixed(call: &Call, narrowing: Narrowing) -> Map<String, Value> {
    let is_fixed = |name: &str| {
        let plain = name.to_ascii_lowercase().replace(['_', '-'], "");
        let may_vary = match narrowing {
            Narrowing::Prefix => name == "command",
            Narrowing::Folder => {
                names_paths(name)
                    || name == "patch" && added_by_hook(call).is_some()
                    || PAYLOADS.contains(&plain.as_str())
            }
        };
        !may_vary && !HARMLESS.contains(&plain.as_str())
    };
    let arguments = call.arguments.iter().flatten().filter(|(name, _)| is_fixed(name));
    let mut fixed: Map<_, _> =
        arguments.map(|(name, value)| (name.clone(), value.clone())).collect();
    // These follow from the arguments that may vary.
    if let Some(added) = fixed.get_mut(ADDED_ARGUMENT).and_then(Value::as_object_mut) {
        added.retain(|name, _| !["paths", "parts", "repository"].contains(&name.as_str()));
    }
    fixed
}
