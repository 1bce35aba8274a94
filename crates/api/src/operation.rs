//! An operation as the server runs it: from the body, decoded strictly, to the answer's JSON.

use futures_util::{FutureExt, future::BoxFuture};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use twokey_core::{ErrorCode, Problem, json};

use super::{ApiError, Context, Route};

pub(crate) type Answer<T> = BoxFuture<'static, Result<T, ApiError>>;

/// Decodes the input, and starts the use case.
pub(crate) type Start = fn(Context, Value) -> Result<Answer<Vec<u8>>, Problem>;

#[derive(Clone, Copy)]
pub struct Operation {
    pub route: Route,
    pub(crate) start: Start,
}

impl Operation {
    /// The body is not kept while the answer is awaited.
    pub fn run(&self, context: Context, body: Vec<u8>) -> Result<Answer<Vec<u8>>, Problem> {
        let limits = context.settings().limits;
        let bounds = json::Bounds {
            nesting: limits.nesting.get() as usize,
            values: limits.json_values.get() as usize + self.route.extra_values,
        };
        let text = str::from_utf8(&body).map_err(|cause| {
            ErrorCode::Invalid.because(format!("The body is not UTF-8: {cause}."))
        })?;
        // Editors on Windows start a file with a byte-order mark, which RFC 8259 lets a parser ignore.
        let text = text.trim_start_matches('\u{feff}');
        (self.start)(context, json::read(if text.is_empty() { "{}" } else { text }, bounds)?)
    }
}

pub(crate) fn start<Input: DeserializeOwned, Output: Serialize + 'static>(
    use_case: fn(Context, Input) -> Answer<Output>,
    context: Context,
    input: Value,
) -> Result<Answer<Vec<u8>>, Problem> {
    let answer = use_case(context, json::decode(input)?);
    Ok(Box::pin(answer.map(|output| {
        let encoded = serde_json::to_vec(&output?);
        Ok(encoded.map_err(|cause| ErrorCode::Unavailable.because(cause.to_string()))?)
    })))
}
