//! Reading a model's answer: lenient about how servers wrap it, strict about what it says.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use twokey_core::{FilePath, Items, MOST_WANTED_FILES, Opinion, ReviewFault, Text, Tokens, json};

use super::model::{BOUNDS, Fault, Turn, malformed};

pub enum Reply {
    Verdict(Opinion),
    Inspect {
        /// The model's own message, to hand back to it.
        message: Value,
        call_id: String,
        arguments: InspectArguments,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InspectArguments {
    pub script: Text<1, 32_000>,
    pub files: Option<Items<FilePath, 0, MOST_WANTED_FILES>>,
}

pub fn tokens(answer: &Value) -> Tokens {
    // No honest count is this large, and the sums must not overflow.
    let count =
        |path| answer.pointer(path).and_then(Value::as_u64).unwrap_or(0).min(u32::MAX.into());
    Tokens { input: count("/usage/prompt_tokens"), output: count("/usage/completion_tokens") }
}

pub fn read(answer: &Value, turn: Turn) -> Result<Reply, Fault> {
    let Some([choice]) = answer.get("choices").and_then(Value::as_array).map(Vec::as_slice) else {
        return Err(malformed("it does not hold exactly one choice"));
    };
    match choice.get("finish_reason").and_then(Value::as_str) {
        Some("length") => return Err(malformed("it ran into the limit on output tokens")),
        Some("content_filter") => return Err(malformed("a content filter cut it off")),
        _ => {}
    }
    let calls = match choice.pointer("/message/tool_calls").and_then(Value::as_array) {
        Some(calls) if !calls.is_empty() => calls.clone(),
        _ => vec![call_in_text(choice.pointer("/message/content"))?],
    };
    let name_of =
        |call: &Value| call.pointer("/function/name").and_then(Value::as_str).map(str::to_owned);
    let inspections =
        calls.iter().filter(|call| name_of(call).as_deref() == Some("inspect")).count();
    if inspections > usize::from(turn == Turn::First) {
        return Err(Fault::new(
            ReviewFault::SecondInspection,
            "The model asked for a second inspection.",
        ));
    }
    let [call] = calls.as_slice() else { return Err(malformed("it calls several tools")) };
    match name_of(call).as_deref() {
        Some("verdict") => arguments(call).map(Reply::Verdict),
        Some("inspect") => {
            let id = call.get("id").and_then(Value::as_str).filter(|id| !id.is_empty());
            let call_id = id.unwrap_or("inspect01").to_owned();
            Ok(Reply::Inspect {
                message: echo(choice, call, &call_id),
                call_id,
                arguments: arguments(call)?,
            })
        }
        _ => Err(malformed("it calls a tool that does not exist")),
    }
}

/// Hosted models sign their reasoning, and refuse a conversation that has lost it. So all that the
/// server sent goes back, and only what it left out or misshaped is made good.
fn echo(choice: &Value, call: &Value, call_id: &str) -> Value {
    let filled = |value: Option<&Value>| {
        let mut fields = value.and_then(Value::as_object).cloned().unwrap_or_default();
        fields.retain(|_, value| !value.is_null());
        fields
    };
    let mut message = filled(choice.get("message"));
    let mut function = filled(call.get("function"));
    if let Some(object) = function.get_mut("arguments").filter(|arguments| arguments.is_object()) {
        *object = object.to_string().into();
    }
    let mut call = filled(Some(call));
    call.extend([
        ("id".into(), call_id.into()),
        ("type".into(), "function".into()),
        ("function".into(), function.into()),
    ]);
    let was_text = message.get("tool_calls").and_then(Value::as_array).is_none_or(Vec::is_empty);
    if was_text || !message.contains_key("content") {
        message.insert("content".into(), "".into());
    }
    message.extend([("role".into(), "assistant".into()), ("tool_calls".into(), json!([call]))]);
    message.into()
}

/// Most servers send JSON in a string, and some builds of llama.cpp the object itself.
fn arguments<T: DeserializeOwned>(call: &Value) -> Result<T, Fault> {
    let value = match call.pointer("/function/arguments") {
        Some(Value::String(text)) => {
            json::read(text, BOUNDS).map_err(|_| malformed("its arguments are not sound JSON"))?
        }
        Some(object @ Value::Object(_)) => object.clone(),
        _ => return Err(malformed("it has no arguments")),
    };
    json::decode(value).map_err(|problem| malformed(problem.message))
}

/// For servers that ignore `tool_choice`. The JSON must be all that follows the model's reasoning:
/// one that is picked out of prose could be a quote from the evidence.
fn call_in_text(content: Option<&Value>) -> Result<Value, Fault> {
    let text = content.and_then(Value::as_str).unwrap_or_default().trim();
    let text = text
        .strip_prefix("<think>")
        .and_then(|rest| rest.split_once("</think>"))
        .map_or(text, |(_, rest)| rest.trim());
    let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let text = fenced.map_or(text, |inner| inner.strip_prefix("json").unwrap_or(inner));
    let value = json::read(text, BOUNDS)
        .map_err(|_| malformed("it holds neither a tool call nor a verdict in JSON"))?;
    Ok(match (value.get("name"), value.get("script")) {
        (Some(_), _) => json!({"function": value}),
        (None, Some(_)) => json!({"function": {"name": "inspect", "arguments": value}}),
        (None, None) => json!({"function": {"name": "verdict", "arguments": value}}),
    })
}
