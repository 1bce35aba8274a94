//! The server's lists of tools. Each goes to Twokey before the client sees it, and a definition
//! whose change nobody has accepted is replaced by the pinned one.

use std::{collections::HashSet, time::Duration};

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
const OWN_ID: &str = "twokey-tools-";
/// Well within the usual limit on a body, also once the text has been quoted.
const REPORT_BYTES: usize = 200_000;

struct Page {
    answer: Value,
    is_for_client: bool,
}

/// A listing that the gateway has asked for itself.
struct OwnListing {
    id: Value,
    meta: Option<Value>,
    pages: u32,
}

pub struct Catalog {
    pages: mpsc::UnboundedSender<Page>,
    worker: JoinHandle<()>,
    /// How many pages are on their way from the server or to Twokey.
    pending: watch::Sender<usize>,
    /// Whether the tools have been listed since the server last said that they changed.
    is_listed: bool,
    own: Option<OwnListing>,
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
        to_client: mpsc::UnboundedSender<Vec<u8>>,
    ) -> Self {
        let (pages, mut queue) = mpsc::unbounded_channel::<Page>();
        let pending = watch::Sender::new(0_usize);
        let still_pending = pending.clone();
        // One at a time, so that Twokey hears of them in their order.
        let worker = tokio::spawn(async move {
            while let Some(Page { answer, is_for_client }) = queue.recv().await {
                let id = answer.get("id").cloned().unwrap_or_default();
                let answer = pinned(answer, prefix.as_ref(), &gate).await.unwrap_or_else(|cause| {
                    let message = format!("Twokey: the server's tools could not be checked against those that were granted: {cause:#}");
                    eprintln!("{}", printable(&message));
                    frame::error(&id, INTERNAL_ERROR, &message)
                });
                if is_for_client {
                    let _ = to_client.send(frame::line(&answer));
                }
                still_pending.send_modify(|count| *count = count.saturating_sub(1));
            }
        });
        Self { pages, worker, pending, is_listed: false, own: None }
    }

    pub fn note_change(&mut self) {
        self.is_listed = false;
    }

    /// Before a call: a request for the list, unless Twokey has seen the present one.
    pub fn listing_for(&mut self, meta: Option<&Value>) -> Option<Value> {
        if self.is_listed {
            return None;
        }
        self.is_listed = true;
        if self.own.is_none() {
            self.pending.send_modify(|count| *count += 1);
        }
        // Only what says who asks, and in which revision.
        let meta = meta.and_then(Value::as_object).map(|meta| {
            let kept = meta.iter().filter(|(name, _)| name.starts_with("io.modelcontextprotocol/"));
            Value::from_iter(kept.map(|(name, value)| (name.clone(), value.clone())))
        });
        Some(self.ask(OwnListing { id: Value::Null, meta, pages: 0 }, None))
    }

    fn ask(&mut self, listing: OwnListing, cursor: Option<Value>) -> Value {
        let id = json!(format!("{OWN_ID}{}", random_id()));
        let params = [("_meta", listing.meta.clone()), ("cursor", cursor)];
        let params = Map::from_iter(
            params.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))),
        );
        self.own = Some(OwnListing { id: id.clone(), pages: listing.pages + 1, ..listing });
        json!({"jsonrpc": "2.0", "id": id, "method": LIST, "params": params})
    }

    /// Ends once Twokey has heard of the lists that are on their way.
    pub fn settled(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut pending = self.pending.subscribe();
        async move {
            let _ = tokio::time::timeout(LONGEST_WAIT, pending.wait_for(|count| *count == 0)).await;
        }
    }

    pub fn is_own(answer: &Value) -> bool {
        answer.get("method").is_none()
            && answer.get("id").and_then(Value::as_str).is_some_and(|id| id.starts_with(OWN_ID))
    }

    /// Returns the request for the next page, if there is one.
    pub fn take_own(&mut self, answer: Value) -> Option<Value> {
        // A later listing has taken the place of any other.
        let listing = self.own.take_if(|listing| answer.get("id") == Some(&listing.id))?;
        let cursor =
            answer.pointer("/result/nextCursor").filter(|cursor| cursor.is_string()).cloned();
        let next = cursor
            .filter(|_| listing.pages < MOST_OWN_PAGES)
            .map(|cursor| self.ask(listing, Some(cursor)));
        if next.is_some() {
            self.pending.send_modify(|count| *count += 1);
        }
        let _ = self.pages.send(Page { answer, is_for_client: false });
        next
    }

    /// `is_whole` if the client asked from the start, and got no cursor.
    pub fn pass_to_client(&mut self, answer: Value, is_whole: bool) {
        self.is_listed |= is_whole;
        self.pending.send_modify(|count| *count += 1);
        let _ = self.pages.send(Page { answer, is_for_client: true });
    }

    pub async fn close(self) {
        drop(self.pages);
        let _ = self.worker.await;
    }
}

fn names_like<'a>(object: &'a Value, wanted: &'a str) -> impl Iterator<Item = &'a Value> {
    let members = object.as_object().into_iter().flatten();
    members.filter(move |(name, _)| folded(name) == wanted).map(|(_, value)| value)
}

/// The answer as the client may have it.
async fn pinned(mut answer: Value, prefix: Option<&ToolName>, gate: &Gate) -> Result<Value> {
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
