//! Which clients say so when they give up on a call. Others may have stopped waiting without a word.

use serde_json::Value;

use super::frame::ToolCall;

/// The first that cancels on an interrupt as well as on a time-out.
const FIRST_CODEX_TO_CANCEL: [u64; 3] = [0, 177, 3];

/// `client_info` is the `clientInfo` of `initialize`. From 2026-07-28 on, each call has its own.
pub fn is_known_to_cancel(client_info: &Value, call: &ToolCall) -> bool {
    let client = call.param("/_meta/io.modelcontextprotocol~1clientInfo").unwrap_or(client_info);
    let text = |name| client.get(name).and_then(Value::as_str).unwrap_or_default();
    match text("name") {
        // Without progress, it drops a call as idle.
        "claude-code" => call.param("/_meta/progressToken").is_some(),
        "codex-mcp-client" => {
            let version: Vec<u64> =
                text("version").split('.').map_while(|part| part.parse().ok()).collect();
            version.as_slice() >= FIRST_CODEX_TO_CANCEL.as_slice()
        }
        _ => false,
    }
}
