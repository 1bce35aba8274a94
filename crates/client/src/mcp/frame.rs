//! Reading the client's messages so that the server cannot read them otherwise.
//!
//! What is forwarded is written anew from what was parsed, so no byte-order mark, stray carriage
//! return or second value can reach the server. What a looser parser might take for another
//! message, such as a key in another case, is refused.

use std::collections::HashSet;

use serde_json::{Map, Value, json};
use twokey_core::{
    ADDED_ARGUMENT,
    json::{Bounds, canonical, read},
};

pub const CALL: &str = "tools/call";
const BOUNDS: Bounds = Bounds { nesting: 100, values: 5_000_000 };
const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;

pub enum Frame {
    Call(ToolCall),
    Other(Value),
}

#[derive(Clone)]
pub struct ToolCall {
    pub message: Value,
    pub id: Value,
    pub name: String,
    pub arguments: Map<String, Value>,
}

impl ToolCall {
    pub fn param(&self, pointer: &str) -> Option<&Value> {
        self.message.get("params")?.pointer(pointer).filter(|value| !value.is_null())
    }

    /// A denial that the model gets to read.
    pub fn refusal(&self, reason: &str) -> Value {
        // Here the client awaits a task, and would not read a result.
        if self.param("/task").is_some() {
            return error(&self.id, INVALID_REQUEST, reason);
        }
        let mut result = Map::from_iter([
            ("content".to_owned(), json!([{"type": "text", "text": reason}])),
            ("isError".to_owned(), true.into()),
        ]);
        if protocol_version(&self.message).is_some() {
            result.insert("resultType".to_owned(), "complete".into());
        }
        json!({"jsonrpc": "2.0", "id": self.id, "result": result})
    }
}

/// From 2026-07-28 on, each request names it.
pub fn protocol_version(message: &Value) -> Option<&str> {
    message.pointer("/params/_meta/io.modelcontextprotocol~1protocolVersion")?.as_str()
}

pub fn method(message: &Value) -> Option<&str> {
    message.get("method")?.as_str()
}

/// An id or a token as a map's key. `1` and `"1"` differ.
pub fn key(id: &Value) -> String {
    canonical(id)
}

pub fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// The error is the answer to send.
pub fn parse(line: &[u8]) -> Result<Frame, Value> {
    let text = str::from_utf8(line)
        .map_err(|_| error(&Value::Null, PARSE_ERROR, "Twokey: the message is not UTF-8."))?;
    let message = read(text.trim_start_matches('\u{feff}'), BOUNDS).map_err(|problem| {
        let loosely = serde_json::from_str::<Value>(text).unwrap_or_default();
        let id =
            loosely.get("id").filter(|_| loosely.get("method").is_some()).unwrap_or(&Value::Null);
        error(
            id,
            PARSE_ERROR,
            &format!("Twokey: {}", problem.message.replace("The body", "The message")),
        )
    })?;
    let id = message.get("id").filter(|id| id.is_string() || id.is_number()).cloned();
    let refuse = |code, rule: &str| {
        error(id.as_ref().unwrap_or(&Value::Null), code, &format!("Twokey: {rule}."))
    };
    let members = message.as_object().ok_or_else(|| {
        refuse(INVALID_REQUEST, "a message must be one object; batches are not relayed")
    })?;
    if has_look_alike(members, &["method", "params", "id"]) {
        return Err(refuse(
            INVALID_REQUEST,
            "a member's name is a look-alike of method, params or id",
        ));
    }
    match members.get("method") {
        None => return Ok(Frame::Other(message)),
        Some(Value::String(method)) if method == CALL => {}
        Some(Value::String(method)) if folded(method) != folded(CALL) => {
            return Ok(Frame::Other(message));
        }
        Some(_) => {
            return Err(refuse(
                INVALID_REQUEST,
                "the method is not text, or is a look-alike of tools/call",
            ));
        }
    }
    let params = members
        .get("params")
        .and_then(Value::as_object)
        .filter(|params| !has_look_alike(params, &["name", "arguments"]));
    let params = params.ok_or_else(|| {
        refuse(
            INVALID_PARAMS,
            "a call's params must be an object, with no look-alike of name or arguments",
        )
    })?;
    let name = params
        .get("name")
        .and_then(Value::as_str)
        .ok_or_else(|| refuse(INVALID_PARAMS, "a call needs a name"))?
        .to_owned();
    let arguments = match params.get("arguments") {
        None | Some(Value::Null) => Map::new(),
        Some(Value::Object(arguments)) => arguments.clone(),
        Some(_) => return Err(refuse(INVALID_PARAMS, "a call's arguments must be an object")),
    };
    // A rule would judge `path`, and a server that ignores case would run with `PATH`.
    let names: HashSet<_> =
        arguments.keys().map(|name| name.to_uppercase().to_lowercase()).collect();
    if names.len() < arguments.len() {
        return Err(refuse(INVALID_PARAMS, "two arguments have names that differ only in case"));
    }
    if arguments.contains_key(ADDED_ARGUMENT) {
        return Err(refuse(
            INVALID_PARAMS,
            &format!("the argument {ADDED_ARGUMENT:?} is reserved for what hooks work out"),
        ));
    }
    let id = id.clone().ok_or_else(|| refuse(INVALID_REQUEST, "a call needs an id"))?;
    Ok(Frame::Call(ToolCall { message, id, name, arguments }))
}

/// As the loosest readers see it: in any case, up to a NUL, and without punctuation.
pub fn folded(text: &str) -> String {
    let start = text.split('\0').next().unwrap_or_default();
    start.to_uppercase().to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect()
}

fn has_look_alike(members: &Map<String, Value>, names: &[&str]) -> bool {
    members.keys().any(|key| {
        key == "__proto__"
            || !names.contains(&key.as_str()) && names.contains(&folded(key).as_str())
    })
}

/// On one line for every reader: some also split at these.
pub fn line(message: &Value) -> Vec<u8> {
    let mut text = message.to_string();
    for character in ['\u{85}', '\u{2028}', '\u{2029}'] {
        text = text.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    text.into_bytes()
}

/// A call's result or error, led by a note for the model.
pub fn with_note(mut answer: Value, note: &str) -> Option<Vec<u8>> {
    let pointers =
        ["/result/content", "/result/result/content", "/params/result/content", "/error/message"];
    let pointer = pointers.into_iter().find(|pointer| answer.pointer(pointer).is_some())?;
    match answer.pointer_mut(pointer)? {
        Value::Array(content) => content.insert(0, json!({"type": "text", "text": note})),
        Value::String(message) => *message = format!("{note} {message}"),
        _ => return None,
    }
    Some(line(&answer))
}
