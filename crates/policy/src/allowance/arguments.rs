//! What a narrowed allowance lets vary in a call's arguments. All others must stay as they were
//! approved, since an unknown one could undo the narrowing: `env`, `shell`, `output`.

use serde_json::{Map, Value};
use twokey_core::Call;

use super::paths::names_paths;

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
            Narrowing::Folder => names_paths(name) || PAYLOADS.contains(&plain.as_str()),
        };
        !may_vary && !HARMLESS.contains(&plain.as_str())
    };
    let arguments = call.arguments.iter().flatten().filter(|(name, _)| is_fixed(name));
    arguments.map(|(name, value)| (name.clone(), value.clone())).collect()
}
