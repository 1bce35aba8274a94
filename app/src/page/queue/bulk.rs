//! Denying many requests at once. There is no bulk approve: each approval needs its card read.

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{BatchId, BatchRef, Choice, ErrorCode, RequestId};

use super::{list_state::ListState, ticks::Ticks};
use crate::{
    api::{self, ApiError},
    component::{Confirm, Fields, Input, on_key, plural},
    console::console,
};

/// What it takes to deny a ticked row.
#[derive(Clone, PartialEq)]
struct TickedRow {
    id: RequestId,
    request_hash: String,
    batch_id: Option<BatchId>,
}

#[component]
pub fn BulkDeny(list_state: RwSignal<ListState>, ticks: Ticks) -> impl IntoView {
    let console = console();
    let chosen = Memo::new(move |_| {
        let list_state = list_state.read();
        let ticks = ticks.get().unwrap_or_default();
        let ticked = list_state.pending().filter(|row| ticks.contains(&row.id));
        ticked
            .map(|row| TickedRow {
                id: row.id,
                request_hash: row.listing.request_hash.clone(),
                batch_id: row.batch.as_ref().map(|batch| batch.id),
            })
            .collect::<Vec<_>>()
    });
    let submit = move |fields: Fields| async move {
        let mut denied = 0;
        let mut too_late = 0;
        let mut not_mine = 0;
        for row in chosen.get_untracked() {
            match deny(row, fields.optional("comment")).await {
                Ok(()) => denied += 1,
                Err(failure) if failure.error.code == ErrorCode::Conflict => too_late += 1,
                Err(failure) if failure.error.code == ErrorCode::Forbidden => not_mine += 1,
                Err(failure) => return Err(failure),
            }
        }
        let mut notice = format!("Denied {}.", plural(denied, "request"));
        if too_late > 0 {
            notice += &format!(" {too_late} had been decided already.");
        }
        if not_mine > 0 {
            notice += &format!(" You may not vote on {not_mine}.");
        }
        console.done(notice);
        ticks.try_set(None);
        Ok(())
    };
    let tick_all =
        move |_| ticks.set(Some(list_state.read_untracked().pending().map(|row| row.id).collect()));
    on_key(move |event| {
        if event.key() == "Escape" {
            ticks.set(None);
        }
    });
    let count = move || chosen.read().len();
    let batches = move || {
        let batches = chosen.read().iter().filter(|row| row.batch_id.is_some()).count();
        (batches > 0).then(|| view! { <p>{format!("Batches among them: {batches}. All of a batch's calls are declined.")}</p> })
    };
    view! {
        <div class="bulk bar">
            <b class="grow">{count} " selected"</b>
            <button type="button" class="link" on:click=tick_all>"Select all"</button>
            <button type="button" class="link" on:click=move |_| ticks.set(None)>"Done"</button>
            <Confirm label="Deny selected" title="Deny the selected requests?" action="Deny" danger=true submit>
                <p>{move || plural(count(), "request")} " will be denied. A denial is final."</p>
                {batches}
                <Input name="comment" label="Comment, sent to the agents" />
            </Confirm>
        </div>
    }
}

/// A row that stands for a batch declines all of it.
async fn deny(row: TickedRow, comment: Option<String>) -> Result<(), ApiError> {
    if let Some(id) = row.batch_id {
        let hash = api::get_batch(BatchRef { id }).await?.batch_hash;
        let vote =
            json!({"id": id, "batch_hash": hash, "decision": Choice::Deny, "comment": comment});
        api::vote_on_batch(Fields::input(vote)?).await?;
    } else {
        let vote = json!({"id": row.id, "request_hash": row.request_hash, "decision": Choice::Deny, "comment": comment});
        api::cast_vote(Fields::input(vote)?).await?;
    }
    Ok(())
}
