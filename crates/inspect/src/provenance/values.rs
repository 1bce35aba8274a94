//! The values in a call's arguments that are worth tracing.

use serde_json::Value as Json;
use twokey_core::{ADDED_ARGUMENT, Call, EffectKind, ValueKind, shorten};

use super::text::{entities, is_date, words};

/// In characters. A longer text is traced only by the addresses, links and numbers in it.
pub const LONGEST_WHOLE: usize = 80;
/// Values of options, which nearly any long text has by chance.
const USUAL_OPTIONS: &str = "active add all and any approved asc auto cancelled closed code completed create csv \
    default delete desc disabled done draft edit enabled error eur failed false full gbp get high html json list low \
    main markdown master medium name new next none normal not now null off open patch pdf pending plain post put read \
    start status stop success test text title today true update urgent usd view write yaml yes";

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
    // A host's own tools work on the workspace, whose names any page about it will mention.
    let is_of_a_host =
        call.added("parts").is_some() && !call.effects().contains(&EffectKind::CallMcpTool);
    let is_free = call.effects().iter().all(|effect| effect.is_free());
    let mut found = Vec::new();
    for_each_text(call, &mut |path, text, is_name| {
        let may_be_whole = !is_name
            && (!is_of_a_host
                || !is_free && path == "arguments.command" && text.split_whitespace().count() > 2);
        if found.len() <= super::MOST_VALUES {
            add_values(path, text.trim(), may_be_whole, &mut found);
        }
    });
    found
}

fn add_values(path: &str, text: &str, may_be_whole: bool, found: &mut Vec<Value>) {
    let mut seen = std::collections::HashSet::new();
    for entity in
        entities(text).filter(|entity| seen.insert(entity.written)).take(super::MOST_VALUES + 1)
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
    if seen.is_empty() && may_be_whole && is_telling(text) {
        let forms = vec![Form { exact: None, text: text.into() }];
        found.push(Value { path: path.into(), kind: ValueKind::Value, is_whole: true, forms });
    }
}

fn is_telling(text: &str) -> bool {
    if text.chars().nth(LONGEST_WHOLE).is_some() || is_date(text) {
        return false;
    }
    if !text.chars().any(char::is_alphabetic) {
        // An amount or a time is not, but a long code is.
        return words(text).any(|digits| digits.len() >= 5) && !text.contains(['.', ',']);
    }
    words(text).map(str::len).sum::<usize>() >= 3
        && !USUAL_OPTIONS.split(' ').any(|option| option.eq_ignore_ascii_case(text))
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
        Json::Number(number) if number.as_u64() >= Some(100_000_000) => {
            visit(path, &number.to_string(), false)
        }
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
