//! What a person does with an approved request: claim it, report on it, or call it off.

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{CompletionStatus, Problem, RequestRef};

use super::{
    action::ActionRunner,
    read_tracker::{ReadStatus, ScrollOn},
};
use crate::{
    api,
    component::{Choices, Confirm, Fields, Input, options},
    console::console,
};

#[component]
pub fn ClaimControls(runner: ActionRunner) -> impl IntoView {
    let console = console();
    let claim = move |_| {
        let input = runner.card.value.with_untracked(
            |card| json!({"id": card.request.id, "request_hash": card.request.request_hash}),
        );
        runner.run(async move { api::claim_request(Fields::input(input)?).await }, move |_| {
            console.announce("Claimed. Carry it out, then record the outcome.");
        });
    };
    let hint = move || match runner.unseen() {
        None => "It has all its approvals. Claim it first, so that nobody else carries it out too."
            .into_any(),
        Some(ReadStatus::Folded) => {
            "Show the rest of the arguments before you claim it.".into_any()
        }
        Some(_) => view! { "See all that will run before you claim it. " <ScrollOn /> }.into_any(),
    };
    view! {
        <div class="bar">
            <p class="grow">{hint}</p>
            <CancelButton runner />
            <button type="button" class="primary" disabled=move || !runner.is_ready.get() || runner.unseen().is_some() on:click=claim>
                "Claim to carry out"
            </button>
        </div>
    }
}

#[component]
pub fn ReportControls(runner: ActionRunner) -> impl IntoView {
    let console = console();
    let id = runner.card.value.read_untracked().request.id;
    let claimant = runner
        .card
        .value
        .get_untracked()
        .request
        .claimed_by
        .filter(|name| *name != console.user.read_untracked().username);
    let who = claimant
        .map_or("You have".to_owned(), |name| format!("{name}, who is no longer an operator, has"));
    let submit = move |fields: Fields| async move {
        let status = fields
            .optional("status")
            .ok_or_else(|| Problem::invalid("status", "needs a choice"))?;
        let references = fields.optional("evidence_refs").map(|reference| {
            [json!({"source_type": "manual", "source_uid": reference, "version": 1, "point_key": "outcome"})]
        });
        let input = json!({"id": id, "status": status, "output": fields.optional("output"), "evidence_refs": references});
        api::complete_request(Fields::input(input)?).await?;
        console.announce("Recorded the outcome.");
        runner.card.reload();
        Ok(())
    };
    view! {
        <div class="bar">
            <p class="grow">{who} " claimed this call. Its outcome is unknown until you record it."</p>
            <Confirm label="Record outcome" title="Record the outcome" action="Record" class="primary" submit>
                <Choices name="status" label="How did it go?" choices=options(CompletionStatus::ALL) />
                <Input name="evidence_refs" label="Reference" hint="A ticket or a change number that shows it. Optional, unless the agent must cite evidence." />
                <Input name="output" label="Output" hint="Optional. Only its digest is kept." />
            </Confirm>
        </div>
    }
}

#[component]
pub fn CancelButton(runner: ActionRunner) -> impl IntoView {
    let console = console();
    let id = runner.card.value.read_untracked().request.id;
    let submit = move |_| async move {
        api::cancel_request(RequestRef { id }).await?;
        console.announce("Cancelled.");
        runner.card.reload();
        Ok(())
    };
    view! {
        <Confirm label="Cancel request" title="Cancel this request?" danger=true submit>
            <p>"Its approval can then no longer be used, and the agent would have to ask again."</p>
        </Confirm>
    }
}
