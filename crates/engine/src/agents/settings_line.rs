//! An entry of the policy on one line, as a list of changes shows it.

use serde::Serialize;
use serde_json::{Value, json};

/// Leaves out the setting that names the entry.
pub(crate) fn settings_line(entry: &impl Serialize, except: &str) -> String {
    let Value::Object(fields) = json!(entry) else {
        return String::new();
    };
    let set = fields.iter().filter(|(name, value)| *name != except && !value.is_null());
    let assignment = |(name, value): (&String, &Value)| match value {
        Value::Object(_) => format!("{name} = {{ {} }}", settings_line(value, "")),
        _ => format!("{name} = {value}"),
    };
    set.map(assignment).collect::<Vec<_>>().join(", ")
}
