//! The pending proposals, above the requests of every view.

use leptos::prelude::*;
use twokey_core::{ProposalId, ProposalRow};
use web_sys::KeyboardEvent;

use super::{QueuePageState, row::enter_card};
use crate::{
    component::{Countdown, Tag, Tone, Visible, scoped},
    console::console,
};

#[component]
pub fn ProposalList(page_state: QueuePageState) -> impl IntoView {
    let viewer = console().viewer;
    let proposals = Memo::new(move |_| viewer.read().proposals.clone());
    view! {
        <Show when=move || !proposals.read().is_empty()>
            <ul class="proposals" aria-label="Proposals">
                <For each=move || proposals.get() key=|row| (row.id, row.needs_me) let:row>
                    {scoped(|| view! { <Row page_state row /> })}
                </For>
            </ul>
        </Show>
    }
}

#[component]
fn Row(page_state: QueuePageState, row: ProposalRow) -> impl IntoView {
    let ProposalRow { id, headline, proposed_by, expires_at, needs_me } = row;
    let is_selected = Memo::new(move |_| {
        let address = page_state.proposal_address.get();
        address.and_then(|address| address.parse::<ProposalId>().ok()) == Some(id)
    });
    let on_keydown = move |event: KeyboardEvent| {
        if is_selected.get_untracked() {
            enter_card(&event);
        }
    };
    let href = move || format!("/proposals/{id}?view={}", page_state.view.get());
    let (tone, status) =
        if needs_me { (Tone::Warn, "Needs you") } else { (Tone::Plain, "Needs another admin") };
    view! {
        <li class="row" class:selected=is_selected>
            <a href=href on:keydown=on_keydown aria-current=move || is_selected.get().then_some("true")>
                <span class="bar">
                    <b class="grow"><Visible text=headline /></b>
                    <span class="unseen">"expires in "</span><Countdown until=expires_at />
                </span>
                <span class="bar soft"><span class="grow">{format!("Proposed by {proposed_by}")}</span> <Tag tone>{status}</Tag></span>
            </a>
        </li>
    }
}
