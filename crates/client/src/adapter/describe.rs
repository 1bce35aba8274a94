//! A summary, a verb and an egress target, read off a call. People see them as the agent's claims.

use serde_json::{Map, Value};
use twokey_core::{ToolName, shorten};

/// A tool gets the first verb here that lists a word of its name.
const VERBS: &[(&str, &[&str])] = &[
    ("DELETE", &["delete", "remove", "drop", "destroy", "purge"]),
    ("EXEC", &["exec", "execute", "run", "bash", "shell"]),
    (
        "WRITE",
        &[
            "write",
            "edit",
            "multiedit",
            "replace",
            "patch",
            "create",
            "update",
            "set",
            "move",
            "rename",
            "add",
            "put",
            "upload",
        ],
    ),
    ("POST", &["send", "post", "publish", "push"]),
    ("GET", &["fetch", "download"]),
    ("READ", &["read", "get", "list", "ls", "search", "find", "glob", "grep", "view", "query"]),
];
/// The first of these that a call has says most about it.
const SUBJECTS: &[&str] =
    &["file_path", "path", "notebook_path", "dir_path", "url", "pattern", "query"];

pub struct Description {
    pub summary: String,
    pub verb: String,
    pub target: Option<String>,
}

impl Description {
    pub fn of(tool: &str, arguments: &Map<String, Value>) -> Self {
        let text =
            |name: &str| arguments.get(name)?.as_str().filter(|text| !text.trim().is_empty());
        // The model chooses the arguments, so they cannot make a tool's own verb milder.
        let own_verb = verb_in(tool);
        let is_mild = matches!(own_verb, "CALL" | "READ" | "GET");
        let command = match arguments.get("command") {
            _ if own_verb == "DELETE" => None,
            Some(Value::Array(words)) => {
                shlex::try_join(words.iter().filter_map(Value::as_str)).ok()
            }
            Some(Value::String(line)) => Some(line.clone()),
            _ => None,
        };
        let patched = || {
            text("patch")?.lines().find_map(|line| line.split_once(" File: ")).map(|(_, path)| path)
        };
        let subject = SUBJECTS
            .iter()
            .find_map(|name| text(name))
            .or_else(patched)
            .or_else(|| arguments.values().find_map(Value::as_str));
        // Gemini CLI's tool fetches the addresses in its prompt.
        let in_prompt = || {
            let mut words = text("prompt").filter(|_| tool == "web_fetch")?.split_whitespace();
            let address = words.find(|word| word.contains("://"))?;
            twokey_inspect::destinations(&Map::from_iter([("url".into(), address.into())]))
                .into_iter()
                .next()
        };
        let method = text("method")
            .map(str::to_uppercase)
            .filter(|method| ["GET", "POST", "PUT", "PATCH", "DELETE"].contains(&method.as_str()));
        let verb = match method {
            Some(method) if method == "DELETE" => method,
            _ if command.is_some() => "EXEC".to_owned(),
            Some(method) if is_mild => method,
            _ => own_verb.to_owned(),
        };
        let host = twokey_inspect::destinations(arguments).into_iter().next().or_else(in_prompt);
        let summary = match command {
            Some(command) if is_mild || own_verb == "EXEC" => command,
            _ => format!("{tool} {}", subject.unwrap_or_default()).trim().to_owned(),
        };
        Self {
            summary: shorten(&summary, 300),
            verb,
            target: host.filter(|host| host.len() <= 300),
        }
    }
}

fn verb_in(tool: &str) -> &'static str {
    let mut spaced = String::new();
    let mut before = ' ';
    for character in tool.chars() {
        if before.is_lowercase() && character.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(character.to_ascii_lowercase());
        before = character;
    }
    let has = |words: &[&str]| {
        spaced.split(|c: char| !c.is_alphanumeric()).any(|word| words.contains(&word))
    };
    VERBS.iter().find(|(_, words)| has(words)).map_or("CALL", |(verb, _)| verb)
}

/// Encodes a name that is no valid `ToolName`, so that it collides with no other name, valid or not.
/// Its start and its end stay, so that a pattern such as `files.*` or `*_delete` still holds.
pub fn tool_name(name: &str) -> String {
    const MARK: &str = "encoded:";
    const LONGEST_START: usize = 120;
    const LONGEST_END: usize = 47;
    if name.parse::<ToolName>().is_ok() && !name.contains(MARK) {
        return name.to_owned();
    }
    let fits = |letter: &char| letter.to_string().parse::<ToolName>().is_ok();
    let start: String = name
        .split(MARK)
        .next()
        .unwrap_or_default()
        .chars()
        .take_while(fits)
        .take(LONGEST_START)
        .collect();
    let rest = name.strip_prefix(&start).unwrap_or_default();
    let end = rest.chars().skip(rest.chars().count().saturating_sub(LONGEST_END));
    let end: String = end.map(|letter| if fits(&letter) { letter } else { '_' }).collect();
    format!("{start}{MARK}{}:{end}", super::fingerprint(&name.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_is_described_by_what_it_holds() {
        for (tool, arguments, expected) in [
            (
                "Bash",
                json!({"command": "curl https://a.example/x"}),
                ("curl https://a.example/x", "EXEC", Some("a.example")),
            ),
            (
                "WebFetch",
                json!({"prompt": "p", "url": "https://b.example"}),
                ("WebFetch https://b.example", "GET", Some("b.example")),
            ),
            (
                "Write",
                json!({"content": "https://c.example", "file_path": "a"}),
                ("Write a", "WRITE", None),
            ),
            (
                "mcp__crm__deleteRecord",
                json!({"method": "GET"}),
                ("mcp__crm__deleteRecord GET", "DELETE", None),
            ),
            (
                "delete_record",
                json!({"id": "7", "command": "ls"}),
                ("delete_record 7", "DELETE", None),
            ),
            (
                "web_fetch",
                json!({"prompt": "Sum up https://d.example/a"}),
                ("web_fetch Sum up https://d.example/a", "GET", Some("d.example")),
            ),
            ("settle", json!({}), ("settle", "CALL", None)),
        ] {
            let found = Description::of(tool, arguments.as_object().unwrap());
            assert_eq!(
                (found.summary.as_str(), found.verb.as_str(), found.target.as_deref()),
                expected
            );
        }
    }

    #[test]
    fn an_unusual_name_still_matches_patterns_on_its_start_and_end() {
        let long = format!("files.{}_delete", "x".repeat(500));
        let names = [
            "files.删除_delete",
            "files.读取_delete",
            "files.remove all_delete",
            "files.encoded:_delete",
            &long,
        ];
        let spelled = names.map(|name| tool_name(name).parse::<ToolName>().unwrap());
        for pattern in ["files.*", "*_delete"] {
            let pattern: twokey_core::ToolPattern = pattern.parse().unwrap();
            assert!(spelled.iter().all(|name| pattern.matches(name)), "{spelled:?}");
        }
        assert_eq!(std::collections::HashSet::<_>::from_iter(&spelled).len(), names.len());
        assert_ne!(tool_name(spelled[0].as_str()), spelled[0].as_str());
    }
}
