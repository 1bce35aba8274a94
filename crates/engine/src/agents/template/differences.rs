//! What saving a template changes, in words.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use twokey_core::{Change, ChangeKind, TemplateDefinition, TemplateGrant, ToolPattern};

use crate::agents::settings_line::settings_line;

/// The order of its grants makes no difference.
pub fn differences(before: Option<&TemplateDefinition>, after: &TemplateDefinition) -> Vec<Change> {
    let name = &after.name;
    let mut changes = Vec::new();
    let mut note = |kind, what| changes.push(Change { kind, what });
    let new_settings = settings_of(after);
    match before {
        None => {
            let settings = settings_line(&new_settings, "name");
            let separator = if settings.is_empty() { "" } else { ": " };
            note(ChangeKind::Add, format!("template {name}{separator}{settings}"));
        }
        Some(before) => {
            let old_settings = settings_of(before);
            for (field, new) in new_settings.as_object().into_iter().flatten() {
                let old = old_settings.get(field).unwrap_or(&Value::Null);
                if old != new {
                    let what = format!("template {name}: {field} {} → {}", shown(old), shown(new));
                    note(ChangeKind::Alter, what);
                }
            }
        }
    }
    let old_grants = before.map(grant_lines).unwrap_or_default();
    let new_grants = grant_lines(after);
    for line in old_grants.difference(&new_grants) {
        note(ChangeKind::Remove, line.clone());
    }
    for line in new_grants.difference(&old_grants) {
        note(ChangeKind::Add, line.clone());
    }
    changes
}

fn settings_of(template: &TemplateDefinition) -> Value {
    json!(TemplateDefinition { grants: None, open: Some(template.is_open()), ..template.clone() })
}

fn shown(value: &Value) -> String {
    if value.is_null() { "none".into() } else { value.to_string() }
}

fn grant_lines(template: &TemplateDefinition) -> BTreeSet<String> {
    let line = |grant: &TemplateGrant| {
        let tool = grant.tool.as_ref().map_or("each of an agent's tools", ToolPattern::as_str);
        format!("grant of template {} for {tool}: {}", template.name, settings_line(grant, "tool"))
    };
    template.own_grants().iter().map(line).collect()
}
