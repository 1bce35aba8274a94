//! Commands as commands, and edits as diffs.

use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};
use twokey_core::{Call, LineKind, Preview};

/// Lines and bytes. What is larger stays among the arguments, which must be unfolded before a vote.
const LARGEST_COMMAND: (usize, usize) = (30, 2000);
const LARGEST_DIFF: (usize, usize) = (600, 40_000);
const REPLACEMENTS: [[&str; 2]; 2] = [["old_string", "new_string"], ["oldText", "newText"]];

type Lines = Vec<(LineKind, String)>;

pub fn preview(call: &Call) -> Option<Preview> {
    let arguments = call.arguments.as_ref()?;
    let of = |names: &[&str], lines| Preview {
        of: names.iter().map(|name| (*name).to_owned()).collect(),
        lines,
    };
    let by_replacement =
        || REPLACEMENTS.iter().find_map(|names| Some(of(names, replacement(arguments, *names)?)));
    None.or_else(|| Some(of(&["command"], command(arguments.get("command")?)?)))
        .or_else(|| Some(of(&["patch"], patch(arguments.get("patch")?.as_str()?)?)))
        .or_else(|| Some(of(&["edits"], edits(arguments.get("edits")?.as_array()?)?)))
        .or_else(by_replacement)
}

fn fits(text: &str, (lines, bytes): (usize, usize)) -> bool {
    text.len() <= bytes && text.split('\n').count() <= lines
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
        if lines.len() > LARGEST_DIFF.0 || bytes > LARGEST_DIFF.1 {
            return None;
        }
    }
    Some(lines).filter(|lines| !lines.is_empty())
}

/// Every line of both texts is in it. A last line break shows as an empty line.
fn replacement(arguments: &Map<String, Value>, names: [&str; 2]) -> Option<Lines> {
    let [old, new] =
        names.map(|name| arguments.get(name)?.as_str().filter(|text| fits(text, LARGEST_DIFF)));
    let [old, new] =
        [old?, new?].map(|text| text.split('\n').filter(|_| !text.is_empty()).collect::<Vec<_>>());
    let line = |change: similar::Change<&str>| {
        let kind = match change.tag() {
            ChangeTag::Equal => LineKind::Same,
            ChangeTag::Delete => LineKind::Removed,
            ChangeTag::Insert => LineKind::Added,
        };
        (kind, change.value().to_owned())
    };
    Some(TextDiff::from_slices(&old, &new).iter_all_changes().map(line).collect::<Lines>())
        .filter(|lines| !lines.is_empty())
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
