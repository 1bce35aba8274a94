//! Files, streamed. A failure half-way breaks the connection, so that no part passes for the whole.

use axum::{
    Router,
    body::Body,
    extract::{Path, RawQuery},
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use futures_util::{Stream, TryStreamExt};
use serde_json::json;
use twokey_api::{ApiError, Context};
use twokey_core::{AuditFilter, Empty, Problem, ReceiptQuery, json::decode};
use twokey_engine::{Engine, Error, Format, Rows};

use super::{identify::Identified, origin::SameOrigin};

pub fn routes() -> Router<Engine> {
    Router::new().route("/downloads/{name}", get(download))
}

async fn download(
    Identified(Context { engine, caller, .. }): Identified,
    _: SameOrigin,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Response, ApiError> {
    if caller.is_anonymous() {
        return Err(Problem::unauthenticated().into());
    }
    let pairs: Vec<_> =
        url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect();
    let value = |wanted: &str| {
        pairs.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    };
    let filtered = async |rows, format| {
        let filter = AuditFilter::from_pairs(pairs.iter().cloned())?;
        Ok::<_, ApiError>(streamed(engine.download(caller.clone(), filter, rows, format).await?))
    };
    let mut file = format!("twokey-{name}");
    let body = match name.as_str() {
        "events.csv" => filtered(Rows::Events, Format::Csv).await?,
        "events.jsonl" => filtered(Rows::Events, Format::JsonLines).await?,
        "requests.csv" => filtered(Rows::Requests, Format::Csv).await?,
        "requests.jsonl" => filtered(Rows::Requests, Format::JsonLines).await?,
        "log.jsonl" => {
            streamed(engine.export_log(caller.clone(), value("content") != Some("false")).await?)
        }
        "checkpoint.txt" => {
            let taken = engine.checkpoint(caller.clone(), Empty {}).await?;
            file = format!("twokey-checkpoint-{}.txt", taken.size);
            taken.checkpoint.into()
        }
        "receipt.json" => {
            // What is not a number is passed on as text, for `decode` to refuse.
            let since = value("since").map(|text| match text.parse::<u64>() {
                Ok(size) => json!(size),
                Err(_) => json!(text),
            });
            let query: ReceiptQuery = decode(json!({"id": value("id"), "since": since}))?;
            file = format!("twokey-receipt-{}.json", query.id);
            format!("{:#}\n", json!(engine.receipt(caller.clone(), query).await?)).into()
        }
        _ => return Err(Problem::not_found("download").into()),
    };
    let media_type = match name.rsplit('.').next() {
        Some("csv") => "text/csv; charset=utf-8",
        Some("jsonl") => "application/jsonl",
        Some("json") => "application/json",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type.to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{file}\"")),
    ];
    Ok((headers, body).into_response())
}

fn streamed(pieces: impl Stream<Item = Result<Vec<u8>, Error>> + Send + 'static) -> Body {
    Body::from_stream(pieces.map_err(Error::into_problem))
}
