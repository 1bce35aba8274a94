//! `twokey requests`: the queue in a terminal. Deciding stays in the console.

use std::{
    collections::{HashMap, HashSet},
    io::Write,
    time::Duration,
};

use anyhow::Result;
use serde_json::json;
use twokey_api::EVENTS_ROUTE;
use twokey_client::{Client, printable};
use twokey_core::{ErrorCode, List, Problem, Request, RequestId, State, shorten};

/// Between polls, while the stream is broken or is not for this caller.
const PAUSE: Duration = Duration::from_secs(2);

async fn fetch(client: &Client, state: Option<State>, limit: usize) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    let mut cursor = None;
    loop {
        let page =
            json!({"state": state, "limit": (limit - requests.len()).min(500), "cursor": cursor});
        let page: List<Request> = client.call("requests/list", page).await?;
        requests.extend(page.items);
        cursor = page.next_cursor;
        if cursor.is_none() || requests.len() >= limit {
            return Ok(requests);
        }
    }
}

fn show(request: &Request, as_json: bool) -> std::io::Result<()> {
    if as_json {
        return writeln!(std::io::stdout(), "{}", json!(request));
    }
    let status = match request.state {
        State::PendingApproval if request.awaits_confirmation => {
            "pending with its batch".to_owned()
        }
        State::PendingApproval => {
            format!("pending, {} of {}", request.approvals, request.approvals_required)
        }
        state => state.as_str().replace('_', " "),
    };
    let until = if request.state.is_open() {
        format!("  until {:?}", request.expires_at)
    } else {
        String::new()
    };
    let summary = match (request.summary.as_deref(), &request.call.arguments) {
        (Some(summary), _) => summary.to_owned(),
        (None, Some(arguments)) => json!(arguments).to_string(),
        (None, None) => String::new(),
    };
    let agent = &request.agent_code;
    let tool = &request.call.tool;
    let summary = printable(&shorten(&summary, 100));
    writeln!(
        std::io::stdout(),
        "{status:<16} {agent}  {tool}  {summary}\n{:16} {}{until}",
        "",
        printable(&request.url)
    )
}

/// `state` is `None` for all.
pub async fn list(
    client: &Client,
    state: Option<State>,
    limit: usize,
    as_json: bool,
) -> Result<()> {
    let requests = fetch(client, state, limit + 1).await?;
    for request in requests.iter().take(limit) {
        show(request, as_json)?;
    }
    match requests.len() {
        0 if state == Some(State::PendingApproval) => eprintln!("Nothing is waiting."),
        0 => eprintln!("There are none."),
        found if found > limit => {
            eprintln!("These are the newest {limit}. Raise --limit for more.")
        }
        _ => {}
    }
    Ok(())
}

/// Prints each request as it joins the queue, gains an approval and leaves.
pub async fn watch(client: &Client, as_json: bool) -> Result<()> {
    let mut waiting = HashMap::new();
    print_changes(client, &mut waiting, as_json).await?;
    eprintln!("Watching the queue. Press Ctrl+C to stop.");
    let mut stream = None;
    let mut is_lost = false;
    loop {
        if stream.is_none() {
            stream = client.get(EVENTS_ROUTE.path).await.ok();
        }
        let has_news = match &mut stream {
            Some(stream) => matches!(stream.chunk().await, Ok(Some(_))),
            None => false,
        };
        if !has_news {
            stream = None;
            tokio::time::sleep(PAUSE).await;
        }
        match print_changes(client, &mut waiting, as_json).await {
            Ok(()) => is_lost = false,
            Err(failure) if is_permanent(&failure) => return Err(failure),
            Err(failure) => {
                if !is_lost {
                    eprintln!("twokey: {failure:#}. Trying again.");
                }
                is_lost = true;
            }
        }
    }
}

/// Whether trying again is pointless: the output is closed, or the server refuses the call.
fn is_permanent(failure: &anyhow::Error) -> bool {
    failure.is::<std::io::Error>()
        || failure.downcast_ref::<Problem>().is_some_and(|problem| {
            !matches!(problem.code, ErrorCode::Unavailable | ErrorCode::RateLimited)
        })
}

async fn print_changes(
    client: &Client,
    waiting: &mut HashMap<RequestId, u8>,
    as_json: bool,
) -> Result<()> {
    let pending = fetch(client, Some(State::PendingApproval), usize::MAX).await?;
    let still: HashSet<_> = pending.iter().map(|request| request.id).collect();
    let left: Vec<_> = waiting.keys().copied().filter(|id| !still.contains(id)).collect();
    for id in left {
        show(&client.call("requests/get", json!({"id": id})).await?, as_json)?;
        waiting.remove(&id);
    }
    for request in pending.iter().rev() {
        if waiting.insert(request.id, request.approvals) != Some(request.approvals) {
            show(request, as_json)?;
        }
    }
    Ok(())
}
