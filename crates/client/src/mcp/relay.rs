//! Who has asked what. One task owns all of it, so "still wanted" and "forwarded" cannot cross.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinSet, time::Instant};
use twokey_core::{Interface, RequestId, Seconds, ToolName};

use super::{
    Upstream,
    catalog::{Catalog, LIST, lists_tools, name_at_the_gate},
    client::is_known_to_cancel,
    frame::{self, Frame, INTERNAL_ERROR, INVALID_REQUEST, ToolCall, key, method},
    hold::{Decided, Holds},
    outcome::{Outcome, Unfinished},
    pipe::TooLong,
};
use crate::{
    adapter::{Gate, Permit, Question, fingerprint, lenient},
    terminal::printable,
};

const MOST_HELD: usize = 1000;

pub struct Setup {
    pub gate: Gate,
    pub session: String,
    pub source: String,
    pub instance_id: Value,
    pub prefix: Option<ToolName>,
    pub ttl: Option<Seconds>,
    pub always_holds: bool,
    pub workspace: Option<crate::adapter::Workspace>,
}

/// A request of the client's that the server has yet to answer.
struct OpenRequest {
    id: Value,
    kind: RequestKind,
}

enum RequestKind {
    Running { call: Box<ToolCall>, request: RequestId, progress: u64 },
    Listing { cursor: String },
    Task { id: Option<String> },
    Other,
}

pub struct Relay {
    setup: Setup,
    to_server: mpsc::UnboundedSender<Value>,
    to_client: mpsc::UnboundedSender<Vec<u8>>,
    open: HashMap<String, OpenRequest>,
    /// What the client said of itself in `initialize`.
    client_info: Value,
    holds: Holds,
    catalog: Catalog,
    reports: JoinSet<()>,
    unfinished: Unfinished,
    /// Those of running calls that come with an edit or a note.
    permits: HashMap<RequestId, Permit>,
    /// Each page of the tool list as it was last seen, and how often the server has changed.
    tool_pages: HashMap<String, String>,
    changes: u64,
}

impl Relay {
    pub fn new(
        setup: Setup,
        to_server: mpsc::UnboundedSender<Value>,
        to_client: mpsc::UnboundedSender<Vec<u8>>,
    ) -> Self {
        Self {
            catalog: Catalog::new(
                setup.gate.clone(),
                setup.prefix.clone(),
                to_server.clone(),
                to_client.clone(),
            ),
            holds: Holds::new(setup.gate.clone(), to_client.clone()),
            setup,
            to_server,
            to_client,
            open: HashMap::new(),
            client_info: Value::Null,
            reports: JoinSet::new(),
            unfinished: Unfinished::default(),
            permits: HashMap::new(),
            tool_pages: HashMap::new(),
            changes: 0,
        }
    }

    fn tell_client(&self, message: &Value) {
        let _ = self.to_client.send(frame::line(message));
    }

    pub fn on_client_line(&mut self, line: Result<Vec<u8>, TooLong>) {
        let line = line.map_err(|too_long| {
            frame::error(&Value::Null, INVALID_REQUEST, &format!("Twokey: {too_long}."))
        });
        let parsed = match line.and_then(|line| frame::parse(&line)) {
            Ok(parsed) => parsed,
            Err(refusal) => return self.tell_client(&refusal),
        };
        let (Frame::Call(ToolCall { message, .. }) | Frame::Other(message)) = &parsed;
        if method(message).is_some()
            && let Some(id) = message.get("id")
            && (self.open.contains_key(&key(id)) || self.holds.has_open(id))
        {
            // Not under that id, which would pass for the answer to the first.
            return self.tell_client(&frame::error(
                &Value::Null,
                INVALID_REQUEST,
                "Twokey: a request with this id is still open.",
            ));
        }
        match parsed {
            Frame::Call(call) => match self.unfinished.continued_by(&call) {
                Some(request) => self.forward(call, request, 0),
                None => self.hold(call),
            },
            Frame::Other(message) => self.pass_on(message),
        }
    }

    fn pass_on(&mut self, message: Value) {
        let param = |name: &str| message.get("params").and_then(|params| params.get(name));
        match (method(&message), message.get("id")) {
            (Some("notifications/cancelled"), _) => {
                let id = param("requestId").unwrap_or(&Value::Null);
                // The server never saw a held call, and need not hear of it.
                if self.holds.cancel(id) {
                    return;
                }
                self.open.remove(&key(id));
            }
            (Some(name), Some(id)) => {
                if name == "initialize" {
                    self.client_info = param("clientInfo").cloned().unwrap_or_default();
                }
                let kind = match name {
                    LIST => RequestKind::Listing {
                        cursor: key(param("cursor").unwrap_or(&Value::Null)),
                    },
                    "tasks/result" => RequestKind::Task {
                        id: param("taskId").and_then(Value::as_str).map(str::to_owned),
                    },
                    "tasks/get" | "tasks/cancel" => RequestKind::Task { id: None },
                    _ => RequestKind::Other,
                };
                self.open.insert(key(id), OpenRequest { id: id.clone(), kind });
            }
            _ => {}
        }
        let _ = self.to_server.send(message);
    }

    fn hold(&mut self, call: ToolCall) {
        let Some(call) = self.holds.resume(call) else { return };
        if self.holds.count() >= MOST_HELD {
            return self.tell_client(&call.refusal(&format!(
                "{MOST_HELD} calls are waiting for approval already. This one was not run."
            )));
        }
        let Setup { session, source, instance_id, prefix, ttl, always_holds, workspace, .. } =
            &self.setup;
        let question = Question {
            tool: name_at_the_gate(prefix.as_ref(), &call.name),
            interface: Interface::Mcp,
            session: Some(session.clone()),
            source: source.clone(),
            configuration: json!([instance_id, self.changes]),
            ttl: *ttl,
            ttl_is_final: true,
            accepts_edits: true,
            workspace: workspace.clone(),
            ..Question::default()
        };
        let is_kept_open = *always_holds || is_known_to_cancel(&self.client_info, &call);
        let ready = self.catalog.before_call(call.param("/_meta"));
        self.holds.start(call, question, is_kept_open, ready);
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.holds.next_deadline()
    }

    pub fn answer_overdue(&mut self) {
        self.holds.answer_overdue();
    }

    pub async fn decided(&mut self) -> Option<Decided> {
        self.holds.decided().await
    }

    pub fn release(&mut self, decided: Decided) {
        let wanted = self.holds.settle(&decided);
        let Ok(permit) = decided.answer else { return };
        let request = permit.id;
        match wanted {
            Some(call) => {
                if permit.note.is_some() {
                    self.permits.insert(request, permit);
                }
                self.forward(call, request, decided.progress);
            }
            None => self.report(
                Outcome {
                    request,
                    succeeded: false,
                    output: "Not run: its caller gave up.".into(),
                },
                None,
            ),
        }
    }

    fn forward(&mut self, call: ToolCall, request: RequestId, progress: u64) {
        let mut message = call.message.clone();
        // Also in later rounds, which the client sends with its own arguments again.
        let edited = self.permits.get(&request).and_then(|permit| permit.edited_arguments.clone());
        if let Some(arguments) = edited
            && let Some(params) = message.get_mut("params").and_then(Value::as_object_mut)
        {
            params.insert("arguments".into(), arguments);
        }
        let _ = self.to_server.send(message);
        let id = call.id.clone();
        let kind = RequestKind::Running { call: Box::new(call), request, progress };
        self.open.insert(key(&id), OpenRequest { id, kind });
    }

    /// Returns why the server is gone, if it is.
    pub fn on_server_event(&mut self, event: Option<Upstream>) -> Option<String> {
        match event {
            Some(Upstream::Line(line)) => self.pass_back(line),
            Some(Upstream::Restarted) => self.note_change(),
            Some(Upstream::Gone(cause)) => return Some(cause),
            None => return Some("the MCP server is gone".into()),
        }
        None
    }

    fn note_change(&mut self) {
        self.changes += 1;
        self.catalog.note_change();
    }

    fn pass_back(&mut self, mut line: Vec<u8>) {
        let message = lenient::read(&line).unwrap_or_default();
        // Another reader could find a list of tools in it.
        if !message.is_object() && String::from_utf8_lossy(&line).contains(['{', '[']) {
            return eprintln!(
                "twokey: a line from the MCP server is not one JSON object, and is not relayed"
            );
        }
        let Some(mut message) = self.catalog.take_own(message) else { return };
        let asked = message
            .get("id")
            .filter(|_| method(&message).is_none())
            .and_then(|id| self.open.get(&key(id)));
        let cursor = match asked {
            Some(OpenRequest { kind: RequestKind::Listing { cursor }, .. }) => {
                Some(cursor.as_str())
            }
            _ => None,
        };
        // A call's result is the tool's own to fill.
        let is_a_result = matches!(
            asked,
            Some(OpenRequest { kind: RequestKind::Running { .. } | RequestKind::Task { .. }, .. })
        );
        if cursor.is_some() || !is_a_result && lists_tools(&message) {
            let is_last = message.pointer("/result/nextCursor").is_none_or(Value::is_null);
            let is_whole = cursor == Some("null") && is_last && lists_tools(&message);
            if method(&message).is_none() {
                self.note_answer(&message);
            }
            return self.catalog.pass_to_client(message, is_whole);
        }
        let outcome = match method(&message) {
            Some("notifications/progress") => {
                if self.offset_progress(&mut message).is_some() {
                    line = frame::line(&message);
                }
                None
            }
            Some("notifications/tools/list_changed") => {
                self.note_change();
                None
            }
            Some(name) if name.starts_with("notifications/tasks") => {
                message.get("params").and_then(|status| self.unfinished.after_status(status))
            }
            Some(_) => None,
            None => self.note_answer(&message),
        };
        let Some(outcome) = outcome else {
            let _ = self.to_client.send(line);
            return;
        };
        if let Some(permit) = self.permits.remove(&outcome.request)
            && let Some(note) = permit.note
            && let Some(noted) = frame::with_note(message, &note)
        {
            line = noted;
        }
        self.report(outcome, Some(line));
    }

    fn note_answer(&mut self, response: &Value) -> Option<Outcome> {
        match self.open.remove(&key(response.get("id")?))?.kind {
            // An answer that the gateway made up for a lost connection says nothing of the call.
            RequestKind::Running { .. } if response.pointer("/error/data/twokey").is_some() => None,
            RequestKind::Running { call, request, .. } => {
                self.unfinished.after_call(&call, request, response)
            }
            RequestKind::Task { id: Some(task) } => self.unfinished.after_result(&task, response),
            RequestKind::Task { id: None } => self.unfinished.after_status(response.get("result")?),
            RequestKind::Listing { cursor } => {
                let page = fingerprint(response.pointer("/result/tools")?);
                let before = self.tool_pages.insert(cursor, page.clone());
                if before.is_some_and(|before| before != page) {
                    self.changes += 1;
                }
                None
            }
            RequestKind::Other => None,
        }
    }

    /// Progress must keep rising, and the server's own starts anew after a hold.
    fn offset_progress(&self, notification: &mut Value) -> Option<()> {
        let params = notification.get_mut("params")?;
        let offset = self.open.values().find_map(|open| match &open.kind {
            RequestKind::Running { call, progress: progress @ 1.., .. }
                if call.param("/_meta/progressToken") == params.get("progressToken") =>
            {
                Some(progress + 1)
            }
            _ => None,
        })?;
        for name in ["progress", "total"] {
            if let Some(value) = params.get_mut(name).filter(|value| value.is_number()) {
                *value = (value.as_f64()? + offset as f64).into();
            }
        }
        Some(())
    }

    /// The client gets the answer afterwards, so that its next call meets any signal in this output.
    fn report(&mut self, outcome: Outcome, answer: Option<Vec<u8>>) {
        while self.reports.try_join_next().is_some() {}
        let gate = self.setup.gate.clone();
        let to_client = self.to_client.clone();
        self.reports.spawn(async move {
            if let Err(cause) =
                gate.report(outcome.request, outcome.succeeded, outcome.output).await
            {
                eprintln!(
                    "twokey: the outcome of request {} could not be recorded: {}",
                    outcome.request,
                    printable(&format!("{cause:#}"))
                );
            }
            if let Some(line) = answer {
                let _ = to_client.send(line);
            }
        });
    }

    pub async fn withdraw_all(&mut self, failure: Option<&str>) {
        for id in self.holds.withdraw_all() {
            self.fail(&id, failure);
        }
        while self.holds.count() > 0 {
            if let Some(decided) = self.holds.decided().await {
                self.release(decided);
            }
        }
    }

    pub fn awaits_answers(&self) -> bool {
        !self.open.is_empty()
    }

    pub async fn close(self, failure: Option<&str>) {
        for open in self.open.values() {
            self.fail(&open.id, failure);
        }
        self.reports.join_all().await;
        self.catalog.close().await;
    }

    fn fail(&self, id: &Value, failure: Option<&str>) {
        if let Some(cause) = failure {
            self.tell_client(&frame::error(id, INTERNAL_ERROR, &format!("Twokey: {cause}.")));
        }
    }
}
