//! Telling Twokey how a call went.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, timeout};
use twokey_core::{Problem, RequestId, json::canonical};

use super::gate::{Gate, RETRY_FOR, Request, is_transient};

const LONGEST_MESSAGE: usize = 1_000_000;
/// A larger one is checked here, and only its digest is sent. The server can then trace nothing to it.
const LARGEST_OUTPUT: usize = 2 << 20;
const LONGEST_REPORT: Duration = Duration::from_secs(10);

impl Gate {
    /// Returns the request's note for the model. The call has run either way, so an error is never its failure.
    pub async fn report(
        &self,
        id: RequestId,
        succeeded: bool,
        output: Value,
    ) -> Result<Option<String>> {
        let status = if succeeded { "executed" } else { "failed" };
        let text = canonical(&output);
        if text.len() <= LARGEST_OUTPUT {
            match self.complete(id, json!({"status": status, "output": output})).await {
                // It may be nested too deeply for the server, or hold a number that it refuses.
                Err(failure) if !is_transient(&failure) => {}
                answer => return answer,
            }
        }
        let checked = tokio::task::spawn_blocking(move || {
            json!({
                "status": status,
                "output_digest": hex::encode(Sha256::digest(text)),
                "output_signals": twokey_inspect::output_signals(&output),
            })
        });
        self.complete(id, checked.await?).await
    }

    /// Says what the user has told the agent. Of a very long message, the server gets the end.
    pub async fn report_message(&self, session: &str, text: &str) -> Result<()> {
        let start = text.ceil_char_boundary(text.len().saturating_sub(LONGEST_MESSAGE));
        let message = json!({"session": session, "text": text.get(start..)});
        self.retry_until::<Value>(
            "sessions/message",
            &message,
            Instant::now() + Duration::from_millis(800),
        )
        .await?;
        Ok(())
    }

    async fn complete(&self, id: RequestId, fields: Value) -> Result<Option<String>> {
        let mut report: Map<_, _> = serde_json::from_value(fields)?;
        report.insert("id".into(), json!(id));
        let mut answer = self.send_report(&report).await;
        let problem = answer.as_ref().err().and_then(|failure| failure.downcast_ref::<Problem>());
        if problem.is_some_and(|problem| problem.field.as_deref() == Some("evidence_refs")) {
            // The agent must cite its evidence, and that of an outcome is the tool's own output.
            let output = json!({"source_type": "tool_output", "source_uid": id, "version": 1, "point_key": "output"});
            report.insert("evidence_refs".into(), json!([output]));
            answer = self.send_report(&report).await;
        }
        Ok(answer?.note())
    }

    async fn send_report(&self, report: &Map<String, Value>) -> Result<Request> {
        let sending = self.retry_until("requests/complete", report, Instant::now() + RETRY_FOR);
        timeout(LONGEST_REPORT, sending).await.ok().context("Twokey does not answer")?
    }
}
