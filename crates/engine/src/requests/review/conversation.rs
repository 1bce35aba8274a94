//! At most two turns with the model, and one inspection between them.

use serde_json::{Value, json};
use twokey_core::{Inspection, InspectionResult, Opinion, ReviewCase, ReviewFault};

use super::{
    model::{Fault, Model, Turn, malformed},
    packet::{Packet, quoted},
    reply::{self, InspectArguments, Reply},
    sandbox::Sandbox,
};
use crate::{
    Engine, Error,
    model::{digest, request::RequestRecord},
};

const PROMPT: &str = include_str!("prompt.md");

impl From<Error> for Fault {
    fn from(cause: Error) -> Self {
        tracing::warn!(%cause, "a review broke off");
        Self::new(ReviewFault::Interrupted, "Twokey could not read or keep the evidence.")
    }
}

impl Engine {
    /// Fills `case` in as it goes, so that a review that is cut off keeps what it had.
    pub(super) async fn converse(
        &self,
        record: &RequestRecord,
        case: &mut ReviewCase,
    ) -> Result<Opinion, Fault> {
        let settings = &self.settings().reviewer;
        let packet = self.packet(record).await?;
        case.rating = Some(packet.rating.clone());
        let mut model = Model::new(settings, self.time_left(record.created_at))?;
        let guidance = settings
            .guidance
            .as_ref()
            .map(|text| format!("\nGuidance from this installation's admin\n{text}\n"));
        let mut messages = vec![
            json!({"role": "system", "content": format!("{PROMPT}{}", guidance.unwrap_or_default())}),
            json!({"role": "user", "content": quoted("evidence", &packet.shown)}),
        ];
        let (message, call_id, arguments) =
            match take_turn(&mut model, &messages, Turn::First, case).await? {
                Reply::Verdict(opinion) => return Ok(opinion),
                Reply::Inspect { message, call_id, arguments } => (message, call_id, arguments),
            };
        let report = self.inspect(record, packet, arguments, case).await?;
        messages.extend([
            message,
            json!({"role": "tool", "tool_call_id": call_id, "content": format!("{}\nNow call `verdict`.", quoted("inspection", &report))}),
        ]);
        match take_turn(&mut model, &messages, Turn::Last, case).await? {
            Reply::Verdict(opinion) => Ok(opinion),
            Reply::Inspect { .. } => Err(malformed("it holds no verdict")),
        }
    }

    /// Returns what the model is told.
    async fn inspect(
        &self,
        record: &RequestRecord,
        mut packet: Packet,
        arguments: InspectArguments,
        case: &mut ReviewCase,
    ) -> Result<Value, Fault> {
        let files = arguments.files.map(Vec::from).unwrap_or_default();
        let missing = self.fetch_files(record, &files).await?;
        if missing.len() < files.len() {
            packet = self.packet(record).await?;
            case.rating = Some(packet.rating.clone());
        }
        let run = Sandbox::of(&self.settings().reviewer).run(&arguments.script, packet.files).await;
        let result = match run.result {
            InspectionResult::Succeeded if !missing.is_empty() => InspectionResult::FilesMissing,
            result => result,
        };
        case.inspection = Some(Inspection {
            script: arguments.script.to_string(),
            files,
            result,
            output_digest: digest::sha256(&[&run.output]),
        });
        Ok(
            json!({"result": result, "files_missing": missing, "rating": packet.rating, "output": String::from_utf8_lossy(&run.output)}),
        )
    }
}

async fn take_turn(
    model: &mut Model<'_>,
    messages: &[Value],
    turn: Turn,
    case: &mut ReviewCase,
) -> Result<Reply, Fault> {
    let answer = model.ask(messages, turn).await?;
    let tokens = reply::tokens(&answer);
    case.tokens.input += tokens.input;
    case.tokens.output += tokens.output;
    reply::read(&answer, turn)
}
