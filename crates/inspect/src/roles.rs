//! What an argument is for, as far as its name tells. It only orders and words what people are
//! shown: nothing is allowed on a name's say-so.

use serde_json::{Map, Value};
use twokey_core::{ADDED_ARGUMENT, shorten};

/// From what says most about a call to what says least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArgumentRole {
    Command,
    Amount,
    Recipient,
    Place,
    Other,
    Identifier,
    /// What is written or said.
    Payload,
}

const AMOUNTS: [&str; 6] = ["amount", "cents", "currency", "price", "quantity", "total"];
const RECIPIENTS: [&str; 15] = [
    "account",
    "bcc",
    "beneficiary",
    "cc",
    "channel",
    "customer",
    "destination",
    "email",
    "emails",
    "iban",
    "participants",
    "payee",
    "phone",
    "recipient",
    "recipients",
];
const PLACES: [&str; 9] =
    ["endpoint", "file", "host", "path", "paths", "query", "sql", "uri", "url"];
const PAYLOADS: [&str; 5] = ["body", "content", "description", "new_string", "old_string"];
const LEADING_ARGUMENTS: usize = 3;
const LONGEST_FACTS: usize = 200;

impl ArgumentRole {
    pub fn of(name: &str) -> Self {
        let words = words_of(name);
        let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
        let is_identifier = words.last().is_some_and(|last| last == "id");
        match name {
            "command" => Self::Command,
            "to" => Self::Recipient,
            _ if PAYLOADS.contains(&name) || words.last().is_some_and(|last| last == "body") => {
                Self::Payload
            }
            _ if has(&AMOUNTS) && !is_identifier => Self::Amount,
            _ if has(&RECIPIENTS) || words.first().is_some_and(|first| first == "to") => {
                Self::Recipient
            }
            _ if has(&PLACES) => Self::Place,
            _ if is_identifier => Self::Identifier,
            _ => Self::Other,
        }
    }
}

/// Of `amount_cents`, `amountCents` or `Amount-Cents`, in lower case.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars().take(100) {
        if character.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    spaced.split([' ', '_', '-']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// One line: the command, or else the few arguments that say most.
pub fn leading_facts(arguments: &Map<String, Value>) -> Option<String> {
    match arguments.get("command") {
        Some(Value::String(text)) if !text.trim().is_empty() => {
            return Some(shorten(text.trim(), LONGEST_FACTS));
        }
        Some(Value::Array(words)) => {
            let words: Option<Vec<_>> =
                words.iter().take(LONGEST_FACTS).map(Value::as_str).collect();
            if let Some(Ok(text)) = words.filter(|words| !words.is_empty()).map(shlex::try_join) {
                return Some(shorten(&text, LONGEST_FACTS));
            }
        }
        _ => {}
    }
    let mut ranked = Vec::from_iter(arguments.iter().filter(|(name, _)| *name != ADDED_ARGUMENT));
    ranked.sort_by_cached_key(|(name, _)| ArgumentRole::of(name));
    let facts = ranked
        .into_iter()
        .take(LEADING_ARGUMENTS)
        .map(|(name, value)| format!("{}={}", shorten(name, 30), in_brief(value)));
    Some(Vec::from_iter(facts).join(" · ")).filter(|line| !line.is_empty())
}

fn in_brief(value: &Value) -> String {
    match value {
        Value::String(text) => shorten(text, 60),
        Value::Array(items) => match items.as_slice() {
            [] => "[]".into(),
            [only] => in_brief(only),
            [first, others @ ..] => format!("{} and {} more", in_brief(first), others.len()),
        },
        Value::Object(_) => "{…}".into(),
        scalar => scalar.to_string(),
    }
}

/// The values of the arguments that name whom a call is for, at any depth, in lower case.
pub fn recipients(arguments: &Map<String, Value>) -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in arguments.iter().filter(|(name, _)| *name != ADDED_ARGUMENT) {
        gather_recipients(value, ArgumentRole::of(name) == ArgumentRole::Recipient, &mut found);
    }
    found
}

fn gather_recipients(value: &Value, is_recipient: bool, found: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                let role = ArgumentRole::of(name);
                let names_it = role == ArgumentRole::Identifier || name == "address";
                gather_recipients(
                    member,
                    role == ArgumentRole::Recipient || is_recipient && names_it,
                    found,
                );
            }
        }
        Value::Array(items) => {
            for item in items {
                gather_recipients(item, is_recipient, found);
            }
        }
        Value::String(text) if is_recipient => {
            let each = text.split([',', ';']).map(str::trim).filter(|one| !one.is_empty());
            found.extend(each.map(str::to_lowercase));
        }
        Value::Number(number) if is_recipient => found.push(number.to_string()),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn facts(arguments: Value) -> Option<String> {
        leading_facts(arguments.as_object()?)
    }

    #[test]
    fn a_line_leads_with_the_command_or_the_amount_and_recipient() {
        assert_eq!(facts(json!({"description": "Tidy", "command": "rm -r x"})).unwrap(), "rm -r x");
        assert_eq!(facts(json!({"command": ["echo", "a b"]})).unwrap(), "echo 'a b'");
        let payment = json!({"body": "Hi", "order_id": 7, "note": "n", "toAccount": "DE1", "amountCents": 250});
        assert_eq!(facts(payment).unwrap(), "amountCents=250 · toAccount=DE1 · note=n");
        assert_eq!(
            facts(json!({"to": ["a@x.test", "b@x.test"]})).unwrap(),
            "to=a@x.test and 1 more"
        );
        assert_eq!(facts(json!({"twokey": {"cwd": "/"}})), None);
    }

    #[test]
    fn recipients_are_found_in_lists_and_objects() {
        let mail = json!({"to": "A@x.test; b@x.test", "email_body": "c@x.test", "payment": {"payee": {"id": 7, "note": "n"}}});
        assert_eq!(recipients(mail.as_object().unwrap()), ["a@x.test", "b@x.test", "7"]);
    }
}
