//! Telling a call's outcome from the answers that only lead on to it.

use std::{collections::HashMap, time::Duration};

use serde_json::{Value, json};
use tokio::time::Instant;
use twokey_core::RequestId;

use super::frame::ToolCall;
use crate::adapter::fingerprint;

/// How long a client has to come back with the input that the server asked for.
const TIME_FOR_INPUT: Duration = Duration::from_secs(600);

pub struct Outcome {
    pub request: RequestId,
    pub succeeded: bool,
    pub output: Value,
}

/// Approved calls that the server has neither finished nor failed.
#[derive(Default)]
pub struct Unfinished {
    awaiting_input: Vec<AwaitingInput>,
    tasks: HashMap<String, RequestId>,
}

struct AwaitingInput {
    /// The fingerprint of the call, with the state that the server handed out.
    round: String,
    request: RequestId,
    since: Instant,
}

fn round(call: &ToolCall, state: Option<&Value>) -> String {
    fingerprint(&json!([call.name, call.arguments, state]))
}

impl Unfinished {
    /// The approval that a call goes on under: once, and only for the same call with the very state
    /// that the server handed out. Any other is a new call.
    pub fn continued_by(&mut self, call: &ToolCall) -> Option<RequestId> {
        if call.param("/requestState").is_none() && call.param("/inputResponses").is_none() {
            return None;
        }
        self.awaiting_input.retain(|awaiting| awaiting.since.elapsed() < TIME_FOR_INPUT);
        let wanted = round(call, call.param("/requestState"));
        let index = self.awaiting_input.iter().position(|awaiting| awaiting.round == wanted)?;
        Some(self.awaiting_input.remove(index).request)
    }

    pub fn after_call(
        &mut self,
        call: &ToolCall,
        request: RequestId,
        response: &Value,
    ) -> Option<Outcome> {
        let result = response.get("result").unwrap_or(&Value::Null);
        let kind = result.get("resultType").and_then(Value::as_str);
        let task = if kind == Some("task") {
            result.get("taskId")
        } else {
            result.pointer("/task/taskId").filter(|_| call.param("/task").is_some())
        };
        if let Some(task) = task.and_then(Value::as_str) {
            self.tasks.insert(task.to_owned(), request);
            return None;
        }
        if kind == Some("input_required") {
            self.awaiting_input.push(AwaitingInput {
                round: round(call, result.get("requestState")),
                request,
                since: Instant::now(),
            });
            return None;
        }
        Some(outcome(request, response))
    }

    /// For the answer to `tasks/result`.
    pub fn after_result(&mut self, task: &str, response: &Value) -> Option<Outcome> {
        Some(outcome(self.tasks.remove(task)?, response))
    }

    /// For any message that gives a task's status. A completed one counts once its result is seen.
    pub fn after_status(&mut self, status: &Value) -> Option<Outcome> {
        let has_result = status.get("result").is_some();
        let response = match status.get("status")?.as_str()? {
            "completed" if has_result => status.clone(),
            "failed" | "cancelled" => json!({"error": status}),
            _ => return None,
        };
        self.after_result(status.get("taskId")?.as_str()?, &response)
    }
}

fn outcome(request: RequestId, response: &Value) -> Outcome {
    let result = response.get("result");
    Outcome {
        request,
        succeeded: result.is_some_and(|result| result.get("isError") != Some(&true.into())),
        output: result.or(response.get("error")).cloned().unwrap_or_default(),
    }
}
