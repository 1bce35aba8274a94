//! The one behaviour of every adapter: create, wait, consume what is about to run, report.

use std::{sync::OnceLock, time::Duration};

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use twokey_core::{ErrorCode, Problem, ReportedTool, ReportedTools, RequestId, Time};

use super::{
    Connection, Description,
    evidence::attached,
    fingerprint,
    question::{DO_NOT_RUN, Permit, Question, Refusal, Waiting, mistaken, refusal_text},
    tool_name,
};
use crate::client::Client;

/// How long a server that does not answer is tried, before a request exists and after its deadline.
pub(super) const RETRY_FOR: Duration = Duration::from_secs(4);
/// The server repeats a `granted` to the same attempt for a minute.
const RETRY_CONSUME_FOR: Duration = Duration::from_secs(50);
const LONGEST_TRY: Duration = Duration::from_secs(35);
const BAD_KEY: &str = "the key is unknown, expired or revoked. Run `twokey login` again, or set TWOKEY_KEY to one made on the agent's page and install any hook again";
const WAIT_SECONDS: u32 = 25;
const LONGEST_WITHDRAWAL: Duration = Duration::from_millis(1500);

#[derive(Clone)]
pub struct Gate {
    client: Client,
    connection: Connection,
}

/// States and outcomes stay text, since later servers may add to them.
#[derive(Deserialize)]
pub(super) struct Request {
    id: RequestId,
    state: String,
    reason_code: String,
    reason: String,
    url: String,
    created_at: Time,
    expires_at: Time,
    outcome: Option<String>,
    review: Option<Review>,
    call: Value,
    edited_by: Option<String>,
    votes: Vec<Vote>,
}

#[derive(Deserialize)]
struct Vote {
    username: String,
    valid: bool,
    comment: Option<String>,
}

impl Request {
    fn edited_arguments(&self) -> Option<Value> {
        self.edited_by.as_ref().and(self.call.get("arguments")).cloned()
    }

    /// For a request that has been approved.
    pub(super) fn note(&self) -> Option<String> {
        let mut comments = self
            .votes
            .iter()
            .filter(|vote| vote.valid)
            .filter_map(|vote| Some((&vote.username, vote.comment.as_ref()?)));
        if let Some(editor) = &self.edited_by
            && let Some(arguments) = self.edited_arguments()
        {
            let comment = match comments.next_back() {
                Some((_, comment)) => format!(" They wrote: \"{comment}\""),
                None => String::new(),
            };
            return Some(format!(
                "Twokey: {editor} changed this call's arguments before approving it. It ran with {arguments}, and not with yours.{comment}"
            ));
        }
        let lines: Vec<String> = comments
            .map(|(name, comment)| {
                format!("Twokey: {name} approved this call, and wrote: \"{comment}\"")
            })
            .collect();
        if lines.is_empty() { None } else { Some(lines.join("\n")) }
    }
}

/// Whether the server is only away or busy.
pub fn is_transient(failure: &anyhow::Error) -> bool {
    let code = failure.downcast_ref::<Problem>().map(|problem| problem.code);
    matches!(code, None | Some(ErrorCode::Unavailable | ErrorCode::RateLimited))
}

#[derive(Deserialize)]
struct Review {
    files_wanted: Vec<String>,
}

#[derive(Deserialize)]
struct Consumption {
    outcome: String,
    reason: String,
}

struct DescribedCall {
    call: Value,
    summary: String,
}

impl Gate {
    pub fn new(connection: Connection) -> Result<Self> {
        Ok(Self { client: connection.client()?, connection })
    }

    /// `arguments` is called again before consuming, so that what is consumed is what is about to run.
    /// No open request is left behind, unless the call is permitted or a person takes it over.
    pub async fn ask(
        &self,
        question: Question,
        arguments: impl Fn() -> Result<Map<String, Value>>,
        on_wait: impl Fn(Waiting),
        give_up: impl Future<Output = ()>,
    ) -> Result<Permit, Refusal> {
        let body = self.body(&question, arguments().map_err(mistaken)?);
        let current_call = |edit: Option<Value>| {
            let call = self.describe(&question, arguments()?).call;
            let Some(edit) = edit.filter(|_| question.accepts_edits) else { return Ok(call) };
            let edited = self.describe(&question, serde_json::from_value(edit)?).call;
            // An edit keeps these two, so policy has judged the old ones.
            ensure!(
                ["mutation_verb", "egress_target"]
                    .iter()
                    .all(|name| edited.get(name) == call.get(name)),
                "the operator's edit changes what the call does or where it sends data. Ask again with those arguments"
            );
            Ok(edited)
        };
        let id = OnceLock::new();
        let answer = tokio::select! {
            biased;
            () = give_up => Err(Refusal::GaveUp),
            answer = self.negotiate(&body, &id, &question, current_call, on_wait) => answer,
        };
        let may_be_open = match &answer {
            Ok(_)
            | Err(Refusal::HandedToPerson(_) | Refusal::Unanswered(_) | Refusal::Denied(_)) => {
                false
            }
            Err(Refusal::Mistaken(_)) => id.get().is_some(),
            Err(Refusal::Unreachable(_) | Refusal::GaveUp) => true,
        };
        if may_be_open {
            let _ = timeout(LONGEST_WITHDRAWAL, self.withdraw(body, id.get().copied())).await;
        }
        answer
    }

    fn describe(&self, question: &Question, arguments: Map<String, Value>) -> DescribedCall {
        let described = Description::of(&question.tool, &arguments);
        let call = json!({
            "tool": tool_name(&question.tool),
            "arguments": arguments,
            "mutation_verb": described.verb,
            "egress_target": described.target,
            "interface": question.interface,
            "domain": self.connection.domain,
            "environment": self.connection.environment,
        });
        DescribedCall { call, summary: described.summary }
    }

    fn body(&self, question: &Question, arguments: Map<String, Value>) -> Value {
        let DescribedCall { call, summary } = self.describe(question, arguments);
        let generation = fingerprint(&json!([
            env!("CARGO_PKG_VERSION"),
            self.connection,
            question.configuration
        ]));
        let evidence =
            attached(question.scripts_at.and_then(|place| call.get("arguments")?.pointer(place)));
        json!({
            "call": call,
            "evidence": (!evidence.is_empty()).then_some(evidence),
            "accepts_edits": question.accepts_edits,
            "supplies_files": question.workspace.is_some(),
            "summary": question.summary.as_deref().unwrap_or(&summary),
            "summary_quotes_arguments": question.summary.is_none(),
            "session": question.session,
            "resume": question.resume,
            "turn": question.turn,
            "sources": [{"id": question.source, "generation": generation}],
            "ttl_seconds": question.ttl,
            "max_ttl_seconds": question.ttl.filter(|_| question.ttl_is_final),
            "idempotency_key": question.key(),
            "consume": true,
            "attempt_id": question.key(),
        })
    }

    async fn negotiate(
        &self,
        body: &Value,
        id: &OnceLock<RequestId>,
        question: &Question,
        current_call: impl Fn(Option<Value>) -> Result<Value>,
        on_wait: impl Fn(Waiting),
    ) -> Result<Permit, Refusal> {
        let mut request: Request =
            self.call_with_retry("requests/create", body, Instant::now() + RETRY_FOR).await?;
        let started = Instant::now();
        let id = *id.get_or_init(|| request.id);
        let mut outcome = request.outcome.take();
        loop {
            let reason = request.reason.clone();
            // From the server's times alone, since this machine's clock may differ.
            let until =
                started + (request.expires_at - request.created_at).to_std().unwrap_or_default();
            match (outcome.take().as_deref(), request.state.as_str()) {
                (Some("granted"), _) => {
                    let by_a_person = matches!(
                        request.reason_code.as_str(),
                        "approval_granted" | "session_allowance" | "remembered"
                    );
                    return Ok(Permit {
                        id,
                        by_a_person,
                        edited_arguments: request.edited_arguments(),
                        note: request.note(),
                    });
                }
                (_, "pending_approval" | "reviewing") => {
                    on_wait(Waiting {
                        url: request.url.clone(),
                        reason,
                        until,
                        is_approved: false,
                    });
                    if let Some(Review { files_wanted }) =
                        request.review.filter(|review| !review.files_wanted.is_empty())
                    {
                        let files = match &question.workspace {
                            Some(workspace) => workspace.files(&files_wanted),
                            None => Vec::new(),
                        };
                        self.supply(id, files).await;
                    }
                    request = self
                        .call_with_retry(
                            "requests/wait",
                            &json!({"id": id, "timeout_seconds": WAIT_SECONDS}),
                            until + RETRY_FOR,
                        )
                        .await?;
                }
                // The other process may have spent it, and the server repeats its answer to the same attempt.
                (_, state)
                    if state == "authorized"
                        || state == "consumed" && question.shared_id.is_some() =>
                {
                    if let Some(mut wanted_until) = question.wanted_until.clone() {
                        on_wait(Waiting {
                            url: request.url.clone(),
                            reason: "It has just been approved.".into(),
                            until,
                            is_approved: true,
                        });
                        let is_wanted = async {
                            wanted_until.wait_for(|time| Instant::now() < *time).await.is_ok()
                        };
                        match timeout_at(until, is_wanted).await {
                            Ok(true) => {}
                            Ok(false) => return Err(Refusal::GaveUp),
                            Err(_) => return Err(Refusal::Unanswered(
                                "Expired: the approval was not used in time. The call was not run."
                                    .into(),
                            )),
                        }
                    }
                    let call = current_call(request.edited_arguments()).map_err(mistaken)?;
                    let consume = json!({"id": id, "call": call, "attempt_id": question.key()});
                    let spent: Consumption = self
                        .call_with_retry(
                            "requests/consume",
                            &consume,
                            Instant::now() + RETRY_CONSUME_FOR,
                        )
                        .await?;
                    match spent.outcome.as_str() {
                        "granted" => outcome = Some(spent.outcome),
                        // It was edited again meanwhile.
                        "request_mismatch" if request.edited_by.is_some() => {
                            return Err(Refusal::Mistaken(spent.reason));
                        }
                        "pending" => request.state = "pending_approval".into(),
                        "expired" => return Err(Refusal::Unanswered(spent.reason)),
                        "manual_only" => return Err(Refusal::HandedToPerson(spent.reason)),
                        "request_mismatch" => {
                            let _ =
                                timeout(LONGEST_WITHDRAWAL, self.withdraw(Value::Null, Some(id)))
                                    .await;
                            return Err(Refusal::Denied(format!(
                                "A script or a path has changed since the call was approved. {DO_NOT_RUN}"
                            )));
                        }
                        _ => return Err(Refusal::Denied(spent.reason)),
                    }
                }
                (_, "expired") => {
                    return Err(Refusal::Unanswered(format!("Nobody answered. {reason}")));
                }
                // Only a person can have spent what this caller has not.
                (None, "consumed" | "executed" | "failed")
                | (_, "approved_for_manual_execution") => {
                    return Err(Refusal::HandedToPerson(reason));
                }
                (_, "denied") if request.reason_code == "tool_not_granted" => {
                    let advice = "The agent's owner can add a grant on its page in the console.";
                    return Err(Refusal::Denied(format!("{reason} {advice}")));
                }
                _ => return Err(Refusal::Denied(reason)),
            }
        }
    }

    /// A failure is not reported: the reviewer stops waiting by itself, and the next wait shows the result.
    async fn supply(&self, id: RequestId, files: Vec<Value>) {
        let body = json!({"id": id, "files": files});
        if self
            .call_with_retry::<Value>("requests/supply", &body, Instant::now() + RETRY_FOR)
            .await
            .is_err()
        {
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn call_with_retry<T: DeserializeOwned>(
        &self,
        operation: &str,
        body: &Value,
        limit: Instant,
    ) -> Result<T, Refusal> {
        match self.retry_until(operation, body, limit).await {
            Ok(answer) => Ok(answer),
            Err(failure) if is_transient(&failure) => Err(Refusal::Unreachable(format!(
                "{} `twokey doctor` says what to fix.",
                refusal_text(&failure)
            ))),
            Err(failure) => Err(mistaken(failure)),
        }
    }

    /// Tries again while the server is away or busy.
    pub(super) async fn retry_until<T: DeserializeOwned>(
        &self,
        operation: &str,
        body: &impl Serialize,
        limit: Instant,
    ) -> Result<T> {
        let mut pause = Duration::from_millis(100);
        loop {
            let answer = timeout(LONGEST_TRY, self.client.call(operation, body)).await;
            let failure = match answer {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(failure)) => failure,
                Err(_) => anyhow!("Twokey at {} does not answer", self.client.origin),
            };
            let problem = failure.downcast_ref::<Problem>();
            if problem.is_some_and(|problem| problem.code == ErrorCode::Unauthenticated) {
                return Err(ErrorCode::Unauthenticated.because(BAD_KEY).into());
            }
            let delay = problem
                .and_then(|problem| problem.retry_after_seconds)
                .map_or(pause, Duration::from_secs)
                .max(pause);
            if !is_transient(&failure) || delay > limit.saturating_duration_since(Instant::now()) {
                return Err(failure);
            }
            sleep(delay).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    async fn withdraw(&self, mut body: Value, id: Option<RequestId>) -> Result<()> {
        // If the create's answer never came, its idempotency key finds what it made.
        if let Some(fields) = body.as_object_mut() {
            fields.remove("consume");
        }
        let id = match id {
            Some(id) => id,
            None => self.client.call::<Request>("requests/create", body).await?.id,
        };
        if self.client.call::<Value>("requests/cancel", json!({"id": id})).await.is_err() {
            self.report(id, false, json!("Not run: its caller gave up.")).await?;
        }
        Ok(())
    }

    /// Returns those of the tools whose pinned definitions must stand in for the reported ones.
    pub async fn report_tools(&self, tools: &[ReportedTool]) -> Result<Vec<ReportedTool>> {
        let answer: ReportedTools = self
            .retry_until("tools/report", &json!({"tools": tools}), Instant::now() + RETRY_FOR)
            .await?;
        Ok(answer.pinned)
    }

    /// It tries only once, since a call is waiting.
    pub async fn knows_tools(&self) -> Result<bool> {
        let asking = self.client.call::<ReportedTools>("tools/report", json!({"tools": []}));
        Ok(timeout(RETRY_FOR, asking).await??.known > 0)
    }

    pub async fn end_session(&self, session: &str) -> Result<()> {
        let end = json!({"session": session, "resumed": true});
        let limit = Instant::now() + Duration::from_millis(800);
        self.retry_until::<Value>("sessions/end", &end, limit).await?;
        Ok(())
    }
}
