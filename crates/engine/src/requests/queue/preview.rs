//! Commands as commands, and edits as diffs.

use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};
use twokey_core::{Call, LineKind, Preview};

/// What is larger stays among the arguments, which must be unfolded before a vote.
const LARGEST_COMMAND: Size = Size { lines: 30, bytes: 2000 };
const LARGEST_DIFF: Size = Size { lines: 600, bytes: 40_000 };
const REPLACEMENTS: [[&str; 2]; 2] = [["old_string", "new_string"], ["oldText", "newText"]];

type Lines = Vec<(LineKind, String)>;

struct Size {
    lines: usize,
    bytes: usize,
}

pub fn preview(call: &Call) -> Option<Preview> {
    let arguments = call.arguments.as_ref()?;
    let of = |names: &[&str], lines| Preview {
        of: names.iter().map(|name| (*name).to_owned()).collect(),
        lines,
    };
    if let Some(lines) = arguments.get("command").and_then(command) {
        return Some(of(&["command"], lines));
    }
    if let Some(Value::String(text)) = arguments.get("patch")
        && let Some(lines) = patch(text)
    {
        return Some(of(&["patch"], lines));
    }
    if let Some(Value::Array(list)) = arguments.get("edits")
        && let Some(lines) = edits(list)
    {
        return Some(of(&["edits"], lines));
    }
    for names in REPLACEMENTS {
        if let Some(lines) = replacement(arguments, names) {
            return Some(of(&names, lines));
        }
    }
    None
}

fn fits(text: &str, largest: Size) -> bool {
    text.len() <= largest.bytes && text.split('\n').count() <= largest.lines
}

/// A list of words is quoted as a shell would need it, so that its words stay apart.
fn command(command: &Value) -> Option<Lines> {
    let text = match command {
        Value::Array(words) => {
            shlex::try_join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok()?
        }
        other => other.as_str()?.to_owned(),
    };
    let line = |(number, text): (usize, &str)| {
        (if number == 0 { LineKind::Command } else { LineKind::Continued }, text.to_owned())
    };
    fits(&text, LARGEST_COMMAND).then(|| text.split('\n').enumerate().map(line).collect())
}

fn patch(text: &str) -> Option<Lines> {
    let line = |line: &str| match line.split_at_checked(1) {
        Some(("+", rest)) if !rest.starts_with("++ ") => (LineKind::Added, rest.to_owned()),
        Some(("-", rest)) if !rest.starts_with("-- ") => (LineKind::Removed, rest.to_owned()),
        Some((" ", rest)) => (LineKind::Same, rest.to_owned()),
        _ => (LineKind::Heading, line.to_owned()),
    };
    fits(text, LARGEST_DIFF).then(|| text.split_terminator('\n').map(line).collect())
}

fn edits(edits: &[Value]) -> Option<Lines> {
    let mut lines = Vec::new();
    for (number, edit) in (1..).zip(edits) {
        let edit = edit.as_object()?;
        let names = REPLACEMENTS.into_iter().find(|[old, _]| edit.contains_key(*old))?;
        let others = edit.iter().filter(|(name, _)| !names.contains(&name.as_str()));
        let others: String = others.map(|(name, value)| format!(", {name} = {value}")).collect();
        lines.push((LineKind::Heading, format!("Edit {number}{others}")));
        lines.extend(replacement(edit, names)?);
        let bytes: usize = lines.iter().map(|(_, text)| text.len()).sum();
        if lines.len() > LARGEST_DIFF.lines || bytes > LARGEST_DIFF.bytes {
            return None;
        }
    }
    if lines.is_empty() { None } else { Some(lines) }
}

/// Every line of both texts is in it. A last line break shows as an empty line.
fn replacement(arguments: &Map<String, Value>, [old_name, new_name]: [&str; 2]) -> Option<Lines> {
    let old = lines_to_compare(arguments.get(old_name)?.as_str()?)?;
    let new = lines_to_compare(arguments.get(new_name)?.as_str()?)?;
    let line = |change: similar::Change<&str>| {
        let kind = match change.tag() {
            ChangeTag::Equal => LineKind::Same,
            ChangeTag::Delete => LineKind::Removed,
            ChangeTag::Insert => LineKind::Added,
        };
        (kind, change.value().to_owned())
    };
    let lines: Lines = TextDiff::from_slices(&old, &new).iter_all_changes().map(line).collect();
    if lines.is_empty() { None } else { Some(lines) }
}

/// `None` if the text is too large.
fn lines_to_compare(text: &str) -> Option<Vec<&str>> {
    if !fits(text, LARGEST_DIFF) {
        return None;
    }
    if text.is_empty() {
        return Some(Vec::new());
    }
    Some(text.split('\n').collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(arguments: Value) -> Option<Lines> {
        preview(&serde_json::from_value(json!({"tool": "t", "arguments": arguments})).unwrap())
            .map(|preview| preview.lines)
    }

    #[test]
    fn both_texts_can_be_read_back_from_a_diff() {
        for (old, new) in [("a\nb\nc", "a\nB\nc"), ("a", "a\n"), ("", "x\r\n\ny"), ("same\n-x", "")]
        {
            let lines = shown(json!({"old_string": old, "new_string": new})).unwrap();
            let without = |left_out| {
                lines
                    .iter()
                    .filter(|(kind, _)| *kind != left_out)
                    .map(|(_, text)| text.as_str())
                    .collect::<Vec<_>>()
                    .join("\n")
            };
            assert_eq!([without(LineKind::Added), without(LineKind::Removed)], [old, new]);
        }
    }

    #[test]
    fn what_cannot_be_shown_whole_is_left_to_the_arguments() {
        assert_eq!(
            shown(json!({"command": ["rm", "a b"]})),
            Some(vec![(LineKind::Command, "rm 'a b'".into())])
        );
        for odd in [
            json!({"command": "\n".repeat(40)}),
            json!({"command": ["rm", 1]}),
            json!({"old_string": "a", "new_string": ["b"]}),
            json!({"edits": [{"oldText": "a", "newText": "b"}, "hidden"]}),
            json!({"patch": "+".repeat(50_000)}),
        ] {
            assert_eq!(shown(odd), None);
        }
    }
}
