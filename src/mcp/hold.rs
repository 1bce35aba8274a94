//! One call's wait at the gate.

use std::time::Duration;

use serde_json::json;
use tokio::sync::{mpsc, oneshot, watch};

use super::frame::{self, ToolCall};
use crate::adapter::{Gate, Permit, Question, Refusal, Waiting};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);

pub struct Decided {
    /// Tells this hold from a later one of the same id.
    pub number: u64,
    pub call: ToolCall,
    pub answer: Result<Permit, Refusal>,
    /// The last progress that the client was told of. The server's own must go on from there.
    pub progress: u64,
}

pub struct Hold {
    pub number: u64,
    pub gate: Gate,
    pub question: Question,
    pub call: ToolCall,
    /// Ends, or is dropped, when the client no longer wants the call.
    pub withdrawn: oneshot::Receiver<()>,
    pub to_client: mpsc::UnboundedSender<Vec<u8>>,
}

impl Hold {
    pub async fn run(self) -> Decided {
        let Self { number, gate, question, call, withdrawn, to_client } = self;
        let (waiting, mut shown) = watch::channel(None::<Waiting>);
        let mut progress = 0;
        let keep_client_waiting = async {
            loop {
                let _ = tokio::time::timeout(PROGRESS_EVERY, shown.changed()).await;
                if let Some((waiting, token)) =
                    shown.borrow().as_ref().zip(call.param("/_meta/progressToken"))
                {
                    progress += 1;
                    let params = json!({"progressToken": token, "progress": progress, "message": format!("{} {}", waiting.reason, waiting.url)});
                    let _ = to_client.send(frame::line(&json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})));
                }
            }
        };
        let on_wait = |now| drop(waiting.send_replace(Some(now)));
        let answer = tokio::select! {
            biased;
            answer = gate.ask(question, || Ok(call.arguments.clone()), on_wait, async { drop(withdrawn.await) }) => answer,
            never = keep_client_waiting => never,
        };
        Decided { number, call, answer, progress }
    }
}
