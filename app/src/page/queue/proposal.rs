//! One proposal: who wants which change, why it needs another admin, and what it would have meant.

use leptos::{prelude::*, task::spawn_local};
use serde_json::Value;
use twokey_core::{Problem, Proposal, ProposalDetail, ProposalQuery, ProposalState, WhatIf};

use super::{QueuePageState, proposal_vote::ProposalControls};
use crate::{
    api::{self, ApiError},
    component::{
        Countdown, Loaded, Reading, Relative, Tag, Visible, Worded, change_list, findings, load,
        scoped,
    },
    console::{ConnectionStatus, console},
};

#[component]
pub fn ProposalPane(page_state: QueuePageState) -> impl IntoView {
    // Keeps the last address while the pane is on its way out.
    let address = Memo::new(move |last: Option<&String>| {
        page_state.proposal_address.get().or(last.cloned()).unwrap_or_default()
    });
    let fetch = |address: String| async move {
        api::get_proposal(ProposalQuery {
            id: address.parse().map_err(|_| Problem::not_found("proposal"))?,
            what_if: Some(false),
        })
        .await
    };
    view! {
        <div class="bar phone-only pane-head"><a class="back grow" href=move || page_state.href(None)>"Queue"</a> <ConnectionStatus /></div>
        {load(move || address.get(), fetch, move |detail| view! { <ProposalCard detail /> })}
    }
}

/// What came of trying the change on today's policy and on past requests.
#[derive(Clone)]
struct Tried {
    what_if: Option<WhatIf>,
    /// Why it cannot be applied, if only the trial could tell.
    obstacle: Option<String>,
}

type Trial = RwSignal<Option<Result<Tried, ApiError>>>;

/// A trial is too much work to repeat whenever the log grows, so it runs once, from the browser.
fn try_once(detail: Loaded<ProposalDetail>) -> Trial {
    let trial: Trial = RwSignal::new(None);
    Effect::new(move || {
        let ProposalDetail { proposal, cannot_approve: known, .. } = detail.value.get_untracked();
        if proposal.state != ProposalState::Pending {
            return;
        }
        let query = ProposalQuery { id: proposal.id, what_if: Some(true) };
        spawn_local(async move {
            let answer = api::get_proposal(query).await.map(|tried| Tried {
                what_if: tried.what_if,
                obstacle: tried.cannot_approve.filter(|reason| Some(reason) != known.as_ref()),
            });
            trial.try_set(Some(answer));
        });
    });
    trial
}

#[component]
fn ProposalCard(detail: Loaded<ProposalDetail>) -> impl IntoView {
    detail.follow(console().live);
    // The change itself never changes, so what shows it is built once.
    let ProposalDetail { proposal, input, .. } = detail.value.get_untracked();
    let Proposal {
        operation,
        proposal_hash,
        proposed_by,
        created_at,
        expires_at,
        changes,
        reasons,
        ..
    } = proposal;
    let is_pending =
        Memo::new(move |_| detail.value.read().proposal.state == ProposalState::Pending);
    let trial = try_once(detail);
    let obstacle = Memo::new(move |_| {
        let found_by_trial = trial.get().and_then(|answer| answer.ok()?.obstacle);
        detail.value.with(|detail| detail.cannot_approve.clone()).or(found_by_trial)
    });
    let comment = Memo::new(move |_| {
        let comment = detail.value.with(|detail| detail.proposal.comment.clone());
        comment.map(|comment| comment.to_string()).filter(|text| !text.is_empty())
    });
    let quote = |text: String| view! { <p class="panel">"Comment: “" <Visible text /> "”"</p> };
    let reason = |text: String| view! { <p><Visible text /></p> };
    let short_hash: String = proposal_hash.chars().take(12).collect();
    view! {
        <article class="card" tabindex="0" aria-labelledby="card-title">
            <header>
                <div class="tags"><Tag>"Proposal"</Tag> {move || detail.value.with(|detail| detail.proposal.state.tag())}</div>
                <h2 id="card-title">
                    <b>{proposed_by.to_string()}</b>
                    {move || if is_pending.get() { " proposes a change to policy" } else { " proposed a change to policy" }}
                </h2>
            </header>
            {move || comment.get().map(quote)}
            <section class="panel stack tight" aria-labelledby="changes">
                <h3 id="changes">"What it changes"</h3>
                {change_list(changes)}
            </section>
            <section class="panel stack tight" aria-labelledby="reasons">
                <h3 id="reasons">"Why it needs another admin"</h3>
                {reasons.into_iter().map(reason).collect_view()}
            </section>
            <Show when=move || is_pending.get()>{scoped(|| past_requests(trial))}</Show>
            {exact_input(operation, &input)}
            <dl class="panel facts">
                <div><dt>"Proposed"</dt><dd><Relative time=created_at /></dd></div>
                <Show when=move || is_pending.get()>
                    {scoped(|| view! { <div><dt>"Expires in"</dt><dd><Countdown until=expires_at /></dd></div> })}
                </Show>
                <div><dt>"Bound to"</dt><dd><code title=proposal_hash>{short_hash} "…"</code></dd></div>
            </dl>
        </article>
        <ProposalControls detail obstacle />
    }
}

fn past_requests(trial: Trial) -> impl IntoView {
    let content = move || match trial.get() {
        None => view! { <p class="soft">"Trying it on past requests…"</p> }.into_any(),
        Some(Ok(Tried { what_if: Some(what_if), .. })) => scoped(|| findings(what_if)),
        Some(Ok(_)) => {
            view! { <p class="soft">"It cannot be tried on today's policy."</p> }.into_any()
        }
        Some(Err(failure)) => view! { <p class="mistake">{failure.error.message}</p> }.into_any(),
    };
    view! {
        <section class="panel stack tight" aria-labelledby="past-requests">
            <h3 id="past-requests">"What it would have changed for past requests"</h3>
            {content}
        </section>
    }
}

/// Laid out only once it is unfolded, since it can be a whole policy file.
fn exact_input(operation: String, input: &Value) -> impl IntoView + use<> {
    let is_open = RwSignal::new(false);
    let text = StoredValue::new(format!("{input:#}"));
    view! {
        <details class="panel" on:toggle=move |_| is_open.set(true)>
            <summary>"The exact input to " <code>{operation}</code></summary>
            <Show when=move || is_open.get()><pre><Visible text=text.get_value() reading=Reading::Code /></pre></Show>
        </details>
    }
}
