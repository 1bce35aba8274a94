//! The server's lists of tools. Each goes to Twokey before the client sees it, and a definition
//! whose change nobody has accepted is replaced by the pinned one.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use serde_json::{Map, Value, json};
use tokio::{
    sync::{mpsc, watch},
    task::JoinHandle,
};
use twokey_core::{LONGEST_TOOL_DEFINITION, MOST_TOOLS_IN_A_REPORT, ReportedTool, ToolName};

use super::frame::{self, INTERNAL_ERROR, folded};
use crate::{
    adapter::{Gate, random_id, tool_name},
    terminal::printable,
};

pub const LIST: &str = "tools/list";
/// A call waits this long for a list, and no longer: a server could as well answer with a false one.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const MOST_OWN_PAGES: u32 = 100;

/// Well within the usual limit on a body, also once the text has been quoted.
const REPORT_BYTES: usize = 200_000;

enum Job {
    /// A request for the list, to be sent if Twokey has anything pinned to compare it with.
    Ask(Value),
    Report {
        answer: Value,
        is_for_client: bool,
    },
}

/// A listing that the gateway has asked for itself.
struct OwnListing {
    meta: Option<Value>,
    pages: u32,
}

pub struct Catalog {
    jobs: mpsc::UnboundedSender<Job>,
    worker: JoinHandle<()>,
    progress: Arc<Progress>,
    /// By the id of their open requests.
    own: HashMap<String, OwnListing>,
}

#[derive(Default)]
struct Progress {
    /// How many pages are on their way from the server or to Twokey.
    pending: watch::Sender<usize>,
    /// Whether the tools have been listed since the server last changed, and none was held back.
    is_listed: AtomicBool,
}

struct Worker {
    gate: Gate,
    prefix: Option<ToolName>,
    to_server: mpsc::UnboundedSender<Value>,
    to_client: mpsc::UnboundedSender<Vec<u8>>,
    progress: Arc<Progress>,
}

impl Worker {
    /// One job at a time, so that Twokey hears of lists in their order.
    async fn run(self, mut jobs: mpsc::UnboundedReceiver<Job>) {
        while let Some(job) = jobs.recv().await {
            match job {
                Job::Ask(request) => match self.gate.knows_tools().await {
                    Ok(true) => {
                        let _ = self.to_server.send(request);
                        continue;
                    }
                    Ok(false) => {}
                    Err(_) => self.progress.is_listed.store(false, Ordering::Relaxed),
                },
                Job::Report { answer, is_for_client } => {
                    let answer = self.report(answer).await;
                    if is_for_client {
                        let _ = self.to_client.send(frame::line(&answer));
                    }
                }
            }
            self.progress.pending.send_modify(|count| *count = count.saturating_sub(1));
        }
    }

    async fn report(&self, answer: Value) -> Value {
        let id = answer.get("id").cloned().unwrap_or_default();
        pinned(answer, self.prefix.as_ref(), &self.gate, &self.progress).await.unwrap_or_else(|cause| {
            self.progress.is_listed.store(false, Ordering::Relaxed);
            let message = format!("Twokey: the server's tools could not be checked against those that were granted: {cause:#}");
            eprintln!("{}", printable(&message));
            frame::error(&id, INTERNAL_ERROR, &message)
        })
    }
}

pub fn name_at_the_gate(prefix: Option<&ToolName>, name: &str) -> String {
    prefix.map_or(name.to_owned(), |prefix| format!("{prefix}.{name}"))
}

/// Whatever its id, and as the loosest reader would see it.
pub fn lists_tools(message: &Value) -> bool {
    names_like(message, "result").any(|result| names_like(result, "tools").any(Value::is_array))
}

impl Catalog {
    pub fn new(
        gate: Gate,
        prefix: Option<ToolName>,
        to_server: mpsc::UnboundedSender<Value>,
        to_client: mpsc::UnboundedSender<Vec<u8>>,
    ) -> Self {
        let (jobs, queue) = mpsc::unbounded_channel();
        let progress = Arc::<Progress>::default();
        let worker = Worker { gate, prefix, to_server, to_client, progress: progress.clone() };
        Self { jobs, worker: tokio::spawn(worker.run(queue)), progress, own: HashMap::new() }
    }

    pub fn note_change(&self) {
        self.progress.is_listed.store(false, Ordering::Relaxed);
    }

    /// Lists the tools unless that has been done since they last changed. What it returns ends once
    /// Twokey has heard of every list that is on its way. `meta` is the call's.
    pub fn before_call(&mut self, meta: Option<&Value>) -> impl Future<Output = ()> + Send + use<> {
        if !self.progress.is_listed.swap(true, Ordering::Relaxed) {
            // Only what says who asks, and in which revision.
            let meta = meta.and_then(Value::as_object).map(|meta| {
                let kept =
                    meta.iter().filter(|(name, _)| name.starts_with("io.modelcontextprotocol/"));
                Value::from_iter(kept.map(|(name, value)| (name.clone(), value.clone())))
            });
            self.ask(OwnListing { meta, pages: 0 }, None);
        }
        let progress = self.progress.clone();
        async move {
            let mut pending = progress.pending.subscribe();
            if tokio::time::timeout(LONGEST_WAIT, pending.wait_for(|count| *count == 0))
                .await
                .is_err()
            {
                progress.pending.send_replace(0);
            }
        }
    }

    fn ask(&mut self, listing: OwnListing, cursor: Option<Value>) {
        let id = format!("twokey-{}", random_id());
        let params = [("_meta", listing.meta.clone()), ("cursor", cursor)];
        let params = Map::from_iter(
            params.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))),
        );
        self.progress.pending.send_modify(|count| *count += 1);
        let _ = self
            .jobs
            .send(Job::Ask(json!({"jsonrpc": "2.0", "id": id, "method": LIST, "params": params})));
        self.own.insert(id, OwnListing { pages: listing.pages + 1, ..listing });
    }

    /// Gives the message back unless it answers a listing of the gateway's own.
    pub fn take_own(&mut self, answer: Value) -> Option<Value> {
        let Some(listing) =
            answer.get("id").and_then(Value::as_str).and_then(|id| self.own.remove(id))
        else {
            return Some(answer);
        };
        let cursor = answer.pointer("/result/nextCursor").filter(|cursor| cursor.is_string());
        if cursor.is_some() && listing.pages < MOST_OWN_PAGES {
            self.ask(listing, cursor.cloned());
        }
        let _ = self.jobs.send(Job::Report { answer, is_for_client: false });
        None
    }

    /// `is_whole` if the client asked from the start, and got no cursor.
    pub fn pass_to_client(&self, answer: Value, is_whole: bool) {
        self.progress.is_listed.fetch_or(is_whole, Ordering::Relaxed);
        self.progress.pending.send_modify(|count| *count += 1);
        let _ = self.jobs.send(Job::Report { answer, is_for_client: true });
    }

    pub async fn close(self) {
        drop(self.jobs);
        let _ = self.worker.await;
    }
}

fn names_like<'a>(object: &'a Value, wanted: &'a str) -> impl Iterator<Item = &'a Value> {
    let members = object.as_object().into_iter().flatten();
    members.filter(move |(name, _)| folded(name) == wanted).map(|(_, value)| value)
}

/// The answer as the client may have it.
async fn pinned(
    mut answer: Value,
    prefix: Option<&ToolName>,
    gate: &Gate,
    progress: &Progress,
) -> Result<Value> {
    drop_look_alikes(&mut answer, "result");
    let Some(result) = answer.get_mut("result") else { return Ok(answer) };
    drop_look_alikes(result, "tools");
    let Some(Value::Array(tools)) = result.get_mut("tools") else { return Ok(answer) };

    let mut names = HashSet::new();
    let mut reported = Vec::new();
    tools.retain(|tool| {
        let Some(name) = tool.get("name").and_then(Value::as_str) else { return false };
        let report = report_of(tool, &name_at_the_gate(prefix, name)).filter(|report| names.insert(report.tool.clone()));
        if report.is_none() {
            eprintln!(
                "twokey: the tool {} is left out, since it is listed twice or has more than {LONGEST_TOOL_DEFINITION} characters",
                printable(&twokey_core::shorten(name, 100))
            );
        }
        report.map(|report| reported.push(report)).is_some()
    });
    let mut bytes = 0;
    let mut count = 0;
    let fits = |one: &ReportedTool, next: &ReportedTool| {
        bytes += one.definition.len();
        count += 1;
        let fits = count < MOST_TOOLS_IN_A_REPORT && bytes + next.definition.len() <= REPORT_BYTES;
        if !fits {
            (bytes, count) = (0, 0);
        }
        fits
    };
    for part in Vec::from_iter(reported.chunk_by(fits)) {
        for pinned in gate.report_tools(part).await? {
            // Another gateway, whose server is still the old one, would take the change back.
            progress.is_listed.store(false, Ordering::Relaxed);
            let index = reported.iter().position(|report| report.tool == pinned.tool);
            if let Some(tool) = index.and_then(|index| tools.get_mut(index)) {
                *tool = serde_json::from_str(&pinned.definition)?;
            }
            eprintln!(
                "twokey: {} has changed since it was granted. Its calls ask until that is accepted on the agent's page",
                pinned.tool
            );
        }
    }
    Ok(answer)
}

fn report_of(tool: &Value, name: &str) -> Option<ReportedTool> {
    let mut definition = tool.as_object()?.clone();
    // They are not pinned, and can be large.
    definition.shift_remove("icons");
    Some(ReportedTool {
        tool: tool_name(name).parse().ok()?,
        definition: Value::from(definition).to_string().try_into().ok()?,
    })
}

fn drop_look_alikes(object: &mut Value, wanted: &str) {
    if let Value::Object(members) = object {
        members.retain(|name, _| name == wanted || folded(name) != wanted);
    }
}
