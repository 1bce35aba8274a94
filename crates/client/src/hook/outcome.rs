//! Telling from a tool's output whether it failed.

use serde_json::Value;

use twokey_effects::SHELL_WITH_FOLDER;

const FLAGS: [&str; 4] = ["error", "isError", "is_error", "interrupted"];

pub fn is_failure(tool: &str, output: &Value) -> bool {
    let is_set = |flag: &Value| match flag {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
    };
    FLAGS.iter().filter_map(|name| output.get(name)).any(is_set)
        || tool == SHELL_WITH_FOLDER && gemini_command_failed(output)
}

/// Gemini CLI says so only in the text for the model, in lines after the command's own output.
fn gemini_command_failed(output: &Value) -> bool {
    let text = output.get("llmContent").and_then(Value::as_str).unwrap_or_default().trim();
    let wrapped = untrusted_context(text);
    let text = wrapped.unwrap_or(text).trim();
    if ["Command was automatically cancelled", "Command was cancelled by user"]
        .iter()
        .any(|start| text.starts_with(start))
    {
        return true;
    }
    let is_about_processes = |line: &&str| {
        line.starts_with("Process Group PGID: ") || line.starts_with("Background PIDs: ")
    };
    let last = text.lines().rev().find(|line| !is_about_processes(line)).unwrap_or_default();
    let code = last.strip_prefix("Exit Code: ").or(last.strip_prefix("Signal: "));
    if code.is_none_or(|code| ["0", "(none)"].contains(&code)) {
        return false;
    }
    // The command may have printed that line itself, and then the person was shown it too.
    let mut shown = String::new();
    gather_text(output.get("returnDisplay").unwrap_or(&Value::Null), &mut shown);
    shown.trim() == text || text.matches(last).count() > shown.matches(last).count()
}

fn untrusted_context(text: &str) -> Option<&str> {
    let (_attributes, rest) = text.strip_prefix("<untrusted_context")?.split_once('>')?;
    rest.strip_suffix("</untrusted_context>")
}

/// A display is text, or rows of coloured pieces of it.
fn gather_text(display: &Value, text: &mut String) {
    match display {
        Value::String(part) => text.push_str(part),
        Value::Array(parts) => {
            for part in parts {
                gather_text(part, text);
            }
        }
        other => {
            if let Some(part) = other.get("text") {
                gather_text(part, text);
            }
        }
    }
}
