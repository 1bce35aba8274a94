//! JSON that means one thing only. Common parsers keep the last of two equal keys and round large
//! integers, and either would let two different calls share a hash.

mod canonical;
mod read;

pub use canonical::canonical;
pub use read::{Bounds, read};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{ErrorCode, Problem, shorten};

/// Messages and paths can quote the input, which may be megabytes long.
const LONGEST_QUOTE: usize = 400;

/// Turns parsed JSON into an input type, naming the field that does not fit.
pub fn decode<T: DeserializeOwned>(value: Value) -> Result<T, Problem> {
    if !value.is_object() {
        return Err(ErrorCode::Invalid.because("The body must be a JSON object."));
    }
    // serde would also take a struct as a list of its fields, but the hash is of the call as sent.
    if value.get("call").is_some_and(Value::is_array) {
        return Err(Problem::invalid("call", "must be an object"));
    }
    let mut batched = value.get("requests").and_then(Value::as_array).into_iter().flatten();
    if let Some(index) = batched
        .position(|request| request.is_array() || request.get("call").is_some_and(Value::is_array))
    {
        return Err(Problem::invalid(&format!("requests[{index}].call"), "must be an object"));
    }
    serde_path_to_error::deserialize(value).map_err(|error| {
        let at_top = error.path().iter().next().is_none();
        let path = shorten(&error.path().to_string(), LONGEST_QUOTE);
        let message = error.into_inner().to_string();
        // serde reports a missing field at the object that lacks it.
        let missing =
            message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        match missing {
            Some(name) if at_top => Problem::invalid(name, "is required"),
            Some(name) => Problem::invalid(&format!("{path}.{name}"), "is required"),
            None if message.starts_with("UUID parsing failed") => {
                Problem::invalid(&path, "must be an id, which is a UUID")
            }
            None => Problem::invalid(&path, shorten(in_plain_words(&message), LONGEST_QUOTE)),
        }
    })
}

/// serde names the Rust type that it wanted, which tells a person nothing.
fn in_plain_words(message: &str) -> &str {
    let is_mismatch =
        message.starts_with("invalid type: ") || message.starts_with("invalid value: ");
    let Some((found, wanted)) = message.rsplit_once(", expected ").filter(|_| is_mismatch) else {
        return message;
    };
    let is_whole = found.starts_with("invalid value: integer");
    match wanted {
        "u8" | "u16" | "u32" | "u64" | "usize"
            if found.starts_with("invalid value: integer `-") =>
        {
            "must not be negative"
        }
        "u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64" if is_whole => "is too large",
        "u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64" => "must be a whole number",
        "f64" => "must be a number",
        "a string" => "must be text",
        "a boolean" => "must be true or false",
        "a sequence" => "must be a list",
        _ if wanted == "a map" || wanted.starts_with("struct ") => "must be an object",
        _ => message,
    }
}

#[cfg(test)]
mod tests;
