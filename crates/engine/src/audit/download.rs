//! What the Audit page's filters match, streamed for a spreadsheet or a script.

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use serde::Deserialize;
use serde_json::{Value, json};
use twokey_core::{AuditFilter, Choice, Problem};

use super::log::Download;
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        content::Part, event::EventKind, masking::mask_steps, parts::DecisionRecord,
        request::RequestRecord,
    },
    store::EventQuery,
};

const EVENTS_AT_A_TIME: usize = 500;

#[derive(Clone, Copy)]
pub enum Format {
    Csv,
    JsonLines,
}

#[derive(Clone, Copy)]
pub enum Rows {
    Events,
    /// One for each request that has a matching event.
    Requests,
}

impl Rows {
    /// The fields that CSV has, in order. JSON Lines has them all.
    fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Events => &[
                "seq",
                "at",
                "kind",
                "actor",
                "description",
                "exception",
                "agent_code",
                "tool",
                "state",
                "summary",
                "request_id",
                "session_id",
            ],
            Self::Requests => &[
                "created_at",
                "id",
                "agent_code",
                "tool",
                "arguments",
                "summary",
                "environment",
                "risk",
                "state",
                "reason_code",
                "approvers",
                "denied_by",
                "confirmed_by",
                "allowed_by",
                "comments",
                "grounds",
                "consumed_at",
                "claimed_by",
                "on_behalf_of",
                "session",
                "correlation_id",
                "request_hash",
                "erased_at",
                "declined_by",
                "voided_approvals",
            ],
        }
    }
}

type RowStream = BoxStream<'static, Result<Value, Error>>;

impl Engine {
    pub async fn download(
        &self,
        caller: Caller,
        filter: AuditFilter,
        rows: Rows,
        format: Format,
    ) -> Result<BoxStream<'static, Result<Vec<u8>, Error>>, Error> {
        let event_query = self.plan_search(&caller, &filter, i64::MAX).await?.query;
        if matches!(rows, Rows::Requests) && !filter.can_match_requests() {
            return Err(Problem::invalid(
                "kind",
                "names events that are about no request. Download the events instead",
            )
            .into());
        }
        let file = match (rows, format) {
            (Rows::Events, Format::Csv) => "events.csv",
            (Rows::Events, Format::JsonLines) => "events.jsonl",
            (Rows::Requests, Format::Csv) => "requests.csv",
            (Rows::Requests, Format::JsonLines) => "requests.jsonl",
        };
        self.log_download(&caller, Download::Masked(file)).await?;
        let values = match rows {
            Rows::Events => self.clone().event_rows(caller, event_query),
            Rows::Requests if filter.family() == Some("batch") => {
                self.clone().batched_request_rows(caller, event_query)
            }
            Rows::Requests => self.clone().request_rows(caller, event_query),
        };
        Ok(match format {
            Format::JsonLines => values.map_ok(|value| format!("{value}\n").into_bytes()).boxed(),
            Format::Csv => {
                // Without the byte-order mark, Excel reads UTF-8 as its own code page.
                let heading = record(rows.columns().iter())
                    .map(|line| ["\u{feff}".as_bytes(), &line].concat());
                let line = move |value: Value| {
                    record(rows.columns().iter().map(|column| cell(value.get(column))))
                };
                stream::iter([heading]).chain(values.map(move |value| line(value?))).boxed()
            }
        })
    }

    fn event_rows(self, caller: Caller, event_query: EventQuery) -> RowStream {
        let pages = stream::try_unfold(
            (self, caller, Some(event_query)),
            |(engine, caller, event_query)| async move {
                let Some(event_query) = event_query else { return Ok::<_, Error>(None) };
                let page = engine.entries(&caller, &event_query, EVENTS_AT_A_TIME).await?;
                let next_query = page.next.map(|before| EventQuery { before, ..event_query });
                let rows = stream::iter(page.entries).map(|entry| Ok(json!(entry)));
                Ok(Some((rows, (engine, caller, next_query))))
            },
        );
        pages.try_flatten().boxed()
    }

    fn request_rows(self, caller: Caller, event_query: EventQuery) -> RowStream {
        let engine = self.clone();
        let start = Some(event_query.before);
        let identity = caller.identity.clone();
        let pages = stream::try_unfold(
            (engine, caller, event_query, start),
            |(engine, caller, event_query, below)| async move {
                let Some(below) = below else { return Ok::<_, Error>(None) };
                let visible = caller.person(&*engine.governance().await?)?.visibility();
                let (records, next) = engine
                    .0
                    .store
                    .reader()
                    .await?
                    .find_requests(&visible, &event_query, below)
                    .await?;
                // Read after the requests, so that it knows everyone whom they name.
                engine.governance().await?;
                Ok(Some((stream::iter(records).map(Ok), (engine, caller, event_query, next))))
            },
        );
        // Each row takes a turn of its own if it is large, or a slow download would keep one for hours.
        pages
            .try_flatten()
            .and_then(move |record| self.clone().request_row(identity.clone().into(), record))
            .boxed()
    }

    /// A batch's events name the batch, and none of its requests.
    fn batched_request_rows(self, caller: Caller, event_query: EventQuery) -> RowStream {
        let mut listed = std::collections::HashSet::new();
        let batches =
            self.clone().event_rows(caller.clone(), event_query).try_filter_map(move |row| {
                let event = row
                    .get("event")
                    .and_then(|event| crate::model::event::Event::deserialize(event).ok());
                let batch = match event.map(|event| event.event_kind) {
                    Some(
                        EventKind::BatchCreated { batch_id, .. }
                        | EventKind::BatchVoted { batch_id, .. },
                    ) => Some(batch_id),
                    _ => None,
                };
                std::future::ready(Ok(batch.filter(|id| listed.insert(*id))))
            });
        let engine = self.clone();
        let records = batches.and_then(move |id| {
            let engine = engine.clone();
            async move {
                let mut reader = engine.0.store.reader().await?;
                // It is gone if its requests have been archived.
                let ids =
                    reader.batch(id).await?.map(|batch| batch.request_ids).unwrap_or_default();
                let mut records = reader.requests(&ids).await?;
                records.sort_by_key(|record| std::cmp::Reverse(record.seq()));
                Ok(stream::iter(records).map(Ok))
            }
        });
        records
            .try_flatten()
            .and_then(move |record| {
                self.clone().request_row(caller.identity.clone().into(), record)
            })
            .boxed()
    }

    async fn request_row(self, caller: Caller, record: RequestRecord) -> Result<Value, Error> {
        let recorded: Option<DecisionRecord> = {
            let mut reader = self.0.store.reader().await?;
            reader.contents(record.id, &[DecisionRecord::NAME]).await?.latest()?
        };
        let request = self.parsed_view(&caller, record).await?;
        let voters = |choice: Choice, valid: bool| {
            Vec::from_iter(
                request
                    .votes
                    .iter()
                    .filter(|vote| vote.decision == choice && vote.valid == valid)
                    .map(|vote| &vote.username),
            )
        };
        let mut comments = Vec::new();
        for vote in &request.votes {
            if let Some(comment) = &vote.comment {
                comments.push(format!("{}: {comment}", vote.username));
            }
        }
        if let Some(name) = request.batch_voter()
            && let Some(comment) = &request.batch_comment
        {
            comments.push(format!("{name}: {comment}"));
        }
        let mut steps = Vec::new();
        if let Some(mut recorded) = recorded {
            mask_steps(&mut recorded.decision.steps, &[]);
            for step in recorded.decision.steps {
                steps.push(match step.condition {
                    Some(condition) => format!("{} ({condition})", step.detail),
                    None => step.detail,
                });
            }
        }
        let mut row = json!({
            "tool": request.call.tool,
            "arguments": request.call.arguments,
            "approvers": voters(Choice::Approve, true),
            "voided_approvals": voters(Choice::Approve, false),
            "denied_by": voters(Choice::Deny, true).first(),
            "comments": comments,
            "grounds": steps,
        });
        if let Value::Object(row) = &mut row
            && let Value::Object(fields) = json!(request)
        {
            row.extend(fields);
        }
        Ok(row)
    }
}

fn record(cells: impl Iterator<Item = impl AsRef<[u8]>>) -> Result<Vec<u8>, Error> {
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    writer.write_record(cells).map_err(|_| StoreError::Corrupt("row"))?;
    Ok(writer.into_inner().map_err(|_| StoreError::Corrupt("row"))?)
}

/// A leading apostrophe keeps a spreadsheet from running the text as a formula.
fn cell(value: Option<&Value>) -> String {
    let text = match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(items)) => {
            items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
        }
        Some(other) => other.to_string(),
    };
    let text = text.replace('\0', "␀");
    let visible =
        text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text }
}
