//! The headers in which, from 2026-07-28 on, an HTTP request repeats parts of its body.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::frame::{CALL, method};

/// For each tool, the arguments that its schema wants repeated.
#[derive(Default)]
pub struct MirroredHeaders(HashMap<String, Vec<ParamHeader>>);

struct ParamHeader {
    /// Where the argument is in a call, as a JSON pointer.
    pointer: String,
    header: String,
}

impl MirroredHeaders {
    /// Takes any message from the server, and reads those that list tools.
    pub fn learn(&mut self, message: &Value) {
        for tool in message.pointer("/result/tools").and_then(Value::as_array).into_iter().flatten()
        {
            if let Some(name) = tool.get("name").and_then(Value::as_str)
                && let Some(schema) = tool.get("inputSchema")
            {
                let mut mirrored = Vec::new();
                collect(schema, "/params/arguments", &mut mirrored);
                self.0.insert(name.to_owned(), mirrored);
            }
        }
    }

    pub fn headers(&self, message: &Value) -> Vec<(String, String)> {
        let Some(method) = method(message) else { return Vec::new() };
        let name = match method {
            CALL | "prompts/get" => message.pointer("/params/name"),
            "resources/read" => message.pointer("/params/uri"),
            _ if method.starts_with("tasks/") => message.pointer("/params/taskId"),
            _ => None,
        };
        let mut headers = vec![("mcp-method".to_owned(), encode(method))];
        let Some(name) = name.and_then(Value::as_str) else { return headers };
        headers.push(("mcp-name".to_owned(), encode(name)));
        if method != CALL {
            return headers;
        }
        for ParamHeader { pointer, header } in self.0.get(name).into_iter().flatten() {
            let text = match message.pointer(pointer) {
                Some(Value::String(text)) => text.clone(),
                Some(scalar @ (Value::Number(_) | Value::Bool(_))) => scalar.to_string(),
                _ => continue,
            };
            headers.push((format!("mcp-param-{header}"), encode(&text)));
        }
        headers
    }
}

fn collect(schema: &Value, pointer: &str, found: &mut Vec<ParamHeader>) {
    for (name, property) in
        schema.get("properties").and_then(Value::as_object).into_iter().flatten()
    {
        let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        if let Some(header) = property.get("x-mcp-header").and_then(Value::as_str) {
            found.push(ParamHeader { pointer: pointer.clone(), header: header.to_owned() });
        }
        collect(property, &pointer, found);
    }
}

fn encode(text: &str) -> String {
    let survives = text.chars().all(|c| matches!(c, ' '..='~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if survives { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}
