//! The values in a call's arguments that are worth tracing.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;
use twokey_core::{ADDED_ARGUMENT, Call, EffectKind, PartEffect, ValueKind, shorten};

use super::text::{entities, is_date, words};
use crate::prompt::unescaped;

/// In characters. A longer text is traced only by the addresses, links and numbers in it.
pub const LONGEST_WHOLE: usize = 80;
/// Those of options, dates and amounts, which nearly any long text has by chance.
const USUAL_WORDS: &str = "active add all and any approve approved asc auto bug cancelled closed code comment completed \
    create csv default delete desc disabled done draft edit enabled error failed false full get high html json list low \
    main markdown master medium merge name new next none normal not now null off open patch pdf pending plain post primary \
    put read start status stop success test text thanks title true update urgent view write yaml yes \
    january february march april may june july august september october november december \
    monday tuesday wednesday thursday friday saturday sunday today tomorrow am pm st nd rd th utc at of \
    minutes hour hours day days week weeks chf eur gbp usd";

/// One way of writing a value.
pub struct Form {
    /// That of an address, a link or a number, in which every character matters.
    pub exact: Option<String>,
    pub text: String,
}

pub struct Value {
    pub path: String,
    pub kind: ValueKind,
    /// Whether it is all of its argument.
    pub is_whole: bool,
    /// The fullest first.
    pub forms: Vec<Form>,
}

pub fn values(call: &Call) -> Vec<Value> {
    let effects = call.effects();
    // A host's own tools work on the workspace, whose names any page about it will mention.
    let is_of_a_host = call.added("parts").is_some() && !effects.contains(&EffectKind::CallMcpTool);
    let mut found = Vec::new();
    for_each_text(call, &mut |path, text, is_name| {
        if found.len() > super::MOST_VALUES {
            return;
        }
        let text = text.trim();
        let has_entities = add_entities(path, text, &mut found);
        if !is_of_a_host && !is_name && !has_entities && is_telling(path, text) {
            found.push(Value::whole(path, text));
        }
        if is_of_a_host && !is_name && path == "arguments.command" {
            found.extend(
                commands(call).iter().map(|command| Value {
                    is_whole: command == text,
                    ..Value::whole(path, command)
                }),
            );
        }
    });
    // Code is full of numbers and of links near those in its documentation, and writing them sends nothing.
    if effects.iter().all(|effect| effect.is_free()) {
        found.retain(|value| {
            value.kind != ValueKind::Number && !value.forms.iter().any(|form| form.text == "w3.org")
        });
        for value in &mut found {
            value.forms.truncate(1);
        }
    }
    found
}

impl Value {
    fn whole(path: &str, text: &str) -> Self {
        let forms = vec![Form { exact: None, text: text.into() }];
        Self { path: path.into(), kind: ValueKind::Value, is_whole: true, forms }
    }
}

/// Those of a script that do more than work on the project, without their redirections.
fn commands(call: &Call) -> Vec<String> {
    let is_ordinary =
        |found: &PartEffect| found.effect.is_free() || found.effect == EffectKind::RunProjectCode;
    let parts = call.parts().into_iter().filter(|part| !part.effects.iter().all(is_ordinary));
    let commands = parts.filter_map(|part| {
        let words = Vec::from_iter(
            part.text.split_whitespace().take_while(|word| !word.contains(['<', '>'])),
        );
        (words.len() > 2 && entities(&part.text).next().is_none()).then(|| words.join(" "))
    });
    commands.collect()
}

/// Returns whether there are any.
fn add_entities(path: &str, text: &str, found: &mut Vec<Value>) -> bool {
    let unescaped = unescaped(text);
    // An address can be a parameter of a link.
    let decoded = percent_decode_str(&unescaped).decode_utf8_lossy().replace(['?', '&'], " ");
    let within = entities(&decoded)
        .filter(|entity| entity.kind == ValueKind::Address && !entity.written.contains("//"));
    let mut seen = HashSet::new();
    for entity in entities(&unescaped)
        .chain(within)
        .filter(|entity| seen.insert(entity.written))
        .take(super::MOST_VALUES + 1)
    {
        let spellings = entity.spellings().into_iter();
        let forms =
            spellings.map(|exact| Form { text: exact.clone(), exact: Some(exact) }).collect();
        found.push(Value {
            path: path.into(),
            kind: entity.kind,
            is_whole: entity.written == text,
            forms,
        });
    }
    !seen.is_empty()
}

fn is_telling(path: &str, text: &str) -> bool {
    if text.chars().nth(LONGEST_WHOLE).is_some()
        || is_date(text)
        || words(text).map(str::len).sum::<usize>() < 3
    {
        return false;
    }
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        // Unlike an amount or a year.
        return text.len() >= 5 || names_an_id(path);
    }
    let is_usual = |word: &str| {
        let rest = word.trim_start_matches(|c: char| c.is_ascii_digit());
        rest.is_empty() || USUAL_WORDS.split(' ').any(|usual| usual.eq_ignore_ascii_case(rest))
    };
    let is_time_zone = text.split_once('/').is_some_and(|(area, _)| {
        ["Africa", "America", "Asia", "Australia", "Europe", "Pacific"].contains(&area)
    });
    !is_time_zone && !words(text).all(is_usual)
}

fn names_an_id(path: &str) -> bool {
    let name = path.trim_end_matches(|c: char| !c.is_alphabetic()).trim_end_matches('s');
    [".id", "_id", "Id", "ID", "number", "Number"].iter().any(|end| name.ends_with(end))
}

fn is_an_id(path: &str, number: &serde_json::Number) -> bool {
    number.as_u64().is_some_and(|number| number >= 100_000_000 || names_an_id(path))
}

/// Calls `visit` with the path and the text of each string, whole number and name, and whether it is a name.
pub fn for_each_text(call: &Call, visit: &mut impl FnMut(&str, &str, bool)) {
    let is_from_a_hook = call.added("parts").is_some();
    for (name, value) in call.arguments.iter().flatten() {
        if !(is_from_a_hook && name == ADDED_ARGUMENT) {
            member(&mut "arguments".to_owned(), name, value, visit);
        }
    }
}

fn member(path: &mut String, name: &str, value: &Json, visit: &mut impl FnMut(&str, &str, bool)) {
    let length = path.len();
    path.extend([".", &shorten(name, 60)]);
    visit(path, name, true);
    walk(path, value, visit);
    path.truncate(length);
}

fn walk(path: &mut String, value: &Json, visit: &mut impl FnMut(&str, &str, bool)) {
    match value {
        Json::String(text) => visit(path, text, false),
        Json::Number(number) if is_an_id(path, number) => visit(path, &number.to_string(), false),
        Json::Array(items) => {
            let length = path.len();
            for (index, item) in items.iter().enumerate() {
                path.push_str(&format!("[{index}]"));
                walk(path, item, visit);
                path.truncate(length);
            }
        }
        Json::Object(members) => {
            for (name, value) in members {
                member(path, name, value, visit);
            }
        }
        Json::Null | Json::Bool(_) | Json::Number(_) => {}
    }
}

/// The text that a finding with this path is about. Empty if the call has no such argument.
pub fn value_at(call: &Call, wanted: &str) -> String {
    let mut found = String::new();
    for_each_text(call, &mut |path, text, _| {
        if path == wanted {
            found.extend([text, "\n"]);
        }
    });
    found
}
