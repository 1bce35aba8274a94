//! Denying many requests at once. There is no bulk approve: each approval needs its card read.

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{BatchId, BatchRef, Choice, ErrorCode, RequestId};

use super::{board::Board, ticks::Ticks};
use crate::{
    api::{self, ApiError},
    component::{Confirm, Fields, Input, on_key, plural},
    console::console,
};

#[component]
pub fn BulkDeny(board: RwSignal<Board>, ticks: Ticks) -> impl IntoView {
    let console = console();
    let chosen = Memo::new(move |_| {
        let board = board.read();
        let ticks = ticks.get().unwrap_or_default();
        let ticked = board.pending().filter(|row| ticks.contains(&row.id));
        ticked
            .map(|row| {
                (row.id, row.listing.request_hash.clone(), row.batch.as_ref().map(|batch| batch.id))
            })
            .collect::<Vec<_>>()
    });
    let submit = move |fields: Fields| async move {
        let mut denied = 0;
        let mut too_late = 0;
        let mut not_mine = 0;
        for (id, hash, batch) in chosen.get_untracked() {
            match deny(id, hash, batch, fields.optional("comment")).await {
                Ok(_) => denied += 1,
                Err(failure) if failure.error.code == ErrorCode::Conflict => too_late += 1,
                Err(failure) if failure.error.code == ErrorCode::Forbidden => not_mine += 1,
                Err(failure) => return Err(failure),
            }
        }
        let rest = if too_late > 0 {
            format!(" {too_late} had been decided already.")
        } else {
            String::new()
        };
        let rest =
            if not_mine > 0 { format!("{rest} You may not vote on {not_mine}.") } else { rest };
        console.done(format!("Denied {}.{rest}", plural(denied, "request")));
        ticks.try_set(None);
        Ok(())
    };
    let tick_all =
        move |_| ticks.set(Some(board.read_untracked().pending().map(|row| row.id).collect()));
    on_key(move |event| {
        if event.key() == "Escape" {
            ticks.set(None);
        }
    });
    let count = move || chosen.read().len();
    let batches = move || {
        let batches = chosen.read().iter().filter(|(.., batch)| batch.is_some()).count();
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
async fn deny(
    id: RequestId,
    hash: String,
    batch: Option<BatchId>,
    comment: Option<String>,
) -> Result<(), ApiError> {
    let Some(id) = batch else {
        let vote =
            json!({"id": id, "request_hash": hash, "decision": Choice::Deny, "comment": comment});
        return api::cast_vote(Fields::input(vote)?).await.map(drop);
    };
    let hash = api::get_batch(BatchRef { id }).await?.batch_hash;
    let vote = json!({"id": id, "batch_hash": hash, "decision": Choice::Deny, "comment": comment});
    api::vote_on_batch(Fields::input(vote)?).await.map(drop)
}
